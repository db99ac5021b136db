package payment

import (
	"context"
	"fmt"
	"strings"

	"vendloop/outbox"
	"vendloop/payment/internal/db"
	"vendloop/platform/each"
	"vendloop/platform/ident"
	"vendloop/platform/postgres"
)

// TopicSettled announces that a payment has been captured or closed.
const TopicSettled outbox.Topic[Settled] = "payment.settled"

// Settled is a message on TopicSettled.
type Settled struct {
	Payment ident.ID `json:"payment"`
	Order   ident.ID `json:"order"`
	State   State    `json:"state"`
}

// Key implements outbox.Message.
func (s Settled) Key() string { return s.Payment.String() + ":" + string(s.State) }

// statusUpdate is a payment's status, from a callback or a query.
type statusUpdate struct {
	provider string
	payment  ident.ID
	status   Status
	// Set if vendloop opened no such payment at that provider.
	stray bool
}

func (s *Service) storeStatuses(ctx context.Context, reports []*statusUpdate) error {
	return TopicSettled.AddFrom(ctx, s.outbox, func(tx *postgres.Tx) ([]Settled, error) {
		tx.ReusePlans()
		rows, err := s.q.LockPayments(ctx, tx, each.Map(reports, func(r *statusUpdate) ident.ID { return r.payment }))
		if err != nil {
			return nil, fmt.Errorf("lock payments: %w", err)
		}
		payments := each.Index(each.Map(rows, func(row db.Payment) *Payment { return new(paymentOf(row)) }),
			func(p *Payment) ident.ID { return p.ID })
		var settled, stillPayable []*Payment
		for _, r := range reports {
			p := payments[r.payment]
			if r.stray = p == nil || p.Provider != r.provider; !r.stray && p.applyStatus(r.status) {
				settled = append(settled, p)
				if !r.status.PayableUntil.IsZero() {
					stillPayable = append(stillPayable, p)
				}
			}
			// Alipay closes a paid trade once all of it is refunded.
			if !r.stray && p.State == Captured && r.status.State == Closed {
				if err := topicOutside(p.Provider).Add(ctx, s.outbox, tx, outsideRecheck{Payment: p.ID}); err != nil {
					return nil, err
				}
			}
		}
		for provider, polls := range pollsByProvider(stillPayable) {
			if err := topicRecheckPayment(provider).AddAfter(ctx, s.outbox, tx, minRecheckInterval, polls...); err != nil {
				return nil, err
			}
		}
		messages := each.Map(settled, func(p *Payment) Settled { return Settled{Payment: p.ID, Order: p.Order, State: p.State} })
		return messages, s.saveSettled(ctx, tx, settled)
	})
}

// applyStatus reports whether the payment changed. Money can arrive after a close, but a capture is final.
func (p *Payment) applyStatus(status Status) bool {
	switch {
	case status.State == Captured && p.State != Captured:
		p.Paid, p.Reference = status.Amount, ident.Printable(status.Reference)
		p.paidCurrency = strings.ToUpper(ident.Printable(status.Currency))
		if status.Payer != "" {
			p.payer = ident.Derive("payer", p.Provider, status.Payer)
		}
	case status.State == Closed && p.State == Open:
	default:
		return false
	}
	p.State = status.State
	return true
}

func (s *Service) saveSettled(ctx context.Context, tx *postgres.Tx, payments []*Payment) error {
	if len(payments) == 0 {
		return nil
	}
	var update db.SettlePaymentsParams
	for _, p := range payments {
		update.Ids, update.States = append(update.Ids, p.ID), append(update.States, string(p.State))
		update.Paids, update.Currencies = append(update.Paids, p.Paid), append(update.Currencies, p.paidCurrency)
		update.Refs, update.Payers = append(update.Refs, p.Reference), append(update.Payers, p.payer)
	}
	if err := s.q.SettlePayments(ctx, tx.Later(), update); err != nil {
		return fmt.Errorf("settle payments: %w", err)
	}
	tx.AfterCommit(func(context.Context) {
		for _, p := range payments {
			s.settled.WithLabelValues(p.Provider, string(p.State)).Inc()
		}
	})
	return s.stopPolling(ctx, tx, payments)
}
