// Package credentials issues and revokes machines' passwords, and has the broker enforce them: it keeps Mosquitto's
// users in sync, or answers NATS's question about each login.
//
// Postgres is the authority. A password derives from a key and a stored nonce, and is itself never stored.
package credentials

import (
	"cmp"
	"context"
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"time"

	"vendloop/device/broker"
	"vendloop/device/credentials/internal/db"
	"vendloop/device/internal/registry"
	"vendloop/platform/access"
	"vendloop/platform/each"
	"vendloop/platform/ident"
	"vendloop/platform/loop"
	"vendloop/platform/metrics"
	"vendloop/platform/msg"
	"vendloop/platform/pace"
	"vendloop/platform/page"
	"vendloop/platform/postgres"
	"vendloop/platform/refusal"
)

const (
	// MaxIssued is how many machines one request may issue credentials for.
	MaxIssued = 500

	minKeyLength     = 32
	passwordBytes    = 20
	fingerprintBytes = 8
	revocationPrefix = "machine:"
	// How long a request waits for its change to reach the broker.
	syncWait      = 3 * time.Second
	syncPollEvery = 25 * time.Millisecond
)

var errOff = refusal.New(refusal.Unsupported, "credentials.off", "machines' credentials are off; start serve with --credentials-key")

var errNATSWithoutKey = errors.New("--nats-url needs --credentials-key, or no machine could log in")

// State is whether a machine has credentials, and whether the broker has them yet.
type State string

// The states of a machine's credentials.
const (
	None State = "none"
	// Pending and Revoking are stored in Postgres and not yet synced to the broker.
	Pending  State = "pending"
	Active   State = "active"
	Revoking State = "revoking"
	Revoked  State = "revoked"
	// NameTaken means that the broker has a user with the machine's id, which this deployment did not create.
	NameTaken State = "name_taken"
	// KeyChanged means that the broker lacks the credentials, and that they were issued under another key.
	KeyChanged State = "key_changed"
)

var states = []State{None, Pending, Active, Revoking, Revoked, NameTaken, KeyChanged}

// Credential is a machine's credentials without the password.
type Credential struct {
	Machine   string     `json:"machine"`
	State     State      `json:"state" doc:"none, pending, active, revoking, revoked, name_taken or key_changed."`
	IssuedAt  *time.Time `json:"issued_at,omitempty"`
	RevokedAt *time.Time `json:"revoked_at,omitempty"`
}

// Login is new credentials with the password, which is shown only once.
type Login struct {
	Credential
	Username string `json:"username" doc:"The machine's id, which must be its MQTT client id too."`
	Password string `json:"password" doc:"Shown only now."`
}

func credentialOf(row db.MachineCredential) Credential {
	return Credential{row.MachineID, State(row.State), &row.IssuedAt, row.RevokedAt}
}

// CheckKey refuses a key that is set and too short.
func CheckKey(key string) error {
	if key != "" && len(key) < minKeyLength {
		return fmt.Errorf("--credentials-key must be at least %d characters, such as the output of `openssl rand -hex 32`", minKeyLength)
	}
	return nil
}

// derivePassword lets a password be sent to the broker again without being stored. Mosquitto takes no hash in its place.
func derivePassword(key, machine, nonce string) string {
	mac := hmac.New(sha256.New, []byte(key))
	mac.Write([]byte(machine + "/" + nonce))
	return hex.EncodeToString(mac.Sum(nil)[:passwordBytes])
}

func fingerprintOf(password string) string {
	sum := sha256.Sum256([]byte(password))
	return hex.EncodeToString(sum[:fingerprintBytes])
}

// revocationOf returns a password's id in access.Revocations.
func revocationOf(fingerprint string) string { return revocationPrefix + fingerprint }

// Config is what a Service is built from.
type Config struct {
	Postgres    *postgres.DB
	Log         *slog.Logger
	Broker      broker.Config
	Deployment  ident.ID
	Revocations *access.Revocations
	// Key is what passwords derive from. If it is empty, none are issued.
	Key string
	// Linked reports whether the broker is reachable, and so whether a request should wait for it.
	Linked func() bool
}

// Service is every machine's credentials.
type Service struct {
	pg          *postgres.DB
	q           *db.Queries
	revocations *access.Revocations
	linked      func() bool
	key         string // empty while credentials are off
	changed     loop.Signal
	// While credentials are on, one of these is set.
	syncer *syncer
	nats   *natsSyncer
}

