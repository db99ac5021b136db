package api

import (
	"context"
	"net/http"

	"vendloop/platform/access"
	"vendloop/platform/page"
	"vendloop/stock"
	"vendloop/web/api/internal/input"
)

func (s *server) promotionRoutes() {
	const tag, promotion = "Promotions", "/v1/promotions/{id}"

	type createInput struct {
		input.Keyed
		Body stock.PromotionPlan
	}
	route(s, operation{"create-promotion", "POST /v1/promotions", tag, "Give chosen slots a price between two times", access.Manage, http.StatusCreated},
		func(ctx context.Context, caller access.Caller, in *createInput) (stock.Promotion, error) {
			return s.Stock.CreatePromotion(ctx, caller.Client, in.Key, in.Body, s.Fleet)
		})

	type listInput struct {
		Phase stock.Phase `query:"phase" doc:"upcoming, running or ended; all if left out."`
		page.Request
	}
	route(s, operation{"list-promotions", "GET /v1/promotions", tag, "List promotions, latest start first", access.Inspect, 0},
		func(ctx context.Context, _ access.Caller, in *listInput) (page.Of[stock.Promotion], error) {
			return s.Stock.Promotions(ctx, in.Phase, in.Request)
		})

	route(s, operation{"get-promotion", "GET " + promotion, tag, "Read a promotion", access.Inspect, 0},
		func(ctx context.Context, _ access.Caller, in *input.ByID) (stock.Promotion, error) {
			return s.Stock.Promotion(ctx, in.ID)
		})

	type slotsInput struct {
		input.ByID
		page.Request
	}
	route(s, operation{"list-promoted-slots", "GET " + promotion + "/slots", tag, "List a promotion's slots", access.Inspect, 0},
		func(ctx context.Context, _ access.Caller, in *slotsInput) (page.Of[stock.PromotedSlot], error) {
			return s.Stock.PromotedSlots(ctx, in.ID, in.Request)
		})

	route(s, operation{"end-promotion", "POST " + promotion + "/end", tag, "End a promotion now, or call it off", access.Manage, 0},
		func(ctx context.Context, caller access.Caller, in *input.ByID) (stock.Promotion, error) {
			return s.Stock.EndPromotion(ctx, caller.Client, in.ID)
		})

	route(s, operation{"list-offers", "GET /v1/machines/{id}/offers", tag, "List the promotions in force for a machine's slots", access.Browse, 0},
		func(ctx context.Context, _ access.Caller, in *input.ByMachine) (list[stock.Offer], error) {
			if _, err := s.Fleet.Machine(ctx, in.Machine); err != nil {
				return list[stock.Offer]{}, err
			}
			return listOf(s.Stock.Offers(ctx, in.Machine))
		})
}
