package scenario

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"slices"
	"sync"
	"time"

	"github.com/nats-io/nats.go"

	"vendloop/internal/apiclient"
	"vendloop/internal/bench/drive"
)

// For machines whose own node lives.
const longestPause = 3 * time.Second

// nodeLoss is how the fleet fared when one node died.
type nodeLoss struct {
	machines int
	allBack  bool
	// How long all took to be back, and the longest that no machine of another node got a command meanwhile.
	took, pause time.Duration
}

// vendLog records when each machine got a command.
type vendLog struct {
	mu    sync.Mutex
	vends []loggedVend
}

type loggedVend struct {
	machine string
	at      time.Time
}

func (l *vendLog) add(machine string) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.vends = append(l.vends, loggedVend{machine, time.Now()})
}

func (l *vendLog) longestGap(from, to time.Time, except map[string]bool) (longest time.Duration) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, vend := range l.vends {
		if !except[vend.machine] && vend.at.After(from) && vend.at.Before(to) {
			longest, from = max(longest, vend.at.Sub(from)), vend.at
		}
	}
	return max(longest, to.Sub(from))
}

func cluster(ctx context.Context, t *scenarioRun) error {
	machines, perSecond := t.scaled(5000, 12), t.scaled(40, 10)
	t.about("%d machines, each on TLS under its own credentials, sell %d units a second through three NATS nodes. Each node in turn is killed, and starts again after that run.",
		machines, perSecond)
	admin, err := nats.Connect(t.rig.Cluster.Setting("VENDLOOP_NATS_URL"), nats.Secure(t.rig.MQTTTLS), nats.MaxReconnects(-1), nats.Timeout(maxWait))
	if err != nil {
		return err
	}
	defer admin.Close()
	for n := range t.rig.Cluster.Nodes {
		if err := awaitHealthy(ctx, admin, n); err != nil {
			return err
		}
	}
	var vends vendLog
	if _, err := t.installFleet(ctx, shop{
		machines: machines, vendTime: min(spiralTime, t.Length/4), onVend: func(slot int) { vends.add(t.slots[slot].Machine) },
	}); err != nil {
		return err
	}
	till, err := t.openPayer(perSecond)
	if err != nil {
		return err
	}

	for n, node := range t.rig.Cluster.Nodes {
		var (
			loss    nodeLoss
			trouble error
		)
		phase := t.phase("%d purchases a second, %s killed", perSecond, nodeName(n))
		err := t.measureProduct(ctx, phase, t.buyDuring(ctx, till, perSecond, func() { loss, trouble = t.killNode(ctx, admin, n, &vends) }))
		if err = errors.Join(err, trouble); err != nil {
			return err
		}
		key := nodeName(n) + "_"
		t.figures(
			single(key+"machines", nodeName(n)+": machines on it", "", float64(loss.machines)),
			single(key+"all_back", nodeName(n)+": from its death until all are back", "s", loss.took.Seconds()).AtMost(backWithin.Seconds()),
			single(key+"pause", nodeName(n)+": longest pause in vends on other nodes", "s", loss.pause.Seconds()).AtMost(longestPause.Seconds()),
		)
		t.check(key+"back", loss.machines > 0 && loss.allBack, "all machines are connected and online without %s: %t", nodeName(n), loss.allBack)
		if n == len(t.rig.Cluster.Nodes)-1 {
			break
		}
		t.Stage("starting "+nodeName(n)+" again", 0)
		if err := node.Restart(ctx); err != nil {
			return err
		}
		if err := awaitHealthy(ctx, admin, n); err != nil {
			return err
		}
	}
	completed, err := t.count(ctx, "completed")
	paid := int64(len(t.paid.all()))
	t.check("results", completed == paid, "%d of %d paid orders completed", completed, paid)
	return err
}

func nodeName(n int) string { return fmt.Sprint("node", n+1) }

// askNode makes one request of a node's monitoring API.
func askNode[Answer any](ctx context.Context, admin *nats.Conn, n int, endpoint string) (Answer, error) {
	ctx, cancel := context.WithTimeout(ctx, maxWait/4)
	defer cancel()
	var reply struct{ Data Answer }
	message, err := admin.RequestWithContext(ctx, "$SYS.REQ.SERVER.PING."+endpoint,
		fmt.Appendf(nil, `{"server_name": %q, "exact_match": true, "limit": %d}`, nodeName(n), math.MaxInt32))
	if err == nil {
		err = json.Unmarshal(message.Data, &reply)
	}
	return reply.Data, err
}

// awaitHealthy waits until a node has caught up with the others, as an operator would before stopping the next.
func awaitHealthy(ctx context.Context, admin *nats.Conn, n int) error {
	ctx, cancel := context.WithTimeout(ctx, 5*maxWait)
	defer cancel()
	err := apiclient.Until(ctx, func() (bool, error) {
		drive.Sleep(ctx, time.Second)
		health, err := askNode[struct{ Status string }](ctx, admin, n, "HEALTHZ")
		return err == nil && health.Status == "ok", nil
	})
	if err != nil {
		return fmt.Errorf("wait for %s to be healthy: %w", nodeName(n), err)
	}
	return nil
}

func (t *scenarioRun) killNode(ctx context.Context, admin *nats.Conn, n int, vends *vendLog) (loss nodeLoss, err error) {
	loadEnds := time.Now().Add(t.Length - t.Length/8)
	listed, err := askNode[struct {
		Connections []struct {
			ClientID string `json:"mqtt_client"`
		}
	}](ctx, admin, n, "CONNZ")
	if err != nil {
		return loss, fmt.Errorf("list the machines on %s: %w", nodeName(n), err)
	}
	onNode := map[string]bool{}
	for _, c := range listed.Connections {
		if slices.Contains(t.machines, c.ClientID) {
			onNode[c.ClientID] = true
		}
	}
	began := time.Now()
	t.rig.Cluster.Nodes[n].Kill()

	waiting, cancel := context.WithTimeout(ctx, 3*backWithin)
	defer cancel()
	_ = apiclient.Until(waiting, func() (bool, error) { // allBack tells
		drive.Sleep(waiting, time.Second/2)
		if loss.allBack = t.allLinkedSince(began, onNode); loss.allBack {
			var online int
			err := t.rig.Postgres.QueryRow(waiting, "SELECT count(*) FROM machines WHERE online").Scan(&online)
			loss.allBack = err == nil && online == len(t.machines)
		}
		return loss.allBack, nil
	})
	loss.machines, loss.took = len(onNode), time.Since(began)
	drive.Sleep(ctx, time.Until(loadEnds))
	loss.pause = vends.longestGap(began, loadEnds, onNode)
	return loss, ctx.Err()
}

// allLinkedSince reports whether every machine is connected, and those of the dead node anew.
func (t *scenarioRun) allLinkedSince(death time.Time, onNode map[string]bool) bool {
	return !slices.ContainsFunc(t.machines, func(machine string) bool {
		since := t.fleet.LinkedSince(machine)
		return since.IsZero() || onNode[machine] && since.Before(death)
	})
}
