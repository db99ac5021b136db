package intake

import (
	"cmp"
	"context"
	"fmt"

	"github.com/segmentio/encoding/json"

	"vendloop/order/internal/db"
	"vendloop/platform/each"
	"vendloop/platform/ident"
	"vendloop/platform/postgres"
	"vendloop/platform/settings"
	"vendloop/stock"
	"vendloop/stock/cache"
)

// The states in which an order is inserted. Package order has the whole state machine.
const held, rejected = "held", "rejected"

// Rejection is an order that Redis accepted, and that Postgres has no stock for.
type Rejection struct {
	Order Draft
	Slot  string
	Cause error
}

// admission is one Admit transaction, the only way that an order enters Postgres. It locks a
// batch's slots once, and reserves only what they have.
type admission struct {
	slots *stock.LockedSlots
	// Orders that Postgres has, or will have once this commits.
	known      map[ident.ID]knownOrder
	orders     []db.InsertOrdersParams
	rejections []Rejection
}

type knownOrder struct {
	fingerprint ident.ID
	state       string
}

func (s *Service) admit(ctx context.Context, tx *postgres.Tx, drafts []Draft, decide func(*admission) error) error {
	refs := make([]stock.Ref, 0, len(drafts))
	for _, d := range drafts {
		for _, line := range d.Lines {
			refs = append(refs, stock.Ref{Machine: d.Machine, Code: line.Slot})
		}
	}
	tx.ReusePlans()
	lockSlots := s.stock.LockSlotsLater(ctx, tx, each.Distinct(refs, func(ref stock.Ref) stock.Ref { return ref }))
	// Read after the locks, so that a concurrent Admit of the same order has committed.
	known, err := s.q.OrdersByID(ctx, tx, each.Map(drafts, func(d Draft) ident.ID { return d.ID }))
	if err != nil {
		return fmt.Errorf("lock slots and look for earlier orders: %w", err)
	}
	slots, err := lockSlots()
	if err != nil {
		return err
	}
	var promoted []stock.Claim
	for _, d := range drafts {
		if slots.MayBePromoted(d.Machine, d.Lines) {
			promoted = append(promoted, d.claim())
		}
	}
	if err := slots.LockCaps(ctx, promoted); err != nil {
		return fmt.Errorf("read the caps of promotions: %w", err)
	}
	a := &admission{slots: slots, known: make(map[ident.ID]knownOrder, len(drafts)), orders: make([]db.InsertOrdersParams, 0, len(drafts))}
	for _, o := range known {
		a.known[o.ID] = knownOrder{o.Fingerprint, o.State}
	}
	if err := decide(a); err != nil {
		return err
	}
	if err := postgres.Copy(ctx, tx, s.q.InsertOrders, a.orders); err != nil {
		return fmt.Errorf("insert orders: %w", err)
	}
	if err := s.onRejected(ctx, tx, a.rejections); err != nil {
		return err
	}
	return slots.Save(ctx)
}

func (a *admission) insert(d Draft, state string) error {
	lines, err := json.Marshal(d.Lines)
	a.known[d.ID] = knownOrder{d.Fingerprint, state}
	a.orders = append(a.orders, db.InsertOrdersParams{
		ID: d.ID, Fingerprint: d.Fingerprint, Client: d.Client, Buyer: d.Buyer, MachineID: d.Machine, Lines: lines,
		Amount: d.Amount(), State: state, CreatedAt: d.CreatedAt, ExpiresAt: d.ExpiresAt, DueAt: d.ExpiresAt,
		Pickup: d.Pickup, Waits: d.Waits, Promoted: stock.Promoted(d.Lines),
	})
	return err
}

// admitTx retries once if a concurrent transaction inserted the same order id for other slots.
func (s *Service) admitTx(ctx context.Context, fn func(*postgres.Tx) error) error {
	err := s.pg.Tx(ctx, fn)
	if postgres.Violates(err, "orders_pkey") {
		return s.pg.Tx(ctx, fn)
	}
	return err
}

// admitEntries stores orders that Redis has accepted, and rejects those that have no stock.
// readDuring is the warm-up that was current when the entries were read.
func (s *Service) admitEntries(ctx context.Context, entries []cache.Entry, readDuring *warmUp) error {
	drafts := make([]Draft, len(entries))
	for i, entry := range entries {
		var err error
		if drafts[i], err = decodeDraft(entry); err != nil {
			return err
		}
	}
	err := s.admitTx(ctx, func(tx *postgres.Tx) error {
		return s.admit(ctx, tx, drafts, func(a *admission) error {
			for _, d := range drafts {
				if err := a.admitAccepted(d); err != nil {
					return err
				}
			}
			return nil
		})
	})
	// If Redis was wiped after these entries were read, the warm-up may have found them in neither
	// Redis nor Postgres. Copy their holds, or Redis would offer the same units again.
	if err == nil && s.redis.warmUp.Load() != readDuring {
		s.copyUnlessCold(ctx, each.Map(drafts, func(d Draft) ident.ID { return d.ID }))
	}
	return err
}

