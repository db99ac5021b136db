package alipay

import (
	"context"
	"fmt"
	"time"

	"vendloop/payment"
	"vendloop/platform/money"
)

const (
	// Alipay asks for this between a refund and its query.
	refundPause = 10 * time.Second
	refundGap   = 3 * time.Second
	topUpPause  = time.Minute
)

type refund struct {
	Payment string `json:"out_trade_no"`
	Number  string `json:"out_request_no"`
	Amount  string `json:"refund_amount,omitempty"`
}

// Refund asks for money to go back. Only an answer that says that funds moved is a success.
func (c *Client) Refund(ctx context.Context, credit payment.Credit) (payment.RefundStatus, error) {
	answer, err := call[struct {
		Payment    string `json:"out_trade_no"`
		FundChange string `json:"fund_change"`
	}](ctx, c, "alipay.trade.refund", "", refund{credit.Payment.String(), credit.Number.String(), money.Format(credit.Amount, fen)})
	switch code := refusalOf(err); {
	case code == "SELLER_BALANCE_NOT_ENOUGH":
		return payment.RefundStatus{State: payment.RefundPending, Trouble: "the Alipay balance is too low; top it up", Wait: topUpPause}, nil
	case code == "DISCORDANT_REPEAT_REQUEST":
		return payment.RefundStatus{State: payment.RefundPending, Trouble: "Alipay has this number with other details; look it up there", Wait: topUpPause}, nil
	case code == "TRADE_HAS_FINISHED", code == "TRADE_HAS_CLOSE", code == "TRADE_STATUS_ERROR", code == "TRADE_NOT_ALLOW_REFUND",
		code == noSuchTrade, code == "REFUND_AMT_NOT_EQUAL_TOTAL", code == "REASON_TRADE_REFUND_FEE_ERR", code == "INVALID_PARAMETER":
		return payment.RefundStatus{}, &payment.Declined{Reason: err.Error()}
	case code != "":
		// A refusal that is not known to be final keeps its number.
		return payment.RefundStatus{State: payment.RefundPending, Trouble: err.Error(), Wait: topUpPause}, nil
	case err != nil:
		return payment.RefundStatus{}, err
	case answer.FundChange == "Y" && answer.Payment == credit.Payment.String():
		return payment.RefundStatus{State: payment.RefundSucceeded}, nil
	default:
		return payment.RefundStatus{State: payment.RefundPending, Wait: refundPause}, nil
	}
}

// QueryRefund reports a refund as absent unless it has succeeded, since Alipay tells no more.
func (c *Client) QueryRefund(ctx context.Context, credit payment.Credit) (payment.RefundStatus, error) {
	answer, err := call[struct {
		refund
		Status string `json:"refund_status"`
	}](ctx, c, "alipay.trade.fastpay.refund.query", "", refund{Payment: credit.Payment.String(), Number: credit.Number.String()})
	if refusalOf(err) == noSuchTrade || err == nil && answer.Status != "REFUND_SUCCESS" {
		return payment.RefundStatus{State: payment.RefundAbsent}, nil
	}
	if err != nil {
		return payment.RefundStatus{}, err
	}
	if amount, err := money.Parse(answer.Amount, fen); err != nil || amount != credit.Amount || answer.Number != credit.Number.String() {
		return payment.RefundStatus{}, fmt.Errorf("the answer is about refund %s of %s", answer.Number, answer.Amount)
	}
	return payment.RefundStatus{State: payment.RefundSucceeded}, nil
}
