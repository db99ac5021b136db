package credentials

import (
	"context"
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	mqtt "github.com/eclipse/paho.mqtt.golang"
	"golang.org/x/time/rate"

	"vendloop/device/broker"
	"vendloop/device/credentials/internal/db"
	"vendloop/platform/each"
	"vendloop/platform/loop"
	"vendloop/platform/postgres"
)

const (
	changesPerPass          = 10_000
	compareConnectionsEvery = 15 * time.Second
	// Bounds how many machines one comparison sends to reconnect, should Postgres only be behind with their statuses.
	maxReconnects = 200
	// How many comparisons in a row must find a mismatch. A dead node's machines get time to reconnect, since
	// clearing the status of one that is just returning would leave it offline.
	silentAfter, goneAfter = 2, 4
)

// mismatch is a machine that is online with no connection, which is then zero, or offline with one.
type mismatch struct {
	connection connection
	times      int
}

// natsSyncer answers NATS's questions about logins, and makes its connections agree with Postgres. NATS stores no users.
type natsSyncer struct {
	pg         *postgres.DB
	q          *db.Queries
	log        *slog.Logger
	logLimiter rate.Sometimes
	broker     broker.Config
	key        string
	changed    loop.Signal

	admin     atomic.Pointer[natsAdmin]
	compareAt time.Time
	// By machine, as of the last comparison.
	mismatched map[string]mismatch
}

func newNATSSyncer(config Config, changed loop.Signal) *natsSyncer {
	return &natsSyncer{
		pg: config.Postgres, q: db.New(), log: config.Log, logLimiter: rate.Sometimes{Interval: 10 * time.Second},
		broker: config.Broker, key: config.Key, changed: changed,
	}
}

func (s *natsSyncer) run(ctx context.Context) {
	defer s.disconnect()
	loop.Loop{Name: "credentials", Every: time.Second, Wake: s.changed, Pass: func(passCtx context.Context) error {
		if err := s.connect(ctx); err != nil {
			return err
		}
		return s.pass(passCtx)
	}}.Run(ctx, s.log)
}

// connect starts answering logins, until ctx ends.
func (s *natsSyncer) connect(ctx context.Context) error {
	if admin := s.admin.Load(); admin != nil && !admin.IsClosed() {
		return nil
	}
	admin, err := dialNATS(s.broker, s.log)
	if err != nil {
		return err
	}
	s.admin.Store(admin)
	err = admin.answerLogins(s.broker, "vendloop", func(login attempt) (string, error) { return s.checkLogin(ctx, login) }, func(err error) {
		s.logLimiter.Do(func() { s.log.Warn("could not check a login; its machine will try again", "error", err) })
	})
	if err != nil {
		s.disconnect()
	}
	return err
}

func (s *natsSyncer) disconnect() {
	if admin := s.admin.Swap(nil); admin != nil {
		admin.Close()
	}
}

// countNodes returns how many nodes this replica can answer logins for.
func (s *natsSyncer) countNodes(ctx context.Context) int {
	admin := s.admin.Load()
	if admin == nil {
		return 0
	}
	nodes, _ := admin.nodes(ctx) // after an error it has those that are known to be up
	return len(nodes)
}

func (s *natsSyncer) pass(ctx context.Context) error {
	return s.pg.Exclusively(ctx, "credentials", func(ctx context.Context) error {
		changes, err := s.q.UnsyncedCredentials(ctx, s.pg, changesPerPass)
		if err != nil {
			return err
		}
		// A machine's first credentials end no connection. The periodic comparison catches a login that was under way
		// during a change, and a node that was out of reach.
		due := time.Now().After(s.compareAt)
		var connected []connection
		if due || slices.ContainsFunc(changes, func(row db.MachineCredential) bool { return row.Version > 1 }) {
			if connected, err = s.disconnectRevoked(ctx); err != nil {
				return err
			}
		}
		if len(changes) > 0 {
			machines := each.Map(changes, func(row db.MachineCredential) string { return row.MachineID })
			if err := s.q.MarkAllSynced(ctx, s.pg, machines, each.Map(changes, func(row db.MachineCredential) int64 { return row.Version })); err != nil {
				return err
			}
			s.changed.Wake() // there may be more
		}
		if !due {
			return nil
		}
		if s.compareAt.IsZero() {
			if err := s.warnOfDots(ctx); err != nil {
				return err
			}
		}
		s.compareAt = time.Now().Add(compareConnectionsEvery)
		return s.repairStatuses(ctx, connected)
	})
}

