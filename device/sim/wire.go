package sim

import "time"

// The protocol is spelled out here rather than shared with the server, so that a change on one side
// breaks a test, as it would break a real machine.

const (
	typeDispense = "dispense"
	typeAck      = "ack"
	typeResult   = "result"
	typePickup   = "pickup"

	outcomeSuccess = "success"
	outcomeFailure = "failure"
	outcomeUnknown = "unknown"

	faultJam     = "jam"
	faultExpired = "expired"

	statusOnline  = `{"online":true}`
	statusOffline = `{"online":false}`
)

// command is a dispense or an ack.
type command struct {
	Type      string    `json:"type"`
	ID        string    `json:"id"`
	Slot      string    `json:"slot"`
	ExpiresAt time.Time `json:"expires_at"`
	Error     string    `json:"error"`
}

// event is a result or a pickup.
type event struct {
	Type    string  `json:"type"`
	ID      string  `json:"id"`
	Outcome string  `json:"outcome,omitempty"`
	Fault   string  `json:"fault,omitempty"`
	Code    *string `json:"code,omitempty"` // a pickup has one, even if empty
}

type topics struct{ status, command, event string }

func topicsOf(machine string) topics {
	prefix := "vend/v1/" + machine
	return topics{status: prefix + "/status", command: prefix + "/command", event: prefix + "/event"}
}
