package report

import "context"

// PickRequest names a route.
type PickRequest struct {
	Route string `query:"route" doc:"Left out, the machines that have no route."`
	After string `query:"after" doc:"next from the list before."`
}

// PickList is what to load for up to 200 machines of a route. What needs nothing is left out.
type PickList struct {
	Route    string        `json:"route"`
	Units    int64         `json:"units"`
	Products []PickProduct `json:"products" nullable:"false" doc:"This list's totals, by name."`
	Machines []PickMachine `json:"machines" nullable:"false" doc:"By site, then id."`
	Next     string        `json:"next,omitempty" doc:"Set if the route has more machines, which are on a further list."`
}

// PickProduct is how much of one product to load.
type PickProduct struct {
	Product string `json:"product"`
	Name    string `json:"name"`
	Units   int64  `json:"units"`
}

// PickMachine is one stop.
type PickMachine struct {
	Machine string     `json:"machine"`
	Name    string     `json:"name"`
	Site    string     `json:"site"`
	Units   int64      `json:"units"`
	Slots   []PickSlot `json:"slots" nullable:"false"`
}

// PickSlot is what one slot needs.
type PickSlot struct {
	Slot        string `json:"slot"`
	Product     string `json:"product"`
	ProductName string `json:"product_name"`
	Par         int64  `json:"par"`
	OnHand      int64  `json:"on_hand"`
	Backorders  int64  `json:"backorders" doc:"Units that are paid for and not on the shelf."`
	Units       int64  `json:"units" doc:"par minus on_hand, plus backorders, and at most what fits."`
	Disabled    bool   `json:"disabled,omitempty"`
}

// PickList returns what a route's machines need.
func (s *Service) PickList(ctx context.Context, request PickRequest) (PickList, error) {
	return PickList{}, nil
}
