// Package reconcile checks that the modules agree, and is the only one to read across their
// tables. It repairs through their own operations, so every repair is safe to repeat.
package reconcile

import (
	"context"
	"log/slog"
	"time"

	"vendloop/order"
	"vendloop/platform/postgres"
	"vendloop/platform/settings"
	"vendloop/reconcile/internal/db"
	"vendloop/stock"
)

const (
	sweepPage = 500
	// What is younger is left to the worker whose job it is.
	inFlight = 3 * time.Second
	// Beyond a hold's time, how far back a capture with no order to its name is looked for.
	captureLookback = time.Hour
)

// Sweeper finds work that its own worker has missed.
type Sweeper struct {
	// Postgres is a pool of its own, so that a sweep never takes a connection from a sale.
	Postgres *postgres.DB
	Orders   *order.Service
	Cache    *stock.Cache
	Log      *slog.Logger
	HoldTTL  time.Duration
}

// paidNotDeducted carries on with payments that have been captured and not acted on.
func (s Sweeper) paidNotDeducted(ctx context.Context) (int, error) {
	ids, err := db.New().PaidNotDeducted(ctx, s.Postgres, sweepPage, inFlight, s.HoldTTL+captureLookback)
	if err != nil || len(ids) == 0 {
		return 0, err
	}
	return len(ids), s.Orders.Advance(ctx, ids)
}

// heldPastTime ends holds that should have ended.
func (s Sweeper) heldPastTime(ctx context.Context) (int, error) {
	ids, err := db.New().HeldPastTime(ctx, s.Postgres, sweepPage, inFlight, s.HoldTTL)
	if err != nil || len(ids) == 0 {
		return 0, err
	}
	return len(ids), s.Orders.Lapse(ctx, ids)
}

// redisAgainstPostgres calibrates the slots that Redis has wrong.
func (s Sweeper) redisAgainstPostgres(ctx context.Context) (int, error) {
	if s.Orders.Deciding() == settings.Sync {
		return 0, nil // Redis is not in use, and is refilled before it is again
	}
	slots, err := s.Cache.Compare(ctx)
	return len(slots), err
}
