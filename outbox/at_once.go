package outbox

import (
	"context"

	"vendloop/platform/panics"
	"vendloop/platform/postgres"
)

// More messages than this make a batch that is worth its own transaction, and would often meet a lock.
const mostAtOnce = 4

// AddFrom runs fn in a transaction, and adds the messages that it returns.
//
// If this replica's worker for the topic is idle, the handler runs in that same transaction, and no message is stored. That saves
// a transaction when there is nothing to batch. The handler then takes its locks out of their usual order, so it waits for none.
// If it fails, fn runs again and the messages are stored: what fn records never depends on the handler.
func (t Topic[M]) AddFrom(ctx context.Context, o *Outbox, fn func(*postgres.Tx) ([]M, error)) error {
	c, tried := o.consumers[string(t)], false
	run := func(tx *postgres.Tx) error {
		messages, err := fn(tx)
		if err != nil {
			return err
		}
		if tried || !o.mayHandleAtOnce(c, int64(len(messages))) {
			return t.Add(ctx, o, tx, messages...)
		}
		tried = true
		ctx, cancel := context.WithTimeout(ctx, c.limits.timeout()/firstTryDivisor)
		defer cancel()
		tx.WaitForNoLock()
		return panics.Catch(func() error { return c.inTx.(txHandler[M])(ctx, tx, messages) })
	}
	if err := o.pg.Tx(ctx, run); err == nil || !tried {
		return err
	}
	return o.pg.Tx(ctx, run)
}

// mayHandleAtOnce keeps messages behind those that wait, and within their topic's rate.
func (o *Outbox) mayHandleAtOnce(c *consumer, messages int64) bool {
	if c == nil || c.inTx == nil || messages == 0 || messages > min(c.limits.Batch, mostAtOnce) || !c.idle.Load() {
		return false
	}
	allowed, used := c.limiter.Take(o.rateOf(c), messages)
	if allowed < messages {
		used(0)
	}
	return allowed == messages
}
