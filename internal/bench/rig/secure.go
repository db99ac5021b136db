package rig

import (
	"context"
	"fmt"
	"os"

	"vendloop/platform/devstack"
)

// Broker is the broker of a private rig. A secure one is named by its folder, which is relative to a checkout: the binary does not carry it.
type Broker string

// The brokers.
const (
	OpenMosquitto   Broker = ""
	SecureMosquitto Broker = "deploy/mosquitto"
	NATSCluster     Broker = "deploy/nats"
)

// secureBroker starts a broker such as a fleet in the field has, and returns serve's settings for it.
func (r *Rig) secureBroker(ctx context.Context, kind Broker) (env []string, err error) {
	if _, err := os.Stat(string(kind)); err != nil {
		return nil, fmt.Errorf("run this from the root of a checkout: %w", err)
	}
	if kind == NATSCluster {
		if r.Cluster, err = devstack.StartNATSCluster(ctx, string(kind)); err != nil {
			return nil, err
		}
		r.OnClose(r.Cluster.Close)
		r.children, r.MQTTURL, r.MQTTTLS = append(r.children, r.Cluster.Nodes...), r.Cluster.URL(), r.Cluster.TLS
		return r.Cluster.Env, nil
	}
	if r.Broker, err = devstack.StartSecureMosquitto(ctx, string(kind)); err != nil {
		return nil, err
	}
	r.OnClose(r.Broker.Close)
	r.children, r.MQTTURL, r.MQTTTLS = append(r.children, r.Broker.Server), r.Broker.URL(), r.Broker.TLS
	return r.Broker.Env, nil
}
