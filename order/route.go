package order

import (
	"context"
	"errors"
	"sync/atomic"
	"time"

	"vendloop/order/internal/db"
	"vendloop/outbox"
	"vendloop/platform/each"
	"vendloop/platform/ident"
	"vendloop/platform/loop"
	"vendloop/platform/settings"
	"vendloop/stock"
)

const (
	routeCheckEvery = 250 * time.Millisecond
	longestRefill   = 5 * time.Minute
	refillPage      = 2000
	// Past this, AwaitMode returns and Postgres decides until the refill ends.
	longestModeWait = 2 * time.Second
)

// route is whether this replica lets Redis decide orders. It is cold, with no fill, at start and
// after any trouble with Redis; only a whole refill makes it warm.
type route struct {
	fill    atomic.Pointer[fill]
	changed loop.Signal
}

type fill struct {
	modeSwitches int64
	done         bool
}

func (r *route) isCold() bool { return r.fill.Load() == nil }

func (r *route) isWarm(in *settings.Values) bool {
	f := r.fill.Load()
	return f != nil && f.done && f.modeSwitches == in.ModeSwitches
}

func (s *Service) leaveRedis(cause error) {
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
	err := s.cache.Check(ctx)
	if err == nil && s.route.isWarm(in) || ctx.Err() != nil {
		return nil
	}
	if err != nil {
		s.leaveRedis(err)
		if !errors.Is(err, stock.ErrCold) {
			return err
		}
	}
	filling := &fill{modeSwitches: in.ModeSwitches}
	s.route.fill.Store(filling)
	if err := s.cache.Refill(ctx, s.rememberWindow); err != nil {
		s.route.fill.Store(nil)
		return err
	}
	// If an order admitted meanwhile could not be copied, the fill is gone and the next pass starts over.
	if s.route.fill.CompareAndSwap(filling, &fill{in.ModeSwitches, true}) {
		s.log.Info("Redis decides orders")
	}
	return nil
}

// Deciding returns the mode that decides orders now, which is sync while Redis is away.
func (s *Service) Deciding() settings.Mode {
	if s.route.isWarm(s.settings.Now()) {
		return settings.Async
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
	after := db.OrdersSinceRow{CreatedAt: s.pg.Now().Add(-s.cache.RetryWindow()), ID: ident.ID{1}}
	for {
		rows, err := s.q.OrdersSince(ctx, s.pg, after.CreatedAt, after.ID, refillPage)
		if err != nil {
			return err
		}
		err = s.cache.Remember(ctx, each.Map(rows, func(o db.OrdersSinceRow) stock.Admitted {
			return stock.Admitted{Order: o.ID, Fingerprint: o.Fingerprint, At: o.CreatedAt}
		}))
		if err != nil || len(rows) < refillPage {
			return err
		}
		after = rows[len(rows)-1]
	}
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
	var admitted []stock.Admitted
	holds := map[stock.Ref][]ident.ID{}
	for _, row := range rows {
		o, err := s.viewOf(row)
		if err != nil {
			return err
		}
		admitted = append(admitted, stock.Admitted{Order: o.ID, Fingerprint: row.Fingerprint, At: o.CreatedAt})
		for _, ref := range (stock.Claim{Machine: o.Machine, Lines: o.Lines}).Refs() {
			holds[ref] = append(holds[ref], o.ID)
		}
	}
	// Ids first: with only its hold in Redis, an order's own retry could find the slot sold out.
	if err := s.cache.Remember(ctx, admitted); err != nil {
		return outbox.Outage(err)
	}
	return s.cache.Mirror(ctx, holds)
}
