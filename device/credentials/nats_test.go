package credentials

import (
	"log/slog"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"vendloop/device/broker"
	"vendloop/device/internal/registry"
	"vendloop/platform/devstack"
	"vendloop/platform/doctor"
	"vendloop/platform/ident"
	"vendloop/platform/postgres"
	"vendloop/sql/sqltest"
)

// One cluster serves all of these, since it takes seconds to elect its leaders.
func TestOnNATS(t *testing.T) {
	t.Parallel()
	cluster, err := devstack.StartNATSCluster(t.Context(), "../../deploy/nats")
	require.NoError(t, err)
	t.Cleanup(cluster.Close)
	for _, story := range []struct {
		name string
		run  func(*fixture)
	}{
		{"a machine may use only its own name and topics", natsKeepsAMachineToItself},
		{"rotating or revoking ends the password and its connection", natsCutsOffAnOldPassword},
		{"the will of a connection that a newer one replaced is not sent", natsDropsTheWillOfAReplacedConnection(cluster)},
		{"a password outlives its key", natsAcceptsAPasswordOfAnotherKey},
		{"a password that is newer than a restore stays connected until the review", natsSparesAPasswordInDoubt},
		{"a status that disagrees with the connections is repaired", natsRepairsStatuses},
		{"the doctor passes it without a replica", natsPassesTheDoctor},
	} {
		t.Run(story.name, func(t *testing.T) { story.run(newNATSFixture(t, cluster)) })
	}
	t.Run("a dead node is not counted", func(t *testing.T) {
		f := newNATSFixture(t, cluster)
		count := func() int { return f.nats.countNodes(t.Context()) }
		sqltest.Eventually(t, 3, count, "the nodes")
		cluster.Nodes[0].Kill()
		sqltest.Eventually(t, 2, count, "the nodes")
	})
}

// newNATSFixture is a Service on a cluster as deploy/nats sets it up. The machines m1, m2 and m1-x have credentials.
func newNATSFixture(t *testing.T, cluster *devstack.NATSCluster) *fixture {
	f := &fixture{t: t, db: sqltest.New(t), machines: broker.Config{URL: cluster.URL(), TLS: cluster.TLS}, passwords: map[string]string{}}
	f.db.MustExec("INSERT INTO machines (id, name) SELECT unnest('{m1,m2,m1-x}'::text[]), 'Machine'")
	f.config = Config{
		Postgres: f.db.DB, Log: slog.New(slog.DiscardHandler), Deployment: ident.Random(), Linked: func() bool { return false },
		Broker: broker.Config{URL: cluster.Setting("VENDLOOP_MQTT_URL"), NATSURL: cluster.Setting("VENDLOOP_NATS_URL"), TLS: cluster.TLS},
	}
	f.startOnNATS("first")
	f.rotate("m1", "m2", "m1-x")
	for _, node := range cluster.Nodes {
		sqltest.Eventually(t, nil, func() error {
			direct := *f
			direct.machines.URL = node.URL()
			c, err := direct.connect("m1-x", f.passwords["m1-x"], "m1-x", "")
			c.Disconnect(broker.DisconnectGraceMS)
			return err
		}, "a login at each node")
	}
	return f
}

func (f *fixture) startOnNATS(keyWord string) {
	var err error
	f.config.Key = strings.Repeat(keyWord, minKeyLength)
	f.Service, err = New(f.config)
	require.NoError(f.t, err)
	require.NoError(f.t, f.nats.connect(f.t.Context()))
	f.t.Cleanup(f.nats.disconnect)
}

// compare makes a pass in which the periodic comparison is due.
func (f *fixture) compare() {
	f.t.Helper()
	f.nats.compareAt = time.Time{}
	require.NoError(f.t, f.nats.pass(f.t.Context()))
}

// requireConnected makes a round trip, which a connection that the broker has closed fails.
func requireConnected(c *client, machine string) {
	c.t.Helper()
	require.True(c.t, c.subscribes(broker.Topic(machine, "command")))
}

func natsKeepsAMachineToItself(f *fixture) {
	t := f.t
	require.True(t, f.refuses("", "", "anonymous"))
	require.True(t, f.refuses("m1", "", "m1"), "no password")
	require.True(t, f.refuses("m2", f.passwords["m1"], "m2"), "another's name")
	require.True(t, f.refuses("m1", f.passwords["m1"], "m2"), "another's client id")
	require.True(t, f.refuses("_vendloop", f.passwords["m1"], "_vendloop"), "the server's name")
	f.db.MustExec("INSERT INTO machines (id, name) VALUES ('m.3', 'Machine')")
	_, err := f.Issue(t.Context(), registry.Attribution{}, "m.3", false)
	require.ErrorContains(t, err, "NATS refuses a client id with a dot")

	server, m1, other := f.loginAsServer(), f.login("m1", "vend/v1/m2/status"), f.login("m1-x", "")
	require.NoError(t, broker.Await(t.Context(), server.Subscribe("vend/v1/#", 0, nil)))
	for _, filter := range []string{
		"vend/v1/m2/command", "vend/v1/m2/planogram", "vend/v1/m1-x/command", "vend/v1/m1/event", "vend/v1/+/command", "vend/v1/#", "#", "$SYS/#",
		"vend/v1/*/command", "vend/v1/>", "$MQTT/msgs/#", "$MQTT/sub/#", "$JS/#", "$share/vendloop/vend/v1/+/event",
	} {
		require.False(t, m1.subscribes(filter), filter)
	}
	require.True(t, m1.subscribes("vend/v1/m1/command") && m1.subscribes("vend/v1/m1/planogram") && other.subscribes("vend/v1/m1-x/command"))
	for _, topic := range []string{"m2/status", "m2/event", "m1-x/event", "m2/command", "m1/command", "m1/planogram", "_replicas/x"} {
		m1.send("vend/v1/"+topic, "forged")
	}
	for _, level := range []string{"status", "event", "heartbeat", "audit"} {
		m1.send("vend/v1/m1/"+level, "{}")
		server.waitFor("vend/v1/m1/" + level)
	}
	server.send("vend/v1/m1-x/command", "other")
	server.send("vend/v1/m1/command", "yours")
	other.waitFor("vend/v1/m1-x/command other")
	require.NotContains(t, m1.waitFor("yours"), "other")

	f.revoke("m1") // its will is for another's topic
	f.compare()
	f.waitClosed(m1)
	other.send("vend/v1/m1-x/event", "last")
	require.NotContains(t, server.waitFor("vend/v1/m1-x/event last"), "forged")
}

