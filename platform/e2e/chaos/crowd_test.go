package chaos

import (
	"context"
	"fmt"
	"math/rand/v2"
	"net/url"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"
	"golang.org/x/time/rate"
)

// load is how hard a run presses. Past atOnce buyers the next one waits, and past probesAtOnce for a replica, the next probe.
type load struct{ perSecond, atOnce, probesAtOnce int }

// Few at once, so that a busy machine slows the run and is not buried by it.
var gentle = load{perSecond: 20, atOnce: 16, probesAtOnce: 2}

// relentless buyers keep coming, whatever becomes of those before them.
func relentless(perSecond int) load {
	return load{perSecond: perSecond, atOnce: 1500, probesAtOnce: 60}
}

const probeEvery = 250 * time.Millisecond

// The dice of a run. Buyer n has the dice buyerDice+n.
const (
	scheduleDice = iota
	machineDice
	buyerDice
)

func newDice(seed, purpose uint64) *rand.Rand { return rand.New(rand.NewPCG(seed, purpose)) }

// crowd is the buyers of a run, and their memories.
type crowd struct {
	region *region
	seed   uint64
	load   load
	leave  func()

	arrived, accepted, round atomic.Int64

	mu     sync.Mutex
	visits []*visit
}

// gather has buyers arrive until leave, which returns once the last has gone.
func gather(r *region, seed uint64, l load) *crowd {
	ctx, stop := context.WithCancel(r.t.Context())
	var running sync.WaitGroup
	c := &crowd{region: r, seed: seed, load: l, leave: func() { stop(); running.Wait() }}
	r.t.Cleanup(c.leave)
	running.Go(func() { r.tend(ctx, int64(max(1, l.perSecond/25))) })
	running.Go(func() {
		var buyers errgroup.Group
		buyers.SetLimit(l.atOnce)
		for arrivals := rate.NewLimiter(rate.Limit(l.perSecond), 1+l.perSecond/10); arrivals.Wait(ctx) == nil; {
			buyers.Go(func() error {
				c.visit(r.t.Context(), func(b *buyer) { b.shop(c.currentRound) })
				return nil
			})
		}
		_ = buyers.Wait() // none returns an error
	})
	return c
}

func (c *crowd) currentRound() int { return int(c.round.Load()) }

func (c *crowd) visit(ctx context.Context, behave func(*buyer)) *visit {
	ctx, cancel := context.WithTimeout(ctx, buyerPatience)
	defer cancel()
	n := c.arrived.Add(1)
	dice := newDice(c.seed, buyerDice+uint64(n))
	b := &buyer{visit: &visit{wish: newWish(fmt.Sprint("buyer-", n), dice)}, region: c.region, ctx: ctx, dice: dice, replica: anyReplica}
	behave(b)
	if b.Order != "" {
		c.accepted.Add(1)
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.visits = append(c.visits, b.visit)
	return b.visit
}

// awaitSelling returns how long it took until each replica had made a whole sale that began after
// the call: ordered, paid, dropped and shown as completed.
func (c *crowd) awaitSelling(ctx context.Context) (time.Duration, error) {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	began := time.Now()
	var took [replicaCount]time.Duration
	var probes errgroup.Group
	for i := range replicaCount {
		probes.Go(func() error {
			at, sold := c.probe(ctx, i)
			if !sold {
				took[i] = patience
				return fmt.Errorf("replica %d has made no sale in %s", i+1, patience)
			}
			took[i] = at.Sub(began)
			return nil
		})
	}
	err := probes.Wait()
	return max(took[0], took[1], took[2]), err
}

func (c *crowd) probe(ctx context.Context, replica int) (at time.Time, sold bool) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	var first sync.Once
	var tries errgroup.Group
	tries.SetLimit(c.load.probesAtOnce)
	for n := replica; ctx.Err() == nil; n += replicaCount {
		tries.TryGo(func() error {
			v := c.visit(ctx, func(b *buyer) {
				b.Machine, b.Lines, b.Fulfilment, b.replica = probeMachine(n%probeMachines), []line{{probeSlot, 1}}, "now", replica
				if b.order(c.currentRound) {
					b.pay(b.open("first"), url.Values{})
					b.watch()
				}
			})
			if v.Ended == "completed" {
				first.Do(func() { at, sold = time.Now(), true })
				cancel()
			}
			return nil
		})
		sleep(ctx, probeEvery)
	}
	_ = tries.Wait() // none returns an error
	return at, sold
}
