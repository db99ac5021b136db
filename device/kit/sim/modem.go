package sim

import (
	"context"
	"errors"
	"math/rand/v2"
	"net"
	"sync"
	"time"

	mqtt "github.com/eclipse/paho.mqtt.golang"

	"vendloop/device/internal/wire"
	"vendloop/device/kit/internal/uplink"
)

const (
	// A machine that lost the broker tries again within a second, and then at least every 4 s.
	firstRedial, lastRedial = 400 * time.Millisecond, 2 * time.Second

	reconnectTimeout = 30 * time.Second
)

var (
	errDropped  = errors.New("the link dropped by chance")
	errNoSignal = errors.New("the modem has no signal")
)

// link is a connection to the broker, with the socket under it.
type link struct {
	*uplink.Link
	socket *socket
}

// modem keeps one machine connected to the broker and sends its events. It reconnects by itself,
// because paho's reconnection backs off for minutes and cannot be paused.
type modem struct {
	life       context.Context // ends when the fleet closes
	machine    *machine
	random     *rand.Rand
	connecting chan struct{} // limits how many of the fleet connect at once

	power sync.Mutex        // held while switching on or off
	stop  func(cause error) // nil while off
	// The last link's socket, which the broker may still think is open. While the modem is on, only run uses it.
	oldSocket *socket

	mu     sync.Mutex
	online chan struct{} // closed while the link is up
	// When the link came up. Zero while it is down.
	linkedAt time.Time
}

func newModem(life context.Context, machine *machine, connecting chan struct{}) *modem {
	return &modem{
		life:       life,
		machine:    machine,
		random:     newRandom(machine.config.Seed, machine.id, "modem"),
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
	ctx, cancel := context.WithCancelCause(m.life)
	var running sync.WaitGroup
	running.Go(func() { m.run(ctx, first) })
	m.stop = func(cause error) {
		cancel(cause)
		running.Wait()
	}
}

// switchOff returns once the link is down.
func (m *modem) switchOff(cause error) {
	m.power.Lock()
	defer m.power.Unlock()
	if m.stop != nil {
		m.stop(cause)
		m.stop = nil
	}
}

// close stops the modem and releases its socket, once the fleet has closed.
func (m *modem) close() {
	m.switchOff(errClosed)
	m.power.Lock()
	defer m.power.Unlock()
	if m.stop == nil {
		m.oldSocket.release()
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
	backoff := uplink.Backoff{First: firstRedial, Last: lastRedial}
	for {
		var err error
		if l == nil {
			l, err = m.connect(ctx)
		}
		if err == nil {
			backoff.Reset()
			err = m.serve(ctx, l)
		}
		l = nil

		pause := backoff.Next(m.random.Float64())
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
		release := sync.OnceFunc(func() { <-m.connecting })
		defer release()
		l, options := &link{}, m.options()
		options.Wrap = func(conn net.Conn) net.Conn {
			if options.TLS != nil {
				release() // the handshake shows that the broker has accepted it
			}
			l.socket = &socket{Conn: conn}
			return l.socket
		}
		var err error
		l.Link, err = uplink.Open(ctx, options, wire.TopicCommand)
		return l, err
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}

func (m *modem) options() uplink.Options {
	id, config := m.machine.id, m.machine.config
	options := uplink.Options{
		URL: config.BrokerURL, TLS: config.TLS, ClientID: "sim-" + id, Machine: id, KeepAlive: config.KeepAlive, SelectionOnly: m.machine.selectionOnly,
		Receive: func(message mqtt.Message) { m.machine.receive(message.Payload()) },
	}
	if config.Password != nil {
		options.Password = config.Password(id)
	}
	if options.Password != "" {
		options.User, options.ClientID = id, id
	}
	return options
}

// serve uses a link until it ends, and closes it.
func (m *modem) serve(ctx context.Context, l *link) error {
	m.oldSocket.release()
	m.oldSocket = l.socket
	m.machine.setLinked(true)
	m.mu.Lock()
	close(m.online)
	m.linkedAt = time.Now()
	m.mu.Unlock()

	err := m.sendEvents(ctx, l.Link)

	randomLoss := errors.Is(err, errDropped) && m.random.Float64() < m.machine.config.NoSignalRate
	l.socket.abandoned.Store(randomLoss || errors.Is(context.Cause(ctx), errNoSignal))
	m.machine.setLinked(false)
	m.mu.Lock()
	m.online, m.linkedAt = make(chan struct{}), time.Time{}
	m.mu.Unlock()
	if m.life.Err() != nil {
		l.Leave(context.WithoutCancel(ctx))
	} else {
		l.Cut()
	}
	return err
}

func (m *modem) sendEvents(ctx context.Context, l *uplink.Link) error {
	var drop <-chan time.Time
	if mean := m.machine.config.ReconnectEvery; mean > 0 {
		drop = time.After(around(m.random, mean))
	}
	var beat <-chan time.Time
	if m.machine.config.HeartbeatEvery > 0 {
		beat = time.After(0)
	}
	for {
		events, next := m.machine.due(time.Now())
		for _, e := range events {
			if err := l.Send(ctx, e); err != nil {
				return err
			}
		}
		var resend <-chan time.Time
		if !next.IsZero() {
			resend = time.After(time.Until(next))
		}
		select {
		case <-m.machine.hasEvents:
		case <-resend:
		case <-beat:
			beat = time.After(m.machine.config.HeartbeatEvery)
			if heartbeat, alive := m.machine.heartbeat(); alive {
				if err := l.Beat(ctx, heartbeat); err != nil {
					return err
				}
			}
		case <-drop:
			return errDropped
		case <-l.Lost():
			return l.Err()
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}
