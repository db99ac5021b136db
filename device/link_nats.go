package device

import (
	"fmt"
	"time"

	"github.com/nats-io/nats.go"

	"vendloop/device/broker"
)

const natsQueueGroup = "vendloop"

// connectDirectly opens the connection that carries commands and machines' events on NATS, in NATS's own protocol.
//
// When a node dies, no MQTT client can connect until the others have elected leaders, which takes about ten seconds.
// This connection moves at once, so the machines on other nodes keep selling. Its queue group stands in for a shared subscription.
func (l *link) connectDirectly() error {
	if conn := l.direct.Load(); conn != nil && !conn.IsClosed() {
		return nil
	}
	conn, err := l.config.DialNATSFleet(l.log, nats.ReconnectHandler(func(*nats.Conn) { l.receivingSince.Store(new(time.Now())) }))
	if err != nil {
		return err
	}
	for _, s := range l.subscriptions {
		if !s.shared {
			continue
		}
		if _, err := conn.QueueSubscribe(broker.Subject(s.filter), natsQueueGroup, func(m *nats.Msg) {
			l.deliver(s, broker.TopicOfSubject(m.Subject), m.Data)
		}); err != nil {
			conn.Close()
			return fmt.Errorf("subscribe to %s: %w", s.filter, err)
		}
	}
	l.receivingSince.Store(new(time.Now()))
	l.direct.Store(conn)
	return nil
}
