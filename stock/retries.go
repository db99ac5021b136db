package stock

import (
	"context"
	_ "embed"
	"time"

	"github.com/redis/go-redis/v9"

	"vendloop/platform/ident"
)

//go:embed remember.lua
var rememberSource string

var rememberScript = redis.NewScript(preludeSource + rememberSource)

// Admitted is an order that Postgres has.
type Admitted struct {
	Claim
	Fingerprint ident.ID
}

// Remember makes Redis know the orders' retries for the rest of their retry windows.
func (c *Cache) Remember(ctx context.Context, orders []Admitted) error {
	var (
		keys []string
		args = []any{c.retryWindow.Milliseconds()}
		refs []Ref
		now  = c.pg.Now()
	)
	for _, o := range orders {
		end := o.At.Add(c.retryWindow)
		if end.Sub(now) <= time.Millisecond {
			continue
		}
		keys = append(keys, c.keys.order(o.Order))
		args = append(args, o.Order.String(), noEntry+" "+o.Fingerprint.String(), end.Sub(now).Milliseconds(), end.UnixMilli(), len(o.Lines))
		for _, ref := range o.Refs() {
			keys, refs = append(keys, c.keys.slot(ref), c.keys.ended(ref)), append(refs, ref)
		}
	}
	if len(keys) == 0 {
		return nil
	}
	defer c.empty.forget(refs...)
	return rememberScript.Run(ctx, c.redis, keys, args...).Err()
}

// Forget drops orders that neither Postgres nor the stream has, so that a retry can place them anew.
func (c *Cache) Forget(ctx context.Context, claims ...Claim) error {
	pipe := c.redis.Pipeline()
	for _, claim := range claims {
		pipe.Del(ctx, c.keys.order(claim.Order))
		pipe.ZRem(ctx, c.keys.holder(claim.Holder), claim.Order.String())
	}
	_, err := pipe.Exec(ctx)
	return err
}

// RetryWindow is how long Redis knows an order's retries.
func (c *Cache) RetryWindow() time.Duration { return c.retryWindow }
