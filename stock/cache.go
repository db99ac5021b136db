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
	"vendloop/platform/loop"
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
	empty       emptySlots
}

func newCache(config Config) *Cache {
	c := &Cache{
		redis: config.Redis, pg: config.Postgres, q: db.New(), settings: config.Settings,
		keys:    keys("{vendloop:" + config.Deployment.ID.String()[:8] + "}:"),
		holdTTL: config.HoldTTL, retryWindow: config.RetryWindow,
		empty: emptySlots{crowded: loop.NewSignal(), slots: map[Ref]*emptySlot{}},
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

// mark is there until Redis loses its data.
func (k keys) mark() string { return string(k) + "mark" }

func (k keys) stream() string { return string(k) + "intake" }
func (k keys) writer() string { return string(k) + "writer" }

// slot is a hash: version, on_hand, product, price, status, offers; held, the sum of its holds; won, a
// stamp of its latest winner; and quiet, until when it takes no order.
func (k keys) slot(r Ref) string { return string(k) + "slot:" + r.Machine + "/" + r.Code }

// holds maps an order's id to "QUANTITY ENTRY", where ENTRY is its id in the stream.
func (k keys) holds(r Ref) string { return string(k) + "holds:" + r.Machine + "/" + r.Code }

// ended is a sorted set of the slot's winners that may hold nothing, by when their retry windows end.
func (k keys) ended(r Ref) string { return string(k) + "ended:" + r.Machine + "/" + r.Code }

func (k keys) ofSlot(r Ref) []string { return []string{k.slot(r), k.holds(r), k.ended(r)} }

// order is "ENTRY FINGERPRINT", for the retry window.
func (k keys) order(id ident.ID) string { return string(k) + "order:" + id.String() }

// holder is a sorted set of a buyer's orders, by when their holds end.
func (k keys) holder(id ident.ID) string { return string(k) + "holder:" + id.String() }

// ration maps each of a buyer's orders under a capped promotion to its units, and "used" to their
// sum. hold.lua makes this name too, since only there is it known which promotion applies.
func (k keys) ration(r ration) string { return k.holder(r.Holder) + ":" + r.Promotion.String() }

// noEntry stands for the stream entry of an order that came from Postgres.
const noEntry = "0-0"

//go:embed prelude.lua
var preludeSource string

var (
	markScript    = redis.NewScript(preludeSource + `return redis.call('SET', KEYS[1], run_id, 'EX', 3600)`)
	isReadyScript = redis.NewScript(preludeSource + `return redis.call('GET', KEYS[1]) == run_id and 1 or 0`)
	// The mark has survived, on the same server, only if everything written after it has.
	sealScript = redis.NewScript(preludeSource + `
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

// Refill calibrates every slot, restores what buyers have used of promotions, has rememberOrders copy
// the retry window's orders back, and then lets Hold take orders, unless Redis lost something meanwhile.
func (c *Cache) Refill(ctx context.Context, rememberOrders func(context.Context) error) error {
	mark := c.keys.filling(ident.Random())
	if err := markScript.Run(ctx, c.redis, []string{mark}).Err(); err != nil {
		return fmt.Errorf("start refill: %w", err)
	}
	err := c.eachSlotPage(ctx, func(rows []db.Slot) error { return c.calibrateRows(ctx, rows) })
	if err != nil {
		return err
	}
	if err := c.restoreUses(ctx); err != nil {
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
