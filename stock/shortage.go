package stock

import (
	"context"

	"vendloop/outbox"
	"vendloop/platform/ident"
	"vendloop/platform/postgres"
)

// Orders given up per Shortage. A slot that is still short afterwards raises another.
const shedBatch = 500

// TopicShortage tells that a slot has promised more than it can give.
const TopicShortage outbox.Topic[Shortage] = "stock.shortage"

// Shortage is a message on TopicShortage.
type Shortage struct {
	ID   ident.ID `json:"id"`
	Slot int64    `json:"slot"`
}

// Key implements outbox.Message.
func (s Shortage) Key() string { return s.ID.String() }

// Allowance is how many more units a slot can drop, when that is fewer than it has sold.
type Allowance struct {
	Slot  Ref
	Units int64
}

func (sh *Shelf) allowances() []Allowance {
	var short []Allowance
	for _, slot := range sh.slots {
		if slot.Undispensed > slot.dispensable() {
			short = append(short, Allowance{refOf(slot.Slot), slot.dispensable()})
		}
	}
	return short
}

// NewestHolders returns the orders that a shortage would fall on first.
func (s *Store) NewestHolders(ctx context.Context, tx *postgres.Tx, shortage Shortage) ([]ident.ID, error) {
	return s.q.NewestHolders(ctx, tx, shortage.Slot, shedBatch)
}

// Shed releases the unpaid orders, in the order given, until the slot covers its holds. It returns
// those released, and what is left of the shortage for sold units to bear. The caller has locked the orders.
func (s *Store) Shed(ctx context.Context, tx *postgres.Tx, shortage Shortage, unpaid []ident.ID) ([]ident.ID, []Allowance, error) {
	h, err := s.lockHoldings(ctx, tx, unpaid, shortage.Slot)
	if err != nil {
		return nil, nil, err
	}
	slot := h.byID[shortage.Slot]
	var shed []ident.ID
	for _, order := range unpaid {
		if slot.Held <= slot.sellable() {
			break
		}
		h.unhold(order)
		shed = append(shed, order)
	}
	if err := h.end(ctx, released, shed); err != nil {
		return nil, nil, err
	}
	return shed, h.allowances(), h.Save(ctx)
}
