// Package batch lets concurrent requests share one call to a server.
package batch

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"vendloop/platform/each"
	"vendloop/platform/loop"
	"vendloop/platform/panics"
	"vendloop/platform/postgres"
	"vendloop/platform/refusal"
)

const (
	maxSize     = 256
	maxWaiting  = 16 * maxSize
	callTimeout = 10 * time.Second
)

var errFull = refusal.New(refusal.Busy, "server.queue_full", "too many requests are waiting; try again shortly")

// Coalescer keeps one call in flight and uses no timer: each call takes the requests that arrived during
// the previous one. A lone request is not delayed, and concurrent ones are batched.
type Coalescer[T any] struct {
	// call may set a waiter's own error. The error that it returns goes to the other waiters.
	call func(context.Context, []*waiter[T]) error
	// If set, this second queue takes the items whose rows are locked.
	blocked *Coalescer[T]

	mu      sync.Mutex
	waiting []*waiter[T]
	running bool
}

type waiter[T any] struct {
	ctx  context.Context
	item T
	err  error
	done chan error
}

func itemsOf[T any](waiters []*waiter[T]) []T {
	return each.Map(waiters, func(w *waiter[T]) T { return w.item })
}

// New returns a Coalescer. call answers each item by writing to it; an error that it returns goes
// to the whole batch. If it panics, it is retried with one item at a time.
func New[T any](call func(context.Context, []T) error) *Coalescer[T] {
	try := func(ctx context.Context, waiters ...*waiter[T]) error {
		return panics.Catch(func() error { return call(ctx, itemsOf(waiters)) })
	}
	return &Coalescer[T]{call: func(ctx context.Context, waiters []*waiter[T]) error {
		if err := try(ctx, waiters...); len(waiters) == 1 || !errors.Is(err, panics.ErrPanicked) {
			return err
		}
		for _, w := range waiters {
			w.err = try(ctx, w)
		}
		return nil
	}}
}

// NewLocking returns a Coalescer for a call that locks rows in Postgres and is safe to retry. A
// failing item fails alone. An item whose rows stay locked moves to a second queue, where it
// delays only other blocked items. key is as for postgres.IsolateBy.
func NewLocking[T any, K comparable](call func(context.Context, []T) error, key func(T) K) *Coalescer[T] {
	queue := func(lockTimeout time.Duration) *Coalescer[T] {
		return &Coalescer[T]{call: func(ctx context.Context, waiters []*waiter[T]) error {
			return postgres.IsolateBy(postgres.WithLockTimeout(ctx, lockTimeout), waiters,
				func(w *waiter[T]) K { return key(w.item) },
				func(ctx context.Context, part []*waiter[T]) error { return call(ctx, itemsOf(part)) },
				func(w *waiter[T], err error) error { w.err = err; return nil })
		}}
	}
	c := queue(postgres.BatchLockTimeout)
	c.blocked = queue(postgres.RetryLockTimeout)
	return c
}

// Do returns once a call has handled item, or ctx has ended. After an error the
// caller must not touch item, since a call may still be using it.
func (c *Coalescer[T]) Do(ctx context.Context, item T) error {
	err := c.enqueue(ctx, item)
	if err == nil || c.blocked == nil {
		return err
	}
	for start := time.Now(); postgres.LockTimedOut(err) && time.Since(start) < callTimeout; {
		err = c.blocked.enqueue(ctx, item)
	}
	return err
}

func (c *Coalescer[T]) enqueue(ctx context.Context, item T) error {
	w := &waiter[T]{ctx: ctx, item: item, done: make(chan error, 1)}
	c.mu.Lock()
	if len(c.waiting) >= maxWaiting {
		c.mu.Unlock()
		return errFull
	}
	c.waiting = append(c.waiting, w)
	if !c.running {
		c.running = true
		go c.drain()
	}
	c.mu.Unlock()
	select {
	case err := <-w.done:
		return err
	case <-ctx.Done():
		return ctx.Err()
	}
}

// drain returns when the queue is empty, so a Coalescer needs no Close.
func (c *Coalescer[T]) drain() {
	loop.GrowStack()
	for {
		c.mu.Lock()
		n := min(len(c.waiting), maxSize)
		if n == 0 {
			c.waiting, c.running = nil, false
			c.mu.Unlock()
			return
		}
		taken := c.waiting[:n]
		c.waiting = c.waiting[n:]
		c.mu.Unlock()
		c.run(taken)
	}
}

func (c *Coalescer[T]) run(waiters []*waiter[T]) {
	waiters = slices.DeleteFunc(waiters, func(w *waiter[T]) bool { return w.ctx.Err() != nil })
	if len(waiters) == 0 {
		return
	}
	// The call serves the whole batch, so no single request's context may cancel it.
	ctx, cancel := context.WithTimeout(context.Background(), callTimeout)
	defer cancel()
	err := c.call(ctx, waiters)
	for _, w := range waiters {
		w.done <- cmp.Or(w.err, err)
	}
}
