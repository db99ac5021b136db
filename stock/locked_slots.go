package stock

import (
	"context"
	"fmt"

	"vendloop/platform/ident"
	"vendloop/platform/postgres"
	"vendloop/stock/internal/db"
)

// LockedSlots is a set of slots locked in one transaction. Changes gather in memory and Save writes
// them with one statement per table, however many orders made them.
//
// A transaction has one LockedSlots at most, since two could lock slots out of order and deadlock.
type LockedSlots struct {
	store *Store
	tx    *postgres.Tx
	slots []*lockedSlot
	byID  map[int64]*lockedSlot
	byRef map[Ref]*lockedSlot

	reservations []db.InsertReservationsParams
	quotas       quotaUsage
	changed      map[Ref][]ident.ID
	// Set for a change that must be in force in Redis when its request returns.
	mirrorAtOnce bool
	// Set once the caller has the allowances. It then revises the commands itself, so no Shortage is needed for them.
	callerRevises bool
}

// lockedSlot is a row being changed, its state when it was locked, and its new ledger rows.
type lockedSlot struct {
	db.Slot
	before db.Slot
	ledger []db.InsertLedgerParams
	tx     *postgres.Tx

	decodedOffers []storedOffer
	// Set for a slot that its machine may not have been told of.
	isNew bool
}

// LockSlots locks those of the slots that exist, including removed ones.
func (s *Store) LockSlots(ctx context.Context, tx *postgres.Tx, refs []Ref) (*LockedSlots, error) {
	return s.LockSlotsLater(ctx, tx, refs)()
}

// LockSlotsLater is LockSlots in the round trip of the transaction's next query. Its result waits for the slots.
func (s *Store) LockSlotsLater(ctx context.Context, tx *postgres.Tx, refs []Ref) func() (*LockedSlots, error) {
	machines, codes := refColumns(refs)
	lock := postgres.Prefetch(ctx, tx, func(q postgres.Querier) ([]db.Slot, error) { return s.q.LockSlotsByRef(ctx, q, machines, codes) })
	return func() (*LockedSlots, error) {
		rows, err := lock()
		if err != nil {
			return nil, err
		}
		return s.newShelf(tx, rows), nil
	}
}

func (s *Store) lockByID(ctx context.Context, tx *postgres.Tx, ids []int64) (*LockedSlots, error) {
	rows, err := s.q.LockSlots(ctx, tx, ids)
	if err != nil {
		return nil, fmt.Errorf("lock slots: %w", err)
	}
	return s.newShelf(tx, rows), nil
}

func (s *Store) newShelf(tx *postgres.Tx, rows []db.Slot) *LockedSlots {
	locked := &LockedSlots{
		store: s, tx: tx, changed: map[Ref][]ident.ID{},
		byID: make(map[int64]*lockedSlot, len(rows)), byRef: make(map[Ref]*lockedSlot, len(rows)),
	}
	for _, row := range rows {
		slot := &lockedSlot{Slot: row, before: row, tx: tx}
		locked.slots = append(locked.slots, slot)
		locked.byID[row.ID], locked.byRef[refOf(row)] = slot, slot
	}
	return locked
}

// markChanged schedules a slot, and some orders' holds on it, to be mirrored to Redis. It raises the
// version, so that an older snapshot cannot undo the change.
func (ls *LockedSlots) markChanged(slot *lockedSlot, orders ...ident.ID) {
	slot.Version = slot.before.Version + 1
	ref := refOf(slot.Slot)
	ls.changed[ref] = append(ls.changed[ref], orders...)
}

