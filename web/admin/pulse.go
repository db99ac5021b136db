package admin

import (
	"context"
	"slices"
	"sync"
	"time"

	"vendloop/platform/loop"
	"vendloop/platform/metrics"
	"vendloop/web"
)

const (
	beatEvery = 5 * time.Second
	beatsKept = int(15 * time.Minute / beatEvery)
)

// pulse is what this replica has seen lately, so that the live charts open with a past.
type pulse struct {
	mu    sync.Mutex
	beats []beat
}

type beat struct {
	at      time.Time
	status  web.SystemStatus
	latency metrics.Spread
}

// Run feeds the live charts until ctx ends.
func (p *Pages) Run(ctx context.Context) {
	loop.Loop{Name: "live charts", Every: beatEvery, Timeout: beatEvery, Pass: p.takePulse}.Run(ctx, p.modules.Log)
}

func (p *Pages) takePulse(ctx context.Context) error {
	status, err := p.modules.Status(ctx)
	if err != nil {
		return err
	}
	p.pulse.mu.Lock()
	defer p.pulse.mu.Unlock()
	p.pulse.beats = p.pulse.beats[max(0, len(p.pulse.beats)+1-beatsKept):]
	p.pulse.beats = append(p.pulse.beats, beat{p.modules.Postgres.Now(), status, p.modules.Metrics.Spread(web.RequestLatency, web.PlaceOrder)})
	return nil
}

func (p *pulse) recent() []beat {
	p.mu.Lock()
	defer p.mu.Unlock()
	return slices.Clone(p.beats)
}

// percentile is in tenths of a millisecond, and nil if no order came since the beat before.
func (b beat) percentile(percent uint64, before beat) *int64 {
	bound, observed := b.latency.Percentile(percent, before.latency)
	if !observed {
		return nil
	}
	return new(int64(bound / (time.Millisecond / 10)))
}

func (b beat) waitingMessages() (waiting int64) {
	for _, topic := range b.status.Outbox {
		waiting += topic.Waiting
	}
	return waiting
}