func natsCutsOffAnOldPassword(f *fixture) {
	f.compare()
	require.Equal(f.t, Active, f.state("m1"))
	server, m2 := f.loginAsServer(), f.login("m2", "")
	require.True(f.t, server.subscribes("vend/v1/m1/status"))
	for _, step := range []struct {
		end  func()
		want State
	}{{func() { f.rotate("m1") }, Active}, {func() { f.revoke("m1") }, Revoked}} {
		m1, old := f.login("m1", "vend/v1/m1/status"), f.passwords["m1"]
		step.end()
		require.True(f.t, f.refuses("m1", old, "m1"), "before any pass")
		f.nats.compareAt = time.Now().Add(time.Hour)
		require.NoError(f.t, f.nats.pass(f.t.Context()))
		require.Equal(f.t, step.want, f.state("m1"))
		f.waitClosed(m1)
	}
	server.waitFor("vend/v1/m1/status forged")
	requireConnected(m2, "m2")
}

// A mobile link breaks unnoticed, and the machine comes back at another node. Its old will would put it offline.
func natsDropsTheWillOfAReplacedConnection(cluster *devstack.NATSCluster) func(*fixture) {
	return func(f *fixture) {
		server := f.loginAsServer()
		require.True(f.t, server.subscribes("vend/v1/m2/+"))
		f.machines.URL = cluster.Nodes[0].URL()
		old := f.login("m2", "vend/v1/m2/event")
		f.machines.URL = cluster.Nodes[1].URL()
		newer := f.login("m2", "")
		f.waitClosed(old)
		newer.send("vend/v1/m2/event", "last")
		require.NotContains(f.t, server.waitFor("event last"), "event forged")
		require.NoError(f.t, broker.Await(f.t.Context(), server.Publish("vend/v1/m2/event", 1, true, "")))
	}
}

func natsAcceptsAPasswordOfAnotherKey(f *fixture) {
	f.nats.disconnect()
	f.startOnNATS("another")
	require.True(f.t, f.refuses("m1", f.passwords["m2"], "m1"))
	f.login("m1", "")
}

func natsSparesAPasswordInDoubt(f *fixture) {
	m1, m2 := f.login("m1", ""), f.login("m2", "")
	f.db.MustExec("UPDATE machine_credentials SET nonce = 'older', fingerprint = 'older' WHERE machine_id <> 'm1-x'")
	require.NoError(f.t, f.pg.Tx(f.t.Context(), func(tx *postgres.Tx) error { return Doubt(f.t.Context(), tx) }))
	f.revoke("m2")
	f.compare()
	f.waitClosed(m2)
	requireConnected(m1, "m1")

	require.NoError(f.t, f.pg.Tx(f.t.Context(), func(tx *postgres.Tx) error { return Trust(f.t.Context(), tx) }))
	f.compare()
	f.waitClosed(m1)
}

func natsRepairsStatuses(f *fixture) {
	server, offline, sound := f.loginAsServer(), f.login("m1", ""), f.login("m1-x", "")
	require.NoError(f.t, broker.Await(f.t.Context(), server.Subscribe("vend/v1/+/status", 0, nil)))
	f.db.MustExec("UPDATE machines SET online = id <> 'm1'")
	f.compare()
	requireConnected(offline, "m1") // once is no proof: its status may be on its way

	f.compare()
	f.waitClosed(offline)
	for range goneAfter - silentAfter {
		f.compare()
	}
	require.NotContains(f.t, server.waitFor("vend/v1/m2/status \n"), "m1-x/status \n")
	requireConnected(sound, "m1-x")
}

func natsPassesTheDoctor(f *fixture) {
	f.nats.disconnect()
	var found []string
	for _, result := range ExamineBroker(f.t.Context(), f.config.Broker, true) {
		require.Equal(f.t, doctor.Passed, result.Verdict, result.Found)
		found = append(found, result.Found)
	}
	require.Subset(f.t, found, []string{"3 nodes are up", "it sends a will", "it keeps a machine to its own topics", "it runs no consumer for a machine, and disconnects one on request"})
}
