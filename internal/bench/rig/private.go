package rig

import (
	"context"
	"crypto/rand"
	"slices"

	"vendloop/platform/devstack"
)

const serveReady = `"msg":"serving"`

func (r *Rig) startPrivate(ctx context.Context, kind Broker) (err error) {
	if r.stack, err = devstack.Start(ctx, devstack.Options{Durable: true}); err != nil {
		return err
	}
	r.OnClose(r.stack.Close)
	r.children = append(r.children, r.stack.Postgres, r.stack.Redis, r.stack.Mosquitto)
	r.Key, r.DatabaseURL, r.MQTTURL = "bench_"+rand.Text(), r.stack.Postgres.URL(), r.stack.Mosquitto.URL()
	broker := []string{"VENDLOOP_MQTT_URL=" + r.MQTTURL}
	if kind != OpenMosquitto {
		if broker, err = r.secureBroker(ctx, kind); err != nil {
			return err
		}
	}

	secret := "VENDLOOP_SANDBOX_SECRET=" + rand.Text()
	if r.SandboxURL, err = r.startChild(ctx, "sandbox", `"sandbox serving"`, secret); err != nil {
		return err
	}
	r.serveEnv = slices.Concat(broker, []string{secret,
		"VENDLOOP_SANDBOX_URL=" + r.SandboxURL, "VENDLOOP_BOOTSTRAP_KEY=" + r.Key, "VENDLOOP_DATABASE_URL=" + r.DatabaseURL,
		"VENDLOOP_REDIS_URL=" + r.stack.Redis.URL()})
	r.ServerURL, err = r.startChild(ctx, "serve", serveReady, r.serveEnv...)
	return err
}

func (r *Rig) startChild(ctx context.Context, command, readyLine string, env ...string) (url string, err error) {
	child, err := devstack.StartProgram(ctx, devstack.Program{Name: command, Path: r.executable, Args: []string{command}, Env: env, ReadyLine: readyLine})
	if err != nil {
		return "", err
	}
	r.OnClose(child.Close)
	r.children = append(r.children, child)
	return child.URL(), nil
}

// Another starts a second private rig, which closes with this one.
func (r *Rig) Another(ctx context.Context) (*Rig, error) {
	other, err := Open(ctx, r.executable, nil, OpenMosquitto)
	if err == nil {
		r.undo = append(r.undo, other.Close)
	}
	return other, err
}

// Private reports whether the rig started its own servers.
func (r *Rig) Private() bool { return r.stack != nil }

// FreezePostgres stops every process of a private rig's Postgres while during runs.
func (r *Rig) FreezePostgres(during func()) error { return r.stack.Postgres.Freeze(during) }

// RedisURL is a private rig's Redis.
func (r *Rig) RedisURL() string { return r.stack.Redis.URL() }
