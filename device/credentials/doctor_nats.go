package credentials

import (
	"context"
	"crypto/rand"
	"fmt"
	"log/slog"
	"slices"

	mqtt "github.com/eclipse/paho.mqtt.golang"
	"github.com/nats-io/nats.go"

	"vendloop/device/broker"
	"vendloop/platform/doctor"
	"vendloop/platform/loop"
)

// A cluster keeps working while most of its nodes do.
const fewestNodes = 3

// examineNATS answers its own temporary machine's login, so that it works before serve has started.
func examineNATS(ctx context.Context, config, anonymous broker.Config, server mqtt.Client) []doctor.Result {
	const reach = "check the addresses and the password in --nats-url, whose user must be in the system account"
	admin, err := dialNATS(config, slog.New(slog.DiscardHandler))
	if err != nil {
		return []doctor.Result{doctor.Fail(err.Error(), reach)}
	}
	defer admin.Close()
	nodes, err := admin.nodes(ctx)
	if err != nil {
		return []doctor.Result{doctor.Fail(err.Error(), reach)}
	}
	size := doctor.OK("%d nodes are up", len(nodes))
	if len(nodes) < fewestNodes {
		size = doctor.Warn(fmt.Sprintf("nodes that are up: %d, so the loss of one would stop the fleet", len(nodes)), "run three")
	}

	name, password := doctorPrefix+rand.Text(), rand.Text()
	if err := admin.answerLogins(config, name, func(login attempt) (string, error) {
		switch {
		case login.user == "":
			return "", nil
		case login.user == name && login.password == password:
			return fingerprintOf(password), nil
		default:
			return "", errNotMine
		}
	}, func(error) { /* the login fails, which is reported */ }); err != nil {
		return []doctor.Result{size, doctor.Fail(err.Error(), reach)}
	}
	return []doctor.Result{
		size, examineAnonymous(ctx, anonymous),
		examineMachine(ctx, anonymous, server, name, password, "use deploy/nats/nats.conf"),
		examineConnection(ctx, admin, anonymous, name, password),
	}
}

func examineConnection(ctx context.Context, admin *natsAdmin, anonymous broker.Config, name, password string) doctor.Result {
	lost := loop.NewSignal()
	machine := mqtt.NewClient(anonymous.ClientOptions().SetClientID(name).SetUsername(name).SetPassword(password).
		SetConnectionLostHandler(func(mqtt.Client, error) { lost.Wake() }))
	defer machine.Disconnect(0)
	err := broker.Await(ctx, machine.Connect())
	if err == nil {
		err = broker.Await(ctx, machine.Subscribe(broker.Topic(name, "command"), 1, nil))
	}
	var (
		connections []connection
		consumers   int
	)
	if err == nil {
		consumers, err = admin.consumers(ctx)
	}
	if err == nil {
		connections, err = admin.connections(ctx)
	}
	for _, c := range slices.DeleteFunc(connections, func(c connection) bool { return c.machine != name }) {
		err = admin.disconnect(ctx, c)
	}
	switch {
	case err != nil:
		return doctor.Fail("trying a machine's connection: "+err.Error(), seeBrokerDocs)
	case consumers > 0:
		return doctor.Fail("it runs a consumer for each subscription, which a fleet would overload", "keep the mappings of deploy/nats/nats.conf, and the version that docs/broker.md names")
	case !arrives(ctx, lost, broker.Timeout):
		return doctor.Fail("it did not disconnect a machine, as revoking needs", seeBrokerDocs)
	default:
		return doctor.OK("it runs no consumer for a machine, and disconnects one on request")
	}
}

// queueGroup tries the connection that carries commands and events: an event goes in over MQTT, and its answer comes back.
func (c deliveryCheck) queueGroup(ctx context.Context, client mqtt.Client) doctor.Result {
	const fix = "check --nats-url, and use deploy/nats/nats.conf"
	conn, err := c.config.DialNATSFleet(slog.New(slog.DiscardHandler))
	if err != nil {
		return doctor.Fail(err.Error(), fix)
	}
	defer conn.Close()
	// Not the topic for events, which a replica would take.
	question, answer, payload := broker.Topic(c.name, "planogram"), broker.Topic(c.name, "command"), []byte("{}")
	if _, err := conn.QueueSubscribe(broker.Subject(question), c.name, func(m *nats.Msg) { _ = conn.Publish(broker.Subject(answer), m.Data) }); err != nil {
		return doctor.Fail(err.Error(), fix)
	}
	if _, arrived := c.expect(ctx, client, answer, payload, func() error {
		return broker.Await(ctx, client.Publish(question, 1, false, payload))
	}); !arrived {
		return doctor.Fail("a message did not pass between MQTT and NATS's own protocol, as commands and results must", fix)
	}
	return doctor.OK("a message came back through a queue group")
}
