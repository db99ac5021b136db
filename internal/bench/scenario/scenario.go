// Package scenario holds the benchmark's loads, the figures that each reports, and the checks that
// end them all.
package scenario

import (
	"context"
	"math"
	"math/rand/v2"
	"time"

	"golang.org/x/text/language"
	"golang.org/x/text/message"

	"vendloop/device/kit/sim"
	"vendloop/internal/bench/report"
	"vendloop/internal/bench/rig"
	"vendloop/stock"
)

// Scenario is a load and its figures.
type Scenario struct {
	Name string
	// Length is that of each run by default, and FullLength, if set, in a full benchmark.
	Length, FullLength time.Duration
	// NeedsPrivate is why it cannot run on a given server, if it cannot.
	NeedsPrivate string
	// OnlyByName keeps one that takes minutes out of a run of all.
	OnlyByName bool
	// Broker is the one that a private rig starts.
	Broker rig.Broker

	// How many runs it makes alone, and with the baseline.
	alone, compared int
	run             func(context.Context, *scenarioRun) error
	// It places no order, so there is no provider or machine to compare the books with.
	readsOnly bool
}

// All lists the scenarios in the order that they run.
func All() []Scenario {
	return []Scenario{
		{Name: "lunch", Length: 20 * time.Second, FullLength: 15 * time.Minute, alone: 1, compared: 1, run: lunch},
		{Name: "flash", Length: 3 * time.Second, alone: 1, compared: 2, run: flash},
		{Name: "overload", Length: 6 * time.Second, alone: 1, compared: 2, run: overload},
		{Name: "purchase", Length: 8 * time.Second, alone: 1, compared: 1, run: purchase},
		{Name: "intake", Length: 5 * time.Second, alone: 1, compared: 4, run: intake},
		{
			Name: "stall", Length: 7 * time.Second, alone: 1, compared: 2, run: stall,
			NeedsPrivate: "it freezes Postgres, which is done only on a private stack",
		},
		{Name: "callback", Length: 8 * time.Second, alone: 1, compared: 1, run: callback},
		{Name: "replicas", Length: 10 * time.Second, alone: 2, compared: 2, run: replicas, OnlyByName: true, NeedsPrivate: "it starts replicas and wipes Redis"},
		{Name: "noon", Length: 5 * time.Second, alone: 2, compared: 2, run: noon, OnlyByName: true},
		{Name: "incident", Length: 45 * time.Second, alone: 1, compared: 1, run: incident, OnlyByName: true, NeedsPrivate: "it approves compensation"},
		{Name: "damage", Length: 35 * time.Second, alone: 1, compared: 1, run: damage, OnlyByName: true, NeedsPrivate: "it damages the database"},
		{Name: "history", Length: 10 * time.Second, alone: 2, compared: 2, run: history, OnlyByName: true, NeedsPrivate: "it stores millions of made-up orders"},
		{Name: "restart", Length: 80 * time.Second, alone: 1, compared: 1, run: restart, OnlyByName: true, Broker: rig.SecureMosquitto, NeedsPrivate: "it kills the broker"},
		{Name: "cluster", Length: time.Minute, alone: 3, compared: 3, run: cluster, OnlyByName: true, Broker: rig.NATSCluster, NeedsPrivate: "it kills the broker's nodes"},
		{
			Name: "issuing", Length: 30 * time.Second, alone: 1, compared: 1, run: issuing, OnlyByName: true, Broker: rig.NATSCluster, readsOnly: true,
			NeedsPrivate: "it stores 100,000 made-up machines",
		},
		{Name: "pages", Length: time.Second, alone: 1, compared: 1, run: pages, OnlyByName: true, readsOnly: true},
		{Name: "passes", Length: time.Minute, alone: 1, compared: 1, run: recentPasses, OnlyByName: true, readsOnly: true, NeedsPrivate: "it stores a made-up fleet"},
		{Name: "closed", Length: 30 * time.Second, alone: 2, compared: 2, run: closedDays, OnlyByName: true, readsOnly: true, NeedsPrivate: "it starts the books"},
		{Name: "heartbeats", Length: 30 * time.Second, alone: 2, compared: 2, run: heartbeats, OnlyByName: true, readsOnly: true, NeedsPrivate: "it stores a made-up fleet"},
	}
}

// Options shape one scenario.
type Options struct {
	Length   time.Duration
	Mode     string
	Seed     uint64
	Scale    float64
	Baseline bool
	// Stage is told what happens next, and how much of the planned time that is.
	Stage func(what string, planned time.Duration)
}

// Planned is how long the scenario's load lasts.
func (s Scenario) Planned(o Options) time.Duration {
	if o.Baseline {
		return time.Duration(s.compared) * o.Length
	}
	return time.Duration(s.alone) * o.Length
}

// Run loads the rig and then checks its books.
func (s Scenario) Run(ctx context.Context, r *rig.Rig, o Options) (report.Scenario, error) {
	t := &scenarioRun{Options: o, rig: r, found: report.Scenario{Name: s.Name}}
	if err := s.run(ctx, t); err != nil || s.readsOnly {
		return t.found, err
	}
	t.Stage("checking the books", 0)
	err := t.verify(ctx)
	return t.found, err
}

// scenarioRun is one scenario under way.
type scenarioRun struct {
	Options
	rig   *rig.Rig
	found report.Scenario

	machines []string
	slots    []stock.Ref
	units    int64 // in each slot at the start
	fleet    *sim.Fleet
	product  *checkout
	paid     idList
	// jams, if set, says whether a vend at a slot fails. rejections is how many orders should be rejected.
	jams       func(slot int) bool
	rejections int64
}

// scaled shrinks a size or a rate, down to least.
func (t *scenarioRun) scaled(full, least int) int {
	return max(least, int(math.Round(float64(full)*t.Scale)))
}

// randomFor is turn n's own random source, so that timing cannot reorder the draws.
func (t *scenarioRun) randomFor(n int64) *rand.Rand { return rand.New(rand.NewPCG(t.Seed, uint64(n))) }

func (t *scenarioRun) about(format string, args ...any) { t.found.About = sprintf(format, args...) }

func (t *scenarioRun) note(format string, args ...any) {
	t.found.Notes = append(t.found.Notes, sprintf(format, args...))
}

func (t *scenarioRun) figures(figures ...report.Figure) {
	t.found.Figures = append(t.found.Figures, figures...)
}

func (t *scenarioRun) check(key string, passed bool, format string, args ...any) {
	t.found.Checks = append(t.found.Checks, report.Check{Key: key, Passed: passed, Detail: sprintf(format, args...)})
}

func (t *scenarioRun) phase(format string, args ...any) *report.Phase {
	phase := &report.Phase{Name: sprintf(format, args...)}
	t.found.Phases = append(t.found.Phases, phase)
	return phase
}

// sprintf puts commas in numbers.
func sprintf(format string, args ...any) string {
	return message.NewPrinter(language.English).Sprintf(format, args...)
}
