package api

import (
	"context"
	"net/http"

	"vendloop/order"
	"vendloop/platform/access"
	"vendloop/platform/page"
)

func (s *server) orderRoutes() {
	const tag = "Orders"

	type placeInput struct {
		KeyInput
		Body order.Request
	}
	routeWith(s, operation{placeOrder, "POST /v1/orders", tag, "Place an order and hold its stock", access.Buy, http.StatusAccepted},
		s.placePlainOrder,
		func(ctx context.Context, caller access.Caller, in *placeInput) (order.Order, error) {
			return s.Orders.Place(ctx, caller, in.Key, in.Body)
		})

	type listInput struct {
		order.Filter
		page.Request
	}
	route(s, operation{"list-orders", "GET /v1/orders", tag, "List orders, newest first", access.Browse, 0},
		func(ctx context.Context, caller access.Caller, in *listInput) (page.Of[order.Order], error) {
			return s.Orders.List(ctx, caller, in.Filter, in.Request)
		})

	route(s, operation{"get-order", "GET /v1/orders/{id}", tag, "Read an order", access.Browse, 0},
		func(ctx context.Context, caller access.Caller, in *IDInput) (order.Order, error) {
			return s.Orders.Get(ctx, caller, in.id)
		})

	route(s, operation{"get-timeline", "GET /v1/orders/{id}/timeline", tag, "Read what has happened to an order", access.Browse, 0},
		func(ctx context.Context, caller access.Caller, in *IDInput) (list[order.Event], error) {
			return listOf(s.Orders.Timeline(ctx, caller, in.id))
		})

	route(s, operation{"cancel-order", "POST /v1/orders/{id}/cancel", tag, "Cancel an unpaid order", access.Buy, 0},
		func(ctx context.Context, caller access.Caller, in *IDInput) (order.Order, error) {
			return s.Orders.Cancel(ctx, caller, in.id)
		})
}
