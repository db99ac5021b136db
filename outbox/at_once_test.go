package outbox_test

import (
	"context"
	"errors"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"vendloop/platform/postgres"
	"vendloop/platform/settings"
	"vendloop/sql/sqltest"
)

// startWithCauses returns a running replica that has handled a message at once, and so is idle. The table causes has a row for each call of cause.
func startWithCauses(t *testing.T, handle func(context.Context, *postgres.Tx, []note) error) *replica {
	r := start(t)
	r.MustExec("CREATE TABLE causes (note text); CREATE TABLE stock AS SELECT 1 AS units")
	notes.HandleInTx(r.box, limits(1, 10), func(ctx context.Context, tx *postgres.Tx, messages []note) error {
		return errors.Join(record(ctx, tx, messages), handle(ctx, tx, messages))
	})
	r.run()
	r.until("a message that is handled at once", func() bool {
		r.WaitCount(0, "outbox")
		r.MustExec("DELETE FROM causes; DELETE FROM effects")
		r.cause("first")
		return r.handledAtOnce("first")
	})
	return r
}

func (r *replica) cause(message note) {
	r.t.Helper()
	require.NoError(r.t, notes.AddFrom(r.t.Context(), r.box, func(tx *postgres.Tx) ([]note, error) {
		_, err := tx.Exec(r.t.Context(), "INSERT INTO causes VALUES ($1)", message)
		return []note{message}, err
	}))
}

// handledAtOnce waits for a message's effect, and reports whether its cause's transaction wrote it.
func (r *replica) handledAtOnce(message note) bool {
	r.t.Helper()
	r.retryUntil(1, "effects WHERE note = '"+string(message)+"'")
	require.Equal(r.t, 1, r.Count("causes WHERE note = $1", message))
	return sqltest.Value[bool](r.DB, "SELECT c.xmin = e.xmin FROM causes c JOIN effects e USING (note) WHERE note = $1", message)
}

func TestACauseIsStoredOnceThoughItsHandlerFailsOrPanics(t *testing.T) {
	for _, fail := range []func() error{func() error { return errBroken }, func() error { panic("bang") }} {
		t.Run("", func(t *testing.T) {
			r := startWithCauses(t, func(_ context.Context, _ *postgres.Tx, messages []note) error {
				if slices.Contains(messages, "poison") {
					return fail()
				}
				return nil
			})
			r.cause("poison")
			require.Equal(t, 1, r.Count("causes WHERE note = 'poison'"))
			require.Equal(t, 1, r.Count("outbox WHERE key = 'poison'"))
			require.Equal(t, []note{"first"}, r.effects())
		})
	}
}

func TestACauseDoesNotWaitForItsHandlersLock(t *testing.T) {
	waited := make(chan string, 1000)
	r := startWithCauses(t, func(ctx context.Context, tx *postgres.Tx, messages []note) error {
		var timeout string
		if err := tx.QueryRow(ctx, "SHOW lock_timeout").Scan(&timeout); err == nil && messages[0] == "blocked" {
			waited <- timeout
		}
		_, err := tx.Exec(ctx, "UPDATE stock SET units = units + $1", 1)
		return err
	})
	require.NoError(t, r.Tx(t.Context(), func(tx *postgres.Tx) error {
		_, err := tx.Exec(t.Context(), "UPDATE stock SET units = 0")
		r.cause("blocked")
		return err
	}))
	require.Equal(t, "1ms", <-waited)
	require.False(t, r.handledAtOnce("blocked"))
}

func TestAMessageIsNotHandledAtOnceAheadOfOthers(t *testing.T) {
	release := make(latch)
	r := startWithCauses(t, func(ctx context.Context, _ *postgres.Tx, messages []note) error {
		if slices.Contains(messages, "earlier") {
			return release.wait(context.WithoutCancel(ctx))
		}
		return nil
	})
	r.add(notes, "earlier")
	r.cause("later")
	close(release)
	require.False(t, r.handledAtOnce("later"))
}

func TestMessagesThatAreHandledAtOnceCountAgainstTheRate(t *testing.T) {
	r := startWithCauses(t, func(context.Context, *postgres.Tx, []note) error { return nil })
	patch := settings.Patch{TopicRates: settings.NamedPatch{string(notes): new(int64(1))}}
	require.NoError(t, r.settings.Update(t.Context(), patch, settings.Names{Topics: r.box.Topics()}))
	const messages = 10
	began := time.Now()
	for _, message := range numbered(messages) {
		r.cause(message)
	}
	handled := r.Count("effects WHERE note <> 'first'")
	require.LessOrEqual(t, handled, 2+int(time.Since(began).Seconds()))
}
