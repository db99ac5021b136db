package sim

import (
	"context"
	"crypto/tls"
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"net/url"
	"slices"
	"time"

	mqtt "github.com/eclipse/paho.mqtt.golang"
)

const (
	mqtt311     = 4
	atLeastOnce = 1
	refused     = 0x80 // in a SUBACK

	brokerTimeout = 10 * time.Second
	leaveTimeout  = 2 * time.Second
)

var (
	plainSchemes = []string{"tcp", "mqtt"}
	tlsSchemes   = []string{"ssl", "tls", "mqtts"}
)

// link is one connection to the broker, from CONNECT to its end.
type link struct {
	conn   net.Conn // paho has no way to hang up without a goodbye
	client mqtt.Client
	topics topics
	lost   chan error
}

// openLink connects, subscribes and then announces the machine, so that no command sent in answer
// to the announcement is missed.
func openLink(ctx context.Context, brokerURL, machine string, receive func(payload []byte)) (*link, error) {
	ctx, cancel := context.WithTimeout(ctx, brokerTimeout)
	defer cancel()
	conn, err := dial(ctx, brokerURL)
	if err != nil {
		return nil, err
	}
	l := &link{conn: conn, topics: topicsOf(machine), lost: make(chan error, 1)}
	l.client = mqtt.NewClient(mqtt.NewClientOptions().
		AddBroker(brokerURL).
		SetCustomOpenConnectionFn(func(*url.URL, mqtt.ClientOptions) (net.Conn, error) { return conn, nil }).
		SetProtocolVersion(mqtt311).
		SetClientID("sim-"+machine).
		SetWill(l.topics.status, statusOffline, atLeastOnce, true).
		SetAutoReconnect(false).
		SetWriteTimeout(brokerTimeout).
		SetDefaultPublishHandler(func(_ mqtt.Client, message mqtt.Message) { receive(message.Payload()) }).
		SetConnectionLostHandler(func(_ mqtt.Client, err error) { l.lost <- err })) // called once at most

	connected := l.client.Connect() // begun here, so that a cut cannot come before it
	err = l.await(ctx, func() mqtt.Token { return connected })
	if err == nil {
		err = l.subscribe(ctx)
	}
	if err == nil {
		err = l.announce(ctx, statusOnline)
	}
	if err != nil {
		l.cut()
		return nil, err
	}
	return l, nil
}

func dial(ctx context.Context, brokerURL string) (net.Conn, error) {
	u, err := url.Parse(brokerURL)
	if err != nil {
		return nil, err
	}
	if slices.Contains(tlsSchemes, u.Scheme) {
		return new(tls.Dialer).DialContext(ctx, "tcp", u.Host)
	}
	return new(net.Dialer).DialContext(ctx, "tcp", u.Host)
}

func (l *link) subscribe(ctx context.Context) error {
	var token mqtt.Token
	err := l.await(ctx, func() mqtt.Token {
		token = l.client.Subscribe(l.topics.command, atLeastOnce, nil)
		return token
	})
	if err != nil {
		return fmt.Errorf("subscribe to %s: %w", l.topics.command, err)
	}
	// paho does not count a refusal as an error.
	if answer, ok := token.(*mqtt.SubscribeToken); !ok || answer.Result()[l.topics.command] == refused {
		return errors.New("the broker refused a subscription to " + l.topics.command)
	}
	return nil
}

func (l *link) announce(ctx context.Context, status string) error {
	return l.await(ctx, func() mqtt.Token { return l.client.Publish(l.topics.status, atLeastOnce, true, status) })
}

// send waits for the broker to take the event, which keeps one in flight per machine.
func (l *link) send(ctx context.Context, e event) error {
	payload, err := json.Marshal(e)
	if err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, brokerTimeout)
	defer cancel()
	return l.await(ctx, func() mqtt.Token { return l.client.Publish(l.topics.event, atLeastOnce, false, payload) })
}

// await makes a request and waits for the broker's answer. The request has its own goroutine,
// because paho blocks for the whole write timeout if the link is lost at that very moment.
func (l *link) await(ctx context.Context, request func() mqtt.Token) error {
	made := make(chan mqtt.Token, 1)
	go func() { made <- request() }()
	var token mqtt.Token
	var answered <-chan struct{}
	for {
		select {
		case token = <-made:
			answered = token.Done()
		case <-answered:
			return token.Error()
		case err := <-l.lost:
			return err
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

// leave says that the machine is offline and disconnects in good order.
func (l *link) leave(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, leaveTimeout)
	defer cancel()
	if l.announce(ctx, statusOffline) != nil {
		l.cut() // the will says it instead
		return
	}
	l.disconnect()
}

// cut hangs up with no goodbye, so that the broker sends the will.
func (l *link) cut() {
	_ = l.conn.Close() // it may be closed already
	l.disconnect()     // paho overlooks a local close, and would leave its goroutines running
}

func (l *link) disconnect() {
	l.client.Disconnect(uint(leaveTimeout / time.Millisecond))
}
