package device

import (
	"net/url"
	"strings"
	"testing"

	mqtt "github.com/eclipse/paho.mqtt.golang"
	"github.com/stretchr/testify/require"

	"vendloop/device/broker"
	"vendloop/platform/devstack"
	"vendloop/sql/sqltest"
)

// The replica's MQTT connection can reach only the node that dies, which stands for an election that never ends.
func TestOnNATSAMachineGetsPlanogramsAndVendsThroughTheDeathOfAnotherNode(t *testing.T) {
	f := newFixture(t, noGrace)
	cluster, err := devstack.StartNATSCluster(t.Context(), "../deploy/nats")
	require.NoError(t, err)
	t.Cleanup(cluster.Close)
	at := func(node int) broker.Config {
		address, _ := url.Parse(cluster.Nodes[node].URL())
		address.User = cluster.Admin()
		return broker.Config{URL: address.String(), NATSURL: cluster.Setting("VENDLOOP_NATS_URL"), TLS: cluster.TLS}
	}
	f.config.Broker, f.replicas = at(0), nil
	f.Fleet = f.addReplica()
	sqltest.Eventually(t, nil, func() error {
		f.client = mqtt.NewClient(at(1).ClientOptions())
		return broker.Await(t.Context(), f.client.Connect())
	}, "the machine's connection")
	t.Cleanup(func() { f.client.Disconnect(0) })
	planograms := make(chan string, 1000)
	f.must(f.client.Subscribe(planogramTopic("m1"), 1, func(_ mqtt.Client, m mqtt.Message) { planograms <- string(m.Payload()) }))
	f.must(f.client.Subscribe(commandTopic("m1"), 1, f.receiveCommand))
	f.setOnline(true)

	require.NoError(t, f.link.retain(t.Context(), map[string][]byte{"m2": []byte(strings.Repeat(" ", 2*broker.LargestOnNATS))}), "one that NATS would hang up on")
	f.waitFor("a changed planogram", func() bool {
		require.NoError(t, f.link.retain(t.Context(), map[string][]byte{"m1": []byte("{}")}))
		return len(planograms) > 0
	})
	require.Equal(t, "{}", <-planograms)
	require.False(t, f.link.everLost.Load())

	queuedOnReturn := func() bool {
		f.db.MustExec("DELETE FROM outbox")
		f.planogramCheck.add("m1")
		require.NoError(t, f.checkPlanograms(t.Context()))
		return f.db.Count("outbox WHERE topic = 'device.planogram'") > 0
	}
	f.db.MustExec("INSERT INTO planograms (machine_id, version, digest) VALUES ('m1', 1, $1)", digest([]byte("{}")))
	sqltest.Eventually(t, false, queuedOnReturn, "an old planogram that the broker has")
	f.db.MustExec("UPDATE planograms SET version = $1", f.pg.Now().Unix())
	require.True(t, queuedOnReturn(), "the machine's own node may lack a recent one")

	cluster.Nodes[0].Kill()
	f.waitFor("the loss of the MQTT connection", func() bool { return !f.link.mqttUp() })
	id := f.sell()
	f.waitFor("the command", func() bool {
		f.db.MustExec("UPDATE commands SET resend_at = now() WHERE resend_at IS NOT NULL") // the first may have gone to the dead node
		return len(f.dispenses) > 0
	})
	require.Equal(t, id, (<-f.dispenses).ID)
	f.waitFor("the ack", func() bool {
		f.sendAs("m1", eventLevel, `{"type": "result", "outcome": "success", "id": "`+id.String()+`"}`)
		return len(f.acks) > 0
	})
	require.Equal(t, ackMessage{Type: "ack", ID: id.String()}, f.nextAck())
}
