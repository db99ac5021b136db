package device

import (
	"cmp"
	"encoding/json"
	"errors"
	"math"
	"strings"
	"time"

	"vendloop/device/broker"
	"vendloop/platform/ident"
)

// The last levels of the topics that machines publish on.
const statusLevel, eventLevel, heartbeatLevel, auditLevel, planogramLevel = "status", "event", "heartbeat", "audit", "planogram"

const (
	statusFilter    = broker.TopicPrefix + "+/" + statusLevel
	eventFilter     = broker.TopicPrefix + "+/" + eventLevel
	heartbeatFilter = broker.TopicPrefix + "+/" + heartbeatLevel
	auditFilter     = broker.TopicPrefix + "+/" + auditLevel
	// Every replica receives every status. A message on the other topics is for one replica, which the broker or the partition chooses.
	sharePrefix = "$share/vendloop/"

	maxPayloadBytes = 4096
	maxAuditBytes   = 512 << 10
	maxEventIDBytes = 128
)

func commandTopic(machine string) string { return broker.Topic(machine, "command") }

func planogramTopic(machine string) string { return broker.Topic(machine, planogramLevel) }

// machineOfTopic returns the machine that a topic belongs to. A machine id in a payload is never trusted.
func machineOfTopic(topic string) (machine string, valid bool) {
	machine, _, _ = strings.Cut(strings.TrimPrefix(topic, broker.TopicPrefix), "/")
	return machine, ident.CheckName("machine", machine) == nil
}

type statusMessage struct {
	Online *bool `json:"online"`

	SelectionOnly lenient[bool] `json:"selection_only"`
}

type dispenseMessage struct {
	Type      string    `json:"type"`
	ID        ident.ID  `json:"id"`
	Slot      string    `json:"slot"`
	ExpiresAt time.Time `json:"expires_at"`
	orderFields
}

// orderFields are left out for a test vend, and in the ack of anything but a selection.
type orderFields struct {
	Order  ident.ID `json:"order,omitzero"`
	Ticket string   `json:"ticket,omitempty"`
}

func orderFieldsOf(order ident.ID) orderFields {
	if order.IsZero() {
		return orderFields{}
	}
	return orderFields{order, TicketOf(order)}
}

// sentEvent is an event as it arrives. Only its type and id must be readable, since without an ack it would be resent for ever.
type sentEvent struct {
	Type    string          `json:"type"`
	ID      string          `json:"id"`
	Outcome lenient[string] `json:"outcome"`
	Fault   lenient[string] `json:"fault"`

	Code       lenient[string]    `json:"code"`
	OccurredAt lenient[time.Time] `json:"occurred_at"`

	Slot    lenient[string]  `json:"slot"`
	Amount  lenient[integer] `json:"amount"`
	Counter lenient[integer] `json:"counter"`

	Item      lenient[integer] `json:"item"`
	Wait      lenient[integer] `json:"wait"`
	Order     lenient[string]  `json:"order"`
	Selection lenient[string]  `json:"selection"`
}

func (s sentEvent) read() (message eventMessage, valid bool) {
	message = eventMessage{
		Type: s.Type, ID: s.ID, Outcome: s.Outcome.orZero(), Fault: s.Fault.orZero(), Code: s.Code.orZero(), OccurredAt: s.OccurredAt.orZero(),
		Slot: s.Slot.orZero(), Amount: (*int64)(s.Amount.value), Counter: (*int64)(s.Counter.value),
		Item: (*int64)(s.Item.value), Wait: (*int64)(s.Wait.value), Order: s.Order.orZero(), Selection: s.Selection.orZero(),
	}
	return message, !cmp.Or(s.Outcome.unreadable, s.Fault.unreadable, s.Code.unreadable, s.OccurredAt.unreadable,
		s.Slot.unreadable, s.Amount.unreadable, s.Counter.unreadable, s.Item.unreadable, s.Wait.unreadable, s.Order.unreadable, s.Selection.unreadable)
}

