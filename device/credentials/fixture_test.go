package credentials

import (
	"errors"
	"fmt"
	"log/slog"
	"net/url"
	"strings"
	"sync"
	"testing"

	mqtt "github.com/eclipse/paho.mqtt.golang"
	"github.com/eclipse/paho.mqtt.golang/packets"
	"github.com/stretchr/testify/require"

	"vendloop/device/broker"
	"vendloop/device/internal/registry"
	"vendloop/platform/devstack"
	"vendloop/platform/ident"
	"vendloop/sql/sqltest"
)

func TestMain(m *testing.M) { sqltest.Main(m) }

// fixture is a Service on Mosquitto as deploy/mosquitto sets it up. The machines m1 to m3 have credentials.
type fixture struct {
	*Service
	t      *testing.T
	db     *sqltest.DB
	server *devstack.SecureBroker
	// Where machines connect.
	machines  broker.Config
	config    Config
	passwords map[string]string
}

func newFixture(t *testing.T) *fixture {
	t.Parallel()
	server, err := devstack.StartSecureMosquitto(t.Context(), "../../deploy/mosquitto")
	if errors.Is(err, devstack.ErrNoPlugin) {
		t.Skip(err)
	}
	require.NoError(t, err)
	t.Cleanup(server.Close)
	f := &fixture{t: t, db: sqltest.New(t), server: server, machines: broker.Config{URL: server.URL(), TLS: server.TLS}, passwords: map[string]string{}}
	f.db.MustExec("INSERT INTO machines (id, name) SELECT unnest('{m1,m2,m3,vendloop}'::text[]), 'Machine'")
	f.config = Config{
		Postgres: f.db.DB, Log: slog.New(slog.DiscardHandler), Deployment: ident.Random(), Linked: func() bool { return false },
		Broker: broker.Config{URL: strings.Replace(server.URL(), "://", "://"+server.Admin().String()+"@", 1), TLS: server.TLS},
	}
	f.useKey("first")
	f.rotate("m1", "m2", "m3")
	f.sync()
	return f
}

// useKey replaces the Service, as a restart under that key would.
func (f *fixture) useKey(word string) {
	var err error
	f.config.Key = strings.Repeat(word, minKeyLength)
	f.Service, err = New(f.config)
	require.NoError(f.t, err)
	f.t.Cleanup(f.syncer.disconnect)
}

func (f *fixture) rotate(machines ...string) {
	logins, err := f.IssueMany(f.t.Context(), registry.Attribution{}, machines, true)
	require.NoError(f.t, err)
	for _, login := range logins {
		require.Equal(f.t, Pending, login.State)
		f.passwords[login.Username] = login.Password
	}
}

func (f *fixture) revoke(machine string) {
	credential, err := f.Revoke(f.t.Context(), registry.Attribution{}, machine)
	require.NoError(f.t, err)
	require.Equal(f.t, Revoking, credential.State)
}

// sync makes one pass. It retries, since the first after a restart of the broker may use the old connection.
func (f *fixture) sync() {
	f.t.Helper()
	sqltest.Eventually(f.t, nil, func() error { return f.syncer.pass(f.t.Context()) }, "a pass")
}

// restart starts the broker again, and waits until the Service has lost its connection to the old one.
func (f *fixture) restart() {
	require.NoError(f.t, f.server.Restart(f.t.Context()))
	if plugin := f.syncer.plugin; plugin != nil {
		f.waitClosed(plugin.client)
	}
}

func (f *fixture) waitClosed(c mqtt.Client) {
	f.t.Helper()
	sqltest.Eventually(f.t, false, c.IsConnectionOpen, "whether the connection is open")
}

func (f *fixture) state(machine string) State {
	credential, err := f.Get(f.t.Context(), machine)
	require.NoError(f.t, err)
	return credential.State
}

// client is a connection that records each message it receives, as a line with the topic and the payload.
type client struct {
	mqtt.Client
	t     *testing.T
	mu    sync.Mutex
	lines string
	qos   byte
}

func (f *fixture) connect(user, password, clientID, willTopic string) (*client, error) {
	c := &client{t: f.t, qos: 1}
	options := f.machines.ClientOptions().SetUsername(user).SetPassword(password).SetClientID(clientID).
		SetDefaultPublishHandler(func(_ mqtt.Client, m mqtt.Message) {
			c.mu.Lock()
			defer c.mu.Unlock()
			c.lines += fmt.Sprintln(m.Topic(), string(m.Payload()))
		})
	if willTopic != "" {
		options.SetWill(willTopic, "forged", 1, true)
	}
	c.Client = mqtt.NewClient(options)
	f.t.Cleanup(func() { c.Disconnect(0) })
	return c, broker.Await(f.t.Context(), c.Connect())
}

func (f *fixture) login(machine, willTopic string) *client {
	f.t.Helper()
	return f.mustConnect(machine, f.passwords[machine], machine, willTopic)
}

// mustConnect tries again after anything but a refusal, since NATS hangs up on a client id that was replaced in the last second.
func (f *fixture) mustConnect(user, password, clientID, willTopic string) (c *client) {
	f.t.Helper()
	sqltest.Eventually(f.t, nil, func() (err error) {
		c, err = f.connect(user, password, clientID, willTopic)
		require.False(f.t, isRefusal(err), "%s is refused", user)
		return err
	}, "a connection")
	return c
}

func (f *fixture) loginAsServer() *client {
	address, _ := url.Parse(f.config.Broker.URL)
	password, _ := address.User.Password()
	c := f.mustConnect(address.User.Username(), password, "observer", "")
	if f.config.Broker.IsNATS() {
		c.qos = 0
	}
	return c
}

func (f *fixture) refuses(user, password, clientID string) bool {
	c, err := f.connect(user, password, clientID, "")
	c.Disconnect(0)
	return errors.Is(err, packets.ErrorRefusedNotAuthorised)
}

func (c *client) subscribes(filter string) bool {
	granted, err := broker.TrySubscribe(c.t.Context(), c, filter, c.qos, nil)
	require.NoError(c.t, err)
	return granted
}

func (c *client) send(topic, payload string) {
	require.NoError(c.t, broker.Await(c.t.Context(), c.Publish(topic, c.qos, false, payload)))
}

// waitFor returns all that has been received, once that includes the text.
func (c *client) waitFor(text string) (lines string) {
	c.t.Helper()
	sqltest.Eventually(c.t, true, func() bool {
		c.mu.Lock()
		defer c.mu.Unlock()
		lines = c.lines
		return strings.Contains(lines, text)
	}, "a message with "+text)
	return lines
}
