package reconcile

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"github.com/jackc/pgx/v5"

	"vendloop/platform/each"
	"vendloop/platform/ident"
	"vendloop/reconcile/internal/db"
	"vendloop/stock"
)

// dossier is all that the modules hold on one order, at one moment.
type dossier struct {
	id    ident.ID
	order *db.OrdersRow // nil if it has no row
	now   time.Time
	// Whether a message about it waits for its worker.
	inFlight bool

	reservations []db.ReservationsRow
	payments     []db.PaymentsRow
	refunds      []db.RefundsRow
	movements    []db.MovementsRow
	units        []db.UnitsRow
}

// dossiers reads the orders in one snapshot, with one query per table.
func (s *Service) dossiers(ctx context.Context, ids []ident.ID) ([]*dossier, error) {
	all := each.Map(ids, func(id ident.ID) *dossier { return &dossier{id: id} })
	of := each.Index(all, func(d *dossier) ident.ID { return d.id })
	err := s.books.Snapshot(ctx, func(tx pgx.Tx) error {
		now, err := s.read.Clock(ctx, tx)
		if err != nil {
			return err
		}
		for _, d := range all {
			d.now = now
		}
		inFlight, err := s.read.OrdersInFlight(ctx, tx)
		for _, text := range inFlight {
			if id, err := ident.Parse(text); err == nil && of[id] != nil {
				of[id].inFlight = true
			}
		}
		return cmp.Or(err,
			file(ctx, tx, ids, s.read.Orders, func(r db.OrdersRow) { of[r.ID].order = &r }),
			file(ctx, tx, ids, s.read.Reservations, func(r db.ReservationsRow) { add(&of[r.OrderID].reservations, r) }),
			file(ctx, tx, ids, s.read.Payments, func(r db.PaymentsRow) { add(&of[r.OrderID].payments, r) }),
			file(ctx, tx, ids, s.read.Refunds, func(r db.RefundsRow) { add(&of[r.OrderID].refunds, r) }),
			file(ctx, tx, ids, s.read.Movements, func(r db.MovementsRow) { add(&of[r.OrderID].movements, r) }),
			file(ctx, tx, ids, s.read.Units, func(r db.UnitsRow) { add(&of[r.OrderID].units, r) }),
		)
	})
	if err != nil {
		return nil, fmt.Errorf("read orders: %w", err)
	}
	return all, nil
}

func add[T any](list *[]T, item T) { *list = append(*list, item) }

func file[Row any](ctx context.Context, tx db.DBTX, ids []ident.ID, read func(context.Context, db.DBTX, []ident.ID) ([]Row, error), put func(Row)) error {
	rows, err := read(ctx, tx, ids)
	for _, row := range rows {
		put(row)
	}
	return err
}

// slotNames names every slot that the orders have touched.
func (s *Service) slotNames(ctx context.Context, dossiers ...*dossier) (map[int64]stock.Ref, error) {
	var ids []int64
	for _, d := range dossiers {
		ids = append(ids, each.Map(d.reservations, func(r db.ReservationsRow) int64 { return r.SlotID })...)
		ids = append(ids, each.Map(d.movements, func(m db.MovementsRow) int64 { return m.SlotID })...)
	}
	rows, err := s.read.SlotNames(ctx, s.books, ids)
	names := make(map[int64]stock.Ref, len(rows))
	for _, row := range rows {
		names[row.ID] = stock.Ref{Machine: row.MachineID, Code: row.Code}
	}
	return names, err
}

// ownPayment is the one that the order names as paying for it, or nil.
func (d *dossier) ownPayment() *db.PaymentsRow {
	for i, p := range d.payments {
		if d.order != nil && p.ID == d.order.PaymentID {
			return &d.payments[i]
		}
	}
	return nil
}

func (d *dossier) isPaidInFull() bool {
	p := d.ownPayment()
	return p != nil && p.Paid == d.order.Amount && p.InCurrency
}

// quietFor reports whether nothing is on its way for the order, and nothing has happened to it for a while.
func (d *dossier) quietFor(span time.Duration) bool {
	quiet := !d.inFlight
	since := func(at *time.Time) { quiet = quiet && (at == nil || d.now.Sub(*at) >= span) }
	for _, p := range d.payments {
		since(p.SettledAt)
	}
	for _, r := range d.refunds {
		since(r.SettledAt)
	}
	for _, u := range d.units {
		since(u.SettledAt)
	}
	return quiet
}
