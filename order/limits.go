package order

import (
	"maps"
	"sync"
	"time"

	"golang.org/x/time/rate"

	"vendloop/platform/refusal"
	"vendloop/platform/settings"
	"vendloop/stock"
)

// A full bucket is the same as none, so forgetting those keeps made-up slots from filling memory.
const pruneEvery = 2 * time.Second

var (
	errTooFast     = refusal.New(refusal.RateLimited, "too many orders at once; try again shortly")
	errSlotTooFast = refusal.New(refusal.RateLimited, "too many orders at once for this slot; try again shortly")
)

// limits is this replica's token buckets. Each holds one second's worth.
type limits struct {
	mu               sync.Mutex
	global, fallback *rate.Limiter
	slots            map[stock.Ref]*rate.Limiter
	prunedAt         time.Time
}

// take spends a token from every bucket that an order passes through, or from none.
func (l *limits) take(now time.Time, in *settings.Values, fallingBack bool, slots []stock.Ref) error {
	if !in.LimitsEnabled {
		return nil
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	l.global, l.fallback = bucket(l.global, in.OrdersPerSecond), bucket(l.fallback, in.FallbackOrdersPerSecond)
	buckets := append(make([]*rate.Limiter, 0, 2+maxLines), l.global)
	if fallingBack {
		buckets = append(buckets, l.fallback)
	}
	for _, b := range buckets {
		if empty(b, now) {
			return errTooFast
		}
	}
	if in.SlotOrdersPerSecond > 0 {
		l.prune(now)
		for _, slot := range slots {
			b := bucket(l.slots[slot], in.SlotOrdersPerSecond)
			if empty(b, now) {
				return errSlotTooFast
			}
			l.slots[slot], buckets = b, append(buckets, b)
		}
	}
	for _, b := range buckets {
		if b != nil {
			b.AllowN(now, 1)
		}
	}
	return nil
}

// bucket returns current if it has that rate, and otherwise a full one, or nil for no limit.
func bucket(current *rate.Limiter, perSecond int64) *rate.Limiter {
	switch {
	case perSecond == 0:
		return nil
	case current != nil && int64(current.Burst()) == perSecond:
		return current
	default:
		return rate.NewLimiter(rate.Limit(perSecond), int(perSecond))
	}
}

func empty(b *rate.Limiter, now time.Time) bool { return b != nil && b.TokensAt(now) < 1 }

func (l *limits) prune(now time.Time) {
	if l.slots == nil {
		l.slots = map[stock.Ref]*rate.Limiter{}
	}
	if now.Sub(l.prunedAt) >= pruneEvery {
		maps.DeleteFunc(l.slots, func(_ stock.Ref, b *rate.Limiter) bool { return b.TokensAt(now) >= float64(b.Burst()) })
		l.prunedAt = now
	}
}