// New returns a Service that has not connected to the broker yet.
func New(config Config) (*Service, error) {
	s := &Service{pg: config.Postgres, q: db.New(), revocations: config.Revocations, linked: config.Linked, key: config.Key, changed: loop.NewSignal()}
	switch {
	case config.Broker.IsNATS() && config.Key == "":
		return nil, errNATSWithoutKey
	case config.Broker.IsNATS():
		s.nats = newNATSSyncer(config, s.changed)
	case config.Key != "":
		s.syncer = newSyncer(config, s.changed)
	}
	return s, CheckKey(config.Key)
}

// Run keeps the broker in sync until ctx ends. It returns at once if credentials are off.
func (s *Service) Run(ctx context.Context) {
	if s.nats != nil {
		s.nats.run(ctx)
	} else if s.syncer != nil {
		s.syncer.run(ctx)
	}
}

// Measure adds the number of NATS nodes to the registry, if the broker is NATS.
func (s *Service) Measure(registry *metrics.Registry) {
	nodes := metrics.NewGauge("broker_nodes", "NATS nodes that this replica reaches.")
	registry.OnScrape(func(ctx context.Context, scrape metrics.Scrape) {
		if s.nats != nil {
			scrape.Set(nodes, float64(s.nats.countNodes(ctx)))
		}
	})
}

// Enabled reports whether this replica issues credentials.
func (s *Service) Enabled() bool { return s.key != "" }

func (s *Service) wakeSyncer(context.Context) { s.changed.Wake() }

// Issue gives one machine new credentials. Unless replace is set, it refuses a machine that has
// some; otherwise those stop working, and its connection is cut.
func (s *Service) Issue(ctx context.Context, who registry.Attribution, machine string, replace bool) (Login, error) {
	logins, err := s.IssueMany(ctx, who, []string{machine}, replace)
	if err != nil {
		return Login{}, err
	}
	login := logins[0]
	login.Credential = s.AwaitBroker(ctx, login.Credential)
	return login, nil
}

// IssueMany is Issue for several machines in one transaction. It does not wait for the broker.
func (s *Service) IssueMany(ctx context.Context, who registry.Attribution, machines []string, replace bool) (logins []Login, err error) {
	if len(machines) == 0 || len(machines) > MaxIssued {
		return nil, refusal.Of("machines", refusal.Invalid, "credentials.machine_count", "must name 1 to %d machines, not %d", MaxIssued, len(machines))
	}
	machines = slices.Compact(slices.Sorted(slices.Values(machines)))
	if err := cmp.Or(who.Check(), cmp.Or(each.Map(machines, func(id string) error { return ident.CheckName("machine", id) })...)); err != nil {
		return nil, err
	}
	if !s.Enabled() {
		return nil, errOff
	}
	err = s.pg.Tx(ctx, func(tx *postgres.Tx) error {
		if err := registry.LockInService(ctx, tx, machines...); err != nil {
			return err
		}
		logins, err = s.issue(ctx, tx, who, machines, replace)
		return err
	})
	return logins, err
}

// RotateLocked replaces the credentials of a machine that tx has locked. It returns nil if credentials are off.
func (s *Service) RotateLocked(ctx context.Context, tx *postgres.Tx, who registry.Attribution, machine string) (*Login, error) {
	if !s.Enabled() {
		return nil, nil
	}
	logins, err := s.issue(ctx, tx, who, []string{machine}, true)
	if err != nil {
		return nil, err
	}
	return &logins[0], nil
}

// issue stores new credentials for locked machines.
func (s *Service) issue(ctx context.Context, tx *postgres.Tx, who registry.Attribution, machines []string, replace bool) ([]Login, error) {
	if i := slices.IndexFunc(machines, func(id string) bool { return strings.Contains(id, ".") }); i >= 0 && s.nats != nil {
		return nil, refusal.New(refusal.Unsupported, "credentials.dot", "machine %s could not connect, since NATS refuses a client id with a dot; give it an id without one", msg.Machine(machines[i]))
	}
	earlier, err := s.q.CredentialsOf(ctx, tx, machines)
	if err != nil {
		return nil, err
	}
	earlier = slices.DeleteFunc(earlier, func(row db.MachineCredential) bool { return row.RevokedAt != nil })
	rotated := each.Map(earlier, func(row db.MachineCredential) string { return row.MachineID })
	if len(rotated) > 0 && !replace {
		return nil, refusal.New(refusal.WrongState, "credentials.exist", "machine %s already has credentials; rotate them to get new ones", msg.Machine(rotated[0]))
	}
	if err := s.revocations.Add(ctx, tx, each.Map(earlier, func(row db.MachineCredential) string { return revocationOf(row.Fingerprint) })...); err != nil {
		return nil, err
	}
	var first, nonces, fingerprints []string
	for _, id := range machines {
		nonce := rand.Text()
		nonces, fingerprints = append(nonces, nonce), append(fingerprints, fingerprintOf(derivePassword(s.key, id, nonce)))
		if !slices.Contains(rotated, id) {
			first = append(first, id)
		}
	}
	rows, err := s.q.PutCredentials(ctx, tx, machines, nonces, fingerprints)
	if err != nil {
		return nil, err
	}
	tx.AfterCommit(s.wakeSyncer)
	logins := each.Map(rows, func(row db.MachineCredential) Login {
		return Login{credentialOf(row), row.MachineID, derivePassword(s.key, row.MachineID, row.Nonce)}
	})
	return logins, cmp.Or(registry.AddHistory(ctx, tx, registry.CredentialsIssued, who, first...), registry.AddHistory(ctx, tx, registry.CredentialsRotated, who, rotated...))
}

