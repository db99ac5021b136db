package postgres

import (
	"cmp"
	"context"
	"log/slog"
	"time"

	"github.com/jackc/pgx/v5"

	"vendloop/platform/loop"
)

const (
	stalledLookEvery = 3 * time.Second
	// A writer is stalled once it has been seen at the same point for this long.
	stalledAfter = 10 * time.Second
)

// writer is how far a session has come that holds row locks and waits for its client in the middle of a statement.
type writer struct {
	PID       int32
	Statement int64 // when it began, in microseconds
	Bytes     int64 // of a COPY
}

const waitingWriters = `SELECT a.pid, (extract(epoch FROM query_start) * 1e6)::bigint, coalesce(bytes_processed, 0)
	FROM pg_stat_activity a LEFT JOIN pg_stat_progress_copy USING (pid)
	WHERE a.datname = current_database() AND usename = session_user AND application_name = current_setting('application_name')
	AND state = 'active' AND wait_event IN ('ClientRead', 'ClientWrite') AND backend_xid IS NOT NULL`

// EndStalledWriters ends the sessions of replicas that froze while sending or receiving a statement,
// until ctx ends. Postgres's statement and idle timeouts interrupt neither, so their locks would stay for ever.
func (db *DB) EndStalledWriters(ctx context.Context, log *slog.Logger) {
	var since map[writer]time.Time
	loop.Loop{Name: "stalled writers", Every: stalledLookEvery, Pass: func(ctx context.Context) (err error) {
		since, err = db.endStalled(ctx, since, log)
		return err
	}}.Run(ctx, log)
}

// endStalled takes one look. It is given, and returns, since when each writer has been where it is.
func (db *DB) endStalled(ctx context.Context, before map[writer]time.Time, log *slog.Logger) (map[writer]time.Time, error) {
	now := time.Now()
	rows, err := db.Query(ctx, waitingWriters)
	if err != nil {
		return nil, err
	}
	writers, err := pgx.CollectRows(rows, pgx.RowToStructByPos[writer])
	if err != nil {
		return nil, err
	}
	since := map[writer]time.Time{}
	for _, w := range writers {
		if since[w] = cmp.Or(before[w], time.Now()); now.Sub(since[w]) >= stalledAfter {
			log.Warn("ending the database session of a replica that has stalled with rows locked", "pid", w.PID)
			if _, err := db.Exec(ctx, `SELECT pg_terminate_backend($1)`, w.PID); err != nil {
				return nil, err
			}
		}
	}
	return since, nil
}
