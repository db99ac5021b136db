package shop

import (
	"cmp"
	"strings"
	"sync"
	"time"

	"golang.org/x/time/rate"
)

// Of one generation, which then takes about 8 MB.
const maxBuckets = 50_000

// limit is a rate for each visitor, and a wider one for each address.
type limit struct{ visitors, addresses buckets }

// buckets gives each name a token bucket that holds a minute's worth. One that is left alone for a
// minute is full, which is the same as none, so two generations of them are all that is kept. A
// flood of names ends a generation early, and so can only make the limit kinder.
type buckets struct {
	mu           sync.Mutex
	current, old map[string]*rate.Limiter
	since        time.Time
}

// allow spends one of a name's tokens. A rate of zero allows all.
func (b *buckets) allow(now time.Time, name string, perMinute int64) bool {
	if perMinute == 0 {
		return true
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	if now.Sub(b.since) >= time.Minute || len(b.current) >= maxBuckets {
		b.current, b.old, b.since = map[string]*rate.Limiter{}, b.current, now
	}
	bucket := cmp.Or(b.current[name], b.old[name])
	if bucket == nil || bucket.Burst() != int(perMinute) {
		bucket = rate.NewLimiter(rate.Limit(float64(perMinute)/time.Minute.Seconds()), int(perMinute))
	}
	b.current[strings.Clone(name)] = bucket // a name cut from a header would keep all of it
	return bucket.AllowN(now, 1)
}