// Revoke revokes a machine's credentials and disconnects it. If the broker is unreachable, that happens once it is back.
func (s *Service) Revoke(ctx context.Context, who registry.Attribution, machine string) (Credential, error) {
	if err := who.Check(); err != nil {
		return Credential{}, err
	}
	if !s.Enabled() {
		return Credential{}, errOff
	}
	if err := s.pg.Tx(ctx, func(tx *postgres.Tx) error {
		if _, err := registry.Lock(ctx, tx, machine); err != nil {
			return err
		}
		return s.RevokeLocked(ctx, tx, who, machine)
	}); err != nil {
		return Credential{}, err
	}
	credential, err := s.Get(ctx, machine)
	return s.AwaitBroker(ctx, credential), err
}

// RevokeLocked revokes the credentials, if any, of a machine that tx has locked.
func (s *Service) RevokeLocked(ctx context.Context, tx *postgres.Tx, who registry.Attribution, machine string) error {
	revoked, err := s.q.RevokeCredentials(ctx, tx, machine)
	if err != nil || len(revoked) == 0 {
		return err
	}
	if err := s.revocations.Add(ctx, tx, each.Map(revoked, revocationOf)...); err != nil {
		return err
	}
	tx.AfterCommit(s.wakeSyncer)
	return registry.AddHistory(ctx, tx, registry.CredentialsRevoked, who, machine)
}

// Get returns the state of a machine's credentials.
func (s *Service) Get(ctx context.Context, machine string) (Credential, error) {
	if err := registry.Require(ctx, s.pg, machine); err != nil {
		return Credential{}, err
	}
	rows, err := s.q.CredentialsOf(ctx, s.pg, []string{machine})
	if err != nil || len(rows) == 0 {
		return Credential{Machine: machine, State: None}, err
	}
	return credentialOf(rows[0]), nil
}

// AwaitBroker waits briefly for a change to reach the broker. It returns no error, since the caller would then lose a new password.
func (s *Service) AwaitBroker(ctx context.Context, known Credential) Credential {
	deadline := time.Now().Add(syncWait)
	for s.Enabled() && (known.State == Pending || known.State == Revoking) &&
		s.linked() && time.Now().Before(deadline) && pace.Sleep(ctx, syncPollEvery) == nil {
		if now, err := s.Get(ctx, known.Machine); err == nil {
			known = now
		}
	}
	return known
}

// List lists machines' credentials by machine, in one state or, if that is empty, in any.
// A retired machine that never had any is left out.
func (s *Service) List(ctx context.Context, state State, request page.Request) (page.Of[Credential], error) {
	if state != "" && !slices.Contains(states, state) {
		return page.Of[Credential]{}, refusal.Of("state", refusal.Invalid, "field.one_of", "must be one of: %s", msg.List(states))
	}
	return page.Fetch(request, "", func(c Credential) string { return c.Machine }, func(after string, limit int64) ([]Credential, error) {
		rows, err := s.q.ListCredentials(ctx, s.pg, after, string(state), limit)
		return each.Map(rows, func(row db.ListCredentialsRow) Credential {
			return Credential{row.ID, State(row.State), row.IssuedAt, row.RevokedAt}
		}), err
	})
}

// CredentialCount is how many machines' credentials are in one state.
type CredentialCount struct {
	State    State `json:"state"`
	Machines int64 `json:"machines"`
}

// Counts counts the machines in each state, and leaves out a state that has none.
func (s *Service) Counts(ctx context.Context) ([]CredentialCount, error) {
	rows, err := s.q.CountCredentials(ctx, s.pg)
	return each.Map(rows, func(row db.CountCredentialsRow) CredentialCount {
		return CredentialCount{State(row.State), row.Machines}
	}), err
}
