// Package loop repeats one pass of background work.
package loop

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"math/rand/v2"
	"sync"
	"time"

	"vendloop/platform/panics"
)

const (
	defaultTimeout = 30 * time.Second
	// A loop's first tick comes up to this much early.
	maxStagger = time.Second
	// Loops still tick in groups, since waking the process costs more than most passes do.
	staggerStep = 250 * time.Millisecond
	idleEvery   = 2 * staggerStep
)

// Signal wakes a loop early. Wakes that arrive during a pass become one more pass.
type Signal chan struct{}

// NewSignal returns a Signal.
func NewSignal() Signal { return make(Signal, 1) }

// Wake never blocks.
func (s Signal) Wake() {
	select {
	case s <- struct{}{}:
	default:
	}
}

// Timer is a Signal that can also be set to wake its loop later.
type Timer struct {
	Signal
	mu    sync.Mutex
	at    time.Time
	timer *time.Timer
}

// NewTimer returns a Timer that is not set.
func NewTimer() *Timer { return &Timer{Signal: NewSignal()} }

// WakeIn sets the timer, unless it is set to go off sooner. A pass must set it again for whatever is still to come.
func (t *Timer) WakeIn(delay time.Duration) {
	t.mu.Lock()
	defer t.mu.Unlock()
	now := time.Now()
	switch at := now.Add(delay); {
	case t.timer == nil:
		t.at, t.timer = at, time.AfterFunc(delay, t.Wake)
	case !t.at.After(now) || at.Before(t.at):
		t.at = at
		t.timer.Reset(delay)
	}
}

// Loop is one job and its interval.
type Loop struct {
	Name  string
	Every time.Duration
	Wake  Signal // optional
	// Idle is optional, for a loop that ticks often. If it is true after a pass, the next tick waits for up to half a second.
	Idle func() bool
	// Timeout keeps a pass that hangs on a dead connection from blocking the loop forever. Zero is 30 s.
	Timeout time.Duration
	Pass    func(context.Context) error
}

// Run repeats Pass until ctx ends. It logs the first failure and the recovery, not every failure. A panic counts as a failure.
func (l Loop) Run(ctx context.Context, log *slog.Logger) {
	// Loops that start together would tick together, and each would take a database connection of its own.
	start := time.Now()
	start = start.Add(-time.Duration(start.UnixNano())%staggerStep - rand.N(min(l.Every, maxStagger)).Truncate(staggerStep))
	untilTick := func(every time.Duration) time.Duration { return every - time.Since(start)%every }
	timer := time.NewTimer(l.Every)
	defer timer.Stop()
	var failing, panicking bool
	for {
		timer.Reset(untilTick(l.Every)) // before the pass, so that a tick during it is not lost
		passCtx, cancel := context.WithTimeout(ctx, cmp.Or(l.Timeout, defaultTimeout))
		err := panics.Catch(func() error { return l.Pass(passCtx) })
		cancel()
		if ctx.Err() != nil {
			return
		}
		wake, panicked := l.Wake, errors.Is(err, panics.ErrPanicked)
		switch {
		case err != nil:
			if panicked && !panicking {
				log.Error("background work panicked", "job", l.Name, "error", err)
			} else if !failing {
				log.Warn("background work is failing", "job", l.Name, "error", err)
			}
			wake = nil // wakes must not turn an outage into a busy loop
		case failing:
			log.Info("background work has recovered", "job", l.Name)
		}
		failing, panicking = err != nil, panicked
		if err == nil && l.Idle != nil && l.Idle() {
			timer.Reset(untilTick(idleEvery))
		}
		select {
		case <-ctx.Done():
			return
		case <-timer.C:
		case <-wake:
		}
	}
}
