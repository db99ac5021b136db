package e2e

import (
	"encoding/json"
	"log/slog"
	"net/http"
	"testing"

	"github.com/jackc/pgx/v5"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"vendloop/sql"
)

// loadRelease stops serve and puts the deployment on a release's database.
func (d *deployment) loadRelease(r release) {
	d.stop()
	url := d.copyDatabase("template0")
	conn, err := pgx.Connect(d.t.Context(), url) // not the pool's, since a dump changes its session's settings
	require.NoError(d.t, err)
	_, err = conn.Exec(d.t.Context(), readFile(d.t, r.path("database.sql")))
	require.NoError(d.t, err)
	require.NoError(d.t, conn.Close(d.t.Context()))
	d.moveTo(url)
}

func (d *deployment) requireCleanFullPass() {
	d.t.Helper()
	const unfinished = "reconcile.passes WHERE scope = 'full' AND finished_at IS NULL"
	d.waitCount(0, unfinished)
	d.must("POST", "/v1/reconciliation/full-pass", "")
	d.waitCount(0, unfinished)
	type pass struct{ Orders, Deviations int }
	require.Equal(d.t, pass{Orders: d.count("orders")}, items[pass](d.client, "/v1/reconciliation/reports?scope=full")[0], d.findings())
	code, report := d.audit()
	require.Zero(d.t, code, report)
}

func TestEveryReleasesDatabaseOpensWholeAndSells(t *testing.T) {
	t.Parallel()
	for _, r := range releases(t) {
		t.Run(string(r), func(t *testing.T) {
			d := start(t, sweeping)
			d.loadRelease(r)
			old := d.catalog()
			stored := d.contents(old)
			for _, table := range []string{"orders", "payments", "refunds", "ledger", "commands", "outbox", "vouchers", "cash_sales", "statement_lines", "reconcile.findings"} {
				require.NotEmpty(t, stored[table], table)
			}
			require.NoError(t, sql.Migrate(t.Context(), d.db.Config().ConnConfig, slog.Default()))
			require.NoError(t, sql.MigrateReconcile(t.Context(), d.db.Config().ConnConfig, slog.Default()))
			require.Empty(t, d.catalog().harms(old), "migrations since %s must only add: see docs/upgrades.md", r)
			for table, now := range d.contents(old) {
				assert.Empty(t, missing(stored[table], now), "rows of %s are changed or gone", table)
			}

			d.exec("UPDATE webhooks SET url = $1", d.sandboxURL) // anything may have the stored port by now
			d.declareRestore("--nothing-lost")
			d.serveAgain()
			d.waitOnline("m1", true)
			var kept issuedValues
			require.NoError(t, json.Unmarshal([]byte(readFile(t, r.path("keepsakes.json"))), &kept))
			require.Equal(t, http.StatusSeeOther, d.anonymous().logIn(kept.User, kept.Password))
			if r == "0.1.0" { // later releases keep their own checklist
				require.Nil(t, d.addUser("owner-since", "admin").stepsDone(), "a deployment that sells is live")
			}
			app := client{d: d, url: d.url, key: kept.APIKey}
			app.waitState(kept.Sold, "completed", 0)
			require.Equal(t, kept.Sold, app.place(soldRequest), "a retry gets its first order")
			d.waitState(kept.Paid, "completed", 0)
			app.waitState(app.pay(kept.Held), "completed", 0)
			require.Empty(t, d.typeCode("m1", kept.PickupCode))
			app.waitState(kept.Ready, "completed", 0)
			app.waitState(app.buy("m1/A1"), "completed", 0)
			require.Equal(t, 4, d.fleet.Delivered())

			// Not finish: this provider and these machines never saw the dump's sales.
			eventually(d, "", d.againstRedis, "Redis")
			d.requireCleanFullPass()
			d.stop()
			require.NotContains(t, d.log.String(), `"level":"ERROR"`)
		})
	}
}

// This binary plays the previous release, and the test a later one that adds all that it may.
func TestAReleaseSellsAndStartsOnANewerSchema(t *testing.T) {
	d := start(t, sweeping)
	d.stock("m1/A1", 5)
	d.waitState(d.buy("m1/A1"), "completed", 0) // so that its statements are prepared
	for _, table := range query[[]string](d, "SELECT array_agg(c.oid::regclass::text) FROM "+ourRelations+" WHERE relkind = 'r'") {
		d.exec("ALTER TABLE " + table + " ADD of_a_later_release bigint NOT NULL DEFAULT 1")
	}
	d.exec(`INSERT INTO goose_db_version (version_id, is_applied) VALUES (99999, true);
		INSERT INTO goose_reconcile_version (version_id, is_applied) VALUES (99999, true);
		INSERT INTO reconcile.rules (name, threshold, severity, action) SELECT 'later', threshold, severity, action FROM reconcile.rules LIMIT 1;
		INSERT INTO outbox (topic, key, payload) VALUES ('later', 'k', '{}');
		UPDATE settings SET overrides = overrides || '{"later": 1}'`)
	d.waitState(d.buy("m1/A1"), "completed", 0)

	d.serveAgain()
	d.vends(jam)
	d.waitState(d.buy("m1/A1"), "refunded", price)
	d.waitState(d.buy("m1/A1"), "completed", 0)
	d.settings(`{"fault_threshold": 5}`)
	d.must("GET", "/v1/rules", "")
	d.requireCleanFullPass()
	require.Equal(t, 1, d.count("settings WHERE overrides ? 'later'"), "the later release's setting is kept")
	require.Equal(t, 1, query[int](d, "WITH left_alone AS (DELETE FROM outbox WHERE topic = 'later' AND retries = 0 RETURNING 1) SELECT count(*) FROM left_alone"))
	d.finish()
}
