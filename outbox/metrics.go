package outbox

import (
	"context"

	"vendloop/platform/each"
	"vendloop/platform/metrics"
)

// Measure adds each topic's backlog to the registry.
func (o *Outbox) Measure(registry *metrics.Registry) {
	waiting := metrics.NewGauge("outbox_waiting", "Messages that are due or being retried.", "topic")
	parked := metrics.NewGauge("outbox_parked", "Messages that wait for a person.", "topic")
	oldest := metrics.NewGauge("outbox_oldest_seconds", "How long the oldest waiting message has waited.", "topic")
	registry.OnScrape(func(ctx context.Context, scrape metrics.Scrape) {
		backlog, err := o.Backlog(ctx)
		if err != nil {
			return
		}
		byTopic := each.Index(backlog, func(b TopicBacklog) string { return b.Topic })
		for topic := range o.consumers {
			if _, busy := byTopic[topic]; !busy {
				backlog = append(backlog, TopicBacklog{Topic: topic})
			}
		}
		for _, b := range backlog {
			scrape.Set(waiting, float64(b.Waiting), b.Topic)
			scrape.Set(parked, float64(b.Parked), b.Topic)
			scrape.Set(oldest, b.OldestSeconds, b.Topic)
		}
	})
}
