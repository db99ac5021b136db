package outbox

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"sync"
	"time"

	"vendloop/platform/loop"
)

const (
	// Polling finds retries, delayed messages, those that a rate held back, and those of a replica that died.
	pollEvery = 100 * time.Millisecond
	// The rest of the pool stays free for requests.
	poolSharePercent = 70
	// At a stop, a batch in progress gets this long to finish before its lease must run out.
	stopGrace = 3 * time.Second
)

// Topics names the topics that have a handler.
func (o *Outbox) Topics() []string { return slices.Sorted(maps.Keys(o.consumers)) }

// Run works until ctx ends, then waits for the batches in progress.
func (o *Outbox) Run(ctx context.Context) {
	work, abandon := context.WithCancel(o.pg.WithShare(context.WithoutCancel(ctx), poolSharePercent))
	defer abandon()
	var dispatchers sync.WaitGroup
	for _, c := range o.consumers {
		dispatchers.Go(func() { o.dispatch(work, ctx.Done(), c) })
	}
	topics := o.Topics()
	loop.Loop{Name: "outbox", Every: pollEvery, Pass: func(ctx context.Context) error {
		due, err := o.q.DueTopics(ctx, o.pg, topics)
		for _, topic := range due {
			o.consumers[topic].wake.Wake()
		}
		return err
	}}.Run(ctx, o.log)

	defer time.AfterFunc(stopGrace, abandon).Stop()
	dispatchers.Wait()
}

// dispatch starts a worker for each wake, as far as the topic's concurrency allows just then.
func (o *Outbox) dispatch(ctx context.Context, stop <-chan struct{}, c *consumer) {
	var (
		finished = make(chan bool)
		running  int64
		wanted   bool
	)
	for {
		select {
		case <-stop:
			for range running {
				<-finished
			}
			return
		case <-c.wake:
			wanted = true
		case more := <-finished:
			running, wanted = running-1, wanted || more
		}
		in := o.settings.Now()
		if wanted && running < cmp.Or(in.Limit(in.TopicConcurrency[c.topic]), c.pace.Workers) {
			running, wanted = running+1, false
			go func() { finished <- o.pass(ctx, c) }()
		}
	}
}

// pass handles one batch and reports whether more may be due.
func (o *Outbox) pass(ctx context.Context, c *consumer) (more bool) {
	in := o.settings.Now()
	allowed, used := c.pacer.Take(in.Rate(in.TopicRates.Or(c.topic, in.TopicMessagesPerSecond)), c.pace.Batch)
	if allowed == 0 {
		return false
	}
	batchCtx, cancel := context.WithTimeout(ctx, c.pace.timeout())
	rows, err := c.next(batchCtx, allowed)
	cancel()
	used(int64(len(rows)))
	if err == nil {
		return int64(len(rows)) == c.pace.Batch
	}
	if len(rows) <= 1 || !blamesMessage(err) {
		o.putBack(ctx, c, rows, err)
		return false
	}
	// One of them is at fault, and must not hold the others back.
	for _, message := range rows {
		aloneCtx, cancel := context.WithTimeout(ctx, c.pace.timeout())
		err := c.alone(aloneCtx, message)
		cancel()
		if err != nil {
			o.putBack(ctx, c, []row{message}, err)
		}
	}
	return true
}
