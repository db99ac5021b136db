package credentials

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"sync"
	"time"

	mqtt "github.com/eclipse/paho.mqtt.golang"

	"vendloop/device/broker"
	"vendloop/platform/doctor"
	"vendloop/platform/loop"
)

const (
	// The size of the largest audit.
	largestMessage = 512 << 10
	resendEvery    = time.Second
)

// deliveryCheck tries what the protocol needs of a broker, on the topics of a machine that does not exist.
// Its messages are JSON, like all that a program which watches the fleet's topics gets.
type deliveryCheck struct {
	config broker.Config
	name   string
}

// examineDelivery gives each need its own connection, since a broker may close one over what it does not support.
func examineDelivery(ctx context.Context, config broker.Config) (results []doctor.Result) {
	for _, examine := range []func(deliveryCheck, context.Context, mqtt.Client) doctor.Result{
		deliveryCheck.sharing, deliveryCheck.largeMessage, deliveryCheck.retained, deliveryCheck.will,
	} {
		options := config.ClientOptions()
		client := mqtt.NewClient(options)
		if err := broker.Await(ctx, client.Connect()); err != nil {
			results = append(results, doctor.Fail(err.Error(), seeBrokerDocs))
		} else {
			results = append(results, examine(deliveryCheck{config, options.ClientID}, ctx, client))
		}
		client.Disconnect(broker.DisconnectGraceMS)
	}
	return results
}

// expect subscribes, and reports whether a message with the payload arrives while it keeps calling send.
// One call is not enough, since a cluster's other nodes learn of a subscription or a retained message a little later.
func (c deliveryCheck) expect(ctx context.Context, client mqtt.Client, filter string, payload []byte, send func() error) (granted, arrived bool) {
	received, qos := loop.NewSignal(), byte(1)
	if c.config.IsNATS() { // see deploy/nats/nats.conf
		qos = 0
	}
	granted, err := broker.TrySubscribe(ctx, client, filter, qos, func(_ mqtt.Client, m mqtt.Message) {
		if bytes.Equal(m.Payload(), payload) {
			received.Wake()
		}
	})
	for range broker.Timeout / resendEvery {
		if arrived || !granted || send() != nil {
			break
		}
		arrived = arrives(ctx, received, resendEvery)
	}
	return granted || err != nil, arrived
}

func (c deliveryCheck) roundTrip(ctx context.Context, client mqtt.Client, filter string, payload []byte) (granted, arrived bool) {
	return c.expect(ctx, client, filter, payload, func() error {
		return broker.Await(ctx, client.Publish(broker.Topic(c.name, "command"), 1, false, payload))
	})
}

func (c deliveryCheck) sharing(ctx context.Context, client mqtt.Client) doctor.Result {
	if c.config.IsNATS() {
		return c.queueGroup(ctx, client)
	}
	if granted, arrived := c.roundTrip(ctx, client, "$share/"+c.name+"/"+broker.Topic(c.name, "command"), []byte("{}")); arrived {
		return doctor.OK("a message came back through a shared subscription")
	} else if granted {
		return doctor.Fail("it does not refuse a shared subscription, and a message did not come back through it",
			"let this user read and write vend/v1/#; if the broker has no $share, deny this user $share/#")
	}
	return doctor.OK("it offers no shared subscription, so replicas divide the machines among themselves")
}

func (c deliveryCheck) largeMessage(ctx context.Context, client mqtt.Client) doctor.Result {
	if _, arrived := c.roundTrip(ctx, client, broker.Topic(c.name, "+"), fmt.Appendf(nil, "%*s", largestMessage, "{}")); !arrived {
		return doctor.Fail(fmt.Sprintf("a message of %d KiB at QoS 1 did not come back through a wildcard", largestMessage>>10),
			"on NATS, set --nats-url; otherwise raise the broker's limit on a message's size, and let this user read and write vend/v1/#")
	}
	return doctor.OK("it carries a message of %d KiB at QoS 1", largestMessage>>10)
}

func (c deliveryCheck) retained(ctx context.Context, client mqtt.Client) doctor.Result {
	topic, payload := broker.Topic(c.name, "planogram"), []byte("{}")
	err := broker.Await(ctx, client.Publish(topic, 1, true, payload))
	var arrived bool
	if err == nil {
		_, arrived = c.expect(ctx, client, topic, payload, func() error { return broker.Await(ctx, client.Subscribe(topic, 0, nil)) })
	}
	if ctx := context.WithoutCancel(ctx); cmp.Or(err, broker.Await(ctx, client.Publish(topic, 1, true, ""))) != nil || !arrived {
		fix := "turn retained messages on"
		if c.config.IsNATS() {
			fix = "start any node that is down; if all are up, restart them one at a time"
		}
		return doctor.Fail("it did not keep a retained message, as statuses and planograms need", fix)
	}
	return doctor.OK("it keeps a retained message")
}

func (c deliveryCheck) will(ctx context.Context, client mqtt.Client) doctor.Result {
	topic := broker.Topic(c.name, "command")
	dying := mqtt.NewClient(c.config.ClientOptions().SetWill(topic, "{}", 1, false))
	defer dying.Disconnect(0)
	if _, arrived := c.expect(ctx, client, topic, []byte("{}"), sync.OnceValue(func() error {
		err := broker.Await(ctx, dying.Connect())
		if err == nil {
			dying.Publish(broker.Topic(c.name, "#"), 0, false, "") // MQTT has the broker close the connection over a wildcard here
		}
		return err
	})); !arrived {
		return doctor.Fail("it did not send the will of a connection that broke, so a machine would stay online", "use a broker that has wills")
	}
	return doctor.OK("it sends a will")
}
