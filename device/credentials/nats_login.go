package credentials

import (
	"context"
	"crypto/hmac"
	"crypto/sha256"
	"errors"
	"fmt"
	"strings"

	"github.com/nats-io/jwt/v2"
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nkeys"

	"vendloop/device/broker"
	"vendloop/device/credentials/internal/db"
	"vendloop/platform/each"
	"vendloop/platform/ident"
)

const (
	loginSubject = "$SYS.REQ.USER.AUTH"
	// The account in deploy/nats/nats.conf that machines are put in.
	fleetAccount = "FLEET"
	// NATS knows a machine's connection by its id, this, and its password's fingerprint.
	userSeparator = ":"
	// How many logins a replica checks at once, and how many may wait for each. Past that, a login times out.
	loginWorkers, maxWaitingLogins = 4, 1024
)

// errNotMine leaves a login unanswered, for another subscriber to decide on.
var errNotMine = errors.New("the login is for another to check")

// attempt is what a client logs in with.
type attempt struct{ user, password, clientID string }

// loginCheck returns the password's fingerprint, or "" to refuse the login.
type loginCheck func(attempt) (fingerprint string, err error)

// answerLogins has NATS's auth callout decided by check. Each login goes to one member of a queue group.
func (a *natsAdmin) answerLogins(config broker.Config, group string, check loginCheck, failed func(error)) error {
	// deploy/nats/setup derives the public key in the same way.
	seed := sha256.Sum256([]byte(config.NATSPassword()))
	issuer, err := nkeys.FromRawSeed(nkeys.PrefixByteAccount, seed[:])
	if err != nil {
		return err
	}
	for range loginWorkers {
		subscription, err := a.QueueSubscribe(loginSubject, group, func(m *nats.Msg) {
			if err := answerLogin(m, issuer, check); err != nil && !errors.Is(err, errNotMine) {
				failed(err)
			}
		})
		if err == nil {
			err = subscription.SetPendingLimits(maxWaitingLogins, nats.DefaultSubPendingBytesLimit)
		}
		if err != nil {
			return fmt.Errorf("subscribe to logins: %w", err)
		}
	}
	return a.FlushTimeout(broker.Timeout)
}

func answerLogin(m *nats.Msg, issuer nkeys.KeyPair, check loginCheck) error {
	request, err := jwt.DecodeAuthorizationRequestClaims(string(m.Data))
	if err != nil {
		return fmt.Errorf("read a login: %w", err)
	}
	login := attempt{request.ConnectOptions.Username, request.ConnectOptions.Password, request.ClientInformation.MQTT}
	fingerprint, checkErr := check(login)
	if errors.Is(checkErr, errNotMine) {
		return checkErr
	}
	answer := jwt.NewAuthorizationResponseClaims(request.UserNkey)
	answer.Audience = request.Server.ID
	switch {
	case checkErr != nil:
		answer.Error = "the password could not be checked"
	case fingerprint == "":
		answer.Error = "wrong user name or password"
	case login.clientID != login.user: // it would disconnect the machine of that id
		answer.Error = "the client id is not the user name"
	default:
		if answer.Jwt, err = permissionsOf(request.UserNkey, login.user, fingerprint).Encode(issuer); err != nil {
			return err
		}
	}
	signed, err := answer.Encode(issuer)
	if err != nil {
		return err
	}
	return errors.Join(checkErr, m.Respond([]byte(signed)))
}

func permissionsOf(userKey, machine, fingerprint string) *jwt.UserClaims {
	subjectOf := func(level string) string { return broker.Subject(broker.Topic(machine, level)) }
	user := jwt.NewUserClaims(userKey)
	user.Name, user.Audience = machine+userSeparator+fingerprint, fleetAccount
	user.Pub.Allow = each.Map([]string{"status", "event", "heartbeat", "audit"}, subjectOf)
	user.Sub.Allow = each.Map([]string{"command", "planogram"}, subjectOf)
	return user
}

// checkLogin compares a login with Postgres, so a change of credentials holds from its commit.
func (s *natsSyncer) checkLogin(ctx context.Context, login attempt) (fingerprint string, err error) {
	if ident.CheckName("machine", login.user) != nil {
		return "", nil
	}
	ctx, cancel := context.WithTimeout(ctx, broker.Timeout)
	defer cancel()
	rows, err := s.q.CredentialsOf(ctx, s.pg, []string{login.user})
	switch {
	case err != nil:
		return "", err
	case len(rows) == 0 && strings.HasPrefix(login.user, doctorPrefix):
		return "", errNotMine
	case len(rows) == 0 || !accepts(s.key, rows[0], login.password):
		return "", nil
	default:
		return rows[0].Fingerprint, nil
	}
}

func accepts(key string, row db.MachineCredential, password string) bool {
	if row.RevokedAt != nil || row.Disputed && row.DoubtedVersion == row.Version {
		return false
	}
	if derived := derivePassword(key, row.MachineID, row.Nonce); fingerprintOf(derived) == row.Fingerprint {
		return hmac.Equal([]byte(password), []byte(derived))
	}
	// It was issued under another key. A lost key must not lock the fleet out, so the fingerprint's 64 bits decide.
	return hmac.Equal([]byte(fingerprintOf(password)), []byte(row.Fingerprint))
}
