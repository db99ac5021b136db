package order

import (
	"context"
	"encoding/json"
	"errors"
	"sync/atomic"
	"time"

	"vendloop/order/internal/db"
	"vendloop/outbox"
	"vendloop/platform/each"
	"vendloop/platform/ident"
	"vendloop/platform/loop"
	"vendloop/platform/pace"
	"vendloop/platform/settings"
	"vendloop/stock"
)

const (
	routeCheckEvery = 250 * time.Millisecond
	longestRefill   = 5 * time.Minute
	refillPage      = 1000
	// Past this, AwaitMode returns and Postgres decides until the refill ends.
	longestModeWait = 2 * time.Second
)

// route is whether this replica lets Redis decide orders. It is cold, with no fill, at start and
// after any trouble with Redis; only a whole refill makes it warm.
type route struct {
	fill    atomic.Pointer[fill]
	changed loop.Signal
	// Set from trouble with Redis until the next whole refill. A mere switch of mode does not set it.
	troubled atomic.Bool
}

type fill struct {
	syncSwitches int64
	done         bool
}

func (r *route) isCold() bool { return r.fill.Load() == nil }

func (r *route) isWarm(in *settings.Values) bool {
	f := r.fill.Load()
	return f != nil && f.done && f.syncSwitches == in.SyncSwitches
}

func (s *Service) leaveRedis(cause error) {
	s.route.troubled.Store(true)
	if f := s.route.fill.Swap(nil); f != nil && f.done {
		s.log.Warn("Postgres decides orders until Redis is refilled", "cause", cause)
		s.route.changed.Wake()
	}
}

// keepWarm notices that Redis has lost its data, and refills it.
func (s *Service) keepWarm(ctx context.Context) error {
	in := s.settings.Now()
	if in.StockMode == settings.Sync {
		s.route.fill.Store(nil)
		return nil
	}
	// While its breaker keeps orders away from Redis, this is the probe.
	err := s.redisBreaker.Do(func() error { return s.cache.Check(ctx) })
	if err == nil && s.route.isWarm(in) || ctx.Err() != nil || errors.Is(err, pace.ErrTooLong) {
		return nil
	}
	if err != nil {
		s.leaveRedis(err)
		if !errors.Is(err, stock.ErrCold) {
			return err
		}
	}
	filling := &fill{syncSwitches: in.SyncSwitches}
	s.route.fill.Store(filling)
	if err := s.cache.Refill(ctx, s.rememberWindow); err != nil {
		s.route.fill.Store(nil)
		return err
	}
	// If an order admitted meanwhile could not be copied, the fill is gone and the next pass starts over.
	if s.route.fill.CompareAndSwap(filling, &fill{in.SyncSwitches, true}) {
		s.route.troubled.Store(false)
		s.log.Info("Redis is filled", "mode", in.StockMode)
	}
	return nil
}

// Deciding returns the mode that decides orders now, which is sync while Redis is away.
func (s *Service) Deciding() settings.Mode {
	if in := s.settings.Now(); s.route.isWarm(in) {
		return in.StockMode
	}
	return settings.Sync
}

// AwaitMode waits briefly until the mode that is set is the one that decides.
func (s *Service) AwaitMode(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, longestModeWait)
	defer cancel()
	s.route.changed.Wake()
	for ticks := time.Tick(5 * time.Millisecond); s.Deciding() != s.settings.Now().StockMode && !s.writer.away.Load(); {
		select {
		case <-ticks:
		case <-ctx.Done():
			return
		}
	}
}

// rememberWindow copies back the orders whose retries may still come.
func (s *Service) rememberWindow(ctx context.Context) error {
	after := db.Order{CreatedAt: s.pg.Now().Add(-s.cache.RetryWindow()), ID: ident.ID{1}}
	for {
		rows, err := s.q.OrdersSince(ctx, s.pg, after.CreatedAt, after.ID, refillPage)
		if err != nil {
			return err
		}
		if _, err = s.remember(ctx, rows); err != nil || len(rows) < refillPage {
			return err
		}
		after = rows[len(rows)-1]
	}
}

func (s *Service) remember(ctx context.Context, rows []db.Order) ([]stock.Claim, error) {
	admitted := make([]stock.Admitted, len(rows))
	for i, row := range rows {
		o, err := s.viewOf(row)
		if err == nil && row.Placed != nil {
			o.Lines = nil
			err = json.Unmarshal(row.Placed, &o) // its retries still name the slots that it was moved from
		}
		if err != nil {
			return nil, err
		}
		admitted[i] = stock.Admitted{
			Claim:       stock.Claim{Order: o.ID, Machine: o.Machine, Lines: o.Lines, Holder: holderOf(o.Client, o.Buyer), At: o.CreatedAt},
			Fingerprint: row.Fingerprint,
		}
	}
	return each.Map(admitted, func(a stock.Admitted) stock.Claim { return a.Claim }), outbox.Outage(s.cache.Remember(ctx, admitted))
}

// topicFellBack tells Redis of orders that Postgres decided in async mode. Redis may have been
// away for one replica only, while the others carried on with it.
const topicFellBack outbox.Topic[fellBack] = "order.fell_back"

type fellBack struct {
	Orders []ident.ID `json:"orders"`
}

func (f fellBack) Key() string { return f.Orders[0].String() }

func (s *Service) onFellBack(ctx context.Context, messages []fellBack) error {
	if s.settings.Now().StockMode == settings.Sync {
		return nil // leaving sync starts with a refill
	}
	var ids []ident.ID
	for _, message := range messages {
		ids = append(ids, message.Orders...)
	}
	return s.copyToRedis(ctx, ids)
}

func (s *Service) copyToRedis(ctx context.Context, ids []ident.ID) error {
	if len(ids) == 0 {
		return nil
	}
	rows, err := s.q.OrdersByID(ctx, s.pg, ids)
	if err != nil {
		return err
	}
	// Ids first: with only its hold in Redis, an order's own retry could find the slot sold out.
	claims, err := s.remember(ctx, rows)
	if err != nil {
		return err
	}
	return s.cache.Mirror(ctx, claims)
}
