package device

import (
	"errors"
	"net/url"
	"slices"

	mqtt "github.com/eclipse/paho.mqtt.golang"

	"vendloop/platform/ident"
)

const mqtt311 = 4

var brokerSchemes = []string{"tcp", "mqtt", "ssl", "tls", "mqtts", "ws", "wss"}

// Broker is how a replica reaches the broker.
type Broker struct{ URL string }

func (b Broker) check() error {
	if parsed, err := url.Parse(b.URL); err != nil || parsed.Host == "" || !slices.Contains(brokerSchemes, parsed.Scheme) {
		// The parser's own message can quote the password.
		return errors.New("the MQTT URL is not valid: expected tcp://USER:PASSWORD@HOST:PORT, or tls:// for TLS")
	}
	return nil
}

// clientOptions are those of one connection, under a client id of its own.
func (b Broker) clientOptions() *mqtt.ClientOptions {
	return mqtt.NewClientOptions().AddBroker(b.URL).
		SetClientID("vendloop-" + ident.Random().String()[:12]).SetProtocolVersion(mqtt311).
		SetConnectTimeout(brokerTimeout).SetAutoReconnect(false)
}
