package postgres

import (
	"context"

	"github.com/jackc/pgx/v5"
)

const maxTxAttempts = 3

// Tx is a transaction that can put work off until it has committed.
type Tx struct {
	pgx.Tx
	afterCommit []func(context.Context)
}

// AfterCommit runs fn once the transaction has committed and given up its connection. A crash
// can skip it, so it may only hurry along what a stored row will bring about anyway.
func (tx *Tx) AfterCommit(fn func(context.Context)) {
	tx.afterCommit = append(tx.afterCommit, fn)
}

// Tx runs fn in a transaction, and again if it loses a deadlock, so fn must keep no state
// from an earlier run.
func (db *DB) Tx(ctx context.Context, fn func(*Tx) error) error {
	for attempt := 1; ; attempt++ {
		tx := &Tx{}
		err := db.begin(ctx, pgx.TxOptions{}, func(inner pgx.Tx) error {
			tx.Tx = inner
			return fn(tx)
		})
		if code(err) == deadlockDetected && attempt < maxTxAttempts {
			continue
		}
		if err != nil {
			return err
		}
		for _, after := range tx.afterCommit {
			after(ctx)
		}
		return nil
	}
}

// Snapshot runs reads that all see the database at one moment.
func (db *DB) Snapshot(ctx context.Context, fn func(pgx.Tx) error) error {
	return db.begin(ctx, pgx.TxOptions{IsoLevel: pgx.RepeatableRead, AccessMode: pgx.ReadOnly}, fn)
}

func (db *DB) begin(ctx context.Context, options pgx.TxOptions, fn func(pgx.Tx) error) error {
	leave, err := enterShare(ctx)
	if err != nil {
		return err
	}
	defer leave()
	return pgx.BeginTxFunc(ctx, db.pool, options, fn)
}

// Copy runs a generated bulk insert, unless there is nothing to insert. D is the generated DBTX.
func Copy[D, Row any](ctx context.Context, tx *Tx, insert func(context.Context, D, []Row) (int64, error), rows []Row) error {
	if len(rows) == 0 {
		return nil
	}
	_, err := insert(ctx, any(tx).(D), rows) // a Tx is every package's DBTX
	return err
}
