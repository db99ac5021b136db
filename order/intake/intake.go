// Package intake accepts or refuses new orders, and brings them into Postgres.
//
// It owns the limits on requests, the choice between Redis and Postgres in each mode, the intake
// stream's format and writer, and Admit: the only transaction that inserts an order.
package intake

import (
	"context"
	"log/slog"
	"sync"
	"time"

	"vendloop/order/internal/db"
	"vendloop/outbox"
	"vendloop/platform/batch"
	"vendloop/platform/breaker"
	"vendloop/platform/deployment"
	"vendloop/platform/ident"
	"vendloop/platform/loop"
	"vendloop/platform/metrics"
	"vendloop/platform/postgres"
	"vendloop/platform/settings"
	"vendloop/stock"
	"vendloop/stock/cache"
)

// Config is what a Service is built from.
type Config struct {
	Postgres   *postgres.DB
	Outbox     *outbox.Outbox
	Settings   *settings.Store
	Deployment *deployment.Deployment
	Stock      *stock.Store
	Cache      *cache.Cache
	Machines   Machines
	Log        *slog.Logger
	Metrics    *metrics.Registry
	Breakers   *breaker.Set
	// HoldTTL is how long an unpaid order holds stock.
	HoldTTL time.Duration
	// ReadOrder returns a stored order, or a NotFound refusal.
	ReadOrder func(context.Context, ident.ID) (db.Order, error)
	// OnRejected is called inside Admit's transaction, to tell the buyers.
	OnRejected func(context.Context, *postgres.Tx, []Rejection) error
}

// Machines checks, from memory, whether a machine can take an order.
type Machines interface {
	CheckOnline(machine string) error
	CheckVending(machine string) error
	CheckVendsUnselected(machine string) error
}

// Service is one replica's intake.
type Service struct {
	pg         *postgres.DB
	q          *db.Queries
	outbox     *outbox.Outbox
	settings   *settings.Store
	deployment *deployment.Deployment
	stock      *stock.Store
	cache      *cache.Cache
	machines   Machines
	log        *slog.Logger
	holdTTL    time.Duration
	readOrder  func(context.Context, ident.ID) (db.Order, error)
	onRejected func(context.Context, *postgres.Tx, []Rejection) error

	limiter    limiter
	redis      redisState
	writer     writer
	placements *batch.Coalescer[*placement]
	shadow     shadow
	contended  contendedSlots
	counters   counters
	// The breakers guard only intake, so callbacks and results carry on while it sheds load.
	redisBreaker, postgresBreaker *breaker.Breaker
}

// New returns a Service and registers its outbox handlers.
func New(config Config) *Service {
	s := &Service{
		pg: config.Postgres, q: db.New(), outbox: config.Outbox, settings: config.Settings, deployment: config.Deployment,
		stock: config.Stock, cache: config.Cache, machines: config.Machines, log: config.Log, holdTTL: config.HoldTTL,
		readOrder: config.ReadOrder, onRejected: config.OnRejected,
		redis:     redisState{changed: loop.NewSignal()},
		writer:    writer{wake: loop.NewSignal(), busy: make(chan struct{}, 1)},
		contended: contendedSlots{},
	}
	s.placements = batch.New(s.decide)
	s.shadow.warnings.Interval = time.Second
	s.registerMetrics(config.Metrics)
	s.addBreakers(config.Breakers)
	topicFellBack.HandleLeased(s.outbox, outbox.Limits{Workers: 1, Batch: 16}, s.onFellBack)
	topicStuck.HandleLeased(s.outbox, outbox.Limits{Workers: 1, Batch: 1}, s.onStuck)
	return s
}

// Run writes the stream to Postgres and keeps Redis warm, until ctx ends.
func (s *Service) Run(ctx context.Context) {
	var loops sync.WaitGroup
	loops.Go(func() { s.cache.WatchEmptySlots(ctx, s.log) })
	for _, l := range []loop.Loop{
		{Name: "intake stream", Every: writerPollEvery, Wake: s.writer.wake, Idle: s.streamIsIdle, Pass: s.writeStream},
		{Name: "orders for locked slots", Every: writerPollEvery, Idle: func() bool { return s.writer.blockedUpTo.Load() == nil }, Pass: s.writeBlocked},
		{Name: "Redis warm-up", Every: redisCheckEvery, Wake: s.redis.changed, Timeout: warmUpTimeout, Pass: s.keepWarm},
		{Name: "Postgres probe", Every: time.Second, Timeout: time.Second, Pass: s.probePostgres},
	} {
		loops.Go(func() { l.Run(ctx, s.log) })
	}
	loops.Wait()
}
