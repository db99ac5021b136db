package loop_test

import (
	"context"
	"errors"
	"log/slog"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"

	"vendloop/platform/loop"
)

// run starts a loop that passes once a minute. passesAfter moves synctest's clock and counts the passes so far.
func run(t *testing.T, l loop.Loop, log slog.Handler) (passesAfter func(time.Duration) int) {
	var passes atomic.Int64
	pass := l.Pass
	l.Every, l.Pass = time.Minute, func(ctx context.Context) error {
		passes.Add(1)
		return pass(ctx)
	}
	go l.Run(t.Context(), slog.New(log)) // synctest fails the test unless this returns
	return func(d time.Duration) int {
		time.Sleep(d)
		synctest.Wait()
		return int(passes.Load())
	}
}

func TestALoopPassesAtOnceThenOnEachTickAndWake(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		wake := loop.NewSignal()
		passesAfter := run(t, loop.Loop{Wake: wake, Pass: func(context.Context) error { return nil }}, slog.DiscardHandler)
		require.Equal(t, 1, passesAfter(59*time.Second))
		require.Equal(t, 2, passesAfter(time.Second))
		wake.Wake()
		require.Equal(t, 3, passesAfter(0))
	})
}

func TestWakesDuringAPassBecomeOneMorePass(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		wake, done := loop.NewSignal(), make(chan struct{})
		passesAfter := run(t, loop.Loop{Wake: wake, Pass: func(context.Context) error { <-done; return nil }}, slog.DiscardHandler)
		require.Equal(t, 1, passesAfter(0))
		for range 5 {
			wake.Wake()
		}
		close(done)
		require.Equal(t, 2, passesAfter(0))
	})
}

func TestAFailingLoopIgnoresWakesAndLogsOnlyTheStartAndTheEnd(t *testing.T) {
	var log strings.Builder
	synctest.Test(t, func(t *testing.T) {
		wake, back := loop.NewSignal(), time.Now().Add(5*time.Minute-time.Second)
		passesAfter := run(t, loop.Loop{Wake: wake, Pass: func(context.Context) error {
			if time.Now().Before(back) {
				return errors.New("down")
			}
			return nil
		}}, slog.NewTextHandler(&log, nil))
		wake.Wake()
		require.Equal(t, 1, passesAfter(0))
		require.Equal(t, 5, passesAfter(4*time.Minute))
		require.Equal(t, 7, passesAfter(time.Minute), "the wake was kept until it had recovered")
	})
	require.Equal(t, 1, strings.Count(log.String(), "is failing"))
	require.Equal(t, 1, strings.Count(log.String(), "has recovered"))
}

func TestAPassThatHangsIsCutOff(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		hang := func(ctx context.Context) error { <-ctx.Done(); return ctx.Err() }
		require.Equal(t, 2, run(t, loop.Loop{Pass: hang}, slog.DiscardHandler)(time.Minute))
		require.Equal(t, 1, run(t, loop.Loop{Pass: hang, Timeout: time.Hour}, slog.DiscardHandler)(time.Minute))
	})
}

func TestAPassThatPanicsIsLoggedOnceWithItsStackAndTheLoopGoesOn(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var log strings.Builder
		passesAfter := run(t, loop.Loop{Pass: func(context.Context) error { panic("bang") }}, slog.NewTextHandler(&log, nil))
		require.Equal(t, 3, passesAfter(2*time.Minute))
		require.Equal(t, 1, strings.Count(log.String(), "level="))
		require.Regexp(t, "level=ERROR.*panicked: bang.*loop_test.go", log.String())
	})
}

func TestATimerWakesItsLoopAtTheEarliestTimeAskedFor(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		timer := loop.NewTimer()
		passesAfter := run(t, loop.Loop{Wake: timer.Signal, Pass: func(context.Context) error { return nil }}, slog.DiscardHandler)
		for _, delay := range []time.Duration{9 * time.Second, 3 * time.Second, 6 * time.Second} {
			timer.WakeIn(delay)
		}
		require.Equal(t, 1, passesAfter(2*time.Second))
		require.Equal(t, 2, passesAfter(time.Second))
		timer.WakeIn(20 * time.Second)
		require.Equal(t, 2, passesAfter(19*time.Second))
		require.Equal(t, 3, passesAfter(time.Second))
	})
}

func TestAnIdleLoopPassesTwiceASecond(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var (
			passes atomic.Int64
			idle   atomic.Bool
		)
		go loop.Loop{Every: 100 * time.Millisecond, Idle: idle.Load, Pass: func(context.Context) error { passes.Add(1); return nil }}.
			Run(t.Context(), slog.New(slog.DiscardHandler))
		for _, want := range []int64{10, 2, 10} {
			idle.Store(want == 2)
			time.Sleep(time.Second)
			synctest.Wait()
			passes.Store(0)
			time.Sleep(time.Second)
			synctest.Wait()
			require.Equal(t, want, passes.Load())
		}
	})
}
