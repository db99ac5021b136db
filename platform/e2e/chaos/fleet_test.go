package chaos

import (
	"context"
	"fmt"
	"math/rand/v2"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	mqtt "github.com/eclipse/paho.mqtt.golang"
	"github.com/stretchr/testify/require"

	"vendloop/device/sim"
)

const (
	shopMachines = 150
	// Probe machines never misbehave and never sell out, so a sale at one shows that vendloop works.
	probeMachines = 12
	echoMemory    = 500
)

func shopMachine(i int) string  { return fmt.Sprint("m", i) }
func probeMachine(i int) string { return fmt.Sprint("probe", i) }

type slot struct{ Machine, Code string }

// shelf is what really happened in a slot.
type shelf struct{ Filled, Dropped, Cash, FoundEmpty int64 }

func (s shelf) left() int64 { return s.Filled - s.Dropped - s.Cash }

// fleet is the simulated machines, with real shelves behind their motors.
type fleet struct {
	*sim.Fleet
	brokerURL string
	silent    atomic.Bool

	mu      sync.Mutex
	dice    *rand.Rand
	shelves map[slot]shelf
	heard   []mqtt.Message // the latest events
}

func startFleet(t *testing.T, seed uint64, linkURL, brokerURL string) *fleet {
	f := &fleet{brokerURL: brokerURL, dice: newDice(seed, machineDice), shelves: map[slot]shelf{}}
	config := sim.Config{BrokerURL: linkURL, Seed: seed, Lag: 20 * time.Millisecond, HeartbeatEvery: 10 * time.Second, Script: f.vend}
	for i := range shopMachines {
		config.Machines = append(config.Machines, shopMachine(i))
	}
	for i := range probeMachines {
		config.Machines = append(config.Machines, probeMachine(i))
	}
	var err error
	f.Fleet, err = sim.Start(t.Context(), config)
	require.NoError(t, err)
	t.Cleanup(f.Close)
	return f
}

func (f *fleet) change(at slot, change func(*shelf)) {
	f.mu.Lock()
	defer f.mu.Unlock()
	s := f.shelves[at]
	change(&s)
	f.shelves[at] = s
}

func (f *fleet) vend(v sim.Vend) (result sim.Result) {
	f.change(slot{v.Machine, v.Slot}, func(s *shelf) {
		luck := f.dice.IntN(1000)
		if v.Slot != probeSlot {
			result.Silent = f.silent.Load() || f.dice.IntN(2000) == 0
		}
		switch {
		case s.left() == 0:
			s.FoundEmpty++
			result.Outcome, result.Fault = "failure", "empty"
		case v.Slot == probeSlot || luck >= 30:
			s.Dropped++
		case luck >= 10:
			result.Outcome, result.Fault = "failure", "jam"
		default:
			s.Dropped += int64(luck % 2)
			result.Outcome = "unknown"
		}
	})
	return result
}

// echo sends the machines' events again, late and shuffled, those of earlier echoes too, until ctx ends.
func (f *fleet) echo(ctx context.Context) {
	client := mqtt.NewClient(mqtt.NewClientOptions().AddBroker(f.brokerURL).SetAutoReconnect(false).SetConnectTimeout(time.Second).SetWriteTimeout(time.Second))
	if connecting := client.Connect(); connecting.Wait() && connecting.Error() != nil {
		return // the broker has a fault of its own
	}
	defer client.Disconnect(0)
	client.Subscribe("vend/v1/+/event", 0, func(_ mqtt.Client, event mqtt.Message) {
		f.mu.Lock()
		defer f.mu.Unlock()
		f.heard = append(f.heard[max(0, len(f.heard)-echoMemory):], event)
	})
	for sleep(ctx, 100*time.Millisecond) {
		f.mu.Lock()
		events := slices.Clone(f.heard)
		f.mu.Unlock()
		rand.Shuffle(len(events), func(i, j int) { events[i], events[j] = events[j], events[i] })
		for _, event := range events[:min(len(events), echoMemory/10)] {
			client.Publish(event.Topic(), 0, false, event.Payload())
		}
	}
}
