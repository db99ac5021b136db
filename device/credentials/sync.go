package credentials

import (
	"cmp"
	"context"
	"fmt"
	"log/slog"
	"maps"
	"slices"
	"strings"
	"time"

	"vendloop/device/broker"
	"vendloop/device/credentials/internal/db"
	"vendloop/platform/each"
	"vendloop/platform/loop"
	"vendloop/platform/postgres"
)

const (
	// Before 2.1 the plugin rewrites its whole file after each command, and the broker serves nobody
	// until the batch is done. With 5,000 machines, a batch of this many takes a fifth of a second.
	machinesPerBatch = 4
	batchesPerPass   = 10
	compareEvery     = time.Minute
)

// syncer makes Mosquitto's users match the credentials in Postgres. An advisory lock lets one replica's run at a time.
type syncer struct {
	pg     *postgres.DB
	q      *db.Queries
	log    *slog.Logger
	broker broker.Config
	key    string
	// ownLabel starts the label of each user that this deployment made. No other user is ever touched.
	ownLabel string
	changed  loop.Signal

	plugin    *dynsec
	compareAt time.Time
	// Roles are checked once for each connection, since their list is several times as long as the users'.
	rolesCurrent bool
}

func newSyncer(config Config, changed loop.Signal) *syncer {
	return &syncer{
		pg: config.Postgres, q: db.New(), log: config.Log, broker: config.Broker, key: config.Key,
		ownLabel: labelPrefix + config.Deployment.String()[:8] + " ", changed: changed,
	}
}

func (s *syncer) run(ctx context.Context) {
	defer s.disconnect()
	loop.Loop{Name: "credentials", Every: broker.ReconnectEvery, Wake: s.changed, Pass: s.pass}.Run(ctx, s.log)
}

func (s *syncer) disconnect() {
	if s.plugin != nil {
		s.plugin.close()
		s.plugin = nil
	}
}

func (s *syncer) pass(ctx context.Context) (err error) {
	if s.plugin == nil || !s.plugin.client.IsConnectionOpen() {
		s.disconnect()
		if s.plugin, err = dialDynsec(ctx, s.broker); err != nil {
			return err
		}
		s.compareAt, s.rolesCurrent = time.Time{}, false // the broker may have restarted with an older file
	}
	return s.pg.Exclusively(ctx, "credentials", func(ctx context.Context) error {
		if time.Now().After(s.compareAt) {
			if err := s.compare(ctx); err != nil {
				return err
			}
		}
		for range batchesPerPass {
			rows, err := s.q.UnsyncedCredentials(ctx, s.pg, machinesPerBatch)
			if err == nil && len(rows) == 0 && !s.rolesCurrent {
				s.rolesCurrent, err = s.plugin.updateRoles(ctx)
			}
			if err != nil || len(rows) == 0 {
				return err
			}
			if err := s.syncEach(ctx, rows); err != nil {
				return err
			}
		}
		s.changed.Wake()
		return nil
	})
}

func (s *syncer) owns(user dynsecUser) bool { return strings.HasPrefix(user.Label, s.ownLabel) }

// markerRole names an empty role. It tells a broker whose machines were all revoked from one that has lost its users' file.
func (s *syncer) markerRole() string { return strings.TrimSpace(s.ownLabel) }

func (s *syncer) revocationOf(user dynsecUser) string {
	return revocationOf(strings.TrimPrefix(user.Label, s.ownLabel))
}

// matches reports whether the broker's user, which is zero if there is none, agrees with the row.
func (s *syncer) matches(row db.MachineCredential, user dynsecUser) bool {
	if row.RevokedAt != nil {
		return !s.owns(user)
	}
	return user.Label == s.ownLabel+row.Fingerprint && user.ClientID == row.MachineID && slices.Equal(user.Roles, []dynsecRole{{roleOf(row.MachineID)}})
}

