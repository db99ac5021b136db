package order

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"vendloop/platform/ident"
	"vendloop/platform/postgres"
)

const (
	expireEvery = 200 * time.Millisecond
	expiryBatch = 500
)

func (s *Service) expireDue(ctx context.Context) error {
	ids, err := s.q.DueOrders(ctx, s.pg, expiryBatch)
	if err != nil || len(ids) == 0 {
		return err
	}
	if err := s.Lapse(ctx, ids); err != nil {
		return err
	}
	if len(ids) == expiryBatch {
		s.expiryDue.Wake()
	}
	return nil
}

// Lapse expires those of the orders that are overdue, and frees the stock of any that has ended unpaid or has no row.
func (s *Service) Lapse(ctx context.Context, ids []ident.ID) error {
	return s.changeEach(ctx, ids, func(tx *postgres.Tx, b *book) error {
		ended := b.absent
		for _, o := range b.orders {
			if o.is(Held) && !b.now.Before(o.ExpiresAt) {
				s.expire(b, o)
			}
			if State(o.State).endedUnpaid() {
				ended = append(ended, o.ID)
			}
		}
		return s.stock.Release(ctx, tx, ended)
	})
}

// expire ends an overdue order, unless its provider has yet to say whether it was paid in time.
func (s *Service) expire(b *book, o *locked) {
	event := Event{Type: deadlinePassed}
	if b.till.Close(o.ID) {
		if o.DueAt.Equal(o.ExpiresAt) {
			// From now and not from the deadline: after a stop of ours, the provider is still asked.
			o.DueAt, o.changed = b.now.Add(s.closeGrace), true
		}
		if b.now.Before(o.DueAt) {
			return
		}
		event.Detail = "the provider did not answer in time"
	}
	b.fire(o, event)
}

// changeEach is changeInTx for background work: an order that fails holds no other back.
func (s *Service) changeEach(ctx context.Context, ids []ident.ID, fn func(*postgres.Tx, *book) error) error {
	var failure error
	err := postgres.Isolate(ids,
		func(ids []ident.ID) error { return s.changeInTx(ctx, ids, fn) },
		func(id ident.ID, err error) error {
			failure = fmt.Errorf("order %s: %w", id, err)
			return nil
		})
	return cmp.Or(err, failure)
}
