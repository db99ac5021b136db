// Package report answers questions that span modules' tables. It changes none of them.
package report

import (
	"context"
	"log/slog"

	"vendloop/platform/deployment"
	"vendloop/platform/postgres"
)

// Config is what a Service is built from.
type Config struct {
	Postgres   *postgres.DB
	Deployment *deployment.Deployment
	Log        *slog.Logger
}

// Service is every report.
type Service struct{ config Config }

// New returns a Service.
func New(config Config) *Service { return &Service{config} }

// Run keeps the reports current until ctx ends.
func (s *Service) Run(context.Context) {}
