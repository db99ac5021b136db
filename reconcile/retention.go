package reconcile

import (
	"context"
	"strings"
	"time"

	"vendloop/platform/access"
	"vendloop/platform/purge"
)

const (
	keepRecentPasses = 24 * time.Hour
	longestPurge     = 10 * time.Minute
)

// Retention is how long things are kept, and what purges those of the other modules.
type Retention struct {
	// Runner has its lock on another pool, as this package's has no connection to spare.
	Runner  *purge.Runner
	Changes *access.Changes
	Staff   *access.Staff

	Every, KeepRecords, KeepAudits time.Duration
}

// purge has every module drop what has outlived its retention.
func (s *Service) purge(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, longestPurge)
	defer cancel()
	disputed, err := s.machinesWithDisputedAudits(ctx)
	if err != nil {
		return err
	}
	r := s.config.Retention
	passes := func(scope string, keep time.Duration) purge.Job {
		return purge.Deleting("reconcile.passes", func(ctx context.Context, limit int64) (int64, error) {
			return s.store.PurgePasses(ctx, s.own, scope, keep, limit)
		})
	}
	return r.Runner.Run(ctx,
		r.Changes.Purge(r.KeepRecords), r.Staff.Purge(), s.config.Payments.Purge(),
		passes(recent, keepRecentPasses), passes(full, r.KeepRecords),
		purge.Deleting("reconcile.tasks", func(ctx context.Context, limit int64) (int64, error) {
			return s.store.PurgeTasks(ctx, s.own, r.KeepRecords, limit)
		}),
		purge.Deleting("reconcile.findings", func(ctx context.Context, limit int64) (int64, error) {
			return s.store.PurgeFindings(ctx, s.own, r.KeepRecords, limit)
		}),
		s.audits().Purge(r.KeepAudits, disputed),
	)
}

// machinesWithDisputedAudits have an open finding about an audit, which is compared again with its neighbours.
func (s *Service) machinesWithDisputedAudits(ctx context.Context) (machines []string, err error) {
	open, err := s.store.OpenFindings(ctx, s.own)
	for _, f := range open {
		if f.Rule == dexAudit && !strings.HasPrefix(f.Subject, silentCash) {
			machines = append(machines, f.Machine)
		}
	}
	return machines, err
}
