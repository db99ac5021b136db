package credentials

import (
	"cmp"
	"context"
	"crypto/rand"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"net/url"
	"strings"
	"sync/atomic"
	"time"

	mqtt "github.com/eclipse/paho.mqtt.golang"
	"github.com/eclipse/paho.mqtt.golang/packets"

	"vendloop/device/broker"
	"vendloop/platform/doctor"
	"vendloop/platform/each"
	"vendloop/platform/loop"
)

const (
	seeBrokerDocs = "set the broker up as docs/broker.md says"
	// Starts the id of the doctor's temporary machine.
	doctorPrefix = "doctor-"
)

// ExamineBroker checks for the doctor that a replica can use the broker, and what an anonymous client and a machine may do. It
// uses no real machine's topics, so it takes no event. With credentials on Mosquitto, it creates and deletes one user.
func ExamineBroker(ctx context.Context, config broker.Config, credentials bool) []doctor.Result {
	const reach = "check --mqtt-url, that the broker accepts this user, and --mqtt-ca if its certificate is from a private CA"
	if err := config.Check(); err != nil {
		return []doctor.Result{doctor.Fail(err.Error(), reach)}
	}
	address, _ := url.Parse(config.URL) // checked above
	results := examineTransport(address)
	client := mqtt.NewClient(config.ClientOptions())
	defer client.Disconnect(broker.DisconnectGraceMS)
	if err := broker.Await(ctx, client.Connect()); err != nil {
		return append(results, doctor.Fail(err.Error(), reach))
	}
	results = append(results, examineDelivery(ctx, config)...)

	address.User = nil
	anonymous := broker.Config{URL: address.String(), TLS: config.TLS}
	if config.IsNATS() {
		if !credentials {
			results = append(results, doctor.Fail(errNATSWithoutKey.Error(), "set it"))
		}
		return append(results, examineNATS(ctx, config, anonymous, client)...)
	}
	results = append(results, examineAnonymous(ctx, anonymous))
	if !credentials {
		return append(results, doctor.Warn("vendloop issues no credentials, so nothing shows that one machine cannot speak as another",
			"set --credentials-key on Mosquitto or NATS, or give another broker the rules in docs/broker.md"))
	}
	plugin, err := dialDynsec(ctx, config)
	if err != nil {
		return append(results, doctor.Fail(err.Error(), seeBrokerDocs))
	}
	defer plugin.close()
	return append(results, examineTopicAccess(ctx, plugin, anonymous, client), examineRoles(ctx, plugin))
}

func examineTransport(address *url.URL) []doctor.Result {
	if host := address.Hostname(); broker.Unencrypted(address.Scheme) && !strings.EqualFold(host, "localhost") && !net.ParseIP(host).IsLoopback() {
		return []doctor.Result{doctor.Warn("passwords and commands go to "+host+" unencrypted", "start --mqtt-url with tls://")}
	}
	return nil
}

func arrives(ctx context.Context, received loop.Signal, within time.Duration) bool {
	ctx, cancel := context.WithTimeout(ctx, within)
	defer cancel()
	select {
	case <-received:
		return true
	case <-ctx.Done():
		return false
	}
}

// isRefusal tells a broker's answer to a login from a connection that failed.
func isRefusal(err error) bool {
	return errors.Is(err, packets.ErrorRefusedNotAuthorised) || errors.Is(err, packets.ErrorRefusedBadUsernameOrPassword) || errors.Is(err, packets.ErrorRefusedIDRejected)
}

func examineAnonymous(ctx context.Context, anonymous broker.Config) doctor.Result {
	client := mqtt.NewClient(broker.Config{URL: anonymous.URL, TLS: withoutCertificate(anonymous.TLS)}.ClientOptions())
	defer client.Disconnect(broker.DisconnectGraceMS)
	switch err := broker.Await(ctx, client.Connect()); {
	case err == nil:
		return doctor.Warn("it lets anonymous clients in, which is for trials only", seeBrokerDocs)
	case isRefusal(err):
		return doctor.OK("it refuses anonymous clients")
	case anonymous.TLS != nil && len(anonymous.TLS.Certificates) > 0:
		return doctor.OK("it refuses a client with no certificate")
	default:
		return doctor.Warn("could not tell whether it lets anonymous clients in: "+err.Error(), seeBrokerDocs)
	}
}

