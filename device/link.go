package device

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	mqtt "github.com/eclipse/paho.mqtt.golang"
	"github.com/nats-io/nats.go"
	"golang.org/x/time/rate"

	"vendloop/device/broker"
	"vendloop/platform/loop"
)

const (
	// Past this, messages are dropped. Commands and events are resent, so nothing is lost.
	maxWaitingMessages = 16_384
)

// link is this replica's connection to the broker. Each connection is a new client with a clean session, so
// that no stale message is replayed. Both sides resend what was missed in between.
type link struct {
	config        broker.Config
	log           *slog.Logger
	subscriptions []subscription
	setLinked     func(bool)
	outgoing      chan outgoing
	logLimiter    rate.Sometimes
	// Nil unless connected and subscribed.
	client atomic.Pointer[mqtt.Client]
	// Nil unless the broker is NATS.
	direct atomic.Pointer[nats.Conn]
	lost   loop.Signal
	// Held while a message is handled, since NATS gives each subscription a goroutine.
	handling sync.Mutex
	// Since when results could be received and stored: the latest start, reconnection or recovery of Postgres.
	receivingSince atomic.Pointer[time.Time]
	// When the current or last connection was made.
	connectedAt atomic.Pointer[time.Time]
	// Whether a connection has ever been lost.
	everLost atomic.Bool
	refused  atomic.Pointer[[]subscription]
	// Whether the broker lacks shared subscriptions, so that the partition is in use.
	partitioned atomic.Bool
	partition   *partition
}

type subscription struct {
	filter string
	qos    byte
	shared bool
	// The replica works on if the broker refuses an optional subscription.
	optional bool
	handle   func(topic string, payload []byte)
}

func (s subscription) fullFilter(partitioned bool) string {
	if s.shared && !partitioned {
		return sharePrefix + s.filter
	}
	return s.filter
}

type outgoing struct {
	machine string
	payload []byte
}

func newLink(config broker.Config, log *slog.Logger, subscriptions []subscription, setLinked func(bool)) (*link, error) {
	if err := config.Check(); err != nil {
		return nil, err
	}
	l := &link{
		config: config, log: log, subscriptions: subscriptions, setLinked: setLinked, lost: loop.NewSignal(), partition: newPartition(),
		outgoing: make(chan outgoing, maxWaitingMessages), logLimiter: rate.Sometimes{Interval: 10 * time.Second},
	}
	l.receivingSince.Store(new(time.Now()))
	l.connectedAt.Store(new(time.Now()))
	return l, nil
}

func (l *link) linkedAt() time.Time { return *l.connectedAt.Load() }

// up reports whether every kind of message can pass.
func (l *link) up() bool { return l.mqttUp() && l.carriesCommands() }

// carriesCommands reports whether commands can go out and their results come in.
func (l *link) carriesCommands() bool {
	if l.config.IsNATS() {
		conn := l.direct.Load()
		return conn != nil && conn.IsConnected()
	}
	return l.mqttUp()
}

func (l *link) mqttUp() bool {
	client := l.client.Load()
	return client != nil && (*client).IsConnectionOpen()
}

func (l *link) run(ctx context.Context) {
	var publisher sync.WaitGroup
	publisher.Go(func() { l.publishAll(ctx) })
	loop.Loop{Name: "broker link", Every: broker.ReconnectEvery, Wake: l.lost, Pass: l.ensureConnected}.Run(ctx, l.log)
	publisher.Wait()
	if conn := l.direct.Swap(nil); conn != nil {
		conn.Close()
	}
	if client := l.client.Swap(nil); client != nil {
		if l.partitioned.Load() {
			(*client).Publish(l.partition.topic(), 0, false, "").WaitTimeout(broker.DisconnectGraceMS * time.Millisecond) // hands its machines over
		}
		(*client).Disconnect(broker.DisconnectGraceMS)
	}
}

func (l *link) ensureConnected(ctx context.Context) error {
	var err error
	if l.config.IsNATS() {
		err = l.connectDirectly()
	}
	return errors.Join(err, l.ensureMQTT(ctx))
}

