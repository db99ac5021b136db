package web

import (
	"net/http"

	"vendloop/platform/refusal"
)

// StatusOf is the HTTP status of a refusal.
func StatusOf(code refusal.Code) int { return statusOf[code] }

var statusOf = map[refusal.Code]int{
	refusal.KeyRequired:     http.StatusBadRequest,
	refusal.Unauthorized:    http.StatusUnauthorized,
	refusal.Forbidden:       http.StatusForbidden,
	refusal.NotFound:        http.StatusNotFound,
	refusal.SoldOut:         http.StatusConflict,
	refusal.SlotUnavailable: http.StatusConflict,
	refusal.MachineOffline:  http.StatusConflict,
	refusal.BuyerLimit:      http.StatusConflict,
	refusal.SlotInUse:       http.StatusConflict,
	refusal.WrongState:      http.StatusConflict,
	refusal.TooManyPayments: http.StatusConflict,
	refusal.RefundTooLarge:  http.StatusConflict,
	refusal.UnitsUnsettled:  http.StatusConflict,
	refusal.OrderLocked:     http.StatusConflict,
	refusal.VoucherInvalid:  http.StatusUnprocessableEntity,
	refusal.Declined:        http.StatusUnprocessableEntity,
	refusal.BadStatement:    http.StatusUnprocessableEntity,
	refusal.BadPlanogram:    http.StatusUnprocessableEntity,
	refusal.BadAudit:        http.StatusUnprocessableEntity,
	refusal.PlanChanged:     http.StatusConflict,
	refusal.TooLarge:        http.StatusRequestEntityTooLarge,
	refusal.Invalid:         http.StatusUnprocessableEntity,
	refusal.Unsupported:     http.StatusUnprocessableEntity,
	refusal.KeyReused:       http.StatusUnprocessableEntity,
	refusal.OverCapacity:    http.StatusUnprocessableEntity,
	refusal.RateLimited:     http.StatusTooManyRequests,
	refusal.Busy:            http.StatusServiceUnavailable,
}