// warnOfDots is for a fleet that has moved from Mosquitto.
func (s *natsSyncer) warnOfDots(ctx context.Context) error {
	machines, err := s.q.MachinesWithDots(ctx, s.pg)
	if len(machines) > 0 {
		s.log.Error("NATS refuses a client id with a dot, so these machines cannot connect", "machines", machines)
	}
	return err
}

// disconnectRevoked closes the connections whose password is no longer valid, and returns the others.
func (s *natsSyncer) disconnectRevoked(ctx context.Context) (valid []connection, err error) {
	if err := s.q.ApplyRestoreReview(ctx, s.pg); err != nil {
		return nil, err
	}
	connections, err := s.admin.Load().connections(ctx)
	if err != nil {
		return nil, err
	}
	// Read after the connections, so that no password in them is newer than its row.
	rows, err := s.q.CredentialsOf(ctx, s.pg, each.Map(connections, func(c connection) string { return c.machine }))
	if err != nil {
		return nil, err
	}
	inDoubt, err := s.q.AnyInDoubt(ctx, s.pg)
	if err != nil {
		return nil, err
	}
	stored := each.Index(rows, func(row db.MachineCredential) string { return row.MachineID })
	for _, c := range connections {
		row, known := stored[c.machine]
		switch {
		case row.Fingerprint == c.fingerprint && row.RevokedAt == nil:
			valid = append(valid, c)
		case inDoubt && row.Fingerprint != c.fingerprint && (!known || row.DoubtedVersion == row.Version):
			valid = append(valid, c) // its password is newer than a restored database; it stays until the review
		case !known && strings.HasPrefix(c.machine, doctorPrefix):
		default:
			if err := s.admin.Load().disconnect(ctx, c); err != nil {
				return nil, err
			}
		}
	}
	return valid, nil
}

// repairStatuses corrects the statuses that keep disagreeing with the connections. A node that dies sends no
// wills, so its machines stay online. And NATS drops a retained status that it cannot store during an election,
// so a connected machine can count as offline. That one is disconnected, and sends its status again.
func (s *natsSyncer) repairStatuses(ctx context.Context, connections []connection) error {
	before := s.mismatched
	s.mismatched = nil
	machines, err := s.q.OnlineMachines(ctx, s.pg)
	if err != nil {
		return err
	}
	online := each.Index(machines, func(machine string) string { return machine })
	connected := each.Index(connections, func(c connection) string { return c.machine })
	var (
		now    = map[string]mismatch{}
		gone   []string
		silent []connection
	)
	count := func(machine string, c connection) int {
		found := mismatch{c, 1}
		if earlier := before[machine]; earlier.connection == c {
			found.times += earlier.times
		}
		now[machine] = found
		return found.times
	}
	for _, machine := range machines {
		if _, is := connected[machine]; !is && count(machine, connection{}) >= goneAfter {
			gone = append(gone, machine)
		}
	}
	for machine, c := range connected {
		if _, is := online[machine]; !is && count(machine, c) >= silentAfter && len(silent) < maxReconnects {
			silent = append(silent, c)
		}
	}
	s.mismatched = now
	if len(gone)+len(silent) > 0 {
		s.log.Warn("machines' statuses differ from the broker's connections", "online_but_gone", len(gone), "connected_but_offline", len(silent))
	}
	if err := s.clearStatuses(ctx, gone); err != nil {
		return fmt.Errorf("clear statuses: %w", err)
	}
	for _, c := range silent {
		if err := s.admin.Load().disconnect(ctx, c); err != nil {
			return err
		}
	}
	return nil
}

func (s *natsSyncer) clearStatuses(ctx context.Context, machines []string) error {
	if len(machines) == 0 {
		return nil
	}
	client := mqtt.NewClient(s.broker.ClientOptions().SetWriteTimeout(broker.Timeout))
	defer client.Disconnect(broker.DisconnectGraceMS)
	if err := broker.Await(ctx, client.Connect()); err != nil {
		return err
	}
	// The list ages while this runs, and a machine that is back meanwhile would have its new status cleared.
	deadline := time.Now().Add(broker.Timeout)
	for _, machine := range machines {
		if err := broker.Await(ctx, client.Publish(broker.Topic(machine, "status"), 1, true, "")); err != nil || time.Now().After(deadline) {
			return err
		}
	}
	return nil
}
