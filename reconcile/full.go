package reconcile

import (
	"context"
	"slices"
	"time"

	"vendloop/platform/each"
	"vendloop/platform/ident"
	"vendloop/reconcile/internal/store"
)

// stepFullPass goes through every slot and then every order, from where the last step ended. It
// only opens findings: the recent passes look at those again, and end them.
func (q *inquiry) stepFullPass(ctx context.Context) error {
	pass, err := q.latestPass(ctx, full)
	if err == nil && (pass.ID.IsZero() || pass.FinishedAt != nil) {
		if q.began.Sub(pass.StartedAt) < q.config.FullEvery {
			return nil
		}
		pass, err = q.startFullPass(ctx)
	}
	if err != nil {
		return err
	}
	done := false
	for stop := time.Now().Add(q.config.Every / fullPassPart); err == nil && !done && time.Now().Before(stop); {
		if pass.AfterOrder.IsZero() {
			err = q.stepThroughSlots(ctx, &pass)
		} else {
			done, err = q.stepThroughOrders(ctx, &pass)
		}
	}
	if done {
		q.log.Info("full pass", "orders", pass.Orders, "slots", pass.Slots, "deviations", pass.Deviations)
	}
	return q.savePass(ctx, pass, done, err)
}

func (s *Service) startFullPass(ctx context.Context) (store.ReconcilePass, error) {
	if err := s.store.StartFullPass(ctx, s.own, ident.Random()); err != nil {
		return store.ReconcilePass{}, err
	}
	return s.latestPass(ctx, full)
}

func (q *inquiry) stepThroughSlots(ctx context.Context, pass *store.ReconcilePass) error {
	ids, err := q.read.SlotsAfter(ctx, q.books, pass.AfterSlot, wholeSlotsPerQuery)
	if err != nil {
		return err
	}
	if len(ids) == 0 {
		pass.AfterOrder = firstID
		return nil
	}
	rows, err := q.read.Slots(ctx, q.books, ids, true, nil, q.since())
	if err != nil {
		return err
	}
	flawed, err := q.checkSlots(ctx, rows)
	if err == nil {
		pass.AfterSlot, pass.Slots, pass.Deviations = ids[len(ids)-1], pass.Slots+int64(len(rows)), pass.Deviations+flawed
	}
	return err
}

func (q *inquiry) stepThroughOrders(ctx context.Context, pass *store.ReconcilePass) (done bool, err error) {
	ids, err := q.read.OrdersFrom(ctx, q.books, pass.AfterOrder, ordersPerSnapshot)
	if err != nil {
		return false, err
	}
	next := lastID
	if done = len(ids) < ordersPerSnapshot; !done {
		ids, next = ids[:len(ids)-1], ids[len(ids)-1]
	}
	named, err := q.read.OrdersNamedBetween(ctx, q.books, pass.AfterOrder, next)
	if err != nil {
		return false, err
	}
	named = slices.DeleteFunc(named, func(id ident.ID) bool { return id == next && !done })
	ids = each.Distinct(append(ids, named...), func(id ident.ID) ident.ID { return id })
	flawed, err := q.checkOrders(ctx, ids, func(*dossier) {})
	if err != nil {
		return false, err
	}
	pass.AfterOrder, pass.Orders, pass.Deviations = next, pass.Orders+int64(len(ids)), pass.Deviations+flawed
	return done, nil
}
