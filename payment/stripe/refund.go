package stripe

import (
	"context"
	"fmt"
	"time"

	api "github.com/stripe/stripe-go/v85"

	"vendloop/payment"
)

const (
	pageSize = 100
	// Stripe sends an event when a refund moves on.
	refundPause = time.Minute
)

// Refund asks for money to go back. Stripe forgets an idempotency key in time, so QueryRefund comes first.
func (c *Client) Refund(ctx context.Context, credit payment.Credit) (payment.RefundStatus, error) {
	amount, err := toStripe(credit.Amount, credit.Currency)
	if err != nil {
		return payment.RefundStatus{}, err
	}
	refund, err := c.api.V1Refunds.Create(ctx, &api.RefundCreateParams{
		Params:        api.Params{IdempotencyKey: new("refund-" + credit.Number.String())},
		PaymentIntent: &credit.Reference, Amount: amount, Metadata: map[string]string{refundKey: credit.Number.String()},
	})
	if err != nil {
		return payment.RefundStatus{}, declined(err)
	}
	return refundStatusOf(refund, credit)
}

// QueryRefund looks for our number among the payment's refunds.
func (c *Client) QueryRefund(ctx context.Context, credit payment.Credit) (payment.RefundStatus, error) {
	params := &api.RefundListParams{ListParams: api.ListParams{Limit: new(int64(pageSize))}, PaymentIntent: &credit.Reference}
	for refund, err := range c.api.V1Refunds.List(ctx, params).All(ctx) {
		if err != nil {
			return payment.RefundStatus{}, plain(err)
		}
		if refund.Metadata[refundKey] == credit.Number.String() {
			return refundStatusOf(refund, credit)
		}
	}
	return payment.RefundStatus{State: payment.RefundAbsent}, nil
}

func refundStatusOf(refund *api.Refund, credit payment.Credit) (payment.RefundStatus, error) {
	if amount := fromStripe(refund.Amount, refund.Currency); amount != credit.Amount {
		return payment.RefundStatus{}, fmt.Errorf("refund %s is of %d, not %d", refund.ID, amount, credit.Amount)
	}
	status := payment.RefundStatus{State: payment.RefundPending, Wait: refundPause}
	switch refund.Status {
	case api.RefundStatusSucceeded:
		status = payment.RefundStatus{State: payment.RefundSucceeded}
	case api.RefundStatusFailed, api.RefundStatusCanceled:
		status = payment.RefundStatus{State: payment.RefundFailed, Trouble: fmt.Sprintf("Stripe has it as %s: %s", refund.Status, refund.FailureReason)}
	case api.RefundStatusRequiresAction:
		status.Trouble = "Stripe waits for the buyer's details"
	default:
		if refund.PendingReason == api.RefundPendingReasonInsufficientFunds {
			status.Trouble = "the Stripe balance is too low; top it up"
		}
	}
	return status, nil
}
