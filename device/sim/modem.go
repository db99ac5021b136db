package sim

import (
	"context"
	"errors"
	"math/rand/v2"
	"sync"
	"time"
)

const (
	// A machine that lost the broker tries again after one to two of these, so that a fleet's
	// attempts are spread out.
	redialDelay      = 400 * time.Millisecond
	reconnectTimeout = 30 * time.Second
)

var errDropped = errors.New("the link dropped by chance")

// modem keeps one machine linked to the broker and sends its events. It redials by itself, because
// paho's own reconnection backs off for minutes and cannot be held down.
type modem struct {
	life       context.Context // ends when the fleet closes
	machine    *machine
	dice       *rand.Rand
	connecting chan struct{} // the fleet's places to connect in

	power sync.Mutex // held while switching on or off
	stop  func()     // nil while off

	mu     sync.Mutex
	online chan struct{} // closed while the link is up
}

func newModem(life context.Context, machine *machine, connecting chan struct{}) *modem {
	return &modem{
		life:       life,
		machine:    machine,
		dice:       newDice(machine.config.Seed, machine.id, "modem"),
		connecting: connecting,
		online:     make(chan struct{}),
	}
}

// switchOn starts the modem, on the link given or else on a new one.
func (m *modem) switchOn(first *link) {
	m.power.Lock()
	defer m.power.Unlock()
	if m.stop != nil {
		return
	}
	ctx, cancel := context.WithCancel(m.life)
	var running sync.WaitGroup
	running.Go(func() { m.run(ctx, first) })
	m.stop = func() {
		cancel()
		running.Wait()
	}
}

// switchOff returns once the link is down.
func (m *modem) switchOff() {
	m.power.Lock()
	defer m.power.Unlock()
	if m.stop != nil {
		m.stop()
		m.stop = nil
	}
}

func (m *modem) awaitOnline(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, reconnectTimeout)
	defer cancel()
	m.mu.Lock()
	online := m.online
	m.mu.Unlock()
	select {
	case <-online:
		return nil
	case <-m.life.Done():
		return errClosed
	case <-ctx.Done():
		return ctx.Err()
	}
}

func (m *modem) run(ctx context.Context, l *link) {
	for {
		var err error
		if l == nil {
			l, err = m.connect(ctx)
		}
		if err == nil {
			err = m.serve(ctx, l)
		}
		l = nil

		pause := redialDelay + upTo(m.dice, redialDelay)
		if errors.Is(err, errDropped) {
			pause = m.machine.config.Offline
		}
		if !sleep(ctx, pause) {
			return
		}
	}
}

func (m *modem) connect(ctx context.Context) (*link, error) {
	select {
	case m.connecting <- struct{}{}:
		defer func() { <-m.connecting }()
		return openLink(ctx, m.machine.config.BrokerURL, m.machine.id, m.machine.receive)
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}

// serve uses a link until it ends, and closes it.
func (m *modem) serve(ctx context.Context, l *link) error {
	m.mu.Lock()
	close(m.online)
	m.mu.Unlock()

	err := m.sendEvents(ctx, l)

	m.mu.Lock()
	m.online = make(chan struct{})
	m.mu.Unlock()
	if m.life.Err() != nil {
		l.leave(context.WithoutCancel(ctx))
	} else {
		l.cut()
	}
	return err
}

func (m *modem) sendEvents(ctx context.Context, l *link) error {
	var drop <-chan time.Time
	if mean := m.machine.config.ReconnectEvery; mean > 0 {
		drop = time.After(upTo(m.dice, mean) + upTo(m.dice, mean))
	}
	for {
		events, next := m.machine.due(time.Now())
		for _, e := range events {
			if err := l.send(ctx, e); err != nil {
				return err
			}
		}
		var resend <-chan time.Time
		if !next.IsZero() {
			resend = time.After(time.Until(next))
		}
		select {
		case <-m.machine.hasNews:
		case <-resend:
		case <-drop:
			return errDropped
		case err := <-l.lost:
			return err
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}
