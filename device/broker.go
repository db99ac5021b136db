package device

import (
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"net/url"
	"slices"

	mqtt "github.com/eclipse/paho.mqtt.golang"

	"vendloop/platform/ident"
)

const mqtt311 = 4

var (
	plainSchemes = []string{"tcp", "mqtt", "ws"}
	tlsSchemes   = []string{"ssl", "tls", "mqtts", "wss"}
)

// Broker is how a replica reaches the broker.
type Broker struct {
	URL string
	// TLS is nil for the system's roots and no client certificate.
	TLS *tls.Config
}

// BrokerTLS reads a private CA and a client certificate with its key, all in PEM. Given none, it returns nil.
func BrokerTLS(ca, certificate, key string) (*tls.Config, error) {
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

func (b Broker) check() error {
	parsed, err := url.Parse(b.URL)
	if err != nil || parsed.Host == "" || !slices.Contains(slices.Concat(plainSchemes, tlsSchemes), parsed.Scheme) {
		// The parser's own message can quote the password.
		return errors.New("the MQTT URL is not valid: expected tcp://USER:PASSWORD@HOST:PORT, or tls:// for TLS")
	}
	if b.TLS != nil && slices.Contains(plainSchemes, parsed.Scheme) {
		return errors.New("a CA or a client certificate is set, and the MQTT URL does not ask for TLS: start it with tls://")
	}
	return nil
}

// clientOptions are those of one connection, under a client id of its own.
func (b Broker) clientOptions() *mqtt.ClientOptions {
	return mqtt.NewClientOptions().AddBroker(b.URL).SetTLSConfig(b.TLS).
		SetClientID("vendloop-" + ident.Random().String()[:12]).SetProtocolVersion(mqtt311).
		SetConnectTimeout(brokerTimeout).SetAutoReconnect(false)
}
