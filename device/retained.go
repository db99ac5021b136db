package device

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"time"

	mqtt "github.com/eclipse/paho.mqtt.golang"

	"vendloop/device/broker"
	"vendloop/platform/each"
	"vendloop/platform/pace"
)

// MQTT does not report that a topic has no retained message. Too short a wait costs one needless publish of a planogram.
const retainedWait = 200 * time.Millisecond

var errNoLink = errors.New("there is no link to the broker")

// retain publishes each machine's planogram as a retained message, and waits for the broker.
func (l *link) retain(ctx context.Context, payloads map[string][]byte) error {
	client := l.client.Load()
	if client == nil {
		return errNoLink
	}
	publish := func(qos byte, retain bool) error {
		var tokens []mqtt.Token
		for machine, payload := range payloads {
			tokens = append(tokens, (*client).Publish(planogramTopic(machine), qos, retain, payload))
		}
		for _, token := range tokens {
			if err := broker.Await(ctx, token); err != nil {
				return fmt.Errorf("publish a planogram: %w", err)
			}
		}
		return nil
	}
	if !l.config.IsNATS() {
		return publish(1, true)
	}
	payloads = maps.Clone(payloads)
	for machine, payload := range payloads {
		if len(payload) > broker.LargestOnNATS { // it would close the connection
			l.log.Error("a planogram is too large for NATS, and is not sent", "machine", machine, "bytes", len(payload))
			delete(payloads, machine)
		}
	}
	if err := publish(1, true); err != nil {
		return err
	}
	// NATS passes only QoS 0 on to a connected machine. The pause covers one that subscribes before its node has the retained copy.
	return cmp.Or(pace.Sleep(ctx, retainedWait/2), publish(0, false))
}

// retained asks the broker for each machine's retained message at one level of its topics. One call for a level may run at a time.
func (l *link) retained(ctx context.Context, level string, machines []string) (map[string][]byte, error) {
	client := l.client.Load()
	if client == nil {
		return nil, errNoLink
	}
	topics, filters := each.Map(machines, func(machine string) string { return broker.Topic(machine, level) }), map[string]byte{}
	for _, topic := range topics {
		filters[topic] = 0
	}
	arrived := make(chan mqtt.Message, len(machines))
	token := (*client).SubscribeMultiple(filters, func(_ mqtt.Client, m mqtt.Message) {
		select {
		case arrived <- m:
		default:
		}
	})
	if err := broker.Await(ctx, token); err != nil {
		return nil, fmt.Errorf("ask for each machine's retained %s: %w", level, err)
	}
	payloads := map[string][]byte{}
	for waiting := true; waiting && len(payloads) < len(machines); {
		select {
		case m := <-arrived:
			machine, _ := machineOfTopic(m.Topic())
			payloads[machine] = m.Payload()
		case <-time.After(retainedWait):
			waiting = false
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	}
	return payloads, broker.Await(ctx, (*client).Unsubscribe(topics...))
}
