// Package refusal is how an operation says no. A refusal is an answer, meant for the caller's
// eyes; any other error is a fault, meant for the log.
package refusal

import (
	"errors"
	"fmt"
)

// Code names a kind of refusal. Outsiders branch on it, so a code never changes.
type Code string

// Every code. The web layer gives each its HTTP status.
const (
	Malformed       Code = "malformed"
	Invalid         Code = "invalid"
	Unsupported     Code = "unsupported"
	KeyRequired     Code = "idempotency_key_required"
	KeyReused       Code = "idempotency_key_reused"
	OverCapacity    Code = "over_capacity"
	Unauthorized    Code = "unauthorized"
	Forbidden       Code = "forbidden"
	NotFound        Code = "not_found"
	SoldOut         Code = "sold_out"
	SlotUnavailable Code = "slot_unavailable"
	MachineOffline  Code = "machine_offline"
	BuyerLimit      Code = "buyer_limit"
	SlotInUse       Code = "slot_in_use"
	WrongState      Code = "wrong_state"
	TooManyPayments Code = "too_many_payments"
	RefundTooLarge  Code = "refund_too_large"
	UnitsUnsettled  Code = "units_unsettled"
	OrderLocked     Code = "order_locked"
	VoucherInvalid  Code = "voucher_invalid"
	Declined        Code = "payment_declined"
	BadStatement    Code = "bad_statement"
	BadPlanogram    Code = "bad_planogram"
	BadAudit        Code = "bad_audit"
	PlanChanged     Code = "plan_changed"
	TooLarge        Code = "too_large"
	RateLimited     Code = "rate_limited"
	Busy            Code = "busy"
)

// Error is a refusal.
type Error struct {
	Code    Code
	Field   string // the input at fault, if one is
	Message string
	// Flaws are the first of a file's faults, if a file is what is refused.
	Flaws []Flaw
}

// Flaw is one fault of a file.
type Flaw struct {
	Row     int    `json:"row" doc:"As a spreadsheet or an editor counts, from 1."`
	Column  string `json:"column,omitempty" doc:"Its heading in the file."`
	Message string `json:"message"`
}

func (e *Error) Error() string { return e.Message }

// New returns a refusal.
func New(code Code, format string, args ...any) error {
	return &Error{Code: code, Message: fmt.Sprintf(format, args...)}
}

// Of returns a refusal of one field, with a message that starts with the field's name.
func Of(field string, code Code, format string, args ...any) error {
	return &Error{Code: code, Field: field, Message: field + " " + fmt.Sprintf(format, args...)}
}

// Outside refuses a number that is not within low and high.
func Outside(field string, value, low, high int64) error {
	if value < low || value > high {
		return Of(field, Invalid, "must be from %d to %d, not %d", low, high, value)
	}
	return nil
}

// Is reports whether err is a refusal with the given code.
func Is(err error, code Code) bool {
	refused, ok := errors.AsType[*Error](err)
	return ok && refused.Code == code
}
