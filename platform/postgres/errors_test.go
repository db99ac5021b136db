package postgres_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"slices"
	"syscall"
	"testing"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/stretchr/testify/require"

	"vendloop/platform/postgres"
)

var errBroken = errors.New("broken")

func TestUnavailableTellsAnOutageFromBadWork(t *testing.T) {
	state := func(code string) error { return &pgconn.PgError{Code: code} }
	for name, c := range map[string]struct {
		err  error
		want bool
	}{
		"a connection failure": {state("08006"), true},
		"a deadlock":           {state("40P01"), true},
		"a full disk":          {state("53100"), true},
		"a statement timeout":  {state("57014"), true},
		"a shutdown":           {state("57P01"), true},
		"a demoted primary":    {state("25006"), true},
		"an idle transaction":  {state("25P03"), true},
		"a reset connection":   {&net.OpError{Op: "read", Err: syscall.ECONNRESET}, true},
		"a cut-off answer":     {io.ErrUnexpectedEOF, true},
		"a closed connection":  {pgconn.ErrConnClosed, true},
		"a deadline":           {context.DeadlineExceeded, true},
		"a stop":               {context.Canceled, true},
		"a duplicate key":      {state("23505"), false},
		"a bad byte":           {state("22021"), false},
		"a failed transaction": {state("25P02"), false},
		"no rows":              {pgx.ErrNoRows, false},
		"any other error":      {errBroken, false},
	} {
		require.Equal(t, c.want, postgres.Unavailable(fmt.Errorf("wrapped: %w", c.err)), name)
	}
	require.False(t, postgres.Unavailable(nil))
}

func TestIsolateBlamesOnlyTheItemsThatFailAlone(t *testing.T) {
	for _, c := range []struct {
		items, done, blamed []string
		runs                int
		err                 error
	}{
		{items: []string{"a", "b"}, done: []string{"a", "b"}, runs: 1},
		{items: []string{"a", "bad", "b"}, done: []string{"a", "b"}, blamed: []string{"bad"}, runs: 4},
		{items: []string{"a", "outage"}, runs: 1, err: io.EOF},
		{items: []string{"bad", "a", "outage", "b"}, done: []string{"a"}, blamed: []string{"bad"}, runs: 4, err: io.EOF},
	} {
		var done, blamed []string
		runs := 0
		err := postgres.Isolate(c.items, func(batch []string) error {
			runs++
			switch {
			case slices.Contains(batch, "bad"):
				return errBroken
			case slices.Contains(batch, "outage"):
				return io.EOF
			}
			done = append(done, batch...)
			return nil
		}, func(item string, _ error) error {
			blamed = append(blamed, item)
			return nil
		})
		require.ErrorIs(t, err, c.err, c.items)
		require.Equal(t, c.done, done, c.items)
		require.Equal(t, c.blamed, blamed, c.items)
		require.Equal(t, c.runs, runs, c.items)
	}
}
