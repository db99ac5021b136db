// Package postgres is the connection pool, its transactions and the database's clock.
package postgres

import (
	"context"
	"errors"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgtype"
	"github.com/jackc/pgx/v5/pgxpool"
)

const connectTimeout = 5 * time.Second

// Every query on this pool has an index. Without enable_seqscan off, a plan prepared while a table
// is nearly empty scans it whole until the next analyze, which in a rush comes too late.
// The idle timeout frees the locks of a replica that froze inside a transaction.
const sessionSettings = `SET enable_seqscan = off; SET jit = off;
	SET statement_timeout = '30s'; SET idle_in_transaction_session_timeout = '15s'`

// DB is a pool. It satisfies the DBTX interface of the generated queries.
type DB struct {
	pool *pgxpool.Pool
	skew atomic.Int64 // the database's clock minus ours
}

// Open connects with at most size connections.
func Open(ctx context.Context, url string, size int32) (*DB, error) {
	config, err := pgxpool.ParseConfig(url)
	if err != nil {
		// The parser's own message can quote the password.
		return nil, errors.New("the database URL is not valid: expected postgres://USER:PASSWORD@HOST:PORT/DATABASE")
	}
	config.MaxConns = size
	if config.ConnConfig.ConnectTimeout == 0 {
		config.ConnConfig.ConnectTimeout = connectTimeout
	}
	config.AfterConnect = func(ctx context.Context, conn *pgx.Conn) error {
		conn.TypeMap().RegisterType(&pgtype.Type{
			Name: "timestamptz", OID: pgtype.TimestamptzOID, Codec: &pgtype.TimestamptzCodec{ScanLocation: time.UTC},
		})
		_, err := conn.Exec(ctx, sessionSettings)
		return err
	}
	pool, err := pgxpool.NewWithConfig(ctx, config)
	if err != nil {
		return nil, err
	}
	db := &DB{pool: pool}
	if err := pool.Ping(ctx); err != nil {
		pool.Close()
		return nil, fmt.Errorf("connect to Postgres: %w", err)
	}
	return db, nil
}

// Close waits for connections in use.
func (db *DB) Close() { db.pool.Close() }

// Ping reports whether the database answers.
func (db *DB) Ping(ctx context.Context) error { return db.pool.Ping(ctx) }

// ConnConfig is for opening a connection outside the pool.
func (db *DB) ConnConfig() *pgx.ConnConfig { return db.pool.Config().ConnConfig }

// Exec runs a statement outside any transaction.
func (db *DB) Exec(ctx context.Context, sql string, args ...any) (pgconn.CommandTag, error) {
	leave, err := enterShare(ctx)
	if err != nil {
		return pgconn.CommandTag{}, err
	}
	defer leave()
	return db.pool.Exec(ctx, sql, args...)
}

// Query runs a query outside any transaction.
func (db *DB) Query(ctx context.Context, sql string, args ...any) (pgx.Rows, error) {
	leave, err := enterShare(ctx)
	if err != nil {
		return nil, err
	}
	rows, err := db.pool.Query(ctx, sql, args...)
	if err != nil {
		leave()
		return nil, err
	}
	return sharedRows{rows, leave}, nil
}

// QueryRow runs a query outside any transaction, once its row is scanned.
func (db *DB) QueryRow(ctx context.Context, sql string, args ...any) pgx.Row {
	return scanFunc(func(dest ...any) error {
		leave, err := enterShare(ctx)
		if err != nil {
			return err
		}
		defer leave()
		return db.pool.QueryRow(ctx, sql, args...).Scan(dest...)
	})
}

// CopyFrom inserts rows outside any transaction.
func (db *DB) CopyFrom(ctx context.Context, table pgx.Identifier, columns []string, rows pgx.CopyFromSource) (int64, error) {
	leave, err := enterShare(ctx)
	if err != nil {
		return 0, err
	}
	defer leave()
	return db.pool.CopyFrom(ctx, table, columns, rows)
}

type scanFunc func(dest ...any) error

func (f scanFunc) Scan(dest ...any) error { return f(dest...) }
