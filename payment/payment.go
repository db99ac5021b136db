// Package payment owns payments and refunds, and every call to a provider.
//
// Each is a row first and a call later. A payment is queried until its provider says that it is
// paid or closed. A payment's refunds never add up to more than it took, and an unclear answer
// about one is asked again under the same number.
package payment

import (
	"context"
	"log/slog"
	"strings"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"golang.org/x/time/rate"

	"vendloop/outbox"
	"vendloop/payment/internal/db"
	"vendloop/platform/batch"
	"vendloop/platform/breaker"
	"vendloop/platform/each"
	"vendloop/platform/ident"
	"vendloop/platform/metrics"
	"vendloop/platform/postgres"
	"vendloop/platform/refusal"
	"vendloop/platform/settings"
)

// Per provider and topic, so that one that hangs slows no other. A message takes up to two calls.
var callPace = outbox.Pace{Workers: 8, Batch: 1, Timeout: 2*(workersPatience+providerTimeout) + 2*time.Second}

// Config is what a Service is built from.
type Config struct {
	Postgres  *postgres.DB
	Outbox    *outbox.Outbox
	Log       *slog.Logger
	Settings  *settings.Store
	Metrics   *metrics.Registry
	Breakers  *breaker.Panel
	Providers []Provider
	Currency  string
	// PublicURL is where providers reach this deployment.
	PublicURL string
}

// Service is the payments and refunds of every provider.
type Service struct {
	pg        *postgres.DB
	q         *db.Queries
	outbox    *outbox.Outbox
	log       *slog.Logger
	lines     map[string]*line
	currency  string
	publicURL string
	reports   *batch.Coalescer[*report]

	settled, refundsEnded *prometheus.CounterVec
	failures              rate.Sometimes
}

// New returns a Service and registers its outbox handlers.
func New(config Config) *Service {
	s := &Service{
		pg: config.Postgres, q: db.New(), outbox: config.Outbox, log: config.Log,
		lines: map[string]*line{}, failures: rate.Sometimes{Interval: time.Second},
		currency: config.Currency, publicURL: strings.TrimRight(config.PublicURL, "/"),
	}
	s.reports = batch.New(s.storeReports)
	s.measure(config.Metrics)
	for _, provider := range config.Providers {
		name, l := provider.Name(), newLine(provider, config.Settings, config.Breakers)
		s.lines[name] = l
		handleCalls(s, topicQuery(name), l, s.watch)
		handleCalls(s, topicClose(name), l, s.watch)
		handleCalls(s, topicRefund(name), l, s.sendRefund)
	}
	return s
}

func handleCalls[M outbox.Message](s *Service, topic outbox.Topic[M], l *line, handle func(context.Context, *line, M) error) {
	topic.HandleLeased(s.outbox, callPace, func(ctx context.Context, one []M) error { return handle(ctx, l, one[0]) })
}

// Payment is one attempt to pay for an order.
type Payment struct {
	ID        ident.ID  `json:"id"`
	Order     ident.ID  `json:"order"`
	Provider  string    `json:"provider"`
	State     State     `json:"state" doc:"open, captured or closed."`
	Amount    int64     `json:"amount" doc:"What was asked."`
	Currency  string    `json:"currency"`
	Paid      int64     `json:"paid_amount" doc:"What the provider took."`
	Refunded  int64     `json:"refunded_amount" doc:"Confirmed by the provider."`
	Reference string    `json:"reference,omitempty" doc:"The provider's own number."`
	CreatedAt time.Time `json:"created_at"`
	ExpiresAt time.Time `json:"expires_at"`

	paidCurrency string
	promised     int64
	closing      bool
}

func paymentOf(row db.Payment) Payment {
	return Payment{
		ID: row.ID, Order: row.OrderID, Provider: row.Provider, State: State(row.State),
		Amount: row.Amount, Currency: row.Currency, Paid: row.Paid, Refunded: row.Refunded, Reference: row.Reference,
		CreatedAt: row.CreatedAt, ExpiresAt: row.ExpiresAt,
		paidCurrency: row.PaidCurrency, promised: row.Promised, closing: row.Closing,
	}
}

// PaysInFull reports whether the provider took exactly what was asked, and none of it is going back.
func (p Payment) PaysInFull() bool {
	return p.State == Captured && p.Paid == p.Amount && p.paidCurrency == p.Currency && p.promised == 0
}

// Refundable is what was taken and is not yet promised back.
func (p Payment) Refundable() int64 { return p.Paid - p.promised }

// Owed is what is promised back and not yet confirmed.
func (p Payment) Owed() int64 { return p.promised - p.Refunded }

// OfOrders returns the orders' payments, oldest first.
func (s *Service) OfOrders(ctx context.Context, orders ...ident.ID) ([]Payment, error) {
	rows, err := s.q.PaymentsOfOrders(ctx, s.pg, orders)
	return each.Map(rows, paymentOf), err
}

// PaidInFull reports which of the orders have a payment that pays in full.
func (s *Service) PaidInFull(ctx context.Context, orders []ident.ID) (map[ident.ID]bool, error) {
	if len(orders) == 0 {
		return nil, nil
	}
	payments, err := s.OfOrders(ctx, orders...)
	paid := map[ident.ID]bool{}
	for _, p := range payments {
		paid[p.Order] = paid[p.Order] || p.PaysInFull()
	}
	return paid, err
}

func (s *Service) chargeOf(p Payment) Charge {
	return Charge{
		ID: p.ID, Order: p.Order, Amount: p.Amount, Currency: p.Currency, ExpiresAt: p.ExpiresAt,
		CallbackURL: s.publicURL + "/v1/callbacks/" + p.Provider,
	}
}

// Checkout opens a committed payment at its provider. AwaitProvider comes first.
func (s *Service) Checkout(ctx context.Context, p Payment) (Checkout, error) {
	l := s.lines[p.Provider]
	checkout, err := call(ctx, l, l.Create, s.chargeOf(p))
	if err != nil {
		s.failures.Do(func() {
			s.log.Warn("could not open a payment", "provider", p.Provider, "order", p.Order, "payment", p.ID, "error", err)
		})
		return Checkout{}, refusal.New(refusal.Busy, "%s did not answer; try again shortly", p.Provider)
	}
	return checkout, nil
}
