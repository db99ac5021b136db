package cli

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"os"
	"slices"
	"strings"
	"sync"
	"time"

	"vendloop/device"
	"vendloop/device/credentials"
	"vendloop/device/dex"
	"vendloop/device/sales"
	"vendloop/order"
	"vendloop/order/salesimport"
	"vendloop/outbox"
	"vendloop/outbox/webhook"
	"vendloop/payment"
	"vendloop/payment/statement"
	"vendloop/platform/access"
	"vendloop/platform/breaker"
	"vendloop/platform/deployment"
	"vendloop/platform/httpserve"
	"vendloop/platform/loop"
	"vendloop/platform/metrics"
	"vendloop/platform/postgres"
	"vendloop/platform/purge"
	"vendloop/platform/redisconn"
	"vendloop/platform/settings"
	"vendloop/reconcile"
	"vendloop/reconcile/report"
	"vendloop/sql"
	"vendloop/stock"
	"vendloop/stock/cache"
	"vendloop/stock/planogram"
	"vendloop/web"
	"vendloop/web/admin"
	"vendloop/web/api"
	"vendloop/web/shop"
)

const (
	// How soon a replica sees another's change of settings or keys.
	refreshEvery = 500 * time.Millisecond
	drainTimeout = 10 * time.Second
)

// replica is every module, wired together.
type replica struct {
	web.Modules
	build       build
	revocations *access.Revocations
	closers     []func()
}

func (r *replica) close() {
	for _, closer := range slices.Backward(r.closers) {
		closer()
	}
}

func (r *replica) wire(ctx context.Context, c *serveCommand, log *slog.Logger) error {
	r.Log, r.Metrics, r.PublicURL, r.TrustedProxies = log, metrics.New(), strings.TrimSuffix(c.PublicURL, "/"), c.TrustedProxies
	r.Breakers = breaker.NewSet(log, r.Metrics)
	providers, err := c.providers(c.Currency, c.PublicURL)
	if err != nil {
		return err
	}
	broker, err := c.broker()
	if err != nil {
		return err
	}
	redis, err := redisconn.Open(c.RedisURL)
	if err != nil {
		return err
	}
	r.closers = append(r.closers, func() { _ = redis.Close() })
	if err := r.openDatabase(ctx, c); err != nil {
		return err
	}
	r.revocations = access.NewRevocations(r.Postgres, redis, r.Deployment.ID, c.RedisTimeout)
	r.Staff, r.Changes = access.NewStaff(r.Postgres, r.revocations), access.NewChanges(r.Postgres, r.Log)
	redisconn.LimitRate(redis, func() float64 {
		in := r.Settings.Current()
		return in.Rate(in.RedisCallsPerSecond)
	})

	r.Outbox = outbox.New(r.Postgres, r.Settings, log)
	if r.Hooks, err = webhook.Load(ctx, r.Postgres, r.Deployment, r.Outbox, r.Metrics, log); err != nil {
		return err
	}
	r.Cache = cache.New(cache.Config{
		Postgres: r.Postgres, Redis: redis, Settings: r.Settings, Deployment: r.Deployment,
		HoldTTL: c.HoldTTL, RetryWindow: c.RetryWindow, Timeout: c.RedisTimeout,
	})
	r.Stock = stock.New(stock.Config{Postgres: r.Postgres, Outbox: r.Outbox, Settings: r.Settings, Deployment: r.Deployment, Cache: r.Cache, Retired: device.RetiredMachines})
	r.Payments = payment.New(payment.Config{
		Postgres: r.Postgres, Outbox: r.Outbox, Settings: r.Settings, Log: log, Metrics: r.Metrics, Breakers: r.Breakers,
		Providers: providers, Currency: r.Deployment.Currency, PublicURL: c.PublicURL, Title: c.PaymentTitle,
	})
	r.Statements = statement.New(statement.Config{
		Postgres: r.Postgres, Log: log, Formats: statementFormats(), Fetchers: fetchersAmong(providers), TimeZone: r.Deployment.TimeZone,
	})
	r.Sales = sales.New(r.Postgres, r.Outbox)
	r.Audits = dex.New(dex.Config{Postgres: r.Postgres, Sales: r.Sales, Deployment: r.Deployment, Log: log})
	if r.Fleet, err = device.New(ctx, device.Config{
		Postgres: r.Postgres, Outbox: r.Outbox, Settings: r.Settings, Log: log, Metrics: r.Metrics,
		Broker: broker, Audits: r.Audits, DispenseTimeout: c.DispenseTimeout, SilenceLimit: c.SilenceLimit, RedialGrace: c.RedialGrace,
		VendMargin: c.VendMargin, QueueTimeout: c.QueueTimeout, PresenceGrace: c.PresenceGrace,
		PickupTTL: c.PickupTTL, BackorderTTL: c.BackorderTTL, SelectionURL: shop.SelectionURL(c.PublicURL),
	}); err != nil {
		return err
	}
	if r.Credentials, err = credentials.New(credentials.Config{
		Postgres: r.Postgres, Log: log, Broker: broker, Key: c.CredentialsKey, Deployment: r.Deployment.ID, Revocations: r.revocations, Linked: r.Fleet.Linked,
	}); err != nil {
		return err
	}
	if r.Lifecycle, err = device.NewLifecycle(ctx, r.Fleet, r.Stock, r.Credentials); err != nil {
		return err
	}
	r.Orders = order.New(order.Config{
		Postgres: r.Postgres, Outbox: r.Outbox, Settings: r.Settings, Deployment: r.Deployment,
		Stock: r.Stock, Cache: r.Cache, Payments: r.Payments, Fleet: r.Fleet, Log: log, Metrics: r.Metrics, Breakers: r.Breakers,
		Hooks: r.Hooks, HoldTTL: c.HoldTTL, CloseGrace: c.CloseGrace,
	})
	if err := r.Orders.DetectRestore(ctx); err != nil {
		return err
	}
	if err := r.syncRevocations(ctx); err != nil {
		log.Warn("revocations that a restore has lost will be repeated once Redis answers", "error", err)
	}
	// Keys load after the revocations, so that a key which a restore has brought back never works.
	if r.Keys, err = access.Load(ctx, r.Postgres, r.Deployment, r.revocations, c.BootstrapKey); err != nil {
		return err
	}
	r.Planograms = planogram.New(planogram.Config{Postgres: r.Postgres, Stock: r.Stock, Machines: r.Fleet, Currency: r.Deployment.Currency})
	r.SalesImports = salesimport.New(salesimport.Config{Postgres: r.Postgres, Deployment: r.Deployment, Stock: r.Stock, Fleet: r.Fleet, Sales: r.Sales})
	r.Uploads = web.NewUploads()
	r.Reports = report.New(report.Config{Postgres: r.Postgres, Deployment: r.Deployment, Stock: r.Stock, Log: log})
	if err := r.Reports.NoteLiveProviders(ctx, r.Payments.LiveProviders()); err != nil {
		return err
	}

	r.Postgres.Measure(r.Metrics, "main")
	r.build.measure(r.Metrics)
	r.Settings.Measure(r.Metrics)
	r.Outbox.Measure(r.Metrics)
	r.Stock.Measure(r.Metrics)
	r.Cache.Measure(r.Metrics)
	r.Credentials.Measure(r.Metrics)
	return r.wireReconcile(ctx, c)
}

