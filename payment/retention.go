package payment

import (
	"context"

	"vendloop/platform/purge"
)

// Purge drops the refund turns that have ended, since such a turn holds up no refund.
func (s *Service) Purge() purge.Job {
	return purge.Deleting("refund_turns", func(ctx context.Context, limit int64) (int64, error) {
		return s.q.PurgeRefundTurns(ctx, s.pg, limit)
	})
}
