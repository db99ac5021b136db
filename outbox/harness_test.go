package outbox_test

import (
	"context"
	"crypto/rand"
	"fmt"
	"log/slog"
	"os"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/stretchr/testify/require"

	"vendloop/outbox"
	"vendloop/platform/devstack"
	"vendloop/platform/postgres"
	"vendloop/platform/settings"
	"vendloop/sql"
)

const (
	poolSize = 10
	// Only a failing test waits this long.
	patience = 60 * time.Second
)

var server *devstack.Server

func TestMain(m *testing.M) {
	var err error
	if server, err = devstack.StartPostgres(context.Background(), devstack.Options{}); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
	defer server.Close()
	m.Run()
}

type note string

func (n note) Key() string { return string(n) }

const (
	notes  outbox.Topic[note] = "notes"
	others outbox.Topic[note] = "others"
)

// replica is an Outbox with a pool of its own. Its database has a table, effects, for handlers to write to.
type replica struct {
	t   *testing.T
	url string
	pg  *postgres.DB
	box *outbox.Outbox

	settings *settings.Store
}

func start(t *testing.T) *replica {
	t.Parallel()
	admin, err := pgx.Connect(t.Context(), server.URL())
	require.NoError(t, err)
	name := "test_" + strings.ToLower(rand.Text())
	_, err = admin.Exec(t.Context(), "CREATE DATABASE "+name)
	require.NoError(t, err)
	require.NoError(t, admin.Close(t.Context()))

	r := connect(t, strings.Replace(server.URL(), "/postgres?", "/"+name+"?", 1))
	r.exec("CREATE TABLE effects (note text)")
	return r
}

func connect(t *testing.T, url string) *replica {
	pg, err := postgres.Open(t.Context(), url, poolSize)
	require.NoError(t, err)
	t.Cleanup(pg.Close)
	require.NoError(t, sql.Migrate(t.Context(), pg.ConnConfig(), slog.Default()))
	store, err := settings.Load(t.Context(), pg)
	require.NoError(t, err)
	return &replica{t: t, url: url, pg: pg, settings: store, box: outbox.New(pg, store, slog.New(slog.DiscardHandler))}
}

func pace(workers, batch int64) outbox.Pace { return outbox.Pace{Workers: workers, Batch: batch} }

// run works until the test ends.
func (r *replica) run() {
	var running sync.WaitGroup
	running.Go(func() { r.box.Run(r.t.Context()) })
	r.t.Cleanup(running.Wait)
}

func (r *replica) add(topic outbox.Topic[note], messages ...note) {
	r.t.Helper()
	ctx, cancel := context.WithTimeout(r.t.Context(), patience) // workers that took the whole pool would keep it waiting
	defer cancel()
	require.NoError(r.t, r.pg.Tx(ctx, func(tx *postgres.Tx) error { return topic.Add(ctx, r.box, tx, messages...) }))
}

func numbered(n int) (messages []note) {
	for i := range n {
		messages = append(messages, note(fmt.Sprint(i)))
	}
	return messages
}

func record(ctx context.Context, tx *postgres.Tx, messages []note) error {
	_, err := tx.Exec(ctx, "INSERT INTO effects SELECT unnest($1::text[])", messages)
	return err
}

func (r *replica) effects() (effects []note) {
	r.t.Helper()
	require.NoError(r.t, r.pg.QueryRow(r.t.Context(), "SELECT array_agg(note) FROM effects").Scan(&effects))
	slices.Sort(effects)
	return effects
}

func (r *replica) exec(statement string) {
	r.t.Helper()
	_, err := r.pg.Exec(r.t.Context(), statement)
	require.NoError(r.t, err)
}

func (r *replica) count(from string) (n int) {
	r.t.Helper()
	require.NoError(r.t, r.pg.QueryRow(r.t.Context(), "SELECT count(*) FROM "+from).Scan(&n))
	return n
}

func (r *replica) until(what string, condition func() bool) {
	r.t.Helper()
	deadline := time.Now().Add(patience)
	for ticks := time.Tick(10 * time.Millisecond); !condition(); <-ticks {
		require.True(r.t, time.Now().Before(deadline), "waited in vain for "+what)
	}
}

func (r *replica) waitCount(want int, from string) {
	r.t.Helper()
	r.until(fmt.Sprint(want, " rows in ", from), func() bool { return r.count(from) == want })
}

// hurryUntil is waitCount with every back-off cut short.
func (r *replica) hurryUntil(want int, from string) {
	r.t.Helper()
	r.until(fmt.Sprint(want, " rows in ", from), func() bool {
		r.exec("UPDATE outbox SET run_at = now() WHERE retries > 0")
		return r.count(from) == want
	})
}

// gate holds handlers up until it is opened, or their work is abandoned.
type gate chan struct{}

func (g gate) wait(ctx context.Context) error {
	select {
	case <-g:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}