// compare marks for another sync each machine whose user is wrong or missing, and deletes the users that Postgres does not know.
func (s *syncer) compare(ctx context.Context) error {
	answers, err := s.plugin.do(ctx, dynsecCommand{Command: "listClients", Verbose: true}, dynsecCommand{Command: "getRole", Role: s.markerRole()})
	if err != nil {
		return err
	}
	users := map[string]dynsecUser{}
	for _, user := range answers[0].Data.Users {
		if s.owns(user) {
			users[user.Username] = user
		}
	}
	rows, err := s.q.AllCredentials(ctx, s.pg)
	if err != nil {
		return err
	}
	// After a restore the broker's users may be newer than Postgres's rows, unless it has lost its file too.
	hasItsUsers := len(users) > 0 || answers[1].Error == ""
	inDoubt := hasItsUsers && slices.ContainsFunc(rows, func(row db.MachineCredential) bool { return row.DoubtedVersion != 0 })
	var revoked []string
	if inDoubt {
		if revoked, err = s.q.RevokedAmong(ctx, s.pg, each.Map(slices.Collect(maps.Values(users)), s.revocationOf)); err != nil {
			return err
		}
	}
	wrong, disputed := []string{}, []string{}
	for _, row := range rows {
		switch {
		case row.Synced != row.Version || row.Trouble == "" && s.matches(row, users[row.MachineID]):
		case (inDoubt || row.Disputed) && row.DoubtedVersion == row.Version && !slices.Contains(revoked, s.revocationOf(users[row.MachineID])):
			disputed = append(disputed, row.MachineID)
		default:
			wrong = append(wrong, row.MachineID)
		}
		delete(users, row.MachineID)
	}
	if inDoubt {
		clear(users)
		if err := s.q.MarkDisputed(ctx, s.pg, disputed); err != nil {
			return err
		}
	}
	if len(wrong) > 0 || len(users) > 0 {
		s.log.Warn("the broker's credentials differ from the database's", "machines", len(wrong), "unknown_users", len(users))
		if err := s.q.MarkUnsynced(ctx, s.pg, wrong); err != nil {
			return err
		}
	}
	if slices.ContainsFunc(rows, func(row db.MachineCredential) bool { return row.Reviewed }) {
		if err := s.q.ApplyRestoreReview(ctx, s.pg); err != nil {
			return err
		}
	}
	// Create the marker only once every missing user is marked for a sync.
	if _, err := s.plugin.do(ctx, dynsecCommand{Command: "createRole", Role: s.markerRole()}); err != nil {
		return err
	}
	unknown := slices.Collect(maps.Keys(users))
	for batch := range slices.Chunk(unknown[:min(len(unknown), machinesPerBatch*batchesPerPass)], machinesPerBatch) {
		if err := s.remove(ctx, batch, batch); err != nil {
			return err
		}
	}
	if len(unknown) <= machinesPerBatch*batchesPerPass {
		s.compareAt = time.Now().Add(compareEvery)
	}
	return nil
}

// syncEach is sync, in which a change that the broker refuses does not block the rest of its batch.
func (s *syncer) syncEach(ctx context.Context, rows []db.MachineCredential) error {
	var refused error
	err := postgres.IsolateBy(ctx, rows, func(row db.MachineCredential) string { return row.MachineID }, s.sync, func(row db.MachineCredential, err error) error {
		refused = fmt.Errorf("machine %s: %w", row.MachineID, err)
		return nil
	})
	return cmp.Or(err, refused)
}

// sync sends one batch to the broker. It deletes an old user before it creates the new one, so that clearing the
// retained status cannot overwrite one that the machine sends under its new password.
func (s *syncer) sync(ctx context.Context, rows []db.MachineCredential) error {
	found, err := s.plugin.do(ctx, each.Map(rows, func(row db.MachineCredential) dynsecCommand {
		return dynsecCommand{Command: "getClient", Username: row.MachineID}
	})...)
	if err != nil {
		return err
	}
	var (
		stale, offline []string
		creations      []dynsecCommand
		problems       = make([]State, len(rows))
	)
	for i, row := range rows {
		id, user, wanted := row.MachineID, found[i].Data.User, row.RevokedAt == nil
		switch {
		case wanted && s.matches(row, user):
			continue
		case user.Username != "" && !s.owns(user):
			if wanted {
				problems[i] = NameTaken
			}
			continue
		case user.Username != "":
			stale, offline = append(stale, id), append(offline, id)
		case row.Version > 1: // an earlier try may have deleted the user and not cleared the status
			offline = append(offline, id)
		}
		if !wanted {
			continue
		}
		if password := derivePassword(s.key, id, row.Nonce); fingerprintOf(password) == row.Fingerprint {
			creations = append(creations, createUser(id, password, s.ownLabel+row.Fingerprint)...)
		} else {
			problems[i] = KeyChanged
		}
	}
	if err := s.remove(ctx, stale, offline); err != nil {
		return err
	}
	if _, err := s.plugin.do(ctx, creations...); err != nil {
		return err
	}
	for i, row := range rows {
		if problems[i] != "" && row.Trouble == "" {
			s.log.Warn("the broker cannot be given a machine's credentials", "machine", row.MachineID, "reason", problems[i])
		}
		if err := s.q.MarkSynced(ctx, s.pg, string(problems[i]), row.MachineID, row.Version); err != nil {
			return err
		}
	}
	return nil
}

// remove deletes users, and then clears the retained statuses, since a deleted user's will is not sent.
func (s *syncer) remove(ctx context.Context, users, statuses []string) error {
	if _, err := s.plugin.do(ctx, slices.Concat(each.Map(users, deleteUser)...)...); err != nil {
		return err
	}
	for _, machine := range statuses {
		if err := broker.Await(ctx, s.plugin.client.Publish(broker.Topic(machine, "status"), 1, true, "")); err != nil {
			return err
		}
	}
	return nil
}
