// Package broker is how the server connects to the MQTT broker: its settings, timeouts and topic names.
package broker

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"log/slog"
	"net/url"
	"slices"
	"time"

	mqtt "github.com/eclipse/paho.mqtt.golang"

	"vendloop/platform/ident"
)

const (
	// Timeout bounds one exchange with the broker.
	Timeout = 5 * time.Second
	// KeepAlive is the MQTT keep-alive of a connection that stays open.
	KeepAlive = 10 * time.Second
	// ReconnectEvery is the pause between two attempts to connect.
	ReconnectEvery = 500 * time.Millisecond
	// DisconnectGraceMS is how many milliseconds a disconnect waits for work in progress.
	DisconnectGraceMS = 250
	// SubscriptionRefused is the failure code in a SUBACK.
	SubscriptionRefused = 0x80

	mqtt311 = 4
)

var (
	plainSchemes = []string{"tcp", "mqtt", "ws"}
	tlsSchemes   = []string{"ssl", "tls", "mqtts", "wss"}
)

// Config is how a replica reaches the broker.
type Config struct {
	URL string
	// TLS is nil for the system's roots and no client certificate.
	TLS *tls.Config
	// NATSURL is the nodes' own port, if the broker is NATS. Several URLs have commas between.
	NATSURL string
}

// LoadTLS reads a private CA and a client certificate with its key, all in PEM. Given none, it returns nil.
func LoadTLS(ca, certificate, key string) (*tls.Config, error) {
	if ca == "" && certificate == "" && key == "" {
		return nil, nil
	}
	config := &tls.Config{MinVersion: tls.VersionTLS12}
	if ca != "" {
		config.RootCAs = x509.NewCertPool()
		if !config.RootCAs.AppendCertsFromPEM([]byte(ca)) {
			return nil, errors.New("--mqtt-ca must be a certificate in PEM; to give a path, set VENDLOOP_MQTT_CA_FILE")
		}
	}
	if certificate != "" || key != "" {
		pair, err := tls.X509KeyPair([]byte(certificate), []byte(key))
		if err != nil {
			return nil, fmt.Errorf("--mqtt-cert and --mqtt-key must be a certificate and its key, in PEM: %w", err)
		}
		config.Certificates = []tls.Certificate{pair}
	}
	return config, nil
}

// Check refuses a URL that is not valid, or that would leave the TLS settings unused.
func (c Config) Check() error {
	parsed, err := url.Parse(c.URL)
	if err != nil || parsed.Host == "" || !slices.Contains(slices.Concat(plainSchemes, tlsSchemes), parsed.Scheme) {
		// The parser's own message can quote the password.
		return errors.New("the MQTT URL is not valid: expected tcp://USER:PASSWORD@HOST:PORT, or tls:// for TLS")
	}
	if c.TLS != nil && Unencrypted(parsed.Scheme) {
		return errors.New("a CA or a client certificate is set, and the MQTT URL does not ask for TLS: start it with tls://")
	}
	if c.IsNATS() {
		_, _, err = c.natsNodes()
	}
	return err
}

// Unencrypted reports whether a URL with this scheme connects without TLS.
func Unencrypted(scheme string) bool { return slices.Contains(plainSchemes, scheme) }

// ClientOptions returns the options for one connection, with a random client id.
func (c Config) ClientOptions() *mqtt.ClientOptions {
	return mqtt.NewClientOptions().AddBroker(c.URL).SetTLSConfig(c.TLS).
		SetClientID("vendloop-" + ident.Random().String()[:12]).SetProtocolVersion(mqtt311).
		SetConnectTimeout(Timeout).SetAutoReconnect(false).
		SetLogger(slog.New(slog.DiscardHandler)) // the default formats several lines for each packet, only to discard them
}

// Await waits for the broker to answer a request, for up to twice Timeout.
func Await(ctx context.Context, token mqtt.Token) error {
	ctx, cancel := context.WithTimeout(ctx, 2*Timeout)
	defer cancel()
	select {
	case <-token.Done():
		return token.Error()
	case <-ctx.Done():
		return ctx.Err()
	}
}

// TrySubscribe reports whether the broker allows a subscription.
func TrySubscribe(ctx context.Context, client mqtt.Client, filter string, qos byte, handle mqtt.MessageHandler) (granted bool, err error) {
	token := client.Subscribe(filter, qos, handle)
	if err := Await(ctx, token); err != nil {
		return false, err
	}
	subscription, _ := token.(*mqtt.SubscribeToken)
	for _, code := range subscription.Result() {
		granted = code != SubscriptionRefused
	}
	return granted, nil
}

// TopicPrefix starts every topic of the machine protocol.
const TopicPrefix = "vend/v1/"

// Topic names one of a machine's topics by its last level, such as "command".
func Topic(machine, level string) string { return TopicPrefix + machine + "/" + level }
