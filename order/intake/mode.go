package intake

import (
	"context"
	"errors"
	"sync/atomic"
	"time"

	"vendloop/platform/loop"
	"vendloop/platform/pace"
	"vendloop/platform/settings"
	"vendloop/stock/cache"
)

const (
	redisCheckEvery = 250 * time.Millisecond
	// Long enough for a refill that is under way, and the next.
	warmUpTimeout  = 40 * time.Minute
	warmUpPageSize = 1000
	// After this long AwaitMode returns, and Postgres decides until the warm-up ends.
	awaitModeTimeout = 2 * time.Second
)

// redisState says whether this replica lets Redis decide orders. It is cold (warmUp is nil) at start
// and after any Redis failure, and warm only after a complete warm-up.
type redisState struct {
	warmUp  atomic.Pointer[warmUp]
	changed loop.Signal
	// Set from a Redis failure until the next complete warm-up. A mode switch does not set it.
	failed atomic.Bool
	// Set by the first keepWarm, which alone uses it.
	started bool
}

type warmUp struct {
	syncSwitches int64
	done         bool
}

func (r *redisState) isCold() bool { return r.warmUp.Load() == nil }

func (r *redisState) isWarm(cfg *settings.Values) bool {
	w := r.warmUp.Load()
	return w != nil && w.done && w.syncSwitches == cfg.SyncSwitches
}

// FallBack makes Postgres decide orders until Redis has been warmed up again.
func (s *Service) FallBack(cause error) {
	s.redis.failed.Store(true)
	if w := s.redis.warmUp.Swap(nil); w != nil && w.done {
		s.log.Warn("Postgres decides orders until Redis is refilled", "cause", cause)
		s.redis.changed.Wake()
	}
}

// keepWarm detects that Redis has lost its data, and warms it up again.
func (s *Service) keepWarm(ctx context.Context) error {
	cfg, starting := s.settings.Current(), !s.redis.started && !s.redis.failed.Load()
	s.redis.started = true
	if cfg.StockMode == settings.Sync {
		s.redis.warmUp.Store(nil)
		return nil
	}
	// While the breaker is open, this call is its probe.
	err := s.redisBreaker.Do(func() error { return s.cache.Check(ctx) })
	if err == nil && s.redis.isWarm(cfg) || ctx.Err() != nil || errors.Is(err, pace.ErrTooLong) {
		return nil
	}
	if err != nil {
		s.FallBack(err)
		if !errors.Is(err, cache.ErrCold) {
			return err
		}
	}
	running := &warmUp{syncSwitches: cfg.SyncSwitches}
	s.redis.warmUp.Store(running)
	need, began := cache.NextRefill, time.Now()
	if starting {
		need = s.needAtStart(ctx)
	}
	refilled, err := s.cache.Warm(ctx, need, s.copyRecentIDs)
	if err != nil {
		s.redis.warmUp.Store(nil)
		return err
	}
	// If an order admitted meanwhile could not be copied, FallBack has cleared warmUp, and the next pass starts over.
	if s.redis.warmUp.CompareAndSwap(running, &warmUp{cfg.SyncSwitches, true}) {
		s.redis.failed.Store(false)
		s.log.Info("Redis is filled", "mode", cfg.StockMode, "by_this_replica", refilled, "waited", time.Since(began).Round(time.Millisecond).String())
	}
	return nil
}

// needAtStart trusts a Redis that is already filled, unless it may lack orders that a replica stored without it before it died.
func (s *Service) needAtStart(ctx context.Context) cache.Need {
	if uncopied, err := topicFellBack.HasAny(ctx, s.outbox); uncopied || err != nil {
		return cache.UnfinishedRefill
	}
	return cache.AnyRefill
}

// Deciding returns the mode that decides orders now, which is sync while Redis is down or cold.
func (s *Service) Deciding() settings.Mode {
	if cfg := s.settings.Current(); s.redis.isWarm(cfg) {
		return cfg.StockMode
	}
	return settings.Sync
}

// AwaitMode waits briefly for the configured mode to take effect.
func (s *Service) AwaitMode(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, awaitModeTimeout)
	defer cancel()
	s.redis.changed.Wake()
	for ticks := time.Tick(5 * time.Millisecond); s.Deciding() != s.settings.Current().StockMode && !s.writer.redisDown.Load(); {
		select {
		case <-ticks:
		case <-ctx.Done():
			return
		}
	}
}