// eventMessage is what could be read of an event.
type eventMessage struct {
	Type, ID       string
	Outcome, Fault string

	Code       string
	OccurredAt time.Time

	Slot            string
	Amount, Counter *int64

	Item, Wait       *int64
	Order, Selection string
}

// resultMessage is the fields of a result that settle its command.
type resultMessage struct {
	Type    string `json:"type"`
	ID      string `json:"id"`
	Outcome string `json:"outcome"`
	Fault   string `json:"fault"`
}

// event truncates the texts, so that it is small however large the message was.
func (r resultMessage) event() eventMessage {
	return eventMessage{Type: r.Type, ID: r.ID, Outcome: ident.Printable(r.Outcome), Fault: ident.Printable(r.Fault)}
}

type heartbeatMessage struct {
	Every       lenient[integer] `json:"every"`
	Firmware    lenient[string]  `json:"firmware"`
	Clock       lenient[string]  `json:"clock"`
	Temperature lenient[float64] `json:"temperature"`
	Door        lenient[string]  `json:"door"`
}

type auditMessage struct {
	Type string `json:"type"`
	ID   string `json:"id"`
	DEX  string `json:"dex"`
}

type planogramMessage struct {
	Version  int64       `json:"version"`
	Currency string      `json:"currency"`
	Decimals int         `json:"decimals"`
	Slots    []Selection `json:"slots"`
}

type ackMessage struct {
	Type  string `json:"type"`
	ID    string `json:"id"`
	Error string `json:"error,omitempty"`

	orderFields
	Slot      string    `json:"slot,omitempty"`
	Amount    *int64    `json:"amount,omitempty"`
	ExpiresAt time.Time `json:"expires_at,omitzero"`
	PayURL    string    `json:"pay_url,omitempty"`
}

// The errors in an ack.
const (
	refusedType     = "unsupported_type"
	refusedOutcome  = "invalid_outcome"
	refusedCommand  = "unknown_command"
	refusedConflict = "already_settled"

	refusedCode        = "wrong_code"
	refusedGuessing    = "too_many_attempts"
	refusedStale       = "too_late"
	refusedUnavailable = "unavailable"

	refusedSelection        = "invalid_selection"
	refusedTooMany          = "too_many_selections"
	refusedUnknownSelection = "unknown_selection"

	refusedSale  = "invalid_sale"
	refusedAudit = "bad_audit"
)

// Faults that do not mean a broken slot.
const (
	FaultEmpty   = "empty"
	FaultExpired = "expired"
	// Set by the server, on a command that timed out.
	faultSilence = "silence"
)

// lenient is a field that is skipped if it cannot be decoded, so that the rest of its message still counts.
type lenient[T any] struct {
	value      *T
	unreadable bool
}

// UnmarshalJSON implements json.Unmarshaler.
func (f *lenient[T]) UnmarshalJSON(text []byte) error {
	*f = lenient[T]{}
	if json.Unmarshal(text, &f.value) != nil {
		*f = lenient[T]{unreadable: true}
	}
	return nil
}

func (f lenient[T]) orZero() (zero T) { return valueOr(f.value, zero) }

// integer decodes any number that JSON Schema counts as an integer: 350, 350.0 or 3.5e2.
type integer int64

// Above this, a float64 skips integers.
const maxExactFloat = 1 << 53

var errNotInteger = errors.New("not a whole number")

// UnmarshalJSON implements json.Unmarshaler.
func (w *integer) UnmarshalJSON(text []byte) error {
	if json.Unmarshal(text, (*int64)(w)) == nil {
		return nil
	}
	var number float64
	if json.Unmarshal(text, &number) != nil || number != math.Trunc(number) || math.Abs(number) > maxExactFloat {
		return errNotInteger
	}
	*w = integer(number)
	return nil
}

func valueOr[T any](value *T, otherwise T) T {
	if value == nil {
		return otherwise
	}
	return *value
}
