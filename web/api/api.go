// Package api is the REST API, the providers' callbacks and the health checks. Its handlers
// decode, call one operation and answer; no rule of the business lives here.
package api

import (
	"context"
	"embed"
	"log/slog"
	"net/http"
	"time"

	"github.com/danielgtaylor/huma/v2"
	"github.com/danielgtaylor/huma/v2/adapters/humachi"
	"github.com/go-chi/chi/v5"
	"golang.org/x/time/rate"

	"vendloop/device"
	"vendloop/order"
	"vendloop/outbox"
	"vendloop/outbox/webhook"
	"vendloop/payment"
	"vendloop/payment/statement"
	"vendloop/platform/access"
	"vendloop/platform/breaker"
	"vendloop/platform/deployment"
	"vendloop/platform/metrics"
	"vendloop/platform/postgres"
	"vendloop/platform/settings"
	"vendloop/reconcile"
	"vendloop/stock"
)

// Config is what the API serves.
type Config struct {
	Postgres   *postgres.DB
	Deployment *deployment.Deployment
	Keys       *access.Keys
	Settings   *settings.Store
	Outbox     *outbox.Outbox
	Stock      *stock.Store
	Fleet      *device.Fleet
	Payments   *payment.Service
	Statements *statement.Books
	Orders     *order.Service
	Reconcile  *reconcile.Service
	Hooks      *webhook.Hooks
	Metrics    *metrics.Registry
	Breakers   *breaker.Panel
	Log        *slog.Logger
}

type server struct {
	Config
	router *chi.Mux
	api    huma.API
	counts counts
	// What requests work under. It outlives their clients, since cancelling a query costs its connection.
	work context.Context
	// What can happen thousands of times a second is logged once a second.
	outages, forgeries rate.Sometimes
}

//go:embed docs
var docs embed.FS

const description = `Orders, stock, payments and machines of one vendloop deployment.

Money is an integer in minor units of the deployment's currency, and times are RFC 3339.
Errors are RFC 9457 problem documents with a stable ` + "`code`."

// New returns the handler for every route.
func New(config Config) http.Handler {
	huma.NewError = problemFromHuma

	spec := huma.DefaultConfig("vendloop", "1")
	spec.Info.Description = description
	// The default docs page loads from a CDN, and the default hooks add $schema to every body.
	spec.DocsPath, spec.SchemasPath, spec.CreateHooks = "", "", nil
	spec.Components.SecuritySchemes = map[string]*huma.SecurityScheme{keyScheme: {Type: "http", Scheme: "bearer"}}

	s := &server{Config: config, router: chi.NewRouter(), work: config.Postgres.WithShare(context.Background(), poolSharePercent)}
	s.measure()
	spec.Transformers = append(spec.Transformers, s.countHumasRefusals)
	s.outages.Interval, s.forgeries.Interval = time.Second, time.Second
	s.api = humachi.New(s.router, spec)
	s.orderRoutes()
	s.moneyRoutes()
	s.statementRoutes()
	s.catalogRoutes()
	s.slotRoutes()
	s.findingRoutes()
	s.reconcileRoutes()
	s.webhookRoutes()
	s.adminRoutes()
	s.healthRoutes()
	s.callbackRoute()
	s.observeRoutes()

	s.router.Get("/docs", http.RedirectHandler("docs/", http.StatusMovedPermanently).ServeHTTP)
	s.router.Get("/docs/*", func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Security-Policy", "default-src 'self'; img-src 'self' data:; style-src 'self' 'unsafe-inline'")
		http.FileServerFS(docs).ServeHTTP(w, r)
	})
	s.router.NotFound(func(w http.ResponseWriter, _ *http.Request) {
		s.writeProblem(w, newProblem(http.StatusNotFound, "there is no such route; /docs lists them"))
	})
	s.router.MethodNotAllowed(func(w http.ResponseWriter, r *http.Request) {
		for _, method := range []string{http.MethodGet, http.MethodPut, http.MethodPost, http.MethodPatch, http.MethodDelete} {
			if s.router.Match(chi.NewRouteContext(), method, r.URL.Path) {
				w.Header().Add("Allow", method)
			}
		}
		s.writeProblem(w, newProblem(http.StatusMethodNotAllowed, "this route does not take that method"))
	})
	return s.router
}
