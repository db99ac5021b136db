package outbox

import (
	"context"
	"errors"
	"fmt"
	"time"

	"vendloop/platform/pace"
	"vendloop/platform/postgres"
)

const (
	// New messages wait behind a batch's first try, so that try gets only this fraction of the topic's timeout.
	firstTryDivisor = 5
	// A timeout counts against a message only if Postgres commits a test write within this time.
	probeTimeout = time.Second
)

var errTimedOut = errors.New("timed out")

func (o *Outbox) rateOf(c *consumer) float64 {
	cfg := o.settings.Current()
	return cfg.Rate(cfg.TopicRates.Or(c.topic, cfg.TopicMessagesPerSecond))
}

// pass handles one batch of a queue and reports whether more may be due.
func (o *Outbox) pass(ctx context.Context, c *consumer, queue string, limiter *pace.Limiter) (more bool) {
	allowed, used := limiter.Take(o.rateOf(c), c.limits.Batch)
	if allowed == 0 {
		o.pollIn(0)
		return false
	}
	lockTimeout, timeout, firstTry := postgres.RetryLockTimeout, c.limits.timeout(), queue == mainQueue && c.limits.Batch > 1
	if queue == mainQueue {
		lockTimeout = postgres.BatchLockTimeout
	}
	if firstTry {
		timeout /= firstTryDivisor
	}
	ctx = postgres.WithLockTimeout(ctx, lockTimeout)

	rows, cause := o.withTimeout(ctx, timeout, func(ctx context.Context) ([]row, error) { return c.next(ctx, queue, allowed) })
	used(int64(len(rows)))
	if cause != nil || int64(len(rows)) == allowed && allowed < c.limits.Batch {
		defer o.pollIn(0) // for the retries, or for what the rate held back
	}
	if cause == nil || len(rows) == 0 { // if the claim itself failed, the poller reports the outage
		return int64(len(rows)) == c.limits.Batch
	}

	// Split the batch, so that one bad message does not block the others.
	err := postgres.IsolateBy(ctx, rows, func(r row) int64 { return r.ID },
		func(ctx context.Context, part []row) error {
			err := cause
			if len(part) < len(rows) {
				_, err = o.withTimeout(ctx, timeout, func(ctx context.Context) ([]row, error) { return part, c.retry(ctx, part) })
			}
			if err != nil && !blamesMessage(err) && !postgres.LockTimedOut(err) {
				o.reschedule(ctx, c, part, err)
				return nil
			}
			return err
		},
		func(message row, err error) error {
			if firstTry && errors.Is(err, errTimedOut) {
				err = Outage(err) // it has not had the full timeout yet
			}
			o.reschedule(ctx, c, []row{message}, err)
			return nil
		})
	return err == nil && (blamesMessage(cause) || postgres.LockTimedOut(cause))
}

// withTimeout runs work under a timeout. A timeout counts as an outage only if Postgres is slow for other writes too.
func (o *Outbox) withTimeout(ctx context.Context, timeout time.Duration, work func(context.Context) ([]row, error)) ([]row, error) {
	bounded, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	rows, err := work(bounded)
	_, down := errors.AsType[outage](err)
	timedOut := postgres.Unavailable(err) && bounded.Err() != nil || postgres.TimedOut(err)
	if !timedOut || down || len(rows) == 0 || postgres.LockTimedOut(err) {
		return rows, err
	}
	// This write tests Postgres, and keeps other replicas from running into the same timeout meanwhile.
	probe, cancel := context.WithTimeout(ctx, probeTimeout)
	defer cancel()
	if o.q.RenewLease(probe, o.pg, timeout+leaseMargin, idsOf(rows)) != nil {
		return rows, err
	}
	// Not wrapped with %w, or postgres.Unavailable would still take it for an outage.
	return rows, fmt.Errorf("%w while Postgres was answering: %s", errTimedOut, err.Error())
}
