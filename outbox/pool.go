package outbox

import (
	"context"
	"maps"
	"slices"
	"sync"
	"time"

	"vendloop/platform/loop"
)

const (
	// Polling finds retries, delayed messages and those of a replica that died.
	pollEvery = 100 * time.Millisecond
	// The rest of the pool stays free for requests.
	poolSharePercent = 70
	// At a stop, a batch in progress gets this long to finish before its lease must run out.
	stopGrace = 3 * time.Second
)

// Run works until ctx ends, then waits for the batches in progress.
func (o *Outbox) Run(ctx context.Context) {
	work, abandon := context.WithCancel(o.pg.WithShare(context.WithoutCancel(ctx), poolSharePercent))
	defer abandon()
	var workers sync.WaitGroup
	for _, c := range o.consumers {
		for range c.pace.Workers {
			workers.Go(func() { o.work(work, ctx.Done(), c) })
		}
	}
	topics := slices.Collect(maps.Keys(o.consumers))
	loop.Loop{Name: "outbox", Every: pollEvery, Pass: func(ctx context.Context) error {
		due, err := o.q.DueTopics(ctx, o.pg, topics)
		for _, topic := range due {
			o.consumers[topic].wake.Wake()
		}
		return err
	}}.Run(ctx, o.log)

	defer time.AfterFunc(stopGrace, abandon).Stop()
	workers.Wait()
}

func (o *Outbox) work(ctx context.Context, stop <-chan struct{}, c *consumer) {
	for {
		select {
		case <-stop:
			return
		case <-c.wake:
		}
		if o.pass(ctx, c) {
			c.wake.Wake()
		}
	}
}

// pass handles one batch and reports whether more may be due.
func (o *Outbox) pass(ctx context.Context, c *consumer) (more bool) {
	batchCtx, cancel := context.WithTimeout(ctx, handlerTimeout)
	rows, err := c.next(batchCtx)
	cancel()
	if err == nil {
		return int64(len(rows)) == c.pace.Batch
	}
	if len(rows) <= 1 || !blamesMessage(err) {
		o.putBack(ctx, c, rows, err)
		return false
	}
	// One of them is at fault, and must not hold the others back.
	for _, message := range rows {
		aloneCtx, cancel := context.WithTimeout(ctx, handlerTimeout)
		err := c.alone(aloneCtx, message)
		cancel()
		if err != nil {
			o.putBack(ctx, c, []row{message}, err)
		}
	}
	return true
}
