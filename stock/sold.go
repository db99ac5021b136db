package stock

import (
	"context"

	"vendloop/platform/ident"
	"vendloop/platform/postgres"
)

// HasUnits reports whether any unit was sold to an order, whatever has become of it.
func (s *Store) HasUnits(ctx context.Context, tx *postgres.Tx, order ident.ID) (bool, error) {
	return s.q.HasUnits(ctx, tx, order)
}
