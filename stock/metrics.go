package stock

import (
	"context"

	"vendloop/platform/metrics"
)

// Measure adds the reservations and the intake stream to the registry.
func (s *Store) Measure(registry *metrics.Registry) {
	reservations := metrics.NewGauge("reservations", "Reservations by status.", "status")
	registry.OnScrape(func(ctx context.Context, scrape metrics.Scrape) {
		if counts, err := s.CountReservations(ctx); err == nil {
			scrape.Set(reservations, float64(counts.Held), held)
			scrape.Set(reservations, float64(counts.Deducted), deducted)
			scrape.Set(reservations, float64(counts.Released), released)
			scrape.Set(reservations, float64(counts.Failed), failed)
		}
	})
	pending := metrics.NewGauge("intake_pending", "Accepted orders that wait for Postgres.")
	oldest := metrics.NewGauge("intake_oldest_seconds", "How long the oldest of them has waited.")
	registry.OnScrape(func(ctx context.Context, scrape metrics.Scrape) {
		if length, age, err := s.cache.Backlog(ctx); err == nil {
			scrape.Set(pending, float64(length))
			scrape.Set(oldest, age.Seconds())
		}
	})
}
