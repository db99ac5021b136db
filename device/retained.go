package device

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	mqtt "github.com/eclipse/paho.mqtt.golang"

	"vendloop/device/internal/db"
	"vendloop/platform/each"
	"vendloop/platform/postgres"
)

const (
	// A batch each time is slower than publishing, so a changed price does not queue behind a whole fleet's restoring.
	inspectEvery = 250 * time.Millisecond
	// Besides after each new link: a cluster can lose retained messages and keep its connections.
	inspectAllEvery = time.Hour
	// MQTT does not say that a topic has nothing retained. Giving up too soon costs one needless publish.
	retainedWait = 200 * time.Millisecond
)

var errNoLink = errors.New("there is no link to the broker")

// retain returns once the broker has taken each machine's planogram.
func (l *link) retain(ctx context.Context, payloads map[string][]byte) error {
	client := l.client.Load()
	if client == nil {
		return errNoLink
	}
	var tokens []mqtt.Token
	for machine, payload := range payloads {
		tokens = append(tokens, (*client).Publish(planogramTopic(machine), 1, true, payload))
	}
	for _, token := range tokens {
		if err := await(ctx, token); err != nil {
			return fmt.Errorf("publish a planogram: %w", err)
		}
	}
	return nil
}

// retained asks the broker for the machines' planograms. One call may run at a time.
func (l *link) retained(ctx context.Context, machines []string) (map[string][]byte, error) {
	client := l.client.Load()
	if client == nil {
		return nil, errNoLink
	}
	topics, filters := each.Map(machines, planogramTopic), map[string]byte{}
	for _, topic := range topics {
		filters[topic] = 0
	}
	arrived := make(chan mqtt.Message, len(machines))
	token := (*client).SubscribeMultiple(filters, func(_ mqtt.Client, m mqtt.Message) {
		select {
		case arrived <- m:
		default:
		}
	})
	if err := await(ctx, token); err != nil {
		return nil, fmt.Errorf("subscribe to planograms: %w", err)
	}
	payloads := map[string][]byte{}
	for waiting := true; waiting && len(payloads) < len(machines); {
		select {
		case m := <-arrived:
			machine, _ := speaker(m.Topic())
			payloads[machine] = m.Payload()
		case <-time.After(retainedWait):
			waiting = false
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	}
	return payloads, await(ctx, (*client).Unsubscribe(topics...))
}

// inspection is whose retained planograms this replica has yet to compare with the current ones.
type inspection struct {
	mu       sync.Mutex
	arrivals map[string]struct{}

	// The round of all machines, which is the loop's alone.
	roundBegan time.Time
	after      string
	roundDone  bool
}

func (i *inspection) add(machines ...string) {
	i.mu.Lock()
	defer i.mu.Unlock()
	for _, machine := range machines {
		if len(i.arrivals) < maxStrangers {
			i.arrivals[machine] = struct{}{}
		}
	}
}

func (i *inspection) takeArrivals() (machines []string) {
	i.mu.Lock()
	defer i.mu.Unlock()
	for machine := range i.arrivals {
		if len(machines) == planogramBatch {
			break
		}
		machines = append(machines, machine)
		delete(i.arrivals, machine)
	}
	return machines
}

// inspectPlanograms looks at some machines that have come online, or else at the round's next.
func (f *Fleet) inspectPlanograms(ctx context.Context) error {
	i := &f.inspection
	if !f.link.up() {
		return nil
	}
	if f.link.linkedAt().After(i.roundBegan) || i.roundDone && time.Since(i.roundBegan) > inspectAllEvery {
		i.roundBegan, i.after, i.roundDone = time.Now(), "", false
	}
	if arrivals := i.takeArrivals(); len(arrivals) > 0 {
		rows, err := f.q.PlanogramsOf(ctx, f.pg, arrivals)
		if err == nil {
			err = f.restore(ctx, rows)
		}
		if err != nil {
			i.add(arrivals...)
		}
		// The round goes on beside a trickle of arrivals.
		if err != nil || len(arrivals) == planogramBatch {
			return err
		}
	}
	if i.roundDone {
		return nil
	}
	rows, err := f.q.PlanogramsAfter(ctx, f.pg, i.after, planogramBatch)
	if err != nil {
		return err
	}
	if err := f.restore(ctx, rows); err != nil {
		return err
	}
	if i.roundDone = len(rows) < planogramBatch; !i.roundDone {
		i.after = rows[len(rows)-1].MachineID
	}
	return nil
}

// restore has those planograms published that the broker lacks, or has wrong.
func (f *Fleet) restore(ctx context.Context, current []db.Planogram) error {
	if len(current) == 0 {
		return nil
	}
	payloads, err := f.link.retained(ctx, each.Map(current, func(row db.Planogram) string { return row.MachineID }))
	if err != nil {
		return err
	}
	due := each.Map(differing(current, payloads), func(machine string) planogramDue { return planogramDue{Machine: machine} })
	if len(due) == 0 {
		return nil
	}
	return f.pg.Tx(ctx, func(tx *postgres.Tx) error { return topicPlanogram.Add(ctx, f.outbox, tx, due...) })
}
