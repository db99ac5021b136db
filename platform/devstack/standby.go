package devstack

import (
	"context"
	"errors"
	"path/filepath"

	"github.com/jackc/pgx/v5/pgconn"
)

// StartStandby starts a copy of a Postgres, and returns once the primary confirms no commit that the
// copy lacks. The context bounds start-up only.
func StartStandby(ctx context.Context, primary *Server, opts Options) (*Server, error) {
	bin := filepath.Dir(primary.recipe.program)
	r := postgresRecipe(bin, opts)
	r.name, r.readyLine = "standby", "database system is ready to accept" // read-only connections, until it is promoted
	r.initialise = func(dir string) []string {
		return []string{
			filepath.Join(bin, "pg_basebackup"), "--dbname", primary.URL(), "--pgdata", dir,
			"--write-recovery-conf", "--checkpoint", "fast", "--no-sync", "--no-manifest",
		}
	}
	standby, err := start(ctx, r, randomPorts())
	if err != nil {
		return nil, err
	}
	// After the copy, so that the standby waits for none of its own once it is promoted.
	err = errors.Join(
		ask(ctx, primary, `ALTER SYSTEM SET synchronous_standby_names = '*'`),
		ask(ctx, primary, `SELECT pg_reload_conf()`))
	if err == nil {
		err = await(ctx, func(ctx context.Context) error {
			return ask(ctx, primary, `SELECT count(*) > 0 FROM pg_stat_replication WHERE sync_state = 'sync'`)
		})
	}
	if err != nil {
		standby.Close()
		return nil, err
	}
	return standby, nil
}

// Promote returns once a standby has become a primary.
func Promote(ctx context.Context, standby *Server) error {
	return ask(ctx, standby, `SELECT pg_promote()`)
}

// ask runs one statement, which must not answer false.
func ask(ctx context.Context, s *Server, sql string) error {
	conn, err := pgconn.Connect(ctx, s.URL())
	if err != nil {
		return err
	}
	result := conn.ExecParams(ctx, sql, nil, nil, nil, nil).Read()
	if len(result.Rows) > 0 && string(result.Rows[0][0]) == "f" {
		result.Err = errors.New("false: " + sql)
	}
	return errors.Join(result.Err, conn.Close(ctx))
}
