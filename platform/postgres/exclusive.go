package postgres

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"
)

const (
	// Postgres ends a lock's session after this much silence, which frees the lock of a frozen replica.
	lockLease = 15 * time.Second
	// With the wait for its answer, a heartbeat finds a lost lock well within the lease.
	heartbeatEvery   = time.Second
	heartbeatTimeout = 5 * time.Second
)

// Exclusively runs fn unless another process is running the job of that name. The lock lives on
// a connection and in no transaction, so fn may call out, and a crash frees it. If the lock is
// lost, as in a failover, fn's context ends.
func (db *DB) Exclusively(ctx context.Context, job string, fn func(context.Context) error) error {
	taking, cancel := context.WithTimeout(ctx, lockLease)
	defer cancel()
	conn, err := db.pool.Acquire(taking)
	if err != nil {
		return err
	}
	defer conn.Release()
	var locked bool
	err = conn.QueryRow(taking, `SELECT set_config('idle_session_timeout', $2, false) IS NOT NULL
		WHERE pg_try_advisory_lock(hashtextextended($1, 0))`, job, fmt.Sprint(lockLease.Milliseconds())).Scan(&locked)
	if errors.Is(err, pgx.ErrNoRows) {
		return nil
	}
	defer unlock(ctx, conn)
	if err != nil {
		return err
	}

	var heart sync.WaitGroup
	defer heart.Wait()
	held, lose := context.WithCancel(ctx)
	defer lose()
	heart.Go(func() {
		defer lose()
		keepAlive(held, conn)
	})
	return fn(held)
}

// keepAlive returns when ctx ends or the session is lost.
func keepAlive(ctx context.Context, conn *pgxpool.Conn) {
	for ticks := time.Tick(heartbeatEvery); ; {
		select {
		case <-ctx.Done():
			return
		case <-ticks:
		}
		// To cancel a ping would cost the connection.
		beat, cancel := context.WithTimeout(context.WithoutCancel(ctx), heartbeatTimeout)
		err := conn.Ping(beat)
		cancel()
		if err != nil {
			return
		}
	}
}

func unlock(ctx context.Context, conn *pgxpool.Conn) {
	ctx, cancel := context.WithTimeout(ctx, heartbeatTimeout)
	defer cancel()
	if _, err := conn.Exec(ctx, `SELECT pg_advisory_unlock_all(); RESET idle_session_timeout`); err != nil {
		_ = conn.Conn().Close(ctx) // closing frees the lock, whatever it returns
	}
}