func (r *replica) wireReconcile(ctx context.Context, c *serveCommand) error {
	open := func(url, name string) (*postgres.DB, error) {
		pool, err := postgres.Open(ctx, url, reconcile.PoolSize)
		if err == nil {
			r.closers = append(r.closers, pool.Close)
			pool.Measure(r.Metrics, name)
		}
		return pool, err
	}
	books, err := open(c.DatabaseURL, "reconcile")
	if err != nil {
		return err
	}
	own := books
	if c.ReconcileDatabaseURL != "" {
		if own, err = open(c.ReconcileDatabaseURL, "reconcile_store"); err != nil {
			return fmt.Errorf("--reconcile-database-url: %w", err)
		}
	}
	if err := sql.MigrateReconcile(ctx, own.ConnConfig(), r.Log); err != nil {
		return err
	}
	log := r.Log
	if c.ReconcileLog != "" {
		file, err := os.OpenFile(c.ReconcileLog, os.O_WRONLY|os.O_APPEND|os.O_CREATE, 0o640)
		if err != nil {
			return fmt.Errorf("--reconcile-log: %w", err)
		}
		r.closers = append(r.closers, func() { _ = file.Close() })
		log = slog.New(slog.NewJSONHandler(file, nil))
	}
	r.Reconcile, err = reconcile.New(reconcile.Config{
		MainDB: books, OwnDB: own, BooksDB: r.Postgres,
		Orders: r.Orders, Stock: r.Stock, Cache: r.Cache, Payments: r.Payments, Fleet: r.Fleet, Outbox: r.Outbox, Hooks: r.Hooks,
		Metrics: r.Metrics, Log: log.With("log", "reconcile"), Alertmanagers: c.AlertmanagerURL, Deployment: r.Deployment,
		Every: c.SweepEvery, FullEvery: c.FullPassEvery, SecondLook: c.SecondLook, ProtectFor: c.ProtectFor, HoldTTL: c.HoldTTL,
		Statements: r.Statements, FetchEvery: c.FetchEvery, SlotsPerPass: c.SlotsPerPass,
		Retention: reconcile.Retention{
			Runner: purge.New(r.Postgres, r.Metrics), Changes: r.Changes, Staff: r.Staff,
			Every: c.PurgeEvery, KeepRecords: time.Duration(c.KeepRecordsDays) * day, KeepAudits: time.Duration(c.KeepAuditsDays) * day,
		},
	})
	r.Books = r.Reconcile.Books
	return err
}

