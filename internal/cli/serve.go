package cli

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/netip"
	"net/url"
	"runtime"
	"time"

	"vendloop/device/broker"
)

type databaseFlag struct {
	DatabaseURL string `name:"database-url" required:"" placeholder:"URL" help:"postgres://USER:PASSWORD@HOST:PORT/DATABASE"`
}

type serveCommand struct {
	databaseFlag
	RedisURL     string `name:"redis-url" required:"" placeholder:"URL" help:"redis://:PASSWORD@HOST:PORT/DB"`
	MQTTURL      string `name:"mqtt-url" required:"" placeholder:"URL" help:"tcp://USER:PASSWORD@HOST:PORT, or tls:// for TLS."`
	Listen       string `default:"127.0.0.1:8080" help:"Address to listen on."`
	PublicURL    string `name:"public-url" placeholder:"URL" help:"Base URL that providers call back; by default, the listen address."`
	BootstrapKey string `placeholder:"KEY" help:"An API key with every right, for first set-up."`

	MQTTCA         string `name:"mqtt-ca" placeholder:"PEM" help:"The CA that signed the broker's certificate, if it is a private one."`
	MQTTCert       string `name:"mqtt-cert" placeholder:"PEM" help:"A client certificate, if the broker asks for one."`
	MQTTKey        string `name:"mqtt-key" placeholder:"PEM" help:"That certificate's key."`
	NATSURL        string `name:"nats-url" placeholder:"URL" help:"If the broker is NATS: tls://USER:PASSWORD@NODE:4222 for each node, with commas between."`
	CredentialsKey string `placeholder:"SECRET" help:"Turns on machines' own credentials on Mosquitto or NATS, and is what their passwords derive from."`

	TrustedProxies []netip.Prefix `placeholder:"CIDR" help:"Proxies whose X-Forwarded-For is believed, with commas between."`
	DrainDelay     time.Duration  `default:"0s" help:"How long to go on serving after SIGTERM, with /readyz failing, so that a balancer notices; at most 5m."`

	ReconcileDatabaseURL string   `name:"reconcile-database-url" placeholder:"URL" help:"Keeps findings, tasks and rules in another database."`
	ReconcileLog         string   `placeholder:"FILE" help:"Appends reconciliation's JSON log here instead of to stderr."`
	AlertmanagerURL      []string `name:"alertmanager-url" placeholder:"URL" help:"Where alerts go: every instance, with commas between."`

	tuning
	providerFlags
}

// tuning is the part of serve's flags that the demo takes too.
type tuning struct {
	Currency    string `default:"CNY" help:"ISO 4217 code; fixed at first start."`
	TimeZone    string `default:"UTC" help:"IANA zone in which days are counted."`
	Connections int32  `default:"16" help:"Postgres connections; reconciliation uses up to 4 more."`

	HoldTTL         time.Duration `name:"hold-ttl" default:"2m" help:"How long an unpaid order holds stock."`
	CloseGrace      time.Duration `default:"10s" help:"How much longer it does while its provider does not answer."`
	RetryWindow     time.Duration `default:"24h" help:"How long the retry of an order gets a true answer; at least 15m."`
	RedisTimeout    time.Duration `default:"1s" help:"How long Redis may be silent before Postgres decides orders."`
	DispenseTimeout time.Duration `default:"1m" help:"From a command's first sending until silence counts as unknown."`
	VendMargin      time.Duration `default:"30s" help:"A vend's length plus clock skew; at most half the dispense timeout is used."`
	SilenceLimit    time.Duration `default:"10m" help:"How long a command that is out waits while its machine cannot be heard."`
	RedialGrace     time.Duration `default:"30s" help:"How long a machine has to resend its result once it can be heard again."`
	QueueTimeout    time.Duration `default:"2m" help:"How long a command may wait for its turn while its machine vends nothing."`
	PresenceGrace   time.Duration `default:"1m" help:"How long a machine's last status holds while the broker cannot confirm it."`
	PickupTTL       time.Duration `name:"pickup-ttl" default:"24h" help:"How long a ready order waits for its code before it is refunded."`
	BackorderTTL    time.Duration `name:"backorder-ttl" default:"72h" help:"How long a backorder waits for a restock before it is refunded."`

	SweepEvery    time.Duration `default:"10s" help:"Time between checks of the last 5 minutes."`
	FullPassEvery time.Duration `default:"1h" help:"Time between checks of everything."`
	FetchEvery    time.Duration `default:"15m" help:"Time between looks for statements that are due."`
	SecondLook    time.Duration `default:"30s" help:"How long a shortage must last before paid orders are compensated."`
	ProtectFor    time.Duration `default:"1m" help:"The least time that a failing slot refuses orders."`
	SlotsPerPass  int64         `default:"25000" help:"How many slots each check takes in turn, besides those that have changed."`

	PurgeEvery      time.Duration `default:"10m" help:"Time between purges of what has outlived its retention."`
	KeepRecordsDays int64         `default:"730" help:"How long staff's changes, resolved findings and full passes are kept; at least 30."`
	KeepAuditsDays  int64         `default:"400" help:"How long a DEX audit keeps its file and its slots' counters; at least 30."`
}

