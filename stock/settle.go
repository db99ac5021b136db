package stock

import (
	"context"
	"fmt"
	"slices"
	"time"

	"vendloop/platform/each"
	"vendloop/platform/ident"
	"vendloop/platform/postgres"
	"vendloop/stock/internal/db"
)

// Outcome is what is known of a unit's vend.
type Outcome int

// The outcomes.
const (
	Pending Outcome = iota
	Dropped
	Stuck   // the machine tried and failed
	Empty   // the machine found nothing in the slot
	Untried // the machine never tried
	Unknown
)

// UnitStatus is what has become of a sold unit. It is stored in units.fate.
type UnitStatus string

// The statuses of a unit.
const (
	Sold      UnitStatus = "sold"
	Delivered UnitStatus = "delivered"
	// Returned did not drop, and is back in on_hand.
	Returned UnitStatus = "returned"
	// Missing stays deducted, though nobody knows whether it dropped.
	Missing UnitStatus = "missing"
	// Lost dropped after it had been given up as missing.
	Lost UnitStatus = "lost"
	// Tested dropped in a test vend, and was not put back.
	Tested UnitStatus = "tested"
)

type transition struct {
	from    UnitStatus
	outcome Outcome
}

// Any other pair is a repeated or outdated result, and changes nothing.
var nextStatus = map[transition]UnitStatus{
	{Sold, Dropped}:    Delivered,
	{Sold, Stuck}:      Returned,
	{Sold, Empty}:      Returned,
	{Sold, Untried}:    Returned,
	{Sold, Unknown}:    Missing,
	{Missing, Dropped}: Lost,
	{Missing, Stuck}:   Returned,
	{Missing, Empty}:   Returned,
	{Missing, Untried}: Returned,
}

// Vend is one unit's outcome and when its vend is taken to have ended.
type Vend struct {
	Unit    ident.ID
	Outcome Outcome
	At      time.Time
	// Unsure is the period in which it may have ended instead.
	Unsure Period
}

func (v Vend) earliest() time.Time {
	if v.Unsure.From.IsZero() {
		return v.At
	}
	return v.Unsure.From
}

// Settlement is a unit's change of status.
type Settlement struct {
	Unit
	From, To UnitStatus
}

// Settle applies outcomes to their slots. It returns the units whose status changed, and the slots
// that cannot dispense all they have sold. The caller has locked the units' orders.
func (s *Store) Settle(ctx context.Context, tx *postgres.Tx, vends []Vend) ([]Settlement, []Allowance, error) {
	unitIDs := each.Map(vends, func(v Vend) ident.ID { return v.Unit })
	readUnits := postgres.Prefetch(ctx, tx, func(q postgres.Querier) ([]db.Unit, error) { return s.q.UnitsByID(ctx, q, unitIDs) })
	slots, err := s.q.LockSlotsOfUnits(ctx, tx, unitIDs)
	if err != nil {
		return nil, nil, fmt.Errorf("lock the slots of units: %w", err)
	}
	rows, err := readUnits()
	if err != nil {
		return nil, nil, err
	}
	locked := s.newShelf(tx, slots)
	tests, err := s.testsAmong(ctx, tx, rows)
	if err != nil {
		return nil, nil, fmt.Errorf("read test vends: %w", err)
	}
	var (
		units    = each.Index(rows, func(u db.Unit) ident.ID { return u.ID })
		settled  []Settlement
		ids      []ident.ID
		statuses []string
		leftAts  []time.Time
	)
	for id, test := range tests {
		units[id] = test.Unit
	}
	// In time order, since only consecutive faults disable a slot.
	for _, vend := range slices.SortedStableFunc(slices.Values(vends), func(a, b Vend) int { return a.At.Compare(b.At) }) {
		unit := units[vend.Unit]
		to, moves := nextStatus[transition{UnitStatus(unit.Fate), vend.Outcome}]
		if !moves {
			continue
		}
		if test, isTest := tests[unit.ID]; isTest {
			to = testStatus(to, test.PutBack)
		}
		delete(units, unit.ID)
		slot := locked.byID[unit.SlotID]
		leftAt := slot.settle(unit, to, vend)
		slot.trackFaults(vend, s.settings.Current().FaultThreshold)
		if vend.Outcome == Empty {
			since, err := s.activitySince(ctx, tx, []int64{slot.ID}, []time.Time{vend.earliest()})
			if err != nil {
				return nil, nil, fmt.Errorf("read what happened since a slot was empty: %w", err)
			}
			slot.foundEmpty(vend, since[0].netChange)
		}
		if slot.OnHand != slot.before.OnHand || slot.DisabledReason != slot.before.DisabledReason {
			locked.markChanged(slot)
			locked.mirrorAtOnce = true
		}
		settled = append(settled, Settlement{Unit{unit.ID, unit.OrderID, refOf(slot.Slot), unit.Price}, UnitStatus(unit.Fate), to})
		ids, statuses, leftAts = append(ids, unit.ID), append(statuses, string(to)), append(leftAts, leftAt)
	}
	if err := s.q.UpdateUnits(ctx, tx.Later(), ids, statuses, leftAts); err != nil {
		return nil, nil, fmt.Errorf("update units: %w", err)
	}
	allowances := locked.allowances()
	return settled, allowances, locked.Save(ctx)
}