func (r *replica) openDatabase(ctx context.Context, c *serveCommand) (err error) {
	if r.Postgres, err = postgres.Open(ctx, c.DatabaseURL, c.Connections); err != nil {
		return err
	}
	r.closers = append(r.closers, r.Postgres.Close)
	if err := sql.Migrate(ctx, r.Postgres.ConnConfig(), r.Log); err != nil {
		return err
	}
	if r.Deployment, err = deployment.LoadOrCreate(ctx, r.Postgres, c.Currency, c.TimeZone); err != nil {
		return err
	}
	if r.Settings, err = settings.Load(ctx, r.Postgres); err != nil {
		return err
	}
	return r.Postgres.SyncClock(ctx)
}

// run serves until ctx ends, and for drainDelay more as a replica that is not ready. It then stops
// taking requests, stores every order that it has accepted, and only after that stops its workers.
func (r *replica) run(ctx context.Context, listener net.Listener, drainDelay time.Duration) error {
	r.Draining = func() bool { return ctx.Err() != nil }
	r.Streams = web.NewStreams(ctx, r.Metrics)
	background, stopBackground := context.WithCancel(context.WithoutCancel(ctx))
	var tasks sync.WaitGroup
	defer tasks.Wait()
	defer stopBackground()
	pages := admin.New(r.Modules)
	tasks.Go(func() { pages.Run(background) })
	tasks.Go(func() { r.Outbox.Run(background) })
	tasks.Go(func() { r.Fleet.Run(background) })
	tasks.Go(func() { r.Lifecycle.Run(background) })
	tasks.Go(func() { r.Credentials.Run(background) })
	tasks.Go(func() { r.Orders.Run(background) })
	tasks.Go(func() { r.Reconcile.Run(background) })
	tasks.Go(func() { r.Reports.Run(background) })
	tasks.Go(func() { r.Postgres.EndStalledSessions(background, r.Log) })
	tasks.Go(func() { loop.Loop{Name: "refresh", Every: refreshEvery, Pass: r.refresh}.Run(background, r.Log) })
	tasks.Go(func() {
		loop.Loop{Name: "revocations", Every: time.Second, Pass: r.syncRevocations}.Run(background, r.Log)
	})

	r.Orders.Intake.AwaitMode(ctx)
	r.Log.Info("serving", "address", listener.Addr().String(), "currency", r.Deployment.Currency)
	serving, stopServing := context.WithCancel(background)
	defer stopServing()
	defer context.AfterFunc(ctx, func() {
		r.Log.Info("draining", "delay", drainDelay.String())
		time.AfterFunc(drainDelay, stopServing)
	})()
	err := httpserve.Run(serving, listener, r.closeConnectionsWhenLeaving(r.routes(pages.Router())), r.Log)

	draining, cancel := context.WithTimeout(background, drainTimeout)
	defer cancel()
	if err := r.Orders.Intake.Drain(draining); err != nil {
		r.Log.Warn("any orders left in the stream wait there for the next replica", "error", err)
	}
	r.Log.Info("stopping")
	if err != nil {
		return fmt.Errorf("serve HTTP: %w", err)
	}
	return nil
}

func (r *replica) routes(pages http.Handler) http.Handler {
	router := api.New(r.Modules)
	router.Mount(shop.Path, shop.New(r.Modules))
	shop.ServeWeChatVerification(router, r.Payments)
	router.Mount(web.AdminPath, pages)
	router.Get("/", http.RedirectHandler(web.AdminPath+"/", http.StatusFound).ServeHTTP)
	return router
}

// closeConnectionsWhenLeaving makes a draining replica's clients reconnect through the balancer. Closing
// their idle connections instead could race with a request that is on its way.
func (r *replica) closeConnectionsWhenLeaving(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
		if r.Draining() {
			w.Header().Set("Connection", "close")
		}
		next.ServeHTTP(w, request)
	})
}

func (r *replica) refresh(ctx context.Context) error {
	return errors.Join(r.Settings.Refresh(ctx), r.Keys.Refresh(ctx), r.Hooks.Refresh(ctx), r.Postgres.SyncClock(ctx))
}

func (r *replica) syncRevocations(ctx context.Context) error {
	return r.revocations.Sync(ctx, credentials.RepeatRevocations)
}
