// Package device owns machines, the MQTT link to them, their commands and their results.
//
// One command is out per machine. It is marked sent before it is published and resent under the
// same id until it is answered or its deadline passes. An event is acknowledged after its commit.
package device

import (
	"context"
	"fmt"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"vendloop/device/internal/db"
	"vendloop/outbox"
	"vendloop/platform/loop"
	"vendloop/platform/metrics"
	"vendloop/platform/pace"
	"vendloop/platform/postgres"
	"vendloop/platform/settings"
)

// Config is what a Fleet is built from.
type Config struct {
	Postgres *postgres.DB
	Outbox   *outbox.Outbox
	Log      *slog.Logger
	Settings *settings.Store
	Metrics  *metrics.Registry
	Broker   Broker
	Audits   AuditReceiver
	// DispenseTimeout runs from a command's first sending until silence counts as unknown.
	DispenseTimeout time.Duration
	// VendMargin is a vend's length plus clock skew: how long before that a command expires.
	VendMargin time.Duration
	// QueueTimeout is how long a command may wait for its turn.
	QueueTimeout time.Duration
	// PickupTTL is how long one may wait for its pickup code, and BackorderTTL for a restock.
	PickupTTL, BackorderTTL time.Duration
	// PresenceGrace is how long a machine's last known status holds while the broker cannot confirm it.
	PresenceGrace time.Duration
}

// AuditReceiver stores the audits that machines send.
type AuditReceiver interface {
	// Receive stores one audit, once per machine and id. A refusal is the ack's error; after an error, nothing is acknowledged.
	Receive(ctx context.Context, machine, id string, file []byte) (refusal string, err error)
}

// Fleet is every machine.
type Fleet struct {
	pg         *postgres.DB
	q          *db.Queries
	outbox     *outbox.Outbox
	log        *slog.Logger
	timing     timing
	link       *link
	presence   *presence
	events     chan event
	inspection inspection
	settings   *settings.Store
	pacer      pace.Pacer
	// Set while the rate holds commands back. Only the tick sends then, so that the oldest go first.
	rationed atomic.Bool
	tickedAt time.Time // the tick's alone

	firstSends, resends prometheus.Counter
	outcomes            *prometheus.CounterVec
}

// New returns a Fleet that has not connected yet.
func New(ctx context.Context, config Config) (*Fleet, error) {
	f := &Fleet{
		pg: config.Postgres, q: db.New(), outbox: config.Outbox, log: config.Log, settings: config.Settings,
		timing: newTiming(config), events: make(chan event, maxWaitingEvents), inspection: inspection{arrivals: map[string]struct{}{}},
	}
	f.measure(config.Metrics)
	lastKnown, err := f.q.OnlineMachines(ctx, f.pg)
	if err != nil {
		return nil, fmt.Errorf("read presence: %w", err)
	}
	f.presence = newPresence(lastKnown, config.PresenceGrace)
	f.link, err = newLink(config.Broker, config.Log, f.presence, f.receive)
	return f, err
}

// Run talks to the machines until ctx ends.
func (f *Fleet) Run(ctx context.Context) {
	var tasks sync.WaitGroup
	tasks.Go(func() { f.link.run(ctx) })
	tasks.Go(func() { f.storeEvents(ctx) })
	tasks.Go(func() {
		loop.Loop{Name: "presence", Every: time.Second, Wake: f.presence.changed, Pass: f.storePresence}.Run(ctx, f.log)
	})
	tasks.Go(func() { loop.Loop{Name: "commands", Every: tickEvery, Pass: f.tick}.Run(ctx, f.log) })
	tasks.Go(func() { loop.Loop{Name: "planograms", Every: inspectEvery, Pass: f.inspectPlanograms}.Run(ctx, f.log) })
	tasks.Wait()
}

// Linked reports whether this replica can reach the broker.
func (f *Fleet) Linked() bool { return f.link.up() }
