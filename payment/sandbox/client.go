package sandbox

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"

	standardwebhooks "github.com/standard-webhooks/standard-webhooks/libraries/go"

	"vendloop/payment"
	"vendloop/platform/each"
)

// Client is the merchant's side of a sandbox [Server]. It is safe for concurrent use.
type Client struct {
	base   string
	signer signer
	http   *http.Client
}

var _ payment.Provider = (*Client)(nil)

// NewClient returns a client of the sandbox at baseURL, where buyers must be able to reach it too.
// The secret is the server's, of at least 16 bytes.
func NewClient(baseURL, secret string) (*Client, error) {
	base, err := parseBase(baseURL)
	if err != nil {
		return nil, err
	}
	signer, err := newSigner(secret)
	if err != nil {
		return nil, err
	}
	return &Client{base: base, signer: signer, http: newHTTPClient(requestTimeout)}, nil
}

// Name returns "sandbox".
func (c *Client) Name() string { return "sandbox" }

// Traits marks the sandbox as being in test mode.
func (c *Client) Traits() payment.Traits { return payment.Traits{TestMode: true} }

// Create opens the charge, once per id. The same id with another order, amount or currency is an
// error. The charge stays payable past its ExpiresAt, until it is closed.
func (c *Client) Create(ctx context.Context, charge payment.Charge) (payment.Checkout, error) {
	_, err := c.askStatus(ctx, createPath, createCall{
		Payment:     charge.ID,
		Order:       charge.Order,
		Amount:      charge.Amount,
		Currency:    charge.Currency,
		CallbackURL: charge.CallbackURL,
		ReturnURL:   charge.Browser.ReturnURL,
	})
	if err != nil {
		return payment.Checkout{}, err
	}
	return payment.Checkout{PayURL: c.base + payPath + charge.ID.String()}, nil
}

// Query returns the charge's status.
func (c *Client) Query(ctx context.Context, charge payment.Charge) (payment.Status, error) {
	return c.askStatus(ctx, queryPath, paymentCall{Payment: charge.ID})
}

// Close makes the charge unpayable unless it is paid, and returns its status after that.
func (c *Client) Close(ctx context.Context, charge payment.Charge) (payment.Status, error) {
	return c.askStatus(ctx, closePath, paymentCall{Payment: charge.ID})
}

// Refund requests a refund, once per number. It fails beyond what was paid, and the same number with
// another payment or amount is an error.
func (c *Client) Refund(ctx context.Context, attempt payment.RefundAttempt) (payment.RefundStatus, error) {
	return c.askRefund(ctx, refundPath, refundCall{Number: attempt.Number, Payment: attempt.Payment, Amount: attempt.Amount})
}

// QueryRefund returns the refund's status.
func (c *Client) QueryRefund(ctx context.Context, attempt payment.RefundAttempt) (payment.RefundStatus, error) {
	return c.askRefund(ctx, queryRefundPath, queryRefundCall{Number: attempt.Number})
}

// OutsideRefunds lists the refunds and disputes that the merchant did not request.
// A sandbox of 0.1.0 has none, and no route for them. It runs on through an upgrade, since its payments are in its memory.
func (c *Client) OutsideRefunds(ctx context.Context, query payment.OutsideQuery) ([]payment.OutsideRefund, error) {
	var reply []outsideRefund
	if err := c.post(ctx, outsidePath, paymentCall{Payment: query.Payment}, &reply); err != nil && !errors.Is(err, errNoRoute) {
		return nil, fmt.Errorf("sandbox %s: %w", outsidePath, err)
	}
	return each.Map(reply, func(o outsideRefund) payment.OutsideRefund { return payment.OutsideRefund(o) }), nil
}

// Verify checks a callback's signature, freshness and merchant, and reads it.
func (c *Client) Verify(_ context.Context, header http.Header, body []byte) (payment.Notification, error) {
	if err := c.signer.verify(header, body); errors.Is(err, standardwebhooks.ErrMessageTooOld) || errors.Is(err, standardwebhooks.ErrMessageTooNew) {
		return payment.Notification{}, payment.ErrStale
	} else if err != nil {
		return payment.Notification{}, fmt.Errorf("%w: %w", payment.ErrForged, err)
	}
	var n callbackBody
	if err := json.Unmarshal(body, &n); err != nil {
		return payment.Notification{}, fmt.Errorf("%w: %w", payment.ErrUnverified, err)
	}
	if n.Merchant != merchant {
		return payment.Notification{}, payment.ErrOtherMerchant
	}
	if n.Refund != "" {
		return payment.Notification{Payment: n.Payment, Refund: n.Refund}, nil
	}
	if n.State != payment.Captured || !n.valid() {
		return payment.Notification{}, fmt.Errorf("%w: it describes no capture", payment.ErrUnverified)
	}
	return payment.Notification{Payment: n.Payment, Status: n.status()}, nil
}

// Answer replies to a callback: 204 if it is stored, 400 if it did not verify, otherwise 503.
func (c *Client) Answer(w http.ResponseWriter, err error) {
	switch {
	case err == nil:
		w.WriteHeader(http.StatusNoContent)
	case errors.Is(err, payment.ErrUnverified):
		writeProblem(w, &problem{http.StatusBadRequest, "unverified", "the callback did not verify"})
	default:
		writeProblem(w, &problem{http.StatusServiceUnavailable, "busy", "the callback was not stored; send it again"})
	}
}

func (c *Client) askStatus(ctx context.Context, path string, call any) (payment.Status, error) {
	var reply statusReply
	if err := c.post(ctx, path, call, &reply); err != nil {
		return payment.Status{}, fmt.Errorf("sandbox %s: %w", path, err)
	}
	if !reply.valid() {
		return payment.Status{}, fmt.Errorf("sandbox %s: the answer is not a payment's status", path)
	}
	return reply.status(), nil
}

func (c *Client) askRefund(ctx context.Context, path string, call any) (payment.RefundStatus, error) {
	var reply refundReply
	if err := c.post(ctx, path, call, &reply); err != nil {
		return payment.RefundStatus{}, fmt.Errorf("sandbox %s: %w", path, err)
	}
	switch reply.State {
	case payment.RefundPending, payment.RefundSucceeded, payment.RefundFailed, payment.RefundAbsent:
		return payment.RefundStatus{State: reply.State}, nil
	default:
		return payment.RefundStatus{}, fmt.Errorf("sandbox %s: the answer is not a refund's state", path)
	}
}

func (c *Client) post(ctx context.Context, path string, call, reply any) error {
	body, err := json.Marshal(call)
	if err != nil {
		return err
	}
	req, err := c.signer.request(ctx, c.base+path, path, body)
	if err != nil {
		return err
	}
	answer, err := exchange(c.http, req, maxBody)
	if err != nil {
		return err
	}
	return json.Unmarshal(answer, reply)
}