// Save writes the changes and the messages that follow from them.
func (ls *LockedSlots) Save(ctx context.Context) error {
	var (
		update        db.UpdateSlotsParams
		ledger        []db.InsertLedgerParams
		shortages     []Shortage
		labelsChanged []Ref
		newProducts   []string
	)
	for _, slot := range ls.slots {
		if slot.Slot == slot.before {
			continue
		}
		if err := slot.saveFreshness(ctx, ls.store.q); err != nil {
			return fmt.Errorf("update the freshness of slot %d: %w", slot.ID, err)
		}
		slot.appendTo(&update)
		ledger = append(ledger, slot.ledger...)
		if slot.labelChanged() {
			labelsChanged = append(labelsChanged, refOf(slot.Slot))
		}
		if slot.isNew || slot.ProductID != slot.before.ProductID {
			newProducts = append(newProducts, slot.ProductID)
		}
		// Also when a shortfall has shrunk, so that the commands it blocked can be sent.
		if slot.Held > slot.sellable() || !ls.callerRevises && slot.hasOrHadShortfall() {
			shortages = append(shortages, Shortage{Slot: slot.ID, ID: ident.Random()})
		}
	}
	if err := ls.store.shareProducts(ctx, ls.tx, newProducts); err != nil {
		return err
	}
	q := ls.store.q
	if len(update.Ids) > 0 {
		updated, err := q.UpdateSlots(ctx, ls.tx, update)
		if err != nil {
			return fmt.Errorf("update slots: %w", err)
		}
		if updated != int64(len(update.Ids)) {
			return fmt.Errorf("update slots %v: only %d could cover the change", update.Ids, updated)
		}
	}
	if err := postgres.Copy(ctx, ls.tx, q.InsertLedger, ledger); err != nil {
		return fmt.Errorf("append to the ledger: %w", err)
	}
	if err := postgres.Copy(ctx, ls.tx, q.InsertReservations, ls.reservations); err != nil {
		return fmt.Errorf("insert reservations: %w", err)
	}
	if err := ls.saveUses(ctx); err != nil {
		return fmt.Errorf("insert the uses of promotions: %w", err)
	}
	if err := TopicShortage.Add(ctx, ls.store.outbox, ls.tx, shortages...); err != nil {
		return err
	}
	if err := ls.store.publishLabelChange(ctx, ls.tx, labelsChanged); err != nil {
		return err
	}
	return ls.store.publishCacheChange(ctx, ls.tx, CacheChange{Holds: ls.changed, Uses: ls.quotas.toMirror}, ls.mirrorAtOnce)
}

func (s *lockedSlot) appendTo(u *db.UpdateSlotsParams) {
	u.Ids = append(u.Ids, s.ID)
	u.Deltas = append(u.Deltas, s.OnHand-s.before.OnHand)
	u.Helds = append(u.Helds, s.Held)
	u.Undispenseds = append(u.Undispenseds, s.Undispensed)
	u.Shorts = append(u.Shorts, s.Short)
	u.Products = append(u.Products, s.ProductID)
	u.Prices = append(u.Prices, s.Price)
	u.Capacities = append(u.Capacities, s.Capacity)
	u.DisabledReasons = append(u.DisabledReasons, s.DisabledReason)
	u.Faults = append(u.Faults, s.FaultsInARow)
	u.DoubtedAts = append(u.DoubtedAts, s.DoubtedAt)
	u.CountedAts = append(u.CountedAts, s.CountedAt)
	u.UnsureFroms = append(u.UnsureFroms, s.UnsureFrom)
	u.UnsureUntils = append(u.UnsureUntils, s.UnsureUntil)
	u.LedgerSeqs = append(u.LedgerSeqs, s.LedgerSeq)
	u.Versions = append(u.Versions, s.Version)
	u.ProtectedAts = append(u.ProtectedAts, s.ProtectedAt)
	u.ReopenedAts = append(u.ReopenedAts, s.ReopenedAt)
	u.ReservationsHeld = append(u.ReservationsHeld, s.ReservationsHeld)
	u.ReservationsDeducted = append(u.ReservationsDeducted, s.ReservationsDeducted)
	u.ReservationsReleased = append(u.ReservationsReleased, s.ReservationsReleased)
	u.ReservationsFailed = append(u.ReservationsFailed, s.ReservationsFailed)
}

// onShelf is what a person who opened the machine should see.
func (s *lockedSlot) onShelf() int64 { return s.OnHand + s.Undispensed - s.Short }

// sellable is how many units the slot can give to orders that hold them.
func (s *lockedSlot) sellable() int64 {
	if s.DisabledReason != "" {
		return 0
	}
	return s.OnHand
}

// dispensable is how many of its sold units the slot still has. While disabled, it drops them only for a test.
func (s *lockedSlot) dispensable() int64 { return s.Undispensed - s.Short }

func (s *lockedSlot) hasShortfall() bool {
	return s.Short > 0 || s.DisabledReason != "" && s.Undispensed > 0
}

func (s *lockedSlot) hasOrHadShortfall() bool {
	return s.hasShortfall() || (&lockedSlot{Slot: s.before}).hasShortfall()
}

// disable keeps the first reason.
func (s *lockedSlot) disable(reason string) {
	if s.DisabledReason == "" {
		s.DisabledReason = reason
	}
}
