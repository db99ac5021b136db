package batch

import (
	"context"
	"errors"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// slowly is a Coalescer whose calls take a second, and the size of each that it has made.
func slowly(result error) (*Coalescer[int], *[]int) {
	var sizes []int
	return New(func(_ context.Context, items []int) error {
		sizes = append(sizes, len(items))
		time.Sleep(time.Second)
		return result
	}), &sizes
}

func TestWhatArrivesDuringACallSharesTheNextUpToABound(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		failure := errors.New("for the whole batch")
		c, sizes := slowly(failure)
		join := func(n int) {
			for range n {
				go func() { assert.ErrorIs(t, c.Do(t.Context(), 0), failure) }()
			}
			synctest.Wait()
		}
		join(1)
		join(maxWaiting)
		require.ErrorIs(t, c.Do(t.Context(), 0), errFull)

		time.Sleep(time.Minute)
		synctest.Wait()
		require.Equal(t, []int{1, maxSize}, (*sizes)[:2])
		require.Len(t, *sizes, 1+maxWaiting/maxSize)
	})
}

func TestARequestLeavesAtItsDeadlineAndIsNotCarriedLater(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c, sizes := slowly(nil)
		start := time.Now()
		for range 2 {
			ctx, cancel := context.WithTimeout(t.Context(), 100*time.Millisecond)
			require.ErrorIs(t, c.Do(ctx, 0), context.DeadlineExceeded)
			cancel()
		}
		require.Equal(t, 200*time.Millisecond, time.Since(start))
		require.NoError(t, c.Do(t.Context(), 0))
		require.Equal(t, []int{1, 1}, *sizes)
	})
}