// settle updates the slot's counters for one unit, and returns when the unit is taken to have left.
func (s *lockedSlot) settle(unit db.Unit, to UnitStatus, vend Vend) time.Time {
	back := movement{Kind: kindDeviceFault, Cause: unit.ID, Quantity: 1, OrderID: unit.OrderID, OccurredAt: vend.At}
	switch {
	case vend.Outcome == Untried:
		back.Kind = kindUnsent
	case vend.Outcome == Dropped && to == Returned:
		back.Kind = kindTestReturn
	}
	if UnitStatus(unit.Fate) == Missing {
		switch {
		case to == Lost || to == Tested:
			s.leftWithin(vend.Unsure)
		case unit.LeftAt.After(s.CountedAt):
			s.addUnits(back)
		default:
			s.addLedgerRow(0, back) // a later count already includes it
		}
		return *unit.LeftAt
	}
	s.Undispensed--
	if to != Returned {
		s.leftWithin(vend.Unsure)
	}
	switch {
	case to == Returned:
		s.addUnits(back)
	case !vend.At.After(s.CountedAt):
		back.Kind = kindCountCorrection
		s.addUnits(back)
	}
	s.Short = min(s.Short, s.Undispensed)
	return vend.At
}

// trackFaults counts consecutive faults, disables the slot at the threshold, and requires a count after an unclear vend.
func (s *lockedSlot) trackFaults(vend Vend, faultThreshold int64) {
	if vend.Outcome == Unknown || vend.Outcome == Empty {
		s.requireCount(vend.At)
	}
	switch vend.Outcome {
	case Dropped:
		s.FaultsInARow = 0
	case Empty:
		s.FaultsInARow++
	case Stuck:
		s.FaultsInARow++
		if faultThreshold > 0 && s.FaultsInARow >= faultThreshold {
			s.disable(byFaults)
		}
	case Pending, Untried, Unknown:
	}
}

// foundEmpty applies a machine's report that a slot was empty: it can now hold only the net units loaded
// since. A count that may be later than the report takes precedence.
func (s *lockedSlot) foundEmpty(vend Vend, loadedSince int64) {
	if !vend.earliest().After(s.CountedAt) {
		return
	}
	if missing := s.onShelf() - max(0, loadedSince); missing > 0 {
		s.setShelf(s.onShelf()-missing, movement{Kind: kindFoundEmpty, Cause: vend.Unit, Quantity: missing, OccurredAt: vend.At})
	}
	if loadedSince <= 0 {
		s.disable(byEmpty)
	}
}
