package ordertest

import (
	"context"

	"github.com/jackc/pgx/v5"
	"github.com/stretchr/testify/require"

	"vendloop/platform/ident"
	"vendloop/sql/sqltest"
)

// LockWaits is the FROM clause, for DB.Count, of the sessions that wait for a lock.
const LockWaits = "pg_stat_activity WHERE datname = current_database() AND wait_event_type = 'Lock'"

// Begin runs a statement in a transaction that stays open, on a connection of its own.
func (f *Fixture) Begin(statement string, args ...any) pgx.Tx {
	f.t.Helper()
	conn, err := pgx.Connect(f.t.Context(), f.DB.URL)
	require.NoError(f.t, err)
	f.t.Cleanup(func() { _ = conn.Close(context.Background()) })
	tx, err := conn.Begin(f.t.Context())
	require.NoError(f.t, err)
	_, err = tx.Exec(f.t.Context(), statement, args...)
	require.NoError(f.t, err)
	return tx
}

// Lock keeps what a statement locks until the returned function is called.
func (f *Fixture) Lock(statement string, args ...any) (unlock func()) {
	f.t.Helper()
	tx := f.Begin(statement, args...)
	return func() { require.NoError(f.t, tx.Rollback(f.t.Context())) }
}

// StallAdmit keeps every new order out of Postgres until the returned function is called.
func (f *Fixture) StallAdmit() (resume func()) { return f.Lock("LOCK TABLE orders IN EXCLUSIVE MODE") }

// PauseWriter takes the stream writer's lease, so that only requests admit orders.
func (f *Fixture) PauseWriter() (resume func()) {
	f.t.Helper()
	ctx, key := f.t.Context(), f.Key("writer")
	sqltest.Eventually(f.t, true, func() bool { return f.Redis.SetNX(ctx, key, "", 0).Val() }, "the writer's lease")
	return func() { f.Redis.Del(ctx, key) }
}

// DelayTopic keeps an outbox topic's new messages from their worker until the returned function is called.
func (f *Fixture) DelayTopic(topic string) (resume func()) {
	f.t.Helper()
	delay, undo := sqltest.DelayTopic(topic)
	f.DB.MustExec(delay)
	return func() { f.DB.MustExec(undo) }
}

// Key is the full name of one of the deployment's Redis keys.
func (f *Fixture) Key(name string) string {
	return "{vendloop:" + f.Deployment.ID.String()[:8] + "}:" + name
}

// WipeRedis deletes every key.
func (f *Fixture) WipeRedis() {
	f.t.Helper()
	require.NoError(f.t, f.Redis.FlushAll(f.t.Context()).Err())
}

// MakeOverdue moves the end of an order's hold to now.
func (f *Fixture) MakeOverdue(id ident.ID) {
	f.t.Helper()
	f.DB.WaitCount(1, "orders WHERE id = $1", id)
	f.DB.MustExec("UPDATE orders SET expires_at = now(), due_at = now() WHERE id = $1", id)
}

// TimeOutCommands moves the deadlines of the sent commands to the past.
func (f *Fixture) TimeOutCommands() {
	f.t.Helper()
	f.DB.MustExec("UPDATE commands SET deadline = now(), expires_at = now() - interval '1s' WHERE state = 'sent'")
}
