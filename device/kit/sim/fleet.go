// Package sim simulates vending machines that follow the MQTT protocol as firmware should. Each has its own connection,
// journals a command before its motor turns, answers a repeat from the journal, refuses an expired command and resends each
// result until it is acknowledged. They take presses and pickup codes, and sell for cash. They can be made to jam, lag, go silent, hang,
// lose their links and have wrong clocks.
package sim

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"
)

// maxConnecting stays under Mosquitto's listen backlog of 100.
const maxConnecting = 64

var errClosed = errors.New("the fleet is closed")

// Fleet is a set of running machines. Its methods may be called from any goroutine.
type Fleet struct {
	members    []member // in the config's order
	byID       map[string]member
	cancel     context.CancelCauseFunc
	goroutines sync.WaitGroup
}

type member struct {
	machine *machine
	modem   *modem
}

// Start connects the machines and returns once all have subscribed and announced themselves.
// The context bounds start-up only.
func Start(ctx context.Context, config Config) (*Fleet, error) {
	if err := config.validate(); err != nil {
		return nil, fmt.Errorf("simulated machines: %w", err)
	}
	config.ResendEvery = cmp.Or(config.ResendEvery, defaultResendEvery)

	life, cancel := context.WithCancelCause(context.WithoutCancel(ctx))
	f := &Fleet{byID: make(map[string]member, len(config.Machines)), cancel: cancel}
	connecting := make(chan struct{}, maxConnecting)
	for _, id := range config.Machines {
		machine := newMachine(id, &config)
		m := member{machine, newModem(life, machine, connecting)}
		f.members = append(f.members, m)
		f.byID[id] = m
	}

	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(maxConnecting)
	for _, m := range f.members {
		group.Go(func() error {
			first, err := m.modem.connect(ctx)
			for err != nil && config.RetryStart && sleep(ctx, lastRedial) {
				first, err = m.modem.connect(ctx)
			}
			if err != nil {
				return fmt.Errorf("connect machine %s: %w", m.machine.id, err)
			}
			f.goroutines.Go(func() { m.machine.runMotor(life) })
			if config.HangEvery > 0 {
				f.goroutines.Go(func() { m.machine.hangAtRandom(life) })
			}
			if config.ClockStepEvery > 0 {
				f.goroutines.Go(func() { m.machine.stepClockAtRandom(life) })
			}
			m.modem.switchOn(first)
			return nil
		})
	}
	if err := group.Wait(); err != nil {
		f.Close()
		return nil, err
	}
	return f, nil
}

// Close has every machine say that it is offline and disconnect, and waits for them. It does not
// wait for a Script that is blocked. The journal can still be read, and Close may be called again.
func (f *Fleet) Close() {
	f.cancel(errClosed)
	for _, m := range f.members {
		m.modem.close()
	}
	f.goroutines.Wait()
}

// Journal returns one entry per command id, machine by machine and oldest first. A machine
// remembers its latest 100,000.
func (f *Fleet) Journal() []Entry {
	var entries []Entry
	for _, m := range f.members {
		entries = m.machine.appendJournal(entries)
	}
	return entries
}

// Delivered counts every successful vend, reported or not.
func (f *Fleet) Delivered() int { return f.total().delivered }

// Unacked counts the results, presses and cash sales that wait for an ack. Silent results do not.
func (f *Fleet) Unacked() int { return f.total().unacked }

// Overlaps counts the new commands that reached a machine while its motor turned for another.
// Such a command waits its turn.
func (f *Fleet) Overlaps() int { return f.total().overlaps }

func (f *Fleet) total() counts {
	var sum counts
	for _, m := range f.members {
		t := m.machine.counts()
		sum.delivered += t.delivered
		sum.unacked += t.unacked
		sum.overlaps += t.overlaps
	}
	return sum
}

// LinkedSince returns when a machine subscribed and announced itself on its current link, or zero if it has no link.
func (f *Fleet) LinkedSince(machine string) time.Time {
	m, ok := f.byID[machine]
	if !ok {
		return time.Time{}
	}
	m.modem.mu.Lock()
	defer m.modem.mu.Unlock()
	return m.modem.linkedAt
}

// Speak reports every silent result. From then on they are ordinary results.
func (f *Fleet) Speak() {
	for _, m := range f.members {
		m.machine.reportSilent()
	}
}

// Disconnect cuts a machine's link without a DISCONNECT, so that the broker sends its will. The link stays down until
// Reconnect, and the motor keeps working. A machine that is not in the fleet is ignored.
func (f *Fleet) Disconnect(machine string) {
	if m, ok := f.byID[machine]; ok {
		m.modem.switchOff(nil)
	}
}

// LoseSignal is a Disconnect that the broker does not notice: it sends the will only once the
// keep-alive has run out, and until then takes commands for the machine that never arrive.
func (f *Fleet) LoseSignal(machine string) {
	if m, ok := f.byID[machine]; ok {
		m.modem.switchOff(errNoSignal)
	}
}

// Reconnect undoes Disconnect or LoseSignal, and waits until the machine has subscribed and announced itself.
// If that takes too long it returns an error, and the machine keeps trying.
func (f *Fleet) Reconnect(ctx context.Context, machine string) error {
	m, ok := f.byID[machine]
	if !ok {
		return fmt.Errorf("machine %q is not in the fleet", machine)
	}
	m.modem.switchOn(nil)
	if err := m.modem.awaitOnline(ctx); err != nil {
		return fmt.Errorf("reconnect machine %s: %w", machine, err)
	}
	return nil
}
