package order

import (
	"context"

	"vendloop/device"
	"vendloop/payment"
	"vendloop/platform/each"
	"vendloop/platform/ident"
	"vendloop/platform/postgres"
	"vendloop/stock"
)

func (s *Service) onPaymentsSettled(ctx context.Context, tx *postgres.Tx, messages []payment.Settled) error {
	return s.change(ctx, tx, each.Map(messages, func(m payment.Settled) ident.ID { return m.Order }), func(b *book) error {
		for _, m := range messages {
			o := b.byID[m.Order]
			if o == nil || m.State != payment.Closed {
				continue
			}
			b.note(o, Event{Type: paymentClosed, Subject: m.Payment})
			if o.is(Held) && !b.now.Before(o.ExpiresAt) && !b.till.Close(o.ID) {
				o.DueAt, o.changed = b.now, true // this answer is all that its expiry was waiting for
				tx.AfterCommit(func(context.Context) { s.expiryDue.Wake() })
			}
		}
		return s.deduct(ctx, tx, b)
	})
}

// Advance does for the orders whatever their payments call for and has not been done.
func (s *Service) Advance(ctx context.Context, ids []ident.ID) error {
	return s.changeEach(ctx, ids, func(tx *postgres.Tx, b *book) error { return s.deduct(ctx, tx, b) })
}

// deduct takes stock for the paid orders and queues a command for each unit. An order that the
// shelf no longer covers is refunded.
func (s *Service) deduct(ctx context.Context, tx *postgres.Tx, b *book) error {
	var paid []*locked
	for _, o := range b.orders {
		if o.is(Paid) {
			paid = append(paid, o)
		}
	}
	if len(paid) == 0 {
		return nil
	}
	units, err := s.stock.Deduct(ctx, tx, idsOf(paid))
	if err != nil {
		return err
	}
	for _, unit := range units {
		b.byID[unit.Order].UnitsOpen++
	}
	for _, o := range paid {
		if o.UnitsOpen > 0 {
			b.fire(o, Event{Type: stockDeducted})
			continue
		}
		b.fire(o, Event{Type: stockFailed})
		if err := b.repay(o, payment.Unservable, o.ID, o.Amount, "the machine can no longer serve the order"); err != nil {
			return err
		}
	}
	return s.fleet.Enqueue(ctx, tx, each.Map(units, func(u stock.Unit) device.Command {
		return device.Command{ID: u.ID, Order: u.Order, Machine: u.Slot.Machine, Slot: u.Slot.Code}
	}))
}
