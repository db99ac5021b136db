package order

import (
	"context"
	"fmt"
	"slices"
	"time"

	"vendloop/order/internal/db"
	"vendloop/outbox/webhook"
	"vendloop/payment"
	"vendloop/platform/access"
	"vendloop/platform/each"
	"vendloop/platform/ident"
	"vendloop/platform/postgres"
)

// book is some orders and their payments, locked in one transaction. Changes gather in memory
// and are written with one statement per table.
type book struct {
	till   *payment.Till
	orders []*locked // oldest first
	byID   map[ident.ID]*locked
	absent []ident.ID // asked for, and with no row
	events []db.InsertEventsParams
	news   []webhook.Event[news]
	// The database's clock as the orders were locked.
	now time.Time
}

type locked struct {
	db.Order
	changed bool
}

func (o *locked) is(state State) bool { return State(o.State) == state }

// change locks those of the orders that exist, lets fn change them, and saves the result.
// Captures are taken into account first, so whatever fn does, a capture has won.
func (s *Service) change(ctx context.Context, tx *postgres.Tx, ids []ident.ID, fn func(*book) error) error {
	rows, err := s.q.LockOrders(ctx, tx, ids)
	if err != nil {
		return fmt.Errorf("lock orders: %w", err)
	}
	b := &book{orders: each.Map(rows, func(row db.LockOrdersRow) *locked { return &locked{Order: row.Order} })}
	if len(rows) > 0 {
		b.now = rows[0].Now
	}
	slices.SortFunc(b.orders, func(x, y *locked) int { return x.CreatedAt.Compare(y.CreatedAt) })
	b.byID = each.Index(b.orders, func(o *locked) ident.ID { return o.ID })
	b.absent = slices.DeleteFunc(slices.Clone(ids), func(id ident.ID) bool { return b.byID[id] != nil })
	if b.till, err = s.payments.Lock(ctx, tx, ids); err != nil {
		return err
	}
	for _, o := range b.orders {
		b.takeCaptures(o)
	}
	if err := fn(b); err != nil {
		return err
	}
	for _, o := range b.orders {
		b.sumUp(o)
	}
	return s.save(ctx, tx, b)
}

// changeInTx is change in a transaction of its own.
func (s *Service) changeInTx(ctx context.Context, ids []ident.ID, fn func(*postgres.Tx, *book) error) error {
	return s.pg.Tx(ctx, func(tx *postgres.Tx) error {
		return s.change(ctx, tx, ids, func(b *book) error { return fn(tx, b) })
	})
}

// changeOne changes an order on behalf of its owner, or of a caller with a right over all orders.
func (s *Service) changeOne(
	ctx context.Context, caller access.Caller, overAll access.Right, id ident.ID, fn func(*postgres.Tx, *book, *locked) error,
) error {
	ids := []ident.ID{id}
	ifAbsent := s.admitNow(ctx, ids)
	return s.changeInTx(ctx, ids, func(tx *postgres.Tx, b *book) error {
		o, err := b.reach(id, caller, overAll, ifAbsent)
		if err != nil {
			return err
		}
		return fn(tx, b, o)
	})
}

func (b *book) reach(id ident.ID, caller access.Caller, overAll access.Right, ifAbsent func(ident.ID) error) (*locked, error) {
	o := b.byID[id]
	if o == nil {
		return nil, ifAbsent(id)
	}
	if !mayTouch(caller, o.Client, overAll) {
		return nil, errNoOrder(id)
	}
	return o, nil
}

// fire applies an event if the order's state allows it, and reports whether it did.
func (b *book) fire(o *locked, event Event) bool {
	to, allowed := next[step{State(o.State), event.Type}]
	if !allowed {
		return false
	}
	if o.is(Held) {
		b.till.Close(o.ID) // whatever happens next, it needs no other payment
	}
	if to != Ready {
		o.PickupCode = ""
	}
	o.State, o.changed = string(to), true
	b.note(o, event)
	b.news = append(b.news, stateNews(&o.Order))
	return true
}

// note adds to an order's timeline.
func (b *book) note(o *locked, e Event) {
	b.events = append(b.events, db.InsertEventsParams{
		OrderID: o.ID, Type: string(e.Type), State: o.State,
		Subject: e.Subject, Slot: e.Slot, Amount: e.Amount, Detail: e.Detail, Actor: e.Actor,
	})
}

