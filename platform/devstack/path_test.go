package devstack

import (
	"cmp"
	"os/exec"
	"testing"

	"github.com/jackc/pgx/v5"
	"github.com/stretchr/testify/require"
)

// .ci/test-newest relies on this, and shows what it logs.
func TestTheServersThatRunAreTheFirstOnThePath(t *testing.T) {
	t.Parallel()
	ctx := t.Context()
	stack, err := Start(ctx, Options{})
	require.NoError(t, err)
	defer stack.Close()
	db, err := pgx.Connect(ctx, stack.Postgres.URL())
	require.NoError(t, err)
	defer func() { _ = db.Close(ctx) }()
	info := redisClient(t, stack.Redis).InfoMap(ctx, "server")
	require.NoError(t, info.Err())

	for program, running := range map[string]string{
		"initdb":       db.PgConn().ParameterStatus("server_version"),
		"redis-server": cmp.Or(info.Item("Server", "valkey_version"), info.Item("Server", "redis_version")),
	} {
		require.NotEmpty(t, running)
		// Debian keeps Postgres off the PATH.
		if path, err := exec.LookPath(program); err == nil {
			version, err := exec.CommandContext(ctx, path, "--version").Output()
			require.NoError(t, err)
			require.Contains(t, string(version), running)
			t.Logf("%s: %s", path, version)
		}
	}
}
