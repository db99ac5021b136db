package payment

import (
	"context"
	"errors"
	"net/http"
	"time"

	"vendloop/platform/ident"
)

// Provider moves money. An error from any call means that its outcome is unknown, so every
// call must be safe to repeat with the same arguments.
type Provider interface {
	// Name is what apps pass as `provider`, and the last segment of the callback URL.
	Name() string
	// Create opens the charge for payment.
	Create(ctx context.Context, charge Charge) (Checkout, error)
	// Query reports where the charge stands.
	Query(ctx context.Context, charge Charge) (Status, error)
	// Close makes the charge unpayable unless it is paid, and reports where it then stands.
	Close(ctx context.Context, charge Charge) (Status, error)
	// Refund asks for money to go back. One Number pays once.
	Refund(ctx context.Context, credit Credit) (RefundState, error)
	// QueryRefund reports where the refund stands.
	QueryRefund(ctx context.Context, credit Credit) (RefundState, error)
	// Verify checks a callback's signature over its raw bytes, then its merchant, and reads it.
	// A callback that fails either check gives an error that wraps ErrUnverified.
	Verify(header http.Header, body []byte) (Notice, error)
	// Answer replies to a callback in the provider's own way; a nil err means that it is stored.
	Answer(w http.ResponseWriter, err error)
}

// ErrUnverified marks a callback that is forged, stale, malformed or meant for another merchant.
var ErrUnverified = errors.New("callback not verified")

// Charge is a payment as its provider is told of it.
type Charge struct {
	ID          ident.ID
	Order       ident.ID
	Amount      int64 // minor units
	Currency    string
	ExpiresAt   time.Time
	CallbackURL string
}

// Checkout is where a buyer pays.
type Checkout struct {
	PayURL string
}

// State is where a payment stands.
type State string

// The states of a payment.
const (
	Open     State = "open"
	Captured State = "captured"
	Closed   State = "closed"
	// Absent is only ever a provider's answer: it has no such payment.
	Absent State = "absent"
)

// Status is a provider's word on a payment. Only a Captured one has more than its State.
type Status struct {
	State     State
	Amount    int64 // minor units, as paid
	Currency  string
	Reference string // the provider's own number for the transaction
}

// Notice is a verified callback.
type Notice struct {
	// Payment is our id as the provider gave it back, which for stray money can be any text.
	Payment string
	Status  Status
}

// Credit is one attempt at a refund, as its provider is told of it.
type Credit struct {
	Number  ident.ID
	Payment ident.ID
	Amount  int64 // minor units, above zero
	// Paid, Currency and Reference describe the capture that is being refunded.
	Paid      int64
	Currency  string
	Reference string
}

// RefundState is where a refund stands.
type RefundState string

// The states of a refund.
const (
	RefundPending   RefundState = "pending"
	RefundSucceeded RefundState = "succeeded"
	// RefundFailed is final for that Number: no money moved, and none will.
	RefundFailed RefundState = "failed"
	// RefundAbsent is only ever a provider's answer: it has no such refund.
	RefundAbsent RefundState = "absent"
)
