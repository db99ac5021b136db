package outbox

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"sync"
	"time"

	"vendloop/platform/loop"
	"vendloop/platform/pace"
)

const (
	// Regular polls find what other processes have left, such as the messages of a replica that died.
	pollEvery = 500 * time.Millisecond
	// Polls are this far apart while messages are falling due, or a rate holds them back.
	minPollGap = 100 * time.Millisecond
	// The rest of the pool stays free for requests.
	poolSharePercent = 70
	// At shutdown, a batch in progress gets this long to finish. After that its lease has to expire.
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
	loop.Loop{Name: "outbox", Every: pollEvery, Wake: o.nextPoll.Signal, Pass: o.poll}.Run(ctx, o.log)

	defer time.AfterFunc(stopGrace, abandon).Stop()
	dispatchers.Wait()
}

// poll wakes the queues that have messages due, and comes back when the next one is.
func (o *Outbox) poll(ctx context.Context) error {
	heads, err := o.q.Heads(ctx, o.pg)
	for _, head := range heads {
		if c := o.consumers[head.Topic]; c != nil {
			if o.pollIn(head.DueIn); head.DueIn <= 0 {
				c.wake(head.Queue)
			}
		}
	}
	return err
}

// pollIn asks for a poll once a delay has passed, unless a regular one comes first.
func (o *Outbox) pollIn(delay time.Duration) {
	if delay < pollEvery {
		o.nextPoll.WakeIn(max(delay, minPollGap))
	}
}

// RunOnce handles one batch from each of a topic's queues that has messages due. It lets a test do without Run.
func (o *Outbox) RunOnce(ctx context.Context, topic string) error {
	heads, err := o.q.Heads(ctx, o.pg)
	for _, head := range heads {
		if head.Topic == topic && head.DueIn <= 0 {
			o.pass(ctx, o.consumers[topic], head.Queue, &pace.Limiter{})
		}
	}
	return err
}

// workers counts one topic's batches in progress, by queue.
type workers map[string]int64

// allow gives each named queue the whole limit. The main and retry queues share it, but each always gets one worker.
func (w workers) allow(queue string, limit int64) bool {
	if queue == mainQueue || queue == retryQueue {
		return w[queue] == 0 || w[mainQueue]+w[retryQueue] < limit
	}
	return w[queue] < limit
}

// dispatch starts a worker for each queue that is woken, up to the topic's current concurrency.
func (o *Outbox) dispatch(ctx context.Context, stop <-chan struct{}, c *consumer) {
	var (
		finished = make(chan string)
		running  = workers{}
		limiters = map[string]*pace.Limiter{mainQueue: &c.limiter, retryQueue: &c.limiter}
	)
	c.woken.Wake() // so that the first round marks it idle
	for {
		select {
		case <-stop:
			c.idle.Store(false)
			for _, n := range running {
				for range n {
					<-finished
				}
			}
			return
		case <-c.woken:
		case queue := <-finished:
			running[queue]--
		}
		cfg := o.settings.Current()
		limit := cmp.Or(cfg.Limit(cfg.TopicConcurrency[c.topic]), c.limits.Workers)
		c.mu.Lock()
		for queue := range c.due {
			if !running.allow(queue, limit) {
				continue
			}
			delete(c.due, queue)
			running[queue]++
			if limiters[queue] == nil {
				limiters[queue] = &pace.Limiter{}
			}
			limiter := limiters[queue]
			go func() {
				loop.GrowStack()
				if o.pass(ctx, c, queue, limiter) {
					c.wake(queue)
				}
				finished <- queue
			}()
		}
		c.idle.Store(len(c.due) == 0 && running[mainQueue] == 0)
		c.mu.Unlock()
	}
}