func (a *admission) admitAccepted(d Draft) error {
	claim := d.claim()
	if first, known := a.known[d.ID]; known {
		// Redis may have forgotten the first order, and taken new holds for its retry.
		if first.state != held || first.fingerprint != d.Fingerprint || stock.Promoted(d.Lines) {
			a.slots.Remirror(claim)
		}
		return nil
	}
	shortSlot, refused := a.slots.Reserve(claim)
	if refused == nil {
		return a.insert(d, held)
	}
	a.slots.Reject(claim)
	a.rejections = append(a.rejections, Rejection{d, shortSlot, refused})
	return a.insert(d, rejected)
}

// admitRequests decides orders in Postgres while their requests wait. A refused order is not stored.
func (s *Service) admitRequests(ctx context.Context, batch []*placement) (unknownToRedis []ident.ID, err error) {
	cfg := s.settings.Current()
	drafts := each.Map(batch, func(p *placement) Draft { return p.Draft })
	refusals := each.Map(batch, func(p *placement) error { return p.attempt.Refusal })
	err = s.admitTx(ctx, func(tx *postgres.Tx) error {
		return s.admit(ctx, tx, drafts, func(a *admission) error {
			// Locked after the slots: every order needs this lock, so its holder must not wait for another.
			buyers, err := s.countHolds(ctx, tx, drafts, cfg.Limit(cfg.HoldsPerBuyer))
			if err != nil {
				return err
			}
			unknownToRedis = nil
			for i, p := range batch {
				p.attempt.Verdict, p.attempt.Refusal = a.decideRequest(p.attempt.Claim, p.Fingerprint, refusals[i], buyers)
				if p.attempt.Verdict != cache.Accepted {
					continue
				}
				if err := a.insert(p.Draft, held); err != nil {
					return err
				}
				if !p.heldInRedis || stock.Promoted(p.Lines) { // a shadow hold does not count against a promotion's cap
					unknownToRedis = append(unknownToRedis, p.ID)
				}
			}
			if cfg.StockMode == settings.Sync || len(unknownToRedis) == 0 {
				return nil
			}
			return topicFellBack.Add(ctx, s.outbox, tx, fellBack{unknownToRedis})
		})
	})
	if err != nil {
		for i, p := range batch {
			p.attempt.Refusal = refusals[i] // restored for a retry
		}
	}
	return unknownToRedis, err
}

// decideRequest gives the same verdict as hold.lua, and reserves the stock of an order that it accepts.
func (a *admission) decideRequest(claim stock.Claim, fingerprint ident.ID, refusalIfNew error, buyers buyerHolds) (cache.Verdict, error) {
	if first, known := a.known[claim.Order]; known {
		if first.fingerprint != fingerprint {
			return cache.Refused, ident.ErrKeyReused
		}
		return cache.Known, nil
	}
	if err := cmp.Or(a.slots.Quote(claim), refusalIfNew, a.slots.Check(claim), buyers.check(claim.Holder)); err != nil {
		return cache.Refused, err
	}
	if _, err := a.slots.Reserve(claim); err != nil {
		return cache.Refused, err
	}
	buyers.holds[claim.Holder]++
	return cache.Accepted, nil
}

// buyerHolds is the limit on holds per buyer, and the current count for each buyer in a batch.
type buyerHolds struct {
	limit int64
	holds map[ident.ID]int64
}

func (b buyerHolds) check(holder ident.ID) error {
	if b.limit > 0 && b.holds[holder] >= b.limit {
		return stock.ErrBuyerLimit
	}
	return nil
}

func (s *Service) countHolds(ctx context.Context, tx *postgres.Tx, drafts []Draft, limit int64) (buyerHolds, error) {
	buyers := buyerHolds{limit, map[ident.ID]int64{}}
	if limit == 0 {
		return buyers, nil
	}
	if err := s.q.LockBuyers(ctx, tx); err != nil {
		return buyers, err
	}
	rows, err := s.q.HoldsOfBuyers(ctx, tx, each.Distinct(drafts, func(d Draft) string { return d.Buyer }), s.holdTTL)
	for _, row := range rows {
		buyers.holds[HolderOf(row.Client, row.Buyer)] = row.Holds
	}
	return buyers, err
}