const (
	minConnections = 4
	minRetryWindow = 15 * time.Minute
	day            = 24 * time.Hour
	// The maximum, a century, means "keep for ever" and fits in a time.Duration.
	minKeepDays, maxKeepDays = 30, 36_500
	maxSlotsPerPass          = 1_000_000
	maxDrainDelay            = 5 * time.Minute
)

func (t tuning) check() (err error) {
	for _, limit := range []struct {
		flag       string
		value, min time.Duration
	}{
		{"hold-ttl", t.HoldTTL, time.Second},
		{"close-grace", t.CloseGrace, time.Second},
		{"retry-window", t.RetryWindow, minRetryWindow},
		{"redis-timeout", t.RedisTimeout, time.Second},
		{"dispense-timeout", t.DispenseTimeout, time.Second},
		{"vend-margin", t.VendMargin, time.Second},
		{"silence-limit", t.SilenceLimit, time.Second},
		{"redial-grace", t.RedialGrace, time.Second},
		{"queue-timeout", t.QueueTimeout, time.Second},
		{"presence-grace", t.PresenceGrace, time.Second},
		{"pickup-ttl", t.PickupTTL, time.Second},
		{"backorder-ttl", t.BackorderTTL, time.Second},
		{"sweep-every", t.SweepEvery, time.Second},
		{"full-pass-every", t.FullPassEvery, time.Second},
		{"fetch-every", t.FetchEvery, time.Second},
		{"second-look", t.SecondLook, time.Second},
		{"protect-for", t.ProtectFor, time.Second},
		{"purge-every", t.PurgeEvery, time.Second},
	} {
		if limit.value < limit.min {
			err = errors.Join(err, fmt.Errorf("--%s must be at least %s, not %s", limit.flag, limit.min, limit.value))
		}
	}
	for _, limit := range []struct {
		flag            string
		value, min, max int64
	}{
		{"slots-per-pass", t.SlotsPerPass, 1, maxSlotsPerPass},
		{"keep-records-days", t.KeepRecordsDays, minKeepDays, maxKeepDays},
		{"keep-audits-days", t.KeepAuditsDays, minKeepDays, maxKeepDays},
	} {
		if limit.value < limit.min || limit.value > limit.max {
			err = errors.Join(err, fmt.Errorf("--%s must be from %d to %d, not %d", limit.flag, limit.min, limit.max, limit.value))
		}
	}
	if t.Connections < minConnections {
		err = errors.Join(err, fmt.Errorf("--connections must be at least %d", minConnections))
	}
	return err
}

func (c *serveCommand) broker() (config broker.Config, err error) {
	config.URL, config.NATSURL = c.MQTTURL, c.NATSURL
	config.TLS, err = broker.LoadTLS(c.MQTTCA, c.MQTTCert, c.MQTTKey)
	return config, err
}

// With a live heap of a few megabytes, a rush would start the garbage collector dozens of times a second.
// This allocation raises its threshold, and uses no memory since it is never touched.
const heapBallast = 32 << 20

func (c *serveCommand) Run(ctx context.Context, log *slog.Logger, b build) error {
	defer runtime.KeepAlive(make([]byte, heapBallast))
	listener, err := listen(ctx, c.Listen)
	if err != nil {
		return err
	}
	return c.serve(ctx, listener, log, b)
}

func (c *serveCommand) serve(ctx context.Context, listener net.Listener, log *slog.Logger, b build) error {
	defer listener.Close()
	if c.PublicURL == "" {
		c.PublicURL = localURL(listener)
	}
	if u, err := url.Parse(c.PublicURL); err != nil || u.Host == "" || u.Scheme != "http" && u.Scheme != "https" {
		return errors.New("--public-url must start with http:// or https://")
	}
	if c.DrainDelay < 0 || c.DrainDelay > maxDrainDelay {
		return fmt.Errorf("--drain-delay must be from 0s to %s, not %s", maxDrainDelay, c.DrainDelay)
	}
	if err := c.check(); err != nil {
		return err
	}
	r := replica{build: b}
	defer r.close()
	if err := r.wire(ctx, c, log); err != nil {
		return err
	}
	return r.run(ctx, listener, c.DrainDelay)
}

func listen(ctx context.Context, address string) (net.Listener, error) {
	return new(net.ListenConfig).Listen(ctx, "tcp", address)
}

// localURL is where a process on this machine reaches a listener.
func localURL(listener net.Listener) string {
	if address, ok := listener.Addr().(*net.TCPAddr); ok && address.IP.IsUnspecified() {
		return fmt.Sprintf("http://127.0.0.1:%d", address.Port)
	}
	return "http://" + listener.Addr().String()
}
