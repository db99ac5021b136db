package settings

import (
	"cmp"

	"vendloop/platform/refusal"
)

// Mode is how intake decides.
type Mode string

// The stock modes.
const (
	Async  Mode = "async"
	Sync   Mode = "sync"
	shadow Mode = "shadow"
)

// Values are the settings in force. Rates are per replica, and zero lifts a rate or cap.
type Values struct {
	StockMode               Mode  `json:"stock_mode" doc:"async: Redis answers and Postgres follows. sync: Postgres answers."`
	LimitsEnabled           bool  `json:"limits_enabled" doc:"false lifts every rate and cap, for benchmarks."`
	OrdersPerSecond         int64 `json:"orders_per_second" doc:"Order requests a second, per replica."`
	SlotOrdersPerSecond     int64 `json:"slot_orders_per_second" doc:"Order requests a second for one slot, per replica."`
	FallbackOrdersPerSecond int64 `json:"fallback_orders_per_second" doc:"Order requests a second, per replica, while Redis is away."`
	HoldsPerBuyer           int64 `json:"holds_per_buyer" doc:"Orders that one buyer may have holding stock."`
	MaxPendingOrders        int64 `json:"max_pending_orders" doc:"Accepted orders that may wait for Postgres."`
	FaultThreshold          int64 `json:"fault_threshold" doc:"Faults in a row that disable a slot; 0 never does."`
	// ModeSwitches lets a replica notice a switch away and back that it did not see.
	ModeSwitches int64 `json:"-"`
}

func defaults() Values {
	return Values{
		StockMode:               Async,
		LimitsEnabled:           true,
		OrdersPerSecond:         5000,
		SlotOrdersPerSecond:     50,
		FallbackOrdersPerSecond: 1000,
		HoldsPerBuyer:           5,
		MaxPendingOrders:        50_000,
		FaultThreshold:          3,
	}
}

// Limit returns a rate or cap as it applies: zero, for none, while limits are off.
func (v *Values) Limit(configured int64) int64 {
	if !v.LimitsEnabled {
		return 0
	}
	return configured
}

// Patch changes the settings that it names.
type Patch struct {
	StockMode               *Mode  `json:"stock_mode,omitempty"`
	LimitsEnabled           *bool  `json:"limits_enabled,omitempty"`
	OrdersPerSecond         *int64 `json:"orders_per_second,omitempty"`
	SlotOrdersPerSecond     *int64 `json:"slot_orders_per_second,omitempty"`
	FallbackOrdersPerSecond *int64 `json:"fallback_orders_per_second,omitempty"`
	HoldsPerBuyer           *int64 `json:"holds_per_buyer,omitempty"`
	MaxPendingOrders        *int64 `json:"max_pending_orders,omitempty"`
	FaultThreshold          *int64 `json:"fault_threshold,omitempty"`
}

const maxNumber = 1_000_000

func (p Patch) check() error {
	return cmp.Or(
		checkMode(p.StockMode),
		checkNumber("orders_per_second", p.OrdersPerSecond),
		checkNumber("slot_orders_per_second", p.SlotOrdersPerSecond),
		checkNumber("fallback_orders_per_second", p.FallbackOrdersPerSecond),
		checkNumber("holds_per_buyer", p.HoldsPerBuyer),
		checkNumber("max_pending_orders", p.MaxPendingOrders),
		checkNumber("fault_threshold", p.FaultThreshold),
	)
}

func checkMode(mode *Mode) error {
	switch {
	case mode == nil || *mode == Async || *mode == Sync:
		return nil
	case *mode == shadow:
		return refusal.Of("stock_mode", refusal.Unsupported, "shadow is not supported; use async or sync")
	default:
		return refusal.Of("stock_mode", refusal.Invalid, "must be async or sync")
	}
}

func checkNumber(field string, value *int64) error {
	if value == nil {
		return nil
	}
	return refusal.Outside(field, *value, 0, maxNumber)
}
