package postgres

import (
	"context"
	"fmt"
	"time"
)

// Lock timeouts, by how much work waits behind the transaction.
const (
	// BatchLockTimeout is for work that other work queues behind. It must exceed the time that batches wait for
	// each other in an overload, or splitting them would add load until nothing gets through.
	BatchLockTimeout = time.Second
	// RetryLockTimeout is for work that is retried separately after a lock timeout.
	RetryLockTimeout = 2 * time.Second
	// PartLockTimeout is for the parts of a batch that was split after a lock timeout.
	PartLockTimeout = 250 * time.Millisecond
)

type lockTimeoutKey struct{}

// WithLockTimeout returns a context whose transactions wait at most timeout for a lock. See LockTimedOut.
func WithLockTimeout(ctx context.Context, timeout time.Duration) context.Context {
	return context.WithValue(ctx, lockTimeoutKey{}, timeout)
}

func lockTimeoutOf(ctx context.Context) time.Duration {
	timeout, _ := ctx.Value(lockTimeoutKey{}).(time.Duration)
	return timeout
}

// LockTimedOut reports whether err is a lock timeout. Such an error is Unavailable too, since nothing is wrong with the work.
func LockTimedOut(err error) bool { return code(err) == lockNotAvailable }

// RetryIfBlocked is for a transaction that locks rows all over the fleet. If it waits long for one row, it
// rolls back and is retried after a pause, so that its other locks are not held meanwhile.
func (tx *Tx) RetryIfBlocked(ctx context.Context) error {
	_, err := tx.Exec(ctx, setLockTimeout(BatchLockTimeout))
	return err
}

// WaitForNoLock makes the transaction's further statements fail with a lock timeout where they would wait, so they cannot deadlock.
// That timeout is expected, so it is neither counted nor retried.
func (tx *Tx) WaitForNoLock() {
	tx.waitsForNoLock = true
	tx.queue(setLockTimeout(time.Millisecond))
}

func setLockTimeout(timeout time.Duration) string {
	return fmt.Sprintf("SET LOCAL lock_timeout = %d", timeout.Milliseconds())
}
