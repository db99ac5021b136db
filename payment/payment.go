// Package payment owns payments and refunds, and every call to a provider.
//
// Each is a row first and a call later. A payment is queried until its provider says that it is
// paid or closed. A payment's refunds never add up to more than it took, and an unclear answer
// about one is asked again under the same number.
package payment

import (
	"context"
	"log/slog"
	"maps"
	"slices"
	"strings"
	"time"

	"vendloop/outbox"
	"vendloop/payment/internal/db"
	"vendloop/platform/batch"
	"vendloop/platform/each"
	"vendloop/platform/ident"
	"vendloop/platform/postgres"
	"vendloop/platform/refusal"
)

const (
	providerTimeout = 5 * time.Second
	// Per provider and topic, so that one that hangs slows no other.
	callsAtOnce = 8
)

// Config is what a Service is built from.
type Config struct {
	Postgres  *postgres.DB
	Outbox    *outbox.Outbox
	Log       *slog.Logger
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
	providers map[string]Provider
	currency  string
	publicURL string
	reports   *batch.Coalescer[*report]
}

// New returns a Service and registers its outbox handlers.
func New(config Config) *Service {
	s := &Service{
		pg: config.Postgres, q: db.New(), outbox: config.Outbox, log: config.Log,
		providers: each.Index(config.Providers, Provider.Name),
		currency:  config.Currency, publicURL: strings.TrimRight(config.PublicURL, "/"),
	}
	s.reports = batch.New(s.storeReports)
	for name, provider := range s.providers {
		handleCalls(s, topicQuery(name), provider, s.watch)
		handleCalls(s, topicClose(name), provider, s.watch)
		handleCalls(s, topicRefund(name), provider, s.sendRefund)
	}
	return s
}

func handleCalls[M outbox.Message](s *Service, topic outbox.Topic[M], provider Provider, call func(context.Context, Provider, M) error) {
	topic.HandleLeased(s.outbox, outbox.Pace{Workers: callsAtOnce, Batch: 1}, func(ctx context.Context, one []M) error {
		return call(ctx, provider, one[0])
	})
}

// ask makes one bounded call to a provider. Its failure is an outage: the outcome is unknown.
func ask[In, Out any](ctx context.Context, call func(context.Context, In) (Out, error), in In) (Out, error) {
	ctx, cancel := context.WithTimeout(ctx, providerTimeout)
	defer cancel()
	out, err := call(ctx, in)
	return out, outbox.Outage(err)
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

// CheckProvider refuses a provider that is not turned on.
func (s *Service) CheckProvider(name string) error {
	if s.providers[name] != nil {
		return nil
	}
	if len(s.providers) == 0 {
		return refusal.Of("provider", refusal.Unsupported, "cannot be used: this deployment has no payment provider turned on")
	}
	return refusal.Of("provider", refusal.Unsupported, "must be one of: %s", strings.Join(slices.Sorted(maps.Keys(s.providers)), ", "))
}

func (s *Service) chargeOf(p Payment) Charge {
	return Charge{
		ID: p.ID, Order: p.Order, Amount: p.Amount, Currency: p.Currency, ExpiresAt: p.ExpiresAt,
		CallbackURL: s.publicURL + "/v1/callbacks/" + p.Provider,
	}
}

// Checkout opens a committed payment at its provider.
func (s *Service) Checkout(ctx context.Context, p Payment) (Checkout, error) {
	checkout, err := ask(ctx, s.providers[p.Provider].Create, s.chargeOf(p))
	if err != nil {
		s.log.Warn("could not open a payment", "provider", p.Provider, "order", p.Order, "payment", p.ID, "error", err)
		return Checkout{}, refusal.New(refusal.Busy, "%s did not answer; try again shortly", p.Provider)
	}
	return checkout, nil
}
