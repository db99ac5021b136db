package api

import (
	"context"
	"net/http"

	"vendloop/device"
	"vendloop/platform/access"
	"vendloop/platform/page"
	"vendloop/web/api/internal/input"
)

func (s *server) cashRoutes() {
	const tag = "Cash"
	route(s, operation{"list-cash-sales", "GET /v1/machines/{id}/cash-sales", tag, "List a machine's cash sales, latest first", access.Inspect, 0},
		func(ctx context.Context, _ access.Caller, in *input.MachinePage) (page.Of[device.CashSale], error) {
			return s.Fleet.CashSales(ctx, in.Machine, in.Request)
		})

	route(s, operation{"get-cash-box", "GET /v1/machines/{id}/cash-box", tag, "Sum a machine's cash sales since its last bag", access.Inspect, 0},
		func(ctx context.Context, _ access.Caller, in *input.ByMachine) (device.CashBox, error) {
			return s.Fleet.CashBox(ctx, in.Machine)
		})

	type collectInput struct {
		input.ByMachine
		input.Keyed
		Body device.Collection
	}
	route(s, operation{"collect-cash", "POST /v1/machines/{id}/cash-bags", tag, "Record the cash taken out of a machine", access.Refill, http.StatusCreated},
		func(ctx context.Context, caller access.Caller, in *collectInput) (device.CashBag, error) {
			return s.Fleet.CollectCash(ctx, in.Machine, caller.Client, in.Key, in.Body)
		})

	type bagsInput struct {
		device.BagFilter
		page.Request
	}
	route(s, operation{"list-cash-bags", "GET /v1/cash-bags", tag, "List the bags of the fleet or of a machine, latest first", access.Inspect, 0},
		func(ctx context.Context, _ access.Caller, in *bagsInput) (page.Of[device.CashBag], error) {
			return s.Fleet.CashBags(ctx, in.BagFilter, in.Request)
		})

	route(s, operation{"get-cash-bag", "GET /v1/cash-bags/{id}", tag, "Read a bag, with its corrections", access.Inspect, 0},
		func(ctx context.Context, _ access.Caller, in *input.ByID) (device.CashBag, error) {
			return s.Fleet.CashBag(ctx, in.ID)
		})

	type correctInput struct {
		input.ByID
		input.Keyed
		Body device.BagCorrection
	}
	// Not a driver's right: whoever has seen what a bag should hold could make the count match.
	route(s, operation{"correct-cash-bag", "POST /v1/cash-bags/{id}/corrections", tag, "Correct or void a bag, keeping what it said", access.Manage, 0},
		func(ctx context.Context, caller access.Caller, in *correctInput) (device.CashBag, error) {
			return s.Fleet.CorrectCashBag(ctx, in.ID, caller.Client, in.Key, in.Body)
		})
}
