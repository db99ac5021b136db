package cli

import (
	"context"
	"log/slog"
	"os"
	"time"

	"vendloop/internal/bench"
)

// No flag takes one of serve's variables: a shell that is set up for production must not aim a benchmark at it.
type benchCommand struct {
	Scenarios []string `arg:"" optional:"" name:"scenario" help:"lunch, flash, overload, purchase, intake, stall and callback by default; also replicas, noon, incident, damage, history, restart, cluster, issuing, pages, passes, closed and heartbeats."`

	Duration   *time.Duration `env:"-" placeholder:"10s" help:"The length of each run, instead of the scenario's own."`
	Full       bool           `env:"-" help:"Give lunch its 15 minutes."`
	Mode       string         `env:"-" enum:"async,sync,shadow" default:"async" help:"The stock mode: async, sync or shadow."`
	Scale      float64        `env:"-" default:"1" help:"Shrink buyers, machines, units and rates to this share, from 0.01 to 1."`
	Seed       uint64         `env:"-" default:"1" help:"Fixes the buyers' choices."`
	NoBaseline bool           `env:"-" help:"Leave out the one-transaction-per-order baseline."`
	JSON       string         `env:"-" name:"json" placeholder:"FILE" help:"Write every figure and sample here."`
	HTML       string         `env:"-" name:"html" placeholder:"FILE" help:"Write a page with plots here."`

	Server      string `env:"-" group:"A given server" placeholder:"URL" help:"Load this server instead of a private stack. Writes orders and changes settings there."`
	Key         string `env:"VENDLOOP_BENCH_KEY" group:"A given server" placeholder:"KEY" help:"An admin key of that server."`
	DatabaseURL string `env:"VENDLOOP_BENCH_DATABASE_URL" group:"A given server" name:"database-url" placeholder:"URL" help:"Its Postgres."`
	MQTTURL     string `env:"VENDLOOP_BENCH_MQTT_URL" group:"A given server" name:"mqtt-url" placeholder:"URL" help:"Its broker."`
	SandboxURL  string `env:"-" group:"A given server" name:"sandbox-url" placeholder:"URL" help:"Its sandbox provider."`
}

func (c *benchCommand) Run(ctx context.Context) error {
	executable, err := os.Executable()
	if err != nil {
		return err
	}
	passed, err := bench.Run(ctx, bench.Config{
		Scenarios: c.Scenarios, Duration: c.Duration, Full: c.Full, Baseline: !c.NoBaseline, Mode: c.Mode, Seed: c.Seed, Scale: c.Scale,
		Given:    bench.Endpoints{ServerURL: c.Server, Key: c.Key, DatabaseURL: c.DatabaseURL, MQTTURL: c.MQTTURL, SandboxURL: c.SandboxURL},
		JSONFile: c.JSON, HTMLFile: c.HTML, Executable: executable, Out: os.Stdout, Terminal: os.Stderr,
	})
	if err == nil && !passed {
		return errDisagree
	}
	return err
}

// baselineCommand is started by bench, so that the baseline's memory and CPU are its own.
type baselineCommand struct {
	databaseFlag
	Listen string `required:""`
	Schema string `required:""`
	Key    string `required:""`
}

func (c *baselineCommand) Run(ctx context.Context, log *slog.Logger) error {
	listener, err := listen(ctx, c.Listen)
	if err != nil {
		return err
	}
	defer listener.Close()
	return bench.ServeBaseline(ctx, listener, bench.BaselineConfig{DatabaseURL: c.DatabaseURL, Schema: c.Schema, Key: c.Key}, log)
}
