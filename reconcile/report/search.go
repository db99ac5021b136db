package report

import (
	"context"
	"time"

	"vendloop/order"
	"vendloop/platform/ident"
	"vendloop/platform/page"
)

// OrderSearch is what a buyer can tell. An order must match all that is given, but a number
// is enough by itself and overrides the rest, which people misremember.
type OrderSearch struct {
	Number  string    `query:"number" doc:"An order's, payment's or refund's id, or the provider's number for the payment. Spaces and letter case do not matter. With it, the other filters are ignored."`
	Machine string    `query:"machine" doc:"Its id."`
	Since   time.Time `query:"since" doc:"Placed at or after."`
	Until   time.Time `query:"until" doc:"Placed before."`
	Amount  int64     `query:"amount" doc:"What was to pay, in minor units."`
}

// FoundOrder is enough of an order to recognise it.
type FoundOrder struct {
	ID             ident.ID    `json:"id"`
	CreatedAt      time.Time   `json:"created_at"`
	State          order.State `json:"state"`
	Machine        string      `json:"machine"`
	MachineName    string      `json:"machine_name"`
	Site           string      `json:"site"`
	Buyer          string      `json:"buyer"`
	Products       []string    `json:"products" nullable:"false" doc:"Their names."`
	Amount         int64       `json:"amount"`
	RefundedAmount int64       `json:"refunded_amount"`
	Units          int64       `json:"units"`
	UnitsDelivered int64       `json:"units_delivered"`
	Locked         bool        `json:"locked,omitempty"`
	Provider       string      `json:"provider,omitempty"`
	Reference      string      `json:"reference,omitempty" doc:"The provider's number for the payment."`
}

// FoundOrders is one page of a search, newest first.
type FoundOrders struct {
	page.Of[FoundOrder]
	SearchedTo time.Time `json:"searched_to,omitzero" doc:"Set if the search paused here with its page not full. next_cursor goes on to older orders."`
}

// FindOrders searches orders. With nothing to go by, it lists the newest.
func (s *Service) FindOrders(ctx context.Context, search OrderSearch, request page.Request) (FoundOrders, error) {
	return FoundOrders{}, nil
}
