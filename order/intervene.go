package order

import (
	"context"

	"vendloop/device"
	"vendloop/payment"
	"vendloop/platform/access"
	"vendloop/platform/ident"
	"vendloop/platform/postgres"
	"vendloop/platform/refusal"
)

// Abort ends whatever of an order has not reached its machine, returns that stock and refunds it.
// A command that is out runs its course. A repeat changes nothing.
func (s *Service) Abort(ctx context.Context, caller access.Caller, id ident.ID, reason string) (Order, error) {
	if err := ident.CheckOptionalText("reason", reason); err != nil {
		return Order{}, err
	}
	err := s.changeOne(ctx, caller, access.Manage, id, func(tx *postgres.Tx, b *book, o *locked) error {
		event := Event{Type: aborted, Detail: reason, Actor: caller.Client}
		if wasPaid := o.is(Paid); b.fire(o, event) {
			if wasPaid {
				b.repay(o, payment.Unservable, o.ID, o.Amount, "aborted")
			}
			return s.stock.Release(ctx, tx, []ident.ID{id})
		}
		if o.is(Completed) {
			return refusal.New(refusal.WrongState, "the order is completed; refund it instead")
		}
		unsent, err := s.lockUnsent(ctx, tx, o)
		if err != nil || len(unsent) == 0 {
			return err
		}
		b.note(o, event)
		return s.fleet.Withdraw(ctx, tx, unsent, "aborted")
	})
	if err != nil {
		return Order{}, err
	}
	return s.Get(ctx, caller, id)
}

func (s *Service) lockUnsent(ctx context.Context, tx *postgres.Tx, o *locked) ([]device.Command, error) {
	if err := s.fleet.Lock(ctx, tx, []string{o.MachineID}); err != nil {
		return nil, err
	}
	return s.fleet.Unsent(ctx, tx, o.MachineID, o.ID)
}

// Lock keeps an order whose records disagree from taking more money or goods. Its deadlines still
// run, and it can still be aborted.
func (s *Service) Lock(ctx context.Context, id ident.ID, reason string) error {
	return s.changeInTx(ctx, []ident.ID{id}, func(tx *postgres.Tx, b *book) error {
		o := b.byID[id]
		if o == nil || o.LockedReason != "" {
			return nil
		}
		o.LockedReason, o.changed = ident.Printable(reason), true
		b.note(o, Event{Type: lockedForReview, Detail: o.LockedReason})
		unsent, err := s.lockUnsent(ctx, tx, o)
		if err != nil {
			return err
		}
		return s.fleet.Freeze(ctx, tx, unsent)
	})
}

// Unlock lets a locked order go on.
func (s *Service) Unlock(ctx context.Context, caller access.Caller, id ident.ID) (Order, error) {
	err := s.changeOne(ctx, caller, access.Manage, id, func(tx *postgres.Tx, b *book, o *locked) error {
		if o.LockedReason == "" {
			return nil
		}
		o.LockedReason, o.changed = "", true
		b.note(o, Event{Type: unlocked, Actor: caller.Client})
		if o.is(Paid) {
			return s.deduct(ctx, tx, b)
		}
		relief, err := s.stock.LockRelief(ctx, tx, id, nil)
		if err != nil {
			return err
		}
		unsent, err := s.lockUnsent(ctx, tx, o)
		if err != nil {
			return err
		}
		if err := s.fleet.Thaw(ctx, tx, unsent); err != nil {
			return err
		}
		return s.revise(ctx, tx, relief.Allowances(), nil)
	})
	if err != nil {
		return Order{}, err
	}
	return s.Get(ctx, caller, id)
}
