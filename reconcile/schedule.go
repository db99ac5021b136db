package reconcile

import (
	"context"
	"log/slog"
	"time"

	"github.com/robfig/cron/v3"
)

const longestSweep = time.Minute

// PoolSize is a connection for each sweep's lock, and one that they share for reading.
const PoolSize = 4

// Run sweeps on schedule until ctx ends. Each sweep runs on one replica at a time.
func (s Sweeper) Run(ctx context.Context, every time.Duration) {
	logger := cron.PrintfLogger(slog.NewLogLogger(s.Log.Handler(), slog.LevelError))
	schedule := cron.New(cron.WithChain(cron.SkipIfStillRunning(logger), cron.Recover(logger)))
	for name, sweep := range map[string]func(context.Context) (int, error){
		"paid but not deducted":  s.paidNotDeducted,
		"held past its time":     s.heldPastTime,
		"Redis against Postgres": s.redisAgainstPostgres,
	} {
		schedule.Schedule(cron.Every(every), cron.FuncJob(func() { s.sweep(ctx, name, sweep) }))
	}
	schedule.Start()
	<-ctx.Done()
	<-schedule.Stop().Done()
}

func (s Sweeper) sweep(ctx context.Context, name string, sweep func(context.Context) (int, error)) {
	bounded, cancel := context.WithTimeout(ctx, longestSweep)
	defer cancel()
	err := s.Postgres.Exclusively(bounded, name, func(ctx context.Context) error {
		found, err := sweep(ctx)
		if found > 0 {
			s.Log.Warn("a sweep found work left undone", "sweep", name, "found", found)
		}
		return err
	})
	if err != nil && ctx.Err() == nil {
		s.Log.Warn("a sweep failed", "sweep", name, "error", err)
	}
}
