package access

import (
	"context"
	"time"

	"vendloop/platform/purge"
)

// Purge drops the entries that are older than keep.
func (c *Changes) Purge(keep time.Duration) purge.Job {
	return purge.Deleting("changes", func(ctx context.Context, limit int64) (int64, error) {
		return c.q.PurgeChanges(ctx, c.pg, limit, keep)
	})
}

// Purge drops the sessions that have ended, and with them their addresses.
func (s *Staff) Purge() purge.Job {
	return purge.Deleting("sessions", func(ctx context.Context, limit int64) (int64, error) {
		return s.q.PurgeSessions(ctx, s.pg, sessionIdle, SessionLifetime, limit)
	})
}
