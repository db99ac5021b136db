package e2e

import (
	"context"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/redis/go-redis/v9"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"vendloop/device/kit/sim"
	"vendloop/payment/providertest"
	"vendloop/payment/sandbox"
	"vendloop/platform/devstack"
	"vendloop/sql/sqltest"
)

const (
	adminKey      = "test-bootstrap-key-0123456789"
	sandboxSecret = "test-sandbox-secret-0123456789"
	price         = 350
	// Only a failing test waits this long.
	waitLimit = 3 * time.Minute
)

// deployment is one deployment. Its deadlines are far off, and tests bring them forward in the
// database, so no test depends on how fast this machine is. Its sweeps are off unless a test
// turns them on, so that they cannot hide a fault of the main path.
type deployment struct {
	*replica
	t                                *testing.T
	env                              []string
	postgres, redis, mqtt            *devstack.Server
	standby                          *devstack.Server // these three are nil unless an option asks for them
	sentinel                         *devstack.Sentinel
	cluster                          *devstack.Cluster
	secure                           *secureBroker // nil for an open one
	db                               *pgxpool.Pool
	cache                            redis.UniversalClient
	fleet                            *sim.Fleet
	sandboxURL                       string
	providerDown, providerSlow       atomic.Bool
	script                           atomic.Pointer[func(sim.Vend) sim.Result]
	gateways                         []*providertest.Gateway
	selectionOnly                    []string
	secrets                          []string
	replicas                         []*replica
	closeTabs                        []func()
	ownPostgres, durable, replicated bool
	startRedis                       func() (url string)
	mayReject, mayLogError, empty    bool
}

type option func(*deployment)

func env(pairs ...string) option { return func(d *deployment) { d.env = append(d.env, pairs...) } }

var (
	ownPostgres = func(d *deployment) { d.ownPostgres = true }
	// Servers that sync their writes, as in production.
	durable = func(d *deployment) { d.ownPostgres, d.durable = true, true }
	// Admit hides mistakes in the Redis protocol, so a rejection fails a test that does not expect one.
	mayReject   = func(d *deployment) { d.mayReject = true }
	mayLogError = func(d *deployment) { d.mayLogError = true }
	// No machine and no product is registered.
	empty    = func(d *deployment) { d.empty = true }
	sweeping = env("VENDLOOP_SWEEP_EVERY=1s")
)

var machines = []string{"m1", "m2", "m3"}

// start returns a running deployment with limits off and three machines online.
func start(t *testing.T, options ...option) *deployment {
	t.Parallel()
	d := &deployment{t: t, env: []string{
		"VENDLOOP_BOOTSTRAP_KEY=" + adminKey, "VENDLOOP_SANDBOX_SECRET=" + sandboxSecret, "VENDLOOP_HOLD_TTL=1h",
		"VENDLOOP_DISPENSE_TIMEOUT=1h", "VENDLOOP_QUEUE_TIMEOUT=1h", "VENDLOOP_CLOSE_GRACE=1h", "VENDLOOP_SWEEP_EVERY=1h",
		"VENDLOOP_SECOND_LOOK=1h", "VENDLOOP_PROTECT_FOR=1h", "VENDLOOP_REDIS_TIMEOUT=8s", "VENDLOOP_REDIAL_GRACE=1s",
	}}
	for _, apply := range options {
		apply(d)
	}
	d.startServers()
	d.startSandbox()
	config := sim.Config{BrokerURL: d.mqtt.URL(), Machines: machines, SelectionOnly: d.selectionOnly, VendTime: sim.Instant, Script: func(v sim.Vend) sim.Result {
		if script := d.script.Load(); script != nil {
			return (*script)(v)
		}
		return success
	}}
	if d.secure != nil {
		d.replica = d.addReplica()
		d.installMachines(&config)
	}
	var err error
	d.fleet, err = sim.Start(t.Context(), config)
	require.NoError(t, err)
	t.Cleanup(d.fleet.Close)

	if d.replica == nil {
		d.replica = d.addReplica()
	}
	d.settings(`{"limits_enabled": false}`)
	if d.empty {
		return d
	}
	d.must("PUT", "/v1/products/cola", `{"name": "Cola"}`)
	for _, machine := range machines {
		d.must("PUT", "/v1/machines/"+machine, `{"name": "Machine"}`)
		d.waitOnline(machine, true)
	}
	d.waitDeciding("async")
	return d
}

func (d *deployment) startSandbox() {
	provider, err := sandbox.NewServer(sandboxSecret)
	require.NoError(d.t, err)
	server := httptest.NewServer(http.HandlerFunc(func(rw http.ResponseWriter, r *http.Request) {
		// Buyers can still pay while vendloop cannot reach the provider.
		if d.providerDown.Load() && strings.HasPrefix(r.URL.Path, "/api/") {
			rw.WriteHeader(http.StatusBadGateway)
			return
		}
		if d.providerSlow.Load() {
			time.Sleep(50 * time.Millisecond)
		}
		provider.ServeHTTP(rw, r)
	}))
	var callbacks sync.WaitGroup
	callbacks.Go(func() { provider.Run(d.t.Context()) })
	d.t.Cleanup(func() { server.Close(); callbacks.Wait() })
	d.sandboxURL = server.URL
	d.env = append(d.env, "VENDLOOP_SANDBOX_URL="+server.URL)
}

