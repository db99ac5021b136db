package outbox

import (
	"context"
	"encoding/json"
	"strconv"
	"time"

	"vendloop/outbox/internal/db"
	"vendloop/platform/each"
	"vendloop/platform/page"
	"vendloop/platform/refusal"
)

// ParkedMessage kept failing, and waits for a person.
type ParkedMessage struct {
	ID        int64           `json:"id"`
	Topic     string          `json:"topic"`
	Key       string          `json:"key"`
	Payload   json.RawMessage `json:"payload"`
	CreatedAt time.Time       `json:"created_at"`
	ParkedAt  *time.Time      `json:"parked_at"`
	LastError string          `json:"last_error"`
}

// Parked lists the parked messages, oldest first.
func (o *Outbox) Parked(ctx context.Context, request page.Request) (page.Of[ParkedMessage], error) {
	return page.Fetch(request, 0, func(m ParkedMessage) int64 { return m.ID }, func(after, limit int64) ([]ParkedMessage, error) {
		rows, err := o.q.Parked(ctx, o.pg, after, limit)
		return each.Map(rows, func(r db.ParkedRow) ParkedMessage {
			return ParkedMessage{r.ID, r.Topic, r.Key, r.Payload, r.CreatedAt, r.ParkedAt, r.LastError}
		}), err
	})
}

// Unpark queues a parked message again, with its failure count reset.
func (o *Outbox) Unpark(ctx context.Context, id int64) error {
	found, err := o.q.Unpark(ctx, o.pg, id)
	if err == nil && found == 0 {
		return refusal.New(refusal.NotFound, "outbox.not_found", "there is no parked message %s", strconv.FormatInt(id, 10))
	}
	return err
}

// TopicBacklog counts one topic's unfinished messages.
type TopicBacklog struct {
	Topic         string  `json:"topic"`
	Waiting       int64   `json:"waiting" doc:"Due now, or being retried."`
	Parked        int64   `json:"parked"`
	OldestSeconds float64 `json:"oldest_seconds" doc:"How long the oldest of those waiting has waited."`
}

// Backlog covers the topics that have messages.
func (o *Outbox) Backlog(ctx context.Context) ([]TopicBacklog, error) {
	rows, err := o.q.Backlog(ctx, o.pg)
	return each.Map(rows, func(r db.BacklogRow) TopicBacklog { return TopicBacklog(r) }), err
}

// HasAny reports whether the topic has a message, whether due, delayed or parked.
func (t Topic[M]) HasAny(ctx context.Context, o *Outbox) (bool, error) {
	return o.q.HasAny(ctx, o.pg, string(t))
}
