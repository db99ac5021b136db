package credentials

import (
	"context"
	"crypto/rand"
	"fmt"
	"log/slog"
	"slices"

	mqtt "github.com/eclipse/paho.mqtt.golang"

	"vendloop/device/broker"
	"vendloop/platform/doctor"
	"vendloop/platform/loop"
)

// A cluster keeps working while most of its nodes do.
const fewestNodes = 3

// examineNATS answers its own temporary machine's login, so that it works before serve has started.
func examineNATS(ctx context.Context, config, anonymous broker.Config, server mqtt.Client) []doctor.Result {
	const reach = "check --nats-url, whose user must be in the system account"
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
		examineDisconnect(ctx, admin, anonymous, name, password),
	}
}

func examineDisconnect(ctx context.Context, admin *natsAdmin, anonymous broker.Config, name, password string) doctor.Result {
	lost := loop.NewSignal()
	machine := mqtt.NewClient(anonymous.ClientOptions().SetClientID(name).SetUsername(name).SetPassword(password).
		SetConnectionLostHandler(func(mqtt.Client, error) { lost.Wake() }))
	defer machine.Disconnect(0)
	err := broker.Await(ctx, machine.Connect())
	var connections []connection
	if err == nil {
		connections, err = admin.connections(ctx)
	}
	for _, c := range slices.DeleteFunc(connections, func(c connection) bool { return c.machine != name }) {
		err = admin.disconnect(ctx, c)
	}
	switch {
	case err != nil:
		return doctor.Fail("trying to disconnect a machine: "+err.Error(), seeBrokerDocs)
	case !arrives(ctx, lost):
		return doctor.Fail("it did not disconnect a machine, as revoking needs", seeBrokerDocs)
	default:
		return doctor.OK("it disconnects a machine on request")
	}
}