var (
	success = sim.Result{Outcome: "success"}
	jam     = sim.Result{Outcome: "failure", Fault: "jam"}
)

func silently(r sim.Result) sim.Result {
	r.Silent = true
	return r
}

// vends scripts the next vends, of any machine. Those after them succeed.
func (d *deployment) vends(results ...sim.Result) {
	var n atomic.Int64
	d.script.Store(new(func(sim.Vend) sim.Result {
		if i := n.Add(1) - 1; i < int64(len(results)) {
			return results[i]
		}
		return success
	}))
}

// eventually waits until probe gives want.
func eventually[T any](d *deployment, want T, probe func() T, what string) {
	d.t.Helper()
	var got T
	poll(func() bool { got = probe(); return assert.ObjectsAreEqual(want, got) })
	require.Equal(d.t, want, got, what)
}

// poll asks until done says so or waitLimit passes. It asks less often as it waits, so that on a
// busy host the asking does not crowd out the work.
func poll(done func() bool) {
	for began := time.Now(); !done() && time.Since(began) < waitLimit; {
		time.Sleep(min(10*time.Millisecond+time.Since(began)/8, 200*time.Millisecond))
	}
}

// together runs job n times at once and returns the results in order.
func together[T any](n int, job func(i int) T) []T {
	results := make([]T, n)
	var jobs sync.WaitGroup
	for i := range n {
		jobs.Go(func() { results[i] = job(i) })
	}
	jobs.Wait()
	return results
}

func (d *deployment) exec(sql string, args ...any) {
	d.t.Helper()
	_, err := d.db.Exec(d.t.Context(), sql, args...)
	require.NoError(d.t, err)
}

func query[T any](d *deployment, sql string, args ...any) (value T) {
	d.t.Helper()
	require.NoError(d.t, d.db.QueryRow(d.t.Context(), sql, args...).Scan(&value))
	return value
}

func (d *deployment) count(from string, args ...any) int {
	d.t.Helper()
	return query[int](d, "SELECT count(*) FROM "+from, args...)
}

func (d *deployment) waitCount(want int, from string, args ...any) {
	d.t.Helper()
	eventually(d, want, func() int { return d.count(from, args...) }, "rows in "+from)
}

// holdLock keeps what a statement locks until the returned function is called.
func (d *deployment) holdLock(sql string) (release func()) {
	d.t.Helper()
	tx, err := d.db.Begin(d.t.Context())
	require.NoError(d.t, err)
	release = func() { _ = tx.Rollback(context.Background()) }
	d.t.Cleanup(release)
	_, err = tx.Exec(d.t.Context(), sql)
	require.NoError(d.t, err)
	return release
}

// stallAdmit keeps accepted orders in the stream until the returned function is called.
func (d *deployment) stallAdmit() func() { return d.holdLock("LOCK TABLE orders IN EXCLUSIVE MODE") }

// pauseWriter takes the stream writer's turn, so that only requests admit orders.
func (d *deployment) pauseWriter() (resume func()) {
	eventually(d, true, func() bool { return d.cache.SetNX(d.t.Context(), d.key("writer"), "", 0).Val() }, "the writer's turn")
	return func() { d.cache.Del(d.t.Context(), d.key("writer")) }
}

func (d *deployment) key(name string) string {
	return "{vendloop:" + query[string](d, "SELECT left(id::text, 8) FROM deployment") + "}:" + name
}

// fillMarkers returns the keys that mark Redis as refilled.
func (d *deployment) fillMarkers() []string {
	return d.cache.Keys(d.t.Context(), d.key("filled:*")).Val()
}

func (d *deployment) wipeRedis() { require.NoError(d.t, d.cache.FlushAll(d.t.Context()).Err()) }

// expireNow moves an order's deadline to now.
func (d *deployment) expireNow(order string) {
	d.waitCount(1, "orders WHERE id = $1", order)
	d.exec("UPDATE orders SET expires_at = now(), due_at = now() WHERE id = $1", order)
}

// timeOut moves the deadlines of the commands that are out to the past.
func (d *deployment) timeOut() {
	d.exec("UPDATE commands SET deadline = now(), expires_at = now() - interval '1s' WHERE state = 'sent'")
}

// waitVends waits until the machines have finished n vends in all.
func (d *deployment) waitVends(n int) {
	d.t.Helper()
	eventually(d, n, func() (done int) {
		for _, entry := range d.fleet.Journal() {
			if entry.Outcome != "" {
				done++
			}
		}
		return done
	}, "vends")
}

// delayTopic keeps a topic's new messages from their worker until the returned function is called.
func (d *deployment) delayTopic(topic string) (resume func()) {
	delay, undo := sqltest.DelayTopic(topic)
	d.exec(delay)
	return func() { d.exec(undo) }
}

// secondLook waits for a pending task, and makes it due.
func (d *deployment) secondLook() {
	d.t.Helper()
	d.waitCount(1, "reconcile.tasks WHERE state = 'pending'")
	d.exec("UPDATE reconcile.tasks SET due_at = now() WHERE state = 'pending'")
}
