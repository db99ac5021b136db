package device

import (
	"context"
	"sync"
	"time"

	"golang.org/x/time/rate"
)

const (
	messagesPerSecond, messageBurst = 20, 200
	// Each status that passes costs a transaction.
	statusesPerSecond, statusBurst = 1, 10
	auditEvery, auditBurst         = 5 * time.Second, 10
	// A machine that has used up more of its burst than this is the first to wait when the shared queue is crowded.
	lightUse = 16

	releaseEvery = 500 * time.Millisecond
	// How many ids that are not registered any one table in memory makes room for.
	maxStrangers = 20_000
)

// allowance is what one machine may still send. Each kind has its own, so that a backlog of cash
// sales silences neither results nor heartbeats.
type allowance struct {
	registered                                    bool
	statuses, results, events, heartbeats, audits *rate.Limiter
}

func newAllowance(registered bool) *allowance {
	usual := func() *rate.Limiter { return rate.NewLimiter(messagesPerSecond, messageBurst) }
	return &allowance{
		registered: registered, results: usual(), events: usual(), heartbeats: usual(),
		statuses: rate.NewLimiter(statusesPerSecond, statusBurst), audits: rate.NewLimiter(rate.Every(auditEvery), auditBurst),
	}
}

// gate holds every machine's allowance on this replica. All ids that are not registered share one,
// so making them up gains nothing and costs no memory.
type gate struct {
	// Called under the lock, which keeps a machine's statuses in order.
	heard func(machine string, online bool)

	mu        sync.Mutex
	machines  map[string]*allowance
	strangers *allowance
	// The latest status of each machine that is over its rate.
	held map[string]bool
}

func newGate(heard func(machine string, online bool)) *gate {
	return &gate{heard: heard, machines: map[string]*allowance{}, strangers: newAllowance(false), held: map[string]bool{}}
}

func (g *gate) allowanceOf(machine string) *allowance {
	g.mu.Lock()
	defer g.mu.Unlock()
	if own := g.machines[machine]; own != nil {
		return own
	}
	return g.strangers
}

func (g *gate) register(machines []string) {
	g.mu.Lock()
	defer g.mu.Unlock()
	for _, machine := range machines {
		if g.machines[machine] == nil {
			g.machines[machine] = newAllowance(true)
		}
	}
}

// status passes one on at once, or else holds it for the next release.
func (g *gate) status(from sender, online bool) (atOnce bool) {
	g.mu.Lock()
	defer g.mu.Unlock()
	if from.statuses.Allow() {
		delete(g.held, from.machine)
		g.heard(from.machine, online)
		return true
	}
	if _, has := g.held[from.machine]; has || from.registered || len(g.held) < maxStrangers {
		g.held[from.machine] = online
	}
	return false
}

func (g *gate) release(context.Context) error {
	g.mu.Lock()
	defer g.mu.Unlock()
	for machine, online := range g.held {
		g.heard(machine, online)
	}
	clear(g.held)
	return nil
}

// dropHeld is for a lost link, after which an old status must not pass for a confirmation.
func (g *gate) dropHeld() {
	g.mu.Lock()
	defer g.mu.Unlock()
	clear(g.held)
}

func (g *gate) size() int64 {
	g.mu.Lock()
	defer g.mu.Unlock()
	return int64(len(g.machines))
}

// learnMachines gives the newly registered their own allowances. No machine is ever deleted, so a count tells if there are any.
func (f *Fleet) learnMachines(ctx context.Context) error {
	if count, err := f.q.CountMachines(ctx, f.pg); err != nil || count == f.gate.size() {
		return err
	}
	machines, err := f.q.RegisteredMachines(ctx, f.pg)
	f.gate.register(machines)
	return err
}
