package stock

import (
	"cmp"

	"github.com/jackc/pgx/v5/pgtype"

	"vendloop/platform/ident"
	"vendloop/platform/refusal"
	"vendloop/stock/internal/db"
)

// MaxPrice is the highest price, in minor units.
const MaxPrice = maxPrice

// Layout is what an operator decides about a slot.
type Layout struct {
	Product  string `json:"product"`
	Price    int64  `json:"price" doc:"Minor units, 1 to 100,000,000."`
	Capacity int64  `json:"capacity" doc:"1 to 1,000,000."`

	Par         *int64 `json:"par,omitempty" doc:"What a refill brings the slot up to, at most its capacity. If left out, the capacity."`
	SafetyLevel *int64 `json:"safety_level,omitempty" doc:"With fewer units available, an alert fires. If left out, the low_stock rule's threshold applies."`
}

// Check refuses a layout that no slot can have.
func (l Layout) Check() error {
	return cmp.Or(
		ident.CheckName("product", l.Product),
		refusal.Outside("price", l.Price, 1, maxPrice),
		refusal.Outside("capacity", l.Capacity, 1, maxCapacity),
		refusal.Outside("par", nullable(l.Par).Int64, 0, l.Capacity),
		refusal.Outside("safety_level", nullable(l.SafetyLevel).Int64, 0, maxCapacity),
	)
}

// Equal compares two layouts by value.
func (l Layout) Equal(other Layout) bool {
	return l.Product == other.Product && l.Price == other.Price && l.Capacity == other.Capacity &&
		nullable(l.Par) == nullable(other.Par) && nullable(l.SafetyLevel) == nullable(other.SafetyLevel)
}

func layoutOf(row db.Slot) Layout {
	return Layout{Product: row.ProductID, Price: row.Price, Capacity: row.Capacity, Par: optional(row.Par), SafetyLevel: optional(row.SafetyLevel)}
}

func nullable(level *int64) pgtype.Int8 {
	if level == nil {
		return pgtype.Int8{}
	}
	return pgtype.Int8{Int64: *level, Valid: true}
}

func optional(level pgtype.Int8) *int64 {
	if !level.Valid {
		return nil
	}
	return new(level.Int64)
}
