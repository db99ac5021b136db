package reconcile

import (
	"cmp"
	"context"
	"strings"
	"time"

	"vendloop/platform/each"
	"vendloop/platform/ident"
	"vendloop/platform/page"
	"vendloop/reconcile/internal/db"
	"vendloop/reconcile/internal/store"
)

// Pass reports on one run of the checks.
type Pass struct {
	ID            ident.ID   `json:"id"`
	Scope         string     `json:"scope" doc:"recent or full."`
	StartedAt     time.Time  `json:"started_at"`
	FinishedAt    *time.Time `json:"finished_at,omitempty" doc:"Absent while a full pass is under way."`
	Slots         int64      `json:"slots"`
	Orders        int64      `json:"orders"`
	Deviations    int64      `json:"deviations" doc:"Those of its slots and orders that had something wrong."`
	DeviationRate float64    `json:"deviation_rate"`
	Partial       bool       `json:"partial,omitempty" doc:"It had more recent orders than one pass takes, and left the rest to the next."`
	Error         string     `json:"error,omitempty" doc:"Why some check could not be made."`
}

func passOf(row store.ReconcilePass) Pass {
	return Pass{
		ID: row.ID, Scope: row.Scope, StartedAt: row.StartedAt, FinishedAt: row.FinishedAt, Slots: row.Slots, Orders: row.Orders,
		Deviations: row.Deviations, DeviationRate: float64(row.Deviations) / float64(max(1, row.Slots+row.Orders)),
		Partial: row.Scope == recent && !row.AfterOrder.IsZero(), Error: row.Error,
	}
}

// Passes lists the passes of a scope, by default the recent ones, newest first.
func (s *Service) Passes(ctx context.Context, scope string, request page.Request) (page.Of[Pass], error) {
	if err := filterBy("scope", scope, []string{recent, full}); err != nil {
		return page.Of[Pass]{}, err
	}
	return page.Fetch(request, page.Newest(), func(p Pass) page.Moment { return page.Moment{At: p.StartedAt, ID: p.ID} },
		func(before page.Moment, limit int64) ([]Pass, error) {
			rows, err := s.store.ListPasses(ctx, s.own, cmp.Or(scope, recent), before.At, before.ID, limit)
			return each.Map(rows, passOf), err
		})
}

// Step sums up the recent passes that started within one span of time.
type Step struct {
	At                  time.Time
	Checked, Deviations int64
}

// Trend sums up the recent passes of the last span in steps, oldest first. A step with no pass is left out.
func (s *Service) Trend(ctx context.Context, span, step time.Duration) ([]Step, error) {
	rows, err := s.store.Trend(ctx, s.own, step, span)
	return each.Map(rows, func(row store.TrendRow) Step { return Step(row) }), err
}

// StartFullPass has a full pass begin with the next checks, or returns the one that is under way.
func (s *Service) StartFullPass(ctx context.Context) (Pass, error) {
	row, err := s.startFullPass(ctx)
	return passOf(row), err
}

// SlotFigures is a slot's four figures, in units. The first three are of the orders placed in the last 5 minutes.
type SlotFigures struct {
	Machine  string `json:"machine"`
	Slot     string `json:"slot"`
	Ordered  int64  `json:"ordered"`
	Paid     int64  `json:"paid"`
	Deducted int64  `json:"deducted"`
	Balance  int64  `json:"balance" doc:"on_hand."`
}

// Figures lists the slots that had orders in the latest recent pass, by name.
func (s *Service) Figures(ctx context.Context, request page.Request) (page.Of[SlotFigures], error) {
	return page.Fetch(request, "", func(f SlotFigures) string { return f.Machine + "/" + f.Slot }, func(after string, limit int64) ([]SlotFigures, error) {
		rows, err := s.store.ListFigures(ctx, s.own, after, limit)
		return each.Map(rows, func(row store.ReconcileFigure) SlotFigures {
			machine, slot, _ := strings.Cut(row.Name, "/")
			return SlotFigures{machine, slot, row.Ordered, row.Paid, row.Deducted, row.Balance}
		}), err
	})
}

// figures adds up the four figures as a pass goes through its orders.
type figures struct {
	since  time.Time
	bySlot map[int64]*store.AddFiguresParams
}

func newFigures(slots []db.SlotsRow, since time.Time) figures {
	f := figures{since, make(map[int64]*store.AddFiguresParams, len(slots))}
	for _, s := range slots {
		// A pass may take only some unpaid orders, so what is still held is counted by slot.
		f.bySlot[s.ID] = &store.AddFiguresParams{Name: refOf(s).String(), Ordered: s.ReservedRecently, Balance: s.OnHand}
	}
	return f
}

func (f figures) add(d *dossier) {
	if d.order == nil || !d.order.CreatedAt.After(f.since) {
		return
	}
	for _, r := range d.reservations {
		if sums := f.bySlot[r.SlotID]; sums != nil {
			if r.Status != "held" {
				sums.Ordered += r.Quantity
			}
			if d.isPaidInFull() {
				sums.Paid += r.Quantity
			}
		}
	}
	for _, m := range d.movements {
		if sums := f.bySlot[m.SlotID]; sums != nil && m.Kind == "sale" {
			sums.Deducted += m.Quantity
		}
	}
}

func (f figures) rows() (rows []store.AddFiguresParams) {
	for _, sums := range f.bySlot {
		if sums.Ordered > 0 || sums.Deducted > 0 {
			rows = append(rows, *sums)
		}
	}
	return rows
}
