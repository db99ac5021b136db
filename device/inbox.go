package device

import (
	"encoding/json"
	"errors"

	"vendloop/platform/ident"
	"vendloop/platform/panics"
)

// Everything here runs for one message at a time, so none of it may block.

type sender struct {
	machine string
	*machineLimits
}

// inbound is one message from a machine.
type inbound struct {
	sender
	topic   string // the topic's last level
	payload []byte
}

func (f *Fleet) subscriptions() []subscription {
	on := func(topic string, handle func(inbound)) func(string, []byte) {
		return func(wholeTopic string, payload []byte) {
			machine, valid := machineOfTopic(wholeTopic)
			if !valid {
				f.bad.WithLabelValues(topic, string(Malformed)).Inc()
				f.link.logLimiter.Do(func() { f.log.Warn("ignored a message of no machine", "topic", ident.Printable(wholeTopic)) })
				return
			}
			in := inbound{sender{machine, f.limiter.limitsOf(machine)}, topic, payload}
			if err := panics.Catch(func() error { handle(in); return nil }); err != nil {
				f.link.logLimiter.Do(func() { f.log.Error("could not read a message", "machine", machine, "topic", topic, "error", err) })
			}
		}
	}
	return []subscription{
		// Subscribe at QoS 0: a whole fleet's retained statuses arrive at once, and would overflow the broker's QoS 1 queue.
		{filter: statusFilter, handle: on(statusLevel, f.receiveStatus)},
		{filter: eventFilter, shared: true, qos: 1, handle: on(eventLevel, f.receiveEvent)},
		{filter: heartbeatFilter, shared: true, optional: true, handle: on(heartbeatLevel, f.receiveHeartbeat)},
		{filter: auditFilter, shared: true, optional: true, qos: 1, handle: on(auditLevel, f.receiveAudit)},
	}
}

// decode returns the payload's violation, or "" if it has none.
func decode[T statusMessage | sentEvent | heartbeatMessage](payload []byte, into *T) Violation {
	switch {
	case len(payload) > maxPayloadBytes:
		return Oversized
	case json.Unmarshal(payload, into) != nil:
		return Malformed
	default:
		return ""
	}
}

func validEventID(id string) bool { return id != "" && len(id) <= maxEventIDBytes }

func (f *Fleet) receiveStatus(in inbound) {
	var status statusMessage
	violation := decode(in.payload, &status)
	switch {
	case len(in.payload) == 0: // the retained status was cleared
		status.Online = new(false)
	case violation != "":
		f.countBadMessage(in, violation)
		return
	case status.Online == nil:
		f.countBadMessage(in, Malformed)
		return
	}
	if *status.Online {
		f.presence.setSelectionOnly(in.machine, status.SelectionOnly.orZero())
	}
	// An unregistered id is not counted: a whole fleet may come online before this replica has loaded its new machines.
	if !f.limiter.status(in.sender, *status.Online) && in.registered {
		f.countBadMessage(in, Excess)
	}
}

func (f *Fleet) applyStatus(machine string, online bool) {
	f.presence.setStatus(machine, online)
	if online {
		f.planogramCheck.add(machine)
	}
}

func (f *Fleet) receiveEvent(in inbound) {
	message, violation, usable := readEvent(in.payload)
	if violation != "" {
		f.countBadMessage(in, violation)
	}
	if !usable {
		return
	}
	e, limiter := event{machine: in.machine, eventMessage: message}, in.events
	if e.Type == "result" {
		limiter = in.results
	}
	within := limiter.Allow()
	waiting := len(f.events)
	room := waiting < cap(f.events)/2 || waiting < cap(f.events) && limiter.Tokens() >= messageBurst-lightUse-1
	if within && room {
		f.receive(e)
		return
	}
	excess := !within && violation == ""
	if !f.overflow.add(in.sender, e, excess) && excess {
		f.countBadMessage(in, Excess)
	}
}

// readEvent reads what it can of a faulty event, and even of an oversized result, since a refund depends on its id and outcome.
func readEvent(payload []byte) (message eventMessage, violation Violation, usable bool) {
	var sent sentEvent
	if violation = decode(payload, &sent); violation == "" {
		if !validEventID(sent.ID) {
			return eventMessage{}, Malformed, false
		}
		message, valid := sent.read()
		if !valid {
			violation = Malformed
		}
		return message, violation, true
	}
	var result resultMessage
	err := json.Unmarshal(payload, &result)
	// After a field of the wrong type, the others are still read.
	_, mistyped := errors.AsType[*json.UnmarshalTypeError](err)
	_, notAnID := ident.Parse(result.ID)
	if err != nil && !mistyped || result.Type != "result" || notAnID != nil {
		return eventMessage{}, violation, false
	}
	return result.event(), violation, true
}
