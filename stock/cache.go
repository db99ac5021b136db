package stock

import (
	"context"
	_ "embed"
	"errors"
	"fmt"
	"time"

	"github.com/redis/go-redis/v9"

	"vendloop/platform/batch"
	"vendloop/platform/ident"
	"vendloop/platform/postgres"
	"vendloop/platform/settings"
	"vendloop/stock/internal/db"
)

// quickCall bounds a call to Redis that a request waits for.
const quickCall = time.Second

// ErrCold says that Redis has been wiped, restarted or replaced since it was last filled.
var ErrCold = errors.New("the stock in Redis needs refilling")

// Cache is the stock in Redis: a mirror of each slot, the holds on it, the ids of recent orders,
// and the stream of accepted orders that Postgres has yet to admit.
type Cache struct {
	redis       redis.UniversalClient
	pg          *postgres.DB
	q           *db.Queries
	settings    *settings.Store
	keys        keys
	holdTTL     time.Duration
	retryWindow time.Duration
	loads       *batch.Coalescer[*load]
}

func newCache(config Config) *Cache {
	c := &Cache{
		redis: config.Redis, pg: config.Postgres, q: db.New(), settings: config.Settings,
		keys:    keys("{vendloop:" + config.Deployment.ID.String()[:8] + "}:"),
		holdTTL: config.HoldTTL, retryWindow: config.RetryWindow,
	}
	c.loads = batch.New(c.loadMissing)
	return c
}

// keys is the prefix of every key. It is one hash tag, so that a script can touch them all under
// Cluster too, and names the deployment, so that a new database never trusts an old one's Redis.
type keys string

// ready is the run id of the Redis that was last filled.
func (k keys) ready() string { return string(k) + "ready" }

// filling is the same for a refill in progress.
func (k keys) filling(id ident.ID) string { return string(k) + "filling:" + id.String() }

func (k keys) stream() string { return string(k) + "intake" }
func (k keys) writer() string { return string(k) + "writer" }

// slot is a hash: version, on_hand, product, price, status, and held, the sum of its holds.
func (k keys) slot(r Ref) string { return string(k) + "slot:" + r.Machine + "/" + r.Code }

// holds maps an order's id to "QUANTITY ENTRY", where ENTRY is its id in the stream.
func (k keys) holds(r Ref) string { return string(k) + "holds:" + r.Machine + "/" + r.Code }

// order is "ENTRY FINGERPRINT", for the retry window.
func (k keys) order(id ident.ID) string { return string(k) + "order:" + id.String() }

// holder is a sorted set of a buyer's orders, by when their holds end.
func (k keys) holder(id ident.ID) string { return string(k) + "holder:" + id.String() }

// noEntry stands for the stream entry of an order that came from Postgres.
const noEntry = "0-0"

//go:embed run_id.lua
var runIDSource string

var (
	markScript    = redis.NewScript(runIDSource + `return redis.call('SET', KEYS[1], run_id, 'EX', 3600)`)
	isReadyScript = redis.NewScript(runIDSource + `return redis.call('GET', KEYS[1]) == run_id and 1 or 0`)
	// The mark has survived, on the same server, only if everything written after it has.
	sealScript = redis.NewScript(runIDSource + `
		if redis.call('GETDEL', KEYS[1]) ~= run_id then return 0 end
		redis.call('SET', KEYS[2], run_id)
		return 1`)
)

// Check returns nil if Redis answers and still has what it was last filled with.
func (c *Cache) Check(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, quickCall)
	defer cancel()
	ready, err := isReadyScript.Run(ctx, c.redis, []string{c.keys.ready()}).Bool()
	if err == nil && !ready {
		return ErrCold
	}
	return err
}

// Refill calibrates every slot, has rememberOrders copy the retry window's orders back, and then
// lets Hold take orders, unless Redis lost something meanwhile.
func (c *Cache) Refill(ctx context.Context, rememberOrders func(context.Context) error) error {
	mark := c.keys.filling(ident.Random())
	if err := markScript.Run(ctx, c.redis, []string{mark}).Err(); err != nil {
		return fmt.Errorf("start refill: %w", err)
	}
	err := c.eachSlotPage(ctx, func(rows []db.Slot) error { return c.calibrateRows(ctx, rows) })
	if err != nil {
		return err
	}
	if err := rememberOrders(ctx); err != nil {
		return err
	}
	sealed, err := sealScript.Run(ctx, c.redis, []string{mark, c.keys.ready()}).Bool()
	if err == nil && !sealed {
		return ErrCold
	}
	return err
}

// Admitted is an order that Postgres has.
type Admitted struct {
	Order       ident.ID
	Fingerprint ident.ID
	At          time.Time
}

// Remember makes Redis know the orders' retries for the rest of their retry windows.
func (c *Cache) Remember(ctx context.Context, orders []Admitted) error {
	pipe, now := c.redis.Pipeline(), c.pg.Now()
	for _, o := range orders {
		if left := o.At.Add(c.retryWindow).Sub(now); left > time.Millisecond {
			pipe.SetNX(ctx, c.keys.order(o.Order), noEntry+" "+o.Fingerprint.String(), left)
		}
	}
	_, err := pipe.Exec(ctx)
	return err
}

// Forget drops an order that neither Postgres nor the stream has, so that a retry can place it anew.
func (c *Cache) Forget(ctx context.Context, order ident.ID) error {
	return c.redis.Del(ctx, c.keys.order(order)).Err()
}

// RetryWindow is how long Redis knows an order's retries.
func (c *Cache) RetryWindow() time.Duration { return c.retryWindow }
