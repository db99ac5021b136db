package stripe

import (
	"context"
	"slices"
	"strings"

	api "github.com/stripe/stripe-go/v85"

	"vendloop/platform/doctor"
)

// Examine tries the key with calls that move no money, and looks for the webhook endpoint.
func (c *Client) Examine(ctx context.Context, callbackURL string) (results []doctor.Result) {
	one := api.ListParams{Limit: new(int64(1))}
	for _, read := range []struct {
		what string
		err  error
	}{
		{"Checkout Sessions", c.api.V1CheckoutSessions.List(ctx, &api.CheckoutSessionListParams{ListParams: one}).Err()},
		{"refunds", c.api.V1Refunds.List(ctx, &api.RefundListParams{ListParams: one}).Err()},
		{"balance transactions", c.api.V1BalanceTransactions.List(ctx, &api.BalanceTransactionListParams{ListParams: one}).Err()},
	} {
		if read.err != nil {
			return []doctor.Result{doctor.Fail(read.what+" cannot be read: "+plain(read.err).Error(),
				"check --stripe-secret-key and its permissions, and that this machine reaches Stripe")}
		}
	}
	results = append(results, doctor.OK("the key can read all that it must; only a payment and a refund can show that it can write"))
	if !c.live {
		results = append(results, doctor.Warn("it is a test key, so test cards pay", "use a live key before opening for business"))
	}
	return append(results, c.examineEndpoint(ctx, callbackURL))
}

func (c *Client) examineEndpoint(ctx context.Context, callbackURL string) doctor.Result {
	events := slices.Concat(sessionEvents, refundEvents)
	fix := "in Stripe's dashboard, have " + callbackURL + " sent " + strings.Join(events, ", ")
	for endpoint, err := range c.api.V1WebhookEndpoints.List(ctx, &api.WebhookEndpointListParams{}).All(ctx) {
		if err != nil {
			return doctor.Warn("the webhook endpoints cannot be read: "+plain(err).Error(), fix)
		}
		lacking := slices.ContainsFunc(events, func(event string) bool { return !slices.Contains(endpoint.EnabledEvents, event) })
		if endpoint.URL == callbackURL && endpoint.Status == "enabled" && (!lacking || slices.Contains(endpoint.EnabledEvents, "*")) {
			return doctor.OK("a webhook endpoint sends the events; only a payment can show that its secret is right")
		}
	}
	return doctor.Fail("no enabled webhook endpoint sends all the events", fix)
}
