package stock

import (
	"context"
	"fmt"

	"vendloop/platform/each"
	"vendloop/platform/ident"
	"vendloop/platform/postgres"
	"vendloop/stock/internal/db"
)

// lockedReservations is the held reservations of some orders, with their slots locked. The caller has
// locked those orders, so the reservations cannot change meanwhile.
type lockedReservations struct {
	*LockedSlots
	byOrder map[ident.ID][]db.Reservation
}

func (s *Store) lockReservations(ctx context.Context, tx *postgres.Tx, orders []ident.ID, alsoSlots ...int64) (lockedReservations, error) {
	held := postgres.Prefetch(ctx, tx, func(q postgres.Querier) ([]db.Reservation, error) { return s.q.HeldReservations(ctx, q, orders) })
	slots, err := s.q.LockSlotsOfHolds(ctx, tx, alsoSlots, orders)
	if err != nil {
		return lockedReservations{}, fmt.Errorf("lock the slots of holds: %w", err)
	}
	rows, err := held()
	return lockedReservations{s.newShelf(tx, slots), each.Group(rows, func(r db.Reservation) ident.ID { return r.OrderID })}, err
}

// unhold takes an order's units off its slots' held counts.
func (h lockedReservations) unhold(order ident.ID) {
	for _, r := range h.byOrder[order] {
		slot := h.byID[r.SlotID]
		slot.Held -= r.Quantity
		h.markChanged(slot, order)
	}
}

func (h lockedReservations) endReservations(ctx context.Context, status string, orders []ident.ID) error {
	if len(orders) == 0 {
		return nil
	}
	for _, order := range orders {
		for _, r := range h.byOrder[order] {
			h.byID[r.SlotID].countReservation(held, -1)
			h.byID[r.SlotID].countReservation(status, 1)
		}
	}
	if err := h.store.q.EndReservations(ctx, h.tx.Later(), status, orders); err != nil {
		return fmt.Errorf("mark reservations %s: %w", status, err)
	}
	return nil
}

// Release frees what the orders hold. The caller has locked them.
func (s *Store) Release(ctx context.Context, tx *postgres.Tx, orders []ident.ID) error {
	if len(orders) == 0 {
		return nil
	}
	h, err := s.lockReservations(ctx, tx, orders)
	if err != nil {
		return err
	}
	for order := range h.byOrder {
		h.unhold(order)
	}
	if err := h.endReservations(ctx, released, orders); err != nil {
		return err
	}
	h.mirrorAtOnce = true
	return h.Save(ctx)
}
