package order

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"time"

	"vendloop/order/internal/db"
	"vendloop/payment"
	"vendloop/platform/access"
	"vendloop/platform/ident"
	"vendloop/platform/postgres"
	"vendloop/platform/refusal"
	"vendloop/stock"
)

// If Postgres takes longer, an order that is still in the stream is answered from there.
const quickRead = 500 * time.Millisecond

var errRedisAway = refusal.New(refusal.Busy, "the order may be waiting in Redis, which is not answering; try again shortly")

// Order is an order as callers see it.
type Order struct {
	ID             ident.ID     `json:"id"`
	State          State        `json:"state" doc:"held, paid, dispensing, completed, refunding, refunded, cancelled, expired or rejected."`
	Client         string       `json:"client" doc:"The API client that placed it."`
	Machine        string       `json:"machine"`
	Buyer          string       `json:"buyer"`
	Lines          []stock.Line `json:"lines" nullable:"false"`
	Amount         int64        `json:"amount"`
	Currency       string       `json:"currency"`
	RefundedAmount int64        `json:"refunded_amount" doc:"Confirmed by the provider, over all of the order's payments."`
	UnitsDelivered int64        `json:"units_delivered"`
	CreatedAt      time.Time    `json:"created_at"`
	ExpiresAt      time.Time    `json:"expires_at" doc:"When the hold ends, unless the order is paid."`
}

func (s *Service) viewOf(row db.Order) (Order, error) {
	o := Order{
		ID: row.ID, State: State(row.State), Client: row.Client, Machine: row.MachineID, Buyer: row.Buyer,
		Amount: row.Amount, Currency: s.deployment.Currency, RefundedAmount: row.RefundedAmount,
		UnitsDelivered: row.UnitsDelivered, CreatedAt: row.CreatedAt, ExpiresAt: row.ExpiresAt,
	}
	if err := json.Unmarshal(row.Lines, &o.Lines); err != nil {
		return Order{}, fmt.Errorf("lines of order %s: %w", row.ID, err)
	}
	return o, nil
}

// Another client's order is answered like one that does not exist.
func errNoOrder(id ident.ID) error { return refusal.New(refusal.NotFound, "there is no order %s", id) }

// mayTouch reports whether an order is the caller's own, or the caller has a right over everyone's.
func mayTouch(caller access.Caller, owner string, overAll access.Right) bool {
	return caller.Client == owner || caller.Can(overAll)
}

// Get returns an order, from the moment that it was accepted.
func (s *Service) Get(ctx context.Context, caller access.Caller, id ident.ID) (Order, error) {
	o, err := s.find(ctx, id)
	if err == nil && !mayTouch(caller, o.Client, access.Inspect) {
		return Order{}, errNoOrder(id)
	}
	return o, err
}

func (s *Service) find(ctx context.Context, id ident.ID) (Order, error) {
	quick, cancel := context.WithTimeout(ctx, quickRead)
	o, err := s.read(quick, id)
	cancel()
	if !refusal.Is(err, refusal.NotFound) && !postgres.Unavailable(err) {
		return o, err
	}
	entries, streamErr := s.inStream(ctx, []ident.ID{id})
	if len(entries) > 0 {
		d, err := draftOf(entries[0])
		return s.viewOfDraft(d), err
	}
	// Its entry is deleted only after its commit, so if it exists Postgres has it by now.
	if o, err = s.read(ctx, id); refusal.Is(err, refusal.NotFound) && streamErr != nil {
		err = streamErr
	}
	return o, err
}

func (s *Service) read(ctx context.Context, id ident.ID) (Order, error) {
	rows, err := s.q.OrdersByID(ctx, s.pg, []ident.ID{id})
	if err != nil {
		return Order{}, err
	}
	if len(rows) == 0 {
		return Order{}, errNoOrder(id)
	}
	o, err := s.viewOf(rows[0])
	if err != nil || o.State != Held {
		return o, err
	}
	// A capture has won from its commit on, though no worker may have reached the order yet.
	payments, err := s.payments.OfOrders(ctx, id)
	if slices.ContainsFunc(payments, payment.Payment.PaysInFull) {
		o.State = Paid
	}
	return o, err
}
