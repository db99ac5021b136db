package stock

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strconv"

	"vendloop/platform/ident"
	"vendloop/platform/postgres"
	"vendloop/stock/internal/db"
)

// Unit is one sold item. Its id derives from its order and slot, so even a restored database
// cannot sell it under a second id.
type Unit struct {
	ID    ident.ID
	Order ident.ID
	Slot  Ref
	Price int64
}

// Deduct turns the orders' holds into sold units, serving them in the order given. An order that
// the shelf no longer covers gets none, and its reservations fail. The caller has locked the orders.
func (s *Store) Deduct(ctx context.Context, tx *postgres.Tx, orders []ident.ID) ([]Unit, error) {
	h, err := s.lockHoldings(ctx, tx, orders)
	if err != nil {
		return nil, err
	}
	var (
		units            []Unit
		rows             []db.InsertUnitsParams
		served, unserved []ident.ID
	)
	for _, order := range orders {
		h.unhold(order)
		if slices.ContainsFunc(h.of[order], func(r db.Reservation) bool { return r.Quantity > h.byID[r.SlotID].sellable() }) {
			unserved = append(unserved, order)
			continue
		}
		served = append(served, order)
		for _, r := range h.of[order] {
			slot := h.byID[r.SlotID]
			ref := refOf(slot.Slot)
			sale := ident.Derive(kindSale, order.String(), ref.String())
			slot.Undispensed += r.Quantity
			slot.book(-r.Quantity, movement{Kind: kindSale, Cause: sale, Quantity: r.Quantity, OrderID: order, OccurredAt: s.pg.Now()})
			for n := range r.Quantity {
				id := ident.Derive("unit", sale.String(), strconv.FormatInt(n, 10))
				units = append(units, Unit{ID: id, Order: order, Slot: ref, Price: r.Price})
				rows = append(rows, db.InsertUnitsParams{ID: id, OrderID: order, SlotID: slot.ID, Price: r.Price})
			}
		}
	}
	if err := cmp.Or(h.end(ctx, deducted, served), h.end(ctx, failed, unserved)); err != nil {
		return nil, err
	}
	if err := postgres.Copy(ctx, tx, s.q.InsertUnits, rows); err != nil {
		return nil, fmt.Errorf("insert units: %w", err)
	}
	return units, h.Save(ctx)
}
