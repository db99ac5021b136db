package scenario

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	mqtt "github.com/eclipse/paho.mqtt.golang"

	"vendloop/device/credentials"
	"vendloop/device/kit/sim"
	"vendloop/internal/apiclient"
	"vendloop/internal/bench/drive"
)

const (
	backWithin    = time.Minute
	longestOutage = 5 * time.Second
	spiralTime    = 5 * time.Second
	// The time to issue credentials grows with the square of the fleet's size.
	longestIssue = 30 * time.Minute
)

// reconnection is how the fleet came back after a restart of the broker.
type reconnection struct {
	inFlight, back int64
	took           time.Duration
}

func restart(ctx context.Context, t *scenarioRun) error {
	machines, perSecond := t.scaled(5000, 4), t.scaled(40, 10)
	// In a run of the usual length, the server's grace for unconfirmed machines ends before the run does.
	down := min(longestOutage, t.Length/8)
	t.about("%d machines, each on TLS under its own credentials, sell %d units a second. The broker is killed, and starts again %s later.",
		machines, perSecond, down)
	issuing, err := t.installFleet(ctx, shop{machines: machines, vendTime: min(spiralTime, t.Length/4)})
	if err != nil {
		return err
	}
	till, err := t.openPayer(perSecond)
	if err != nil {
		return err
	}

	var (
		found   reconnection
		trouble error
	)
	phase := t.phase("%d purchases a second, order to payment", perSecond)
	err = t.measureProduct(ctx, phase, t.buyDuring(ctx, till, perSecond, func() { found, trouble = t.restartBroker(ctx, down) }))
	if err = errors.Join(err, trouble); err != nil {
		return err
	}

	var online int
	if err := t.rig.Postgres.QueryRow(ctx, "SELECT count(*) FROM machines WHERE online").Scan(&online); err != nil {
		return err
	}
	completed, err := t.count(ctx, "completed")
	paid := int64(len(t.paid.all()))
	t.figures(
		single("issuing", "Giving the broker every machine's credentials", "s", issuing.Seconds()),
		single("in_flight", "Vends in flight as the broker died", "", float64(found.inFlight)),
		single("all_back", "From the broker's start until all are back", "s", found.took.Seconds()).AtMost(backWithin.Seconds()),
		figure("peak_memory", "Memory, peak", "MB", phase, peak(memory)),
	)
	t.check("back", found.back == int64(machines) && online == machines,
		"%d of %d machines announced themselves again, and the server has %d online", found.back, machines, online)
	t.check("results", found.inFlight > 0 && completed == paid, "%d of %d paid orders completed, with %d vends in flight at the crash", completed, paid, found.inFlight)
	return err
}

// buyDuring is a load of purchases at random slots, with a fault an eighth of the way in.
func (t *scenarioRun) buyDuring(ctx context.Context, till payer, perSecond int, fault func()) load {
	return load{connections: perSecond, run: func(c *checkout) drive.Result {
		var crash sync.WaitGroup
		defer crash.Wait()
		crash.Go(func() {
			if drive.Sleep(ctx, t.Length/8) {
				fault()
			}
		})
		return drive.Open{PerSecond: float64(perSecond), Length: t.Length, Workers: perSecond}.Run(ctx, func(_ context.Context, turn *drive.Turn) drive.Outcome {
			id, outcome := c.placeAsNewBuyer(t.slots[t.randomFor(turn.N).IntN(len(t.slots))])
			if outcome != drive.OK {
				return outcome
			}
			return till.pay(id, nil)
		})
	}}
}

// installFleet opens a shop whose machines have credentials, and returns how long the broker took to get them.
func (t *scenarioRun) installFleet(ctx context.Context, s shop) (issuing time.Duration, err error) {
	s.slotsEach, s.units, s.settings = 1, endless, limitsOn
	if err := t.stock(ctx, s); err != nil {
		return 0, err
	}

	t.Stage("issuing credentials", 0)
	began := time.Now()
	passwords, err := t.issueCredentials(ctx)
	if err != nil {
		return 0, fmt.Errorf("issue credentials: %w", err)
	}
	issuing = time.Since(began)

	t.Stage("connecting the machines", 0)
	ctx, cancel := context.WithTimeout(ctx, 10*maxWait)
	defer cancel()
	return issuing, t.startSelling(ctx, s, sim.Config{
		TLS: t.rig.MQTTTLS, Password: func(machine string) string { return passwords[machine] }, HeartbeatEvery: time.Minute, RetryStart: true,
	})
}

func (t *scenarioRun) issueCredentials(ctx context.Context) (map[string]string, error) {
	type request struct {
		Machines []string `json:"machines"`
	}
	passwords := map[string]string{}
	for machines := range slices.Chunk(t.machines, credentials.MaxIssued) {
		issued, err := apiclient.Call[struct{ Items []credentials.Login }](ctx, t.rig.Admin, http.MethodPost, "/v1/credentials", "", request{machines})
		if err != nil {
			return nil, err
		}
		for _, login := range issued.Items {
			passwords[login.Username] = login.Password
		}
	}
	ctx, cancel := context.WithTimeout(ctx, longestIssue)
	defer cancel()
	return passwords, apiclient.Until(ctx, func() (bool, error) {
		drive.Sleep(ctx, time.Second/2) // counting reads the whole fleet
		counts, err := apiclient.Read[struct{ Items []credentials.CredentialCount }](ctx, t.rig.Admin, "/v1/credentials/counts")
		return slices.Contains(counts.Items, credentials.CredentialCount{State: credentials.Active, Machines: int64(len(t.machines))}), err
	})
}

// restartBroker counts reconnections at the broker, which has lost the machines' statuses. The server
// cannot tell, since it keeps a machine's last status for a while.
func (t *scenarioRun) restartBroker(ctx context.Context, down time.Duration) (found reconnection, err error) {
	t.rig.Broker.Kill()
	if err := t.rig.Postgres.QueryRow(ctx, "SELECT count(*) FROM commands WHERE state = 'sent'").Scan(&found.inFlight); err != nil {
		return found, err
	}
	drive.Sleep(ctx, down)
	began := time.Now()
	if err := t.rig.Broker.Restart(ctx); err != nil {
		return found, err
	}

	password, _ := t.rig.Broker.Admin().Password()
	witness := mqtt.NewClient(mqtt.NewClientOptions().AddBroker(t.rig.MQTTURL).SetTLSConfig(t.rig.Broker.TLS).
		SetUsername(t.rig.Broker.Admin().Username()).SetPassword(password).SetConnectRetry(true).SetConnectRetryInterval(time.Second))
	defer witness.Disconnect(0)
	var back atomic.Int64
	online := map[string]bool{} // the handler's alone
	hear := func(_ mqtt.Client, m mqtt.Message) {
		var status struct{ Online bool }
		if json.Unmarshal(m.Payload(), &status) == nil && status.Online {
			online[m.Topic()] = true
		} else {
			delete(online, m.Topic())
		}
		back.Store(int64(len(online)))
	}
	if !witness.Connect().WaitTimeout(maxWait) || !witness.Subscribe("vend/v1/+/status", 0, hear).WaitTimeout(maxWait) {
		return found, errors.New("the broker does not answer after its restart")
	}
	waiting, cancel := context.WithTimeout(ctx, 3*backWithin)
	defer cancel()
	_ = apiclient.Until(waiting, func() (bool, error) { // the count tells
		found.back = back.Load()
		return found.back == int64(len(t.machines)), nil
	})
	found.took = time.Since(began)
	return found, ctx.Err()
}
