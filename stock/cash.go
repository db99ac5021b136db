package stock

import (
	"context"
	"fmt"
	"slices"
	"time"

	"vendloop/platform/each"
	"vendloop/platform/ident"
	"vendloop/platform/postgres"
)

// CashSale is a unit that a machine sold by itself, at a moment that is not in the future.
type CashSale struct {
	ID   ident.ID
	Slot Ref
	At   time.Time
}

// BookCashSales takes the sales' units off their shelves, and notes those that the books had no unit
// or no slot for. A sale may be given once only.
func (s *Store) BookCashSales(ctx context.Context, tx *postgres.Tx, sales []CashSale) error {
	shelf, err := s.Lock(ctx, tx, each.Distinct(sales, func(sale CashSale) Ref { return sale.Slot }))
	if err != nil {
		return err
	}
	var short []CashSale
	// Oldest first, so that it is the latest that find the shelf empty.
	for _, sale := range slices.SortedStableFunc(slices.Values(sales), func(a, b CashSale) int { return a.At.Compare(b.At) }) {
		if slot := shelf.byRef[sale.Slot]; slot == nil || !slot.sellForCash(sale) {
			short = append(short, sale)
		}
	}
	for _, slot := range shelf.slots {
		if slot.OnHand != slot.locked.OnHand {
			shelf.mirror(slot)
			shelf.mirrorAtOnce = true
		}
	}
	if len(short) > 0 {
		machines, codes := refColumns(each.Map(short, func(sale CashSale) Ref { return sale.Slot }))
		moments := each.Map(short, func(sale CashSale) time.Time { return sale.At })
		slotless := each.Map(short, func(sale CashSale) bool { return shelf.byRef[sale.Slot] == nil })
		if err := s.q.NoteCashShortfalls(ctx, tx, machines, codes, moments, slotless); err != nil {
			return fmt.Errorf("note shortfalls: %w", err)
		}
		uncovered := slices.DeleteFunc(short, func(sale CashSale) bool { return shelf.byRef[sale.Slot] == nil })
		if err := s.q.NoteUncoveredSales(ctx, tx,
			each.Map(uncovered, func(sale CashSale) int64 { return shelf.byRef[sale.Slot].ID }),
			each.Map(uncovered, func(sale CashSale) time.Time { return sale.At }),
			each.Map(uncovered, func(sale CashSale) ident.ID { return sale.ID })); err != nil {
			return fmt.Errorf("note uncovered sales: %w", err)
		}
	}
	return shelf.Save(ctx)
}

// aftermath is what has happened to a slot since a moment.
type aftermath struct {
	// The units put on the shelf, less those that left it.
	change int64
	// The cash sales among them that the books had no unit for.
	uncovered int64
}

// coveredAt is how many of the uncovered sales are accounted for, if all that has happened leaves the shelf at level.
func (a aftermath) coveredAt(level int64) int64 { return max(0, a.uncovered+min(0, level)) }

// aftermaths has one for each locked slot and its moment.
func (s *Store) aftermaths(ctx context.Context, tx *postgres.Tx, slots []int64, moments []time.Time) ([]aftermath, error) {
	changes, err := s.q.ShelfChangeSince(ctx, tx, slots, moments)
	if err != nil {
		return nil, err
	}
	uncovered, err := s.q.UncoveredSalesSince(ctx, tx, slots, moments)
	if err != nil {
		return nil, err
	}
	all := make([]aftermath, len(slots))
	for i := range all {
		all[i] = aftermath{changes[i], uncovered[i]}
	}
	return all, nil
}

// coverSales notes that the books have now taken off the units of the first few uncovered sales after a moment.
func (s *Store) coverSales(ctx context.Context, tx *postgres.Tx, slot *slot, since time.Time, sales int64) error {
	if err := s.q.CoverSales(ctx, tx, slot.ID, slot.CountedAt, since, sales); err != nil {
		return fmt.Errorf("cover cash sales: %w", err)
	}
	return s.q.RetallyCashShortfall(ctx, tx, slot.MachineID, slot.Code, slot.ID)
}

// sellForCash books a sale, and reports whether the books can account for its unit. The machine
// knows nothing of holds and paid orders, so the unit can be a buyer's.
func (s *slot) sellForCash(sale CashSale) (covered bool) {
	m := movement{Kind: kindCashSale, Cause: sale.ID, Quantity: 1, OccurredAt: sale.At}
	switch {
	case !sale.At.After(s.CountedAt):
		s.book(0, m) // a count has seen that it is gone
		return true
	case s.onShelf() > 0:
		s.setShelf(s.onShelf()-1, m)
		return true
	default:
		s.book(0, m)
		if sale.At.After(s.DoubtedAt) {
			s.DoubtedAt = sale.At
		}
		return false
	}
}