// examineRoles checks real machines' roles, which may be older than the one that examineTopicAccess tries.
func examineRoles(ctx context.Context, plugin *dynsec) doctor.Result {
	switch outdated, err := plugin.outdatedRoles(ctx); {
	case err != nil:
		return doctor.Fail("reading machines' roles: "+err.Error(), seeBrokerDocs)
	case len(outdated) > 0:
		return doctor.Fail(
			fmt.Sprintf("the roles of %d machines, such as %s, lack a rule; on Mosquitto 2.1 they could join the shared subscription and take others' results", len(outdated), outdated[0]),
			"start or restart serve, which updates them; a large fleet takes minutes")
	default:
		return doctor.OK("every machine's role denies shared subscriptions")
	}
}

// examineTopicAccess creates a temporary machine, with the role that every machine gets.
func examineTopicAccess(ctx context.Context, plugin *dynsec, anonymous broker.Config, server mqtt.Client) doctor.Result {
	name, password := doctorPrefix+rand.Text(), rand.Text()
	if _, err := plugin.do(ctx, createUser(name, password, labelPrefix+"doctor")...); err != nil {
		return doctor.Fail(err.Error(), seeBrokerDocs)
	}
	result := examineMachine(ctx, anonymous, server, name, password, "use deploy/mosquitto/acl, and leave the plugin's default access as it was")
	if _, err := plugin.do(context.WithoutCancel(ctx), deleteUser(name)...); err != nil {
		return doctor.Fail("deleting a temporary machine: "+err.Error(), seeBrokerDocs)
	}
	return result
}

// examineMachine logs in as a temporary machine, and tries what it must not do.
func examineMachine(ctx context.Context, anonymous broker.Config, server mqtt.Client, name, password, fix string) doctor.Result {
	impostor := mqtt.NewClient(anonymous.ClientOptions().SetClientID(name + "-other").SetUsername(name).SetPassword(password))
	defer impostor.Disconnect(0)
	if err := broker.Await(ctx, impostor.Connect()); err == nil {
		return doctor.Fail("it lets a machine use another's client id, and so disconnect it", fix)
	} else if !isRefusal(err) {
		return doctor.Fail("could not tell whether a machine may use another's client id: "+err.Error(), seeBrokerDocs)
	}
	machine := mqtt.NewClient(anonymous.ClientOptions().SetClientID(name).SetUsername(name).SetPassword(password))
	defer machine.Disconnect(broker.DisconnectGraceMS)
	switch forbidden, err := findForbiddenAccess(ctx, server, machine, name); {
	case err != nil:
		return doctor.Fail("trying a machine's credentials: "+err.Error(), seeBrokerDocs)
	case forbidden != "":
		return doctor.Fail("it lets a machine "+forbidden, fix)
	default:
		return doctor.OK("it keeps a machine to its own topics")
	}
}

// findForbiddenAccess describes something that the machine could do and should not. The other machine does not exist.
func findForbiddenAccess(ctx context.Context, server, machine mqtt.Client, name string) (forbidden string, err error) {
	other := name + "-other"
	if err := broker.Await(ctx, machine.Connect()); err != nil {
		return "", err
	}
	if granted, err := broker.TrySubscribe(ctx, machine, "$share/"+name+"/"+broker.Topic(other, "event"), 1, nil); granted || err != nil {
		return "join a shared subscription, where it could take others' results", err
	}
	for _, filter := range []string{broker.Topic(other, "command"), broker.Topic(other, "#")} {
		if granted, err := broker.TrySubscribe(ctx, machine, filter, 1, nil); granted || err != nil {
			return "subscribe to others' topics", err
		}
	}
	var forged atomic.Bool
	received := loop.NewSignal()
	if err := cmp.Or(
		broker.Await(ctx, server.Subscribe(broker.Topic(other, "#"), 0, func(mqtt.Client, mqtt.Message) { forged.Store(true) })),
		broker.Await(ctx, server.Subscribe(broker.Topic(name, "status"), 0, func(mqtt.Client, mqtt.Message) { received.Wake() })),
	); err != nil {
		return "", err
	}
	// A denied publish gets a PUBACK too. The allowed one goes last, and QoS 0 keeps them in order, so by its arrival the others would have arrived.
	topics := []string{"status", "event", "heartbeat", "audit", "command", "planogram"}
	for _, topic := range append(each.Map(topics, func(level string) string { return broker.Topic(other, level) }), broker.Topic(name, "status")) {
		if err := broker.Await(ctx, machine.Publish(topic, 1, false, `{"online":false}`)); err != nil {
			return "", err
		}
	}
	if !arrives(ctx, received, broker.Timeout) {
		return "", errors.New("it cannot publish on its own topics")
	}
	if forged.Load() {
		return "publish on others' topics", nil
	}
	return "", nil
}

func withoutCertificate(config *tls.Config) *tls.Config {
	if config = config.Clone(); config != nil {
		config.Certificates = nil
	}
	return config
}