// takeCaptures gives a held order its first good payment, and sends back every other.
func (b *book) takeCaptures(o *locked) {
	for _, p := range b.till.Of(o.ID) {
		if p.ID == o.PaymentID || p.Refundable() == 0 {
			continue
		}
		captured := Event{Type: paymentCaptured, Subject: p.ID, Amount: p.Paid, Detail: p.Provider}
		if p.PaysInFull() && o.LockedReason == "" && b.fire(o, captured) {
			o.PaymentID = p.ID
			continue
		}
		// An order that is past held and has lost the link to its payment must not be refunded as well as served.
		if !o.is(Held) && !State(o.State).endedUnpaid() && b.paidWith(o) == nil {
			if p.PaysInFull() && o.PaymentID.IsZero() {
				o.PaymentID, o.changed = p.ID, true
				b.note(o, captured)
			}
			continue
		}
		reason := "second payment"
		switch {
		case !p.PaysInFull():
			reason = "wrong amount or currency"
		case o.is(Held):
			reason = "the order is locked"
		case o.PaymentID.IsZero():
			reason = "paid after the order had ended"
		}
		b.note(o, captured)
		b.refund(o, p, payment.Refund{ID: payment.WholeRefundID(p.ID), Amount: p.Paid, Cause: payment.Unwanted, Reason: reason})
	}
}

// paidWith returns the payment that pays for the order, or nil.
func (b *book) paidWith(o *locked) *payment.Payment {
	for _, p := range b.till.Of(o.ID) {
		if p.ID == o.PaymentID {
			return p
		}
	}
	return nil
}

func (b *book) refund(o *locked, from *payment.Payment, r payment.Refund) payment.Refund {
	if r = b.till.Refund(from, r); r.Amount > 0 {
		b.note(o, Event{Type: refundRequested, Subject: r.ID, Amount: r.Amount, Detail: r.Reason, Actor: r.Actor})
	}
	return r
}

// repay refunds what an order paid for and did not get. One with no payment is reconciliation's to report.
func (b *book) repay(o *locked, r payment.Refund) {
	if from := b.paidWith(o); from != nil {
		b.refund(o, from, r)
	}
}

// repayWhole is repay for an order that ends before its deduction.
func (b *book) repayWhole(o *locked, reason string) {
	b.repay(o, payment.Refund{ID: payment.WholeRefundID(o.PaymentID), Amount: o.Amount, Cause: payment.Unservable, Reason: reason})
}

// sumUp brings an order into line with its units and its money.
func (b *book) sumUp(o *locked) {
	var refunded, owed int64
	for _, p := range b.till.Of(o.ID) {
		refunded, owed = refunded+p.Refunded, owed+p.Owed()
	}
	if refunded != o.RefundedAmount {
		o.RefundedAmount, o.changed = refunded, true
	}
	switch {
	case o.UnitsOpen > 0 || o.LockedReason != "":
	case owed > 0:
		b.fire(o, Event{Type: moneyOwed, Amount: owed})
	case o.UnitsDelivered > 0:
		b.fire(o, Event{Type: delivered})
	default:
		b.fire(o, Event{Type: fullyRepaid})
	}
}

func (s *Service) save(ctx context.Context, tx *postgres.Tx, b *book) error {
	var u db.UpdateOrdersParams
	for _, o := range b.orders {
		if o.changed {
			u.Ids, u.States, u.Payments = append(u.Ids, o.ID), append(u.States, o.State), append(u.Payments, o.PaymentID)
			u.Opens, u.Delivereds = append(u.Opens, o.UnitsOpen), append(u.Delivereds, o.UnitsDelivered)
			u.Refundeds, u.DueAts = append(u.Refundeds, o.RefundedAmount), append(u.DueAts, o.DueAt)
			u.PickupCodes, u.LockedReasons = append(u.PickupCodes, o.PickupCode), append(u.LockedReasons, o.LockedReason)
		}
	}
	if len(u.Ids) > 0 {
		if err := s.q.UpdateOrders(ctx, tx, u); err != nil {
			return fmt.Errorf("update orders: %w", err)
		}
	}
	if err := postgres.Copy(ctx, tx, s.q.InsertEvents, b.events); err != nil {
		return fmt.Errorf("insert events: %w", err)
	}
	if err := webhook.Publish(ctx, s.hooks, tx, b.news...); err != nil {
		return err
	}
	if err := b.till.Save(ctx); err != nil {
		return err
	}
	return s.stock.SetStandings(ctx, tx, b.standings())
}

func idsOf(orders []*locked) []ident.ID {
	return each.Map(orders, func(o *locked) ident.ID { return o.ID })
}
