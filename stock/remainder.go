package stock

import (
	"context"

	"vendloop/platform/each"
	"vendloop/stock/internal/db"
)

// Remainder is what one slot holds, sold or not. It is an alias, so that the fleet can spell the same type.
type Remainder = struct {
	Slot, Product string
	Units         int64
}

// Remainders lists a machine's slots that are not empty.
func (s *Store) Remainders(ctx context.Context, machine string) ([]Remainder, error) {
	rows, err := s.q.Remainders(ctx, s.pg, machine)
	return each.Map(rows, func(row db.RemaindersRow) Remainder { return Remainder(row) }), err
}
