package sql

import (
	"context"
	"database/sql"
	"database/sql/driver"
	"errors"
	"regexp"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/stdlib"
)

const (
	// Queries queue behind a statement that waits for their table, so it soon gives way. This is
	// below the default deadlock_timeout, so in a deadlock it is the migration that yields.
	waitBriefly = `SET lock_timeout = '200ms'`
	// A concurrent build holds no query up, and must outwait every older transaction. Cut short, it
	// would start again from nothing.
	waitPatiently = `SET lock_timeout = '10min'`
	// Frees the locks of a replica that froze inside a migration.
	limitIdling = `SET idle_in_transaction_session_timeout = '15s'`

	lockNotAvailable = "55P03"
	deadlockDetected = "40P01"
)

var concurrently = regexp.MustCompile(`(?im)^\s*(CREATE\s+(UNIQUE\s+)?INDEX|DROP\s+INDEX|REINDEX\s+\w+)\s+CONCURRENTLY\b`)

// open connects outside the pool, free of its statement timeout.
func open(config *pgx.ConnConfig) *sql.DB {
	return sql.OpenDB(connector{stdlib.GetConnector(*config, stdlib.OptionAfterConnect(func(ctx context.Context, conn *pgx.Conn) error {
		_, err := conn.Exec(ctx, waitBriefly+";"+limitIdling)
		return err
	}))})
}

type connector struct{ driver.Connector }

func (c connector) Connect(ctx context.Context) (driver.Conn, error) {
	conn, err := c.Connector.Connect(ctx)
	if err != nil {
		return nil, err
	}
	return connection{conn.(*stdlib.Conn)}, nil
}

// connection gives each statement of a migration the lock timeout that suits it.
type connection struct{ *stdlib.Conn }

func (c connection) ExecContext(ctx context.Context, statement string, args []driver.NamedValue) (driver.Result, error) {
	if !concurrently.MatchString(statement) {
		return c.Conn.ExecContext(ctx, statement, args)
	}
	if _, err := c.Conn.ExecContext(ctx, waitPatiently, nil); err != nil {
		return nil, err
	}
	result, err := c.Conn.ExecContext(ctx, statement, args)
	_, undoErr := c.Conn.ExecContext(ctx, waitBriefly, nil)
	return result, errors.Join(err, undoErr)
}

// gaveWay reports whether a migration failed only for want of a lock.
func gaveWay(err error) bool {
	failure, ok := errors.AsType[*pgconn.PgError](err)
	return ok && (failure.Code == lockNotAvailable || failure.Code == deadlockDetected)
}
