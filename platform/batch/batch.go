// Package batch lets concurrent requests share one call to a server.
package batch

import (
	"context"
	"sync"
	"time"

	"vendloop/platform/refusal"
)

const (
	maxSize     = 256
	maxWaiting  = 16 * maxSize
	callTimeout = 10 * time.Second
)

var errFull = refusal.New(refusal.Busy, "too many requests are waiting; try again shortly")

// Coalescer keeps one call in flight and uses no timer: each call carries whatever arrived
// while the one before it ran. So a lone request waits for nothing, and a crowd is batched.
type Coalescer[T any] struct {
	call func(context.Context, []T) error

	mu      sync.Mutex
	waiting []*waiter[T]
	running bool
}

type waiter[T any] struct {
	ctx  context.Context
	item T
	done chan error
}

// New returns a Coalescer. The call gives each item its own answer by writing to it; an error
// that it returns goes to the whole batch.
func New[T any](call func(context.Context, []T) error) *Coalescer[T] {
	return &Coalescer[T]{call: call}
}

// Do returns once a call has carried item, or ctx has ended. After an error the caller must not
// touch item, since a call may still be carrying it.
func (c *Coalescer[T]) Do(ctx context.Context, item T) error {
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

// drain ends as soon as nobody waits, so a Coalescer needs no stopping.
func (c *Coalescer[T]) drain() {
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
		c.carry(taken)
	}
}

func (c *Coalescer[T]) carry(waiters []*waiter[T]) {
	items := make([]T, 0, len(waiters))
	for _, w := range waiters {
		if w.ctx.Err() == nil {
			items = append(items, w.item)
		}
	}
	if len(items) == 0 {
		return
	}
	// The call belongs to the whole batch, so no one request's context may end it.
	ctx, cancel := context.WithTimeout(context.Background(), callTimeout)
	defer cancel()
	err := c.call(ctx, items)
	for _, w := range waiters {
		if w.ctx.Err() == nil {
			w.done <- err
		}
	}
}
