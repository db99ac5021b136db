package broker

import (
	"errors"
	"fmt"
	"log/slog"
	"net/url"
	"strings"
	"time"

	"github.com/nats-io/nats.go"
)

const (
	// LargestOnNATS is how many bytes of payload fit, with their headers, in the max_payload of deploy/nats.
	LargestOnNATS = 1_000_000

	// A node whose host dies closes no connection. It is left after this many pings, one a second, go unanswered.
	unansweredPings = 3
)

// IsNATS reports whether the broker is NATS.
func (c Config) IsNATS() bool { return c.NATSURL != "" }

// natsNodes returns the nodes' addresses without a user, and the one user that all of them name.
func (c Config) natsNodes() (nodes []string, system *url.Userinfo, err error) {
	for address := range strings.SplitSeq(c.NATSURL, ",") {
		node, err := url.Parse(strings.TrimSpace(address))
		if err != nil || node.Host == "" || node.Scheme != "tls" && node.Scheme != "nats" || passwordOf(node.User) == "" ||
			system != nil && system.String() != node.User.String() {
			return nil, nil, errors.New("--nats-url is not valid: expected tls://USER:PASSWORD@HOST:PORT for each node, with one user and commas between")
		}
		system, node.User = node.User, nil
		nodes = append(nodes, node.String())
	}
	return nodes, system, nil
}

func passwordOf(user *url.Userinfo) string {
	password, _ := user.Password()
	return password
}

// NATSPassword is the password in NATSURL.
func (c Config) NATSPassword() string {
	_, system, _ := c.natsNodes() // Check reports a bad URL
	return passwordOf(system)
}

// DialNATSSystem connects to the system account, as the user in NATSURL. The connection moves to another node by itself.
func (c Config) DialNATSSystem(log *slog.Logger) (*nats.Conn, error) {
	nodes, system, err := c.natsNodes()
	if err != nil {
		return nil, err
	}
	return c.dialNATS(nodes, system, log)
}

// DialNATSFleet likewise connects to the machines' account, as the user in URL.
func (c Config) DialNATSFleet(log *slog.Logger, options ...nats.Option) (*nats.Conn, error) {
	if err := c.Check(); err != nil {
		return nil, err
	}
	nodes, _, _ := c.natsNodes()
	address, _ := url.Parse(c.URL)
	return c.dialNATS(nodes, address.User, log, options...)
}

func (c Config) dialNATS(nodes []string, user *url.Userinfo, log *slog.Logger, options ...nats.Option) (*nats.Conn, error) {
	options = append(options,
		nats.UserInfo(user.Username(), passwordOf(user)), nats.IgnoreDiscoveredServers(),
		nats.Timeout(Timeout), nats.FlusherTimeout(Timeout), nats.PingInterval(time.Second), nats.MaxPingsOutstanding(unansweredPings),
		nats.MaxReconnects(-1), nats.ReconnectWait(ReconnectEvery), nats.IgnoreAuthErrorAbort(),
		nats.ReconnectBufSize(-1), // what cannot be sent now is dropped, so that nothing stale is sent later
		nats.ErrorHandler(func(_ *nats.Conn, _ *nats.Subscription, err error) { log.Warn("NATS reports an error", "error", err) }),
	)
	if c.TLS != nil {
		options = append(options, nats.Secure(c.TLS))
	}
	conn, err := nats.Connect(strings.Join(nodes, ","), options...)
	if err != nil {
		return nil, fmt.Errorf("connect to NATS: %w", err)
	}
	return conn, nil
}

var (
	toSubject = strings.NewReplacer("/", ".", ".", "//", "+", "*")
	toTopic   = strings.NewReplacer("//", ".", ".", "/")
)

// Subject is what NATS calls a topic or filter of the machine protocol.
func Subject(topic string) string { return toSubject.Replace(topic) }

// TopicOfSubject undoes Subject.
func TopicOfSubject(subject string) string { return toTopic.Replace(subject) }