func (l *link) ensureMQTT(ctx context.Context) error {
	if l.mqttUp() {
		return nil
	}
	if l.client.Swap(nil) != nil {
		l.everLost.Store(true)
		l.setLinked(false)
	}
	client := mqtt.NewClient(l.config.ClientOptions().
		SetWriteTimeout(broker.Timeout).SetKeepAlive(broker.KeepAlive).SetPingTimeout(broker.Timeout).
		SetConnectionLostHandler(func(_ mqtt.Client, err error) {
			l.log.Warn("lost the broker", "error", err)
			l.lost.Wake()
		}))
	for _, s := range l.subscriptions {
		client.AddRoute(s.filter, func(_ mqtt.Client, m mqtt.Message) { l.deliver(s, m.Topic(), m.Payload()) })
	}
	client.AddRoute(replicaTopicPrefix+"+", l.partition.receive)
	if err := l.connect(ctx, client); err != nil {
		client.Disconnect(0)
		return err
	}
	l.receivingSince.Store(new(time.Now()))
	l.connectedAt.Store(new(time.Now()))
	l.client.Store(&client)
	l.setLinked(true)
	return nil
}

func (l *link) connect(ctx context.Context, client mqtt.Client) error {
	if err := broker.Await(ctx, client.Connect()); err != nil {
		return fmt.Errorf("connect to the broker: %w", err)
	}
	refused, err := l.subscribe(ctx, client, false)
	partitioned := slices.ContainsFunc(refused, func(s subscription) bool { return s.filter == eventFilter })
	if partitioned {
		refused, err = l.subscribe(ctx, client, partitioned)
	}
	if err != nil {
		return fmt.Errorf("subscribe: %w", err)
	}
	for _, s := range refused {
		if !s.optional {
			return fmt.Errorf("the broker refuses a subscription to %s", s.filter)
		}
		l.log.Warn("the broker refuses a subscription; sales go on without it", "filter", s.filter)
	}
	l.partitioned.Store(partitioned)
	l.refused.Store(&refused)
	return nil
}

func (l *link) subscribe(ctx context.Context, client mqtt.Client, partitioned bool) (refused []subscription, err error) {
	filters := map[string]byte{}
	for _, s := range l.subscriptions {
		if !s.shared || !l.config.IsNATS() {
			filters[s.fullFilter(partitioned)] = s.qos
		}
	}
	if partitioned {
		filters[replicaTopicPrefix+"+"] = 0
	}
	token := client.SubscribeMultiple(filters, nil)
	if err := broker.Await(ctx, token); err != nil {
		return nil, err
	}
	for _, s := range l.subscriptions {
		if answer, ok := token.(*mqtt.SubscribeToken); ok && answer.Result()[s.fullFilter(partitioned)] == broker.SubscriptionRefused {
			refused = append(refused, s)
		}
	}
	return refused, nil
}

// deliver passes a message to its subscription's handler, unless it is for another replica.
// Where the broker chooses the replica, no announcements come, so every machine is this one's.
func (l *link) deliver(s subscription, topic string, payload []byte) {
	if machine, _ := machineOfTopic(topic); !s.shared || l.partition.owns(machine) {
		l.handling.Lock()
		defer l.handling.Unlock()
		s.handle(topic, payload)
	}
}

// granted reports whether the broker has allowed a subscription. The link must have been up.
func (l *link) granted(filter string) bool {
	return !slices.ContainsFunc(*l.refused.Load(), func(s subscription) bool { return s.filter == filter })
}

// send queues a message for a machine. It never blocks, and drops the message if the queue is full.
func send[T dispenseMessage | ackMessage](l *link, machine string, message T) {
	payload, err := json.Marshal(message)
	if err != nil {
		l.log.Error("could not encode a message", "machine", machine, "error", err)
		return
	}
	select {
	case l.outgoing <- outgoing{machine, payload}:
	default:
	}
}

func (l *link) publishAll(ctx context.Context) {
	for {
		select {
		case <-ctx.Done():
			return
		case message := <-l.outgoing:
			if conn := l.direct.Load(); conn != nil {
				_ = conn.Publish(broker.Subject(commandTopic(message.machine)), message.payload) // it fails only between two nodes
			} else if client := l.client.Load(); client != nil {
				// A PUBACK does not show that the machine has the message, so do not wait for it.
				(*client).Publish(commandTopic(message.machine), 1, false, message.payload)
			}
		}
	}
}
