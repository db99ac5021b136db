// Package shop is the buyer's page.
package shop

import (
	"net/http"

	"vendloop/web"
)

// Path is where the shop is mounted.
const Path = "/shop"

// New returns the handler for every route under Path.
func New(web.Modules) http.Handler { return http.NotFoundHandler() }
