// Package report answers questions that span modules' tables. It changes none of them: its own
// tables hold sums, which it can count again from the orders' timelines and the cash sales.
package report

import (
	"context"
	"log/slog"
	"time"

	"github.com/jackc/pgx/v5"

	"vendloop/platform/deployment"
	"vendloop/platform/postgres"
	"vendloop/reconcile/report/internal/db"
)

// Config is what a Service is built from.
type Config struct {
	Postgres   *postgres.DB
	Deployment *deployment.Deployment
	Log        *slog.Logger
}

// Service is every report.
type Service struct {
	config Config
	pg     *postgres.DB
	q      *db.Queries
}

// New returns a Service.
func New(config Config) *Service { return &Service{config, config.Postgres, db.New()} }

// read runs queries that see one moment, each planned for its values.
func (s *Service) read(ctx context.Context, queries func(pgx.Tx) error) error {
	return s.pg.Snapshot(ctx, func(tx pgx.Tx) error {
		if err := s.q.PlanForValues(ctx, tx); err != nil {
			return err
		}
		return queries(tx)
	})
}

// zone is the one that the sums are kept in. It differs from this replica's only once another
// has started with a new one.
func (s *Service) zone(name string) (*time.Location, error) {
	if own := s.config.Deployment.TimeZone; name == "" || name == own.String() {
		return own, nil
	}
	return time.LoadLocation(name)
}

// moment is zero for a time that is absent, or that a column's default leaves at the epoch.
func moment(at *time.Time) time.Time {
	if at == nil || at.Unix() == 0 {
		return time.Time{}
	}
	return *at
}
