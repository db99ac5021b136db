package outbox

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"vendloop/outbox/internal/db"
	"vendloop/platform/each"
	"vendloop/platform/loop"
	"vendloop/platform/pace"
	"vendloop/platform/panics"
	"vendloop/platform/postgres"
)

const (
	defaultTimeout = 15 * time.Second
	// A lease outlasts its handler, so that a message is taken over only from a dead replica.
	leaseMargin = 5 * time.Second
)

// Limits bounds one topic's work on one replica.
type Limits struct {
	Workers int64         // batches in progress at once, unless a setting says otherwise
	Batch   int64         // messages in a batch
	Timeout time.Duration // for one batch; zero is 15 s
}

func (l Limits) timeout() time.Duration { return cmp.Or(l.Timeout, defaultTimeout) }

// row is a claimed message.
type row = db.TakeRow

// consumer is one topic's handler, with the type of its messages erased.
type consumer struct {
	topic  string
	limits Limits
	// next claims up to limit messages of a queue and handles them. It returns what it claimed, also when the handler fails.
	next func(ctx context.Context, queue string, limit int64) ([]row, error)
	// retry handles a part of a batch that failed.
	retry func(ctx context.Context, part []row) error
	// The topic's txHandler, if it has one.
	inTx any
	// For the main and retry queues.
	limiter pace.Limiter

	// Set while the dispatcher runs, and has no batch in progress or asked for.
	idle  atomic.Bool
	woken loop.Signal
	mu    sync.Mutex
	due   map[string]bool // by queue
}

func (o *Outbox) register(topic string, limits Limits) *consumer {
	c := &consumer{topic: topic, limits: limits, woken: loop.NewSignal(), due: map[string]bool{}}
	o.consumers[topic] = c
	return c
}

// wake asks for a worker for each of the queues.
func (c *consumer) wake(queues ...string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.idle.Store(false)
	for _, queue := range queues {
		c.due[queue] = true
	}
	c.woken.Wake()
}

type txHandler[M Message] = func(context.Context, *postgres.Tx, []M) error

// HandleInTx registers a handler that touches only Postgres. Its messages finish in its own
// transaction, so each takes effect exactly once.
func (t Topic[M]) HandleInTx(o *Outbox, limits Limits, handler txHandler[M]) {
	handle := func(ctx context.Context, take func(*postgres.Tx) ([]row, error)) (rows []row, err error) {
		err = o.pg.Tx(ctx, func(tx *postgres.Tx) error {
			if rows, err = take(tx); err != nil || len(rows) == 0 {
				return err
			}
			return deliver(rows, func(messages []M) error { return handler(ctx, tx, messages) })
		})
		return rows, err
	}
	c := o.register(string(t), limits)
	c.inTx = handler
	c.next = func(ctx context.Context, queue string, limit int64) ([]row, error) {
		return handle(ctx, func(tx *postgres.Tx) ([]row, error) { return o.q.Take(ctx, tx, c.topic, queue, limit) })
	}
	c.retry = func(ctx context.Context, part []row) error {
		_, err := handle(ctx, func(tx *postgres.Tx) ([]row, error) {
			taken, err := o.q.TakeByID(ctx, tx, idsOf(part))
			return each.Map(taken, func(r db.TakeByIDRow) row { return row(r) }), err
		})
		return err
	}
}

// HandleLeased registers a handler that makes network calls. It runs outside any transaction, under a
// lease that another replica takes over if this one dies, so it must be idempotent.
func (t Topic[M]) HandleLeased(o *Outbox, limits Limits, handler func(context.Context, []M) error) {
	handle := func(ctx context.Context, rows []row) error {
		if err := deliver(rows, func(messages []M) error { return handler(ctx, messages) }); err != nil {
			return err
		}
		return o.q.Finish(ctx, o.pg, idsOf(rows))
	}
	c := o.register(string(t), limits)
	c.next = func(ctx context.Context, queue string, limit int64) ([]row, error) {
		leased, err := o.q.Lease(ctx, o.pg, limits.timeout()+leaseMargin, c.topic, queue, limit)
		if err != nil || len(leased) == 0 {
			return nil, err
		}
		if int64(len(leased)) == limits.Batch {
			c.wake(queue) // more may be due, and this worker is about to wait on the network
		}
		rows := each.Map(leased, func(r db.LeaseRow) row { return row(r) })
		return rows, handle(ctx, rows)
	}
	c.retry = handle
}

func deliver[M Message](rows []row, handler func([]M) error) error {
	messages := make([]M, len(rows))
	for i, r := range rows {
		if err := json.Unmarshal(r.Payload, &messages[i]); err != nil {
			return fmt.Errorf("unreadable message: %w", err)
		}
	}
	return panics.Catch(func() error { return handler(messages) })
}

func idsOf(rows []row) []int64 { return each.Map(rows, func(r row) int64 { return r.ID }) }
