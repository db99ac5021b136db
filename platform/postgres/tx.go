package postgres

import (
	"context"
	"math/rand/v2"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"

	"vendloop/platform/pace"
)

const (
	maxDeadlocks = 3
	// After a lock timeout a transaction pauses this long before its retry, and twice as long each further time.
	firstPause = 250 * time.Millisecond
	// They add up to 16 s at most.
	maxPauses = 6
	// A connection's status outside a transaction.
	noTransaction = 'I'
)

// Tx is a transaction with after-commit hooks. It satisfies the DBTX interface of the generated queries.
type Tx struct {
	conn   *pgx.Conn
	queued []*pgx.QueuedQuery
	// Why a queued statement failed. Its caller was not told, so nothing more may run, even if Postgres never saw it.
	err         error
	afterCommit []func(context.Context)

	reusesPlans, waitsForNoLock bool
}

// AfterCommit runs fn once the transaction has committed and released its connection. A crash
// can skip it, so it may only speed up what a stored row will cause anyway.
func (tx *Tx) AfterCommit(fn func(context.Context)) {
	tx.afterCommit = append(tx.afterCommit, fn)
}

// Tx runs fn in a transaction. It retries fn after a deadlock, or after a lock timeout that
// ctx did not ask for, so fn must keep no state from an earlier run.
func (db *DB) Tx(ctx context.Context, fn func(*Tx) error) error {
	for deadlocks, pauses := 0, 0; ; {
		tx := &Tx{}
		err := db.attempt(ctx, tx, fn)
		switch {
		case err == nil:
			for _, after := range tx.afterCommit {
				after(ctx)
			}
			return nil
		case code(err) == deadlockDetected:
			db.deadlocks.Add(1)
			if deadlocks++; deadlocks < maxDeadlocks {
				continue
			}
		case LockTimedOut(err) && !tx.waitsForNoLock:
			db.lockTimeouts.Add(1)
			pause := firstPause << pauses
			if pauses++; lockTimeoutOf(ctx) == 0 && pauses <= maxPauses && pace.Sleep(ctx, pause/2+rand.N(pause/2)) == nil {
				continue
			}
		}
		return err
	}
}

func (db *DB) attempt(ctx context.Context, tx *Tx, fn func(*Tx) error) error {
	release, err := acquireShare(ctx)
	if err != nil {
		return err
	}
	defer release()
	lockTimeout := lockTimeoutOf(ctx)
	if lockTimeout == 0 && shareOverHalfUsed(ctx) {
		lockTimeout = BatchLockTimeout // otherwise those that wait for one locked row could take all the share's connections
	}
	conn, err := db.pool.Acquire(ctx)
	if err != nil {
		return err
	}
	defer conn.Release() // closes the connection if it is still in a transaction
	tx.conn = conn.Conn()
	defer tx.end(ctx)
	if tx.queue("BEGIN"); lockTimeout != 0 {
		tx.queue(setLockTimeout(lockTimeout))
	}
	if err := fn(tx); err != nil {
		return err
	}
	tx.queue("COMMIT").Exec(func(tag pgconn.CommandTag) error {
		if tag.String() != "COMMIT" {
			return pgx.ErrTxCommitRollback // fn ignored an error
		}
		return nil
	})
	return tx.flush(ctx)
}

// end rolls back what is not committed, and keeps tx from using the connection again.
func (tx *Tx) end(ctx context.Context) {
	if tx.conn.PgConn().TxStatus() != noTransaction {
		_, _ = tx.conn.Exec(ctx, "ROLLBACK")
	}
	tx.conn, tx.err = nil, pgx.ErrTxClosed
}

// ReusePlans is for a frequent transaction whose statements all find their rows by key. Left to itself, Postgres reuses
// the plan of a statement that takes an array only when the arrays are long. For short ones it plans at every call,
// which costs more than running the statement.
func (tx *Tx) ReusePlans() {
	if !tx.reusesPlans {
		tx.reusesPlans = true
		tx.queue("SET LOCAL plan_cache_mode = force_generic_plan")
	}
}

// Snapshot runs reads that all see the database at one moment.
func (db *DB) Snapshot(ctx context.Context, fn func(pgx.Tx) error) error {
	release, err := acquireShare(ctx)
	if err != nil {
		return err
	}
	defer release()
	return pgx.BeginTxFunc(ctx, db.pool, pgx.TxOptions{IsoLevel: pgx.RepeatableRead, AccessMode: pgx.ReadOnly}, fn)
}
