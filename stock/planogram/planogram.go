// Package planogram reads and writes the fleet's layout as a spreadsheet.
package planogram

import (
	"vendloop/platform/postgres"
	"vendloop/stock"
)

// Machines is all that a planogram needs of the fleet.
type Machines interface{}

// Config is what a Service is built from.
type Config struct {
	Postgres *postgres.DB
	Stock    *stock.Store
	Machines Machines
	Currency string
}

// Service imports and exports planograms.
type Service struct{ config Config }

// New returns a Service.
func New(config Config) *Service { return &Service{config} }
