// Package bench is the benchmark. It runs each scenario on a deployment of its own or on a given
// one, beside a plain baseline, checks the books afterwards, and reports.
package bench

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net"
	"os"
	"runtime"
	"runtime/debug"
	"strings"
	"time"

	"vendloop/internal/bench/baseline"
	"vendloop/internal/bench/report"
	"vendloop/internal/bench/rig"
	"vendloop/internal/bench/scenario"
)

const (
	reportMode = 0o644
	// The load generator's garbage collector takes CPU from the server, which would show as the server's latency.
	gcPercent = 400
)

const givenWarning = `This run writes machines, orders and payments to %s, and they stay there.
It changes that server's mode and limits for all of its clients, and restores them after each scenario.
`

// Run reports whether every check passed. However it ends, it leaves nothing running, and the files
// have the scenarios that finished.
func Run(ctx context.Context, c Config) (passed bool, err error) {
	scenarios, err := c.scenarios()
	if err = errors.Join(err, c.check()); err != nil {
		return false, err
	}
	defer debug.SetGCPercent(debug.SetGCPercent(gcPercent))
	if c.Given.ServerURL = strings.TrimRight(c.Given.ServerURL, "/"); c.Given.ServerURL != "" {
		_, _ = fmt.Fprintf(c.Terminal, givenWarning, c.Given.ServerURL)
	}
	found := report.Report{
		Started: time.Now().UTC(), Server: c.Given.ServerURL, Mode: c.Mode, Seed: c.Seed, Scale: c.Scale,
		Platform: runtime.GOOS + "/" + runtime.GOARCH, CPUs: runtime.NumCPU(),
	}
	_, _ = fmt.Fprintf(c.Out, "%s.\n", found.Conditions())

	for i, s := range scenarios {
		result, err := c.run(ctx, s, fmt.Sprintf("%d/%d %s", i+1, len(scenarios), s.Name))
		if _, unclean := errors.AsType[*rig.CleanupError](err); ctx.Err() != nil && !unclean {
			return false, fmt.Errorf("stopped during %s; nothing is left running", s.Name)
		}
		if err != nil {
			return false, fmt.Errorf("%s: %w", s.Name, err)
		}
		found.Scenarios = append(found.Scenarios, result)
		_, _ = io.WriteString(c.Out, result.Table())
		if err := errors.Join(save(c.JSONFile, found.WriteJSON), save(c.HTMLFile, found.WriteHTML)); err != nil {
			return false, err
		}
	}
	_, _ = fmt.Fprintf(c.Out, "\n%s\n", found.Summary())
	return found.Passed(), nil
}

// run gives the scenario a rig of its own, so that it inherits no holds, rows or memory from the last.
func (c Config) run(ctx context.Context, s scenario.Scenario, title string) (report.Scenario, error) {
	var given *Endpoints
	if c.Given.ServerURL != "" {
		if given = &c.Given; s.NeedsPrivate != "" {
			return report.Scenario{Name: s.Name, About: "Not on a given server.", Skipped: s.NeedsPrivate}, nil
		}
	}
	options := scenario.Options{Length: c.lengthOf(s), Mode: c.Mode, Seed: c.Seed, Scale: c.Scale, Baseline: c.Baseline}
	bar := startProgress(c.Terminal, title, s.Planned(options))
	defer bar.stop()
	options.Stage = bar.stage

	bar.stage("setting up", 0)
	r, err := rig.Open(ctx, c.Executable, given, s.Broker)
	if err != nil {
		return report.Scenario{}, err
	}
	result, err := s.Run(ctx, r, options)
	return result, errors.Join(err, r.Close(ctx))
}

func save(path string, write func(io.Writer) error) error {
	if path == "" {
		return nil
	}
	var whole bytes.Buffer
	if err := write(&whole); err != nil {
		return fmt.Errorf("write %s: %w", path, err)
	}
	return os.WriteFile(path, whole.Bytes(), reportMode)
}

// BaselineConfig is what Run tells the baseline that it starts.
type BaselineConfig = baseline.Config

// ServeBaseline runs the baseline until ctx ends.
func ServeBaseline(ctx context.Context, listener net.Listener, config BaselineConfig, log *slog.Logger) error {
	return baseline.Serve(ctx, listener, config, log)
}
