package device

import (
	"errors"
	"fmt"
	"testing"
	"testing/synctest"
	"time"

	mqtt "github.com/eclipse/paho.mqtt.golang"
	"github.com/stretchr/testify/require"

	"vendloop/device/broker"
	"vendloop/platform/devstack"
	"vendloop/platform/ident"
	"vendloop/sql/sqltest"
)

func TestEachMachineHasOneOwnerAndASilentReplicaLosesItsShare(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const machines = 300
		a, b := newPartition(), newPartition()
		owned := func(p *partition) (n int) {
			for i := range machines {
				if p.owns(fmt.Sprint("m", i)) {
					n++
				}
			}
			return n
		}
		require.Equal(t, machines, owned(a), "with no announcements")
		for _, p := range []*partition{a, b} {
			p.record(a.self, true)
			p.record(b.self, true)
		}
		for i := range machines {
			require.NotEqual(t, a.owns(fmt.Sprint("m", i)), b.owns(fmt.Sprint("m", i)))
		}
		require.InDelta(t, machines/2, owned(a), machines/4)

		b.record(a.self, false)
		require.Equal(t, machines, owned(b), "after a has left")
		time.Sleep(announcementLife)
		a.record(a.self, true)
		time.Sleep(time.Nanosecond)
		require.Equal(t, machines, owned(a), "after b has fallen silent")
	})
}

// startBrokerWithoutSharing returns a Mosquitto that refuses vendloop every shared subscription.
func startBrokerWithoutSharing(t *testing.T) broker.Config {
	server, err := devstack.StartSecureMosquitto(t.Context(), "../deploy/mosquitto")
	if errors.Is(err, devstack.ErrNoPlugin) {
		t.Skip(err)
	}
	require.NoError(t, err)
	t.Cleanup(server.Close)
	config := broker.Config{URL: server.Setting("VENDLOOP_MQTT_URL"), TLS: server.TLS}
	// The broker disconnects a user whose roles change, so each try connects anew.
	sqltest.Eventually(t, nil, func() error {
		client := mqtt.NewClient(config.ClientOptions())
		defer client.Disconnect(broker.DisconnectGraceMS)
		if err := broker.Await(t.Context(), client.Connect()); err != nil {
			return err
		}
		if granted, err := broker.TrySubscribe(t.Context(), client, sharePrefix+eventFilter, 1, func(mqtt.Client, mqtt.Message) {}); !granted {
			return err
		}
		client.Publish("$CONTROL/dynamic-security/v1", 1, false, fmt.Sprintf(`{"commands": [
			{"command": "createRole", "rolename": "unshared", "acls": [{"acltype": "subscribePattern", "topic": "$share/#", "allow": false}]},
			{"command": "addClientRole", "username": %q, "rolename": "unshared", "priority": 100}]}`, server.Admin().Username())).WaitTimeout(time.Second)
		return errors.New("it still grants one")
	}, "the refusal of a shared subscription")
	return config
}

func TestReplicasStoreEveryEventWithoutSharedSubscriptions(t *testing.T) {
	f := newFixture(t, noGrace)
	f.config.Broker, f.replicas = startBrokerWithoutSharing(t), nil
	a, b := f.addReplica(), f.addReplica()
	f.client = mqtt.NewClient(f.config.Broker.ClientOptions())
	f.must(f.client.Connect())
	t.Cleanup(func() { f.client.Disconnect(0) })
	f.must(f.client.Subscribe(commandTopic("+"), 0, f.receiveCommand))
	f.waitFor("one owner", func() bool { return a.link.partition.owns("m1") != b.link.partition.owns("m1") })
	// The machine resends, as in the field, since a slow host can let an announcement expire.
	requireAck := func() {
		id := ident.Random()
		f.waitFor("the ack", func() bool {
			f.client.Publish(broker.Topic("m1", eventLevel), 0, false, resultFor(id))
			return len(f.acks) > 0 && (<-f.acks).ID == id.String()
		})
	}
	requireAck()

	owner := a
	if b.link.partition.owns("m1") {
		owner = b
	}
	other := map[*Fleet]*Fleet{a: b, b: a}[owner]
	f.replicas = []*Fleet{other} // the owner announces itself no more
	f.waitFor("the handover", func() bool { return !owner.link.partition.owns("m1") && other.link.partition.owns("m1") })
	requireAck()
}

func TestAStatusThatTheWildcardMissedIsAskedForByName(t *testing.T) {
	f := newFixture(t, noGrace)
	f.waitFor("the first scan", func() bool { _, needed := f.presence.needsScan(); return !needed })
	// As after a connection whose wildcard subscription brought no retained status.
	f.setLinked(false)
	f.setLinked(true)
	f.waitFor("the scan", func() bool { _, needed := f.presence.needsScan(); return !needed })
	f.waitFor("m1's status", func() bool { _, confirmed := f.presence.confirmedAt("m1"); return confirmed })
}
