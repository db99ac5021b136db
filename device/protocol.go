package device

import (
	"strings"
	"time"

	"vendloop/platform/ident"
)

const (
	topicPrefix  = "vend/v1/"
	statusFilter = topicPrefix + "+/status"
	eventFilter  = topicPrefix + "+/event"
	// Every replica hears every status, but each event goes to one of them.
	sharedEventFilter = "$share/vendloop/" + eventFilter

	maxPayloadBytes = 4096
	maxEventIDBytes = 128
	maxStrangers    = 10_000
)

func commandTopic(machine string) string { return topicPrefix + machine + "/command" }

func planogramTopic(machine string) string { return topicPrefix + machine + "/planogram" }

// speaker is the machine that a topic belongs to. A payload's word on that counts for nothing.
func speaker(topic string) (machine string, valid bool) {
	machine, _, _ = strings.Cut(strings.TrimPrefix(topic, topicPrefix), "/")
	return machine, ident.CheckName("machine", machine) == nil
}

type statusMessage struct {
	Online *bool `json:"online"`
}

type dispenseMessage struct {
	Type      string    `json:"type"`
	ID        ident.ID  `json:"id"`
	Slot      string    `json:"slot"`
	ExpiresAt time.Time `json:"expires_at"`
}

type eventMessage struct {
	Type    string `json:"type"`
	ID      string `json:"id"`
	Outcome string `json:"outcome"`
	Fault   string `json:"fault"`

	Code       string    `json:"code"`
	OccurredAt time.Time `json:"occurred_at"`

	Slot    string `json:"slot"`
	Amount  *int64 `json:"amount"`
	Counter *int64 `json:"counter"`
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
}

// Why an event is refused.
const (
	refusedType     = "unsupported_type"
	refusedOutcome  = "invalid_outcome"
	refusedCommand  = "unknown_command"
	refusedConflict = "already_settled"

	refusedCode        = "wrong_code"
	refusedGuessing    = "too_many_attempts"
	refusedStale       = "too_late"
	refusedUnavailable = "unavailable"

	refusedSale = "invalid_sale"
)

// Faults that say something other than that the slot is broken.
const (
	FaultEmpty   = "empty"
	FaultExpired = "expired"
)
