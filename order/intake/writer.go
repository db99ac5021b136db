package intake

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"vendloop/outbox"
	"vendloop/platform/ident"
	"vendloop/platform/loop"
	"vendloop/platform/postgres"
	"vendloop/platform/settings"
	"vendloop/stock/cache"
)

const (
	// Polling finds the entries of a replica that died.
	writerPollEvery = 100 * time.Millisecond
	// Under load each round trip queues behind the requests, so only large batches keep up.
	writerBatch = 4000
	// No request waits for the writer, so it can pause to collect a larger batch.
	writerLinger = 10 * time.Millisecond
	// After a batch of rushOrders it pauses longer, since locking and updating a slot costs as much as several orders.
	rushLinger = 100 * time.Millisecond
	rushOrders = 100
	// After this long, CatchUp gives up and the read proceeds.
	catchUpTimeout = 2 * time.Second
	newestEntry    = "+"
)

// writer is this replica's view of the intake stream.
type writer struct {
	wake loop.Signal
	// Held while a batch is written, so that this replica does not write one twice.
	busy chan struct{}
	// If set, the id of an entry whose slots were locked. It and older ones are left to writeBlocked.
	blockedUpTo atomic.Pointer[string]
	// backlog and redisDown are from the last poll. appendedTo is set by an append, and cleared by mayHaveBacklog.
	backlog, redisDown, appendedTo atomic.Bool
	// Set by an append, and cleared by linger.
	collecting atomic.Bool
	// The size of writeStream's last batch. Only it uses this.
	lastWritten int
}

func (w *writer) appended() {
	w.appendedTo.Store(true)
	w.collecting.Store(true)
	w.wake.Wake()
}

func (w *writer) mayHaveBacklog() bool { return w.appendedTo.Swap(false) || w.backlog.Load() }

// linger collects orders for the next batch. In a rush it goes on while they keep coming, unless they could reach a low limit on the backlog.
func (w *writer) linger(cfg *settings.Values) {
	pause, longest := writerLinger, writerLinger
	if limit := cfg.Limit(cfg.MaxPendingOrders); w.lastWritten >= rushOrders && (limit == 0 || limit >= 4*writerBatch) {
		pause, longest = 2*writerLinger, rushLinger
	}
	for start := time.Now(); w.collecting.Swap(false) && w.lastWritten < writerBatch && time.Since(start) < longest; {
		time.Sleep(pause)
	}
}

// streamIsIdle is false while Postgres decides, since each of its decisions must know of the stream's backlog.
func (s *Service) streamIsIdle() bool {
	return !s.writer.backlog.Load() && s.Deciding() == settings.Async
}

// writeStream admits the stream's oldest batch, unless another replica has the writer's lease.
func (s *Service) writeStream(ctx context.Context) error {
	s.writer.linger(s.settings.Current())
	s.writer.lastWritten = 0
	pending, err := s.cache.Pending(ctx)
	s.writer.redisDown.Store(err != nil)
	s.writer.backlog.Store(pending > 0)
	if err != nil || pending == 0 {
		return err
	}
	// A full Redis refuses the lease, but still allows reads and deletes. The lease only saves work, so go on without it.
	leased, err := s.cache.TryLockWriter(ctx)
	if !leased && err == nil {
		return nil
	}
	if s.writer.lastWritten, err = s.writeOldest(ctx, newestEntry); s.writer.lastWritten > 0 {
		s.writer.wake.Wake()
	}
	if leased {
		err = errors.Join(err, s.cache.UnlockWriter(ctx))
	}
	return err
}

// writeOldest admits one batch of entries, none newer than upTo, and returns how many it read.
func (s *Service) writeOldest(ctx context.Context, upTo string) (int, error) {
	select {
	case s.writer.busy <- struct{}{}:
		defer func() { <-s.writer.busy }()
	case <-ctx.Done():
		return 0, ctx.Err()
	}
	after := cache.BeforeAll
	if id := s.writer.blockedUpTo.Load(); id != nil {
		after = *id
	}
	readDuring := s.redis.warmUp.Load()
	entries, err := s.cache.Between(ctx, after, upTo, writerBatch)
	if err != nil {
		return 0, err
	}
	err = s.write(postgres.WithLockTimeout(ctx, postgres.BatchLockTimeout), entries, readDuring)
	if postgres.LockTimedOut(err) {
		s.writer.blockedUpTo.Store(&entries[len(entries)-1].ID)
		err = nil
	}
	return len(entries), err
}

// writeBlocked admits the entries that the writer skipped because their slots were locked, and waits for those locks.
// Meanwhile they stay in the stream, so their orders can be read and their holds count.
func (s *Service) writeBlocked(ctx context.Context) error {
	upTo := s.writer.blockedUpTo.Load()
	if upTo == nil {
		return nil
	}
	ctx = postgres.WithLockTimeout(ctx, postgres.RetryLockTimeout)
	var locked error
	for after := cache.BeforeAll; ; {
		readDuring := s.redis.warmUp.Load()
		entries, err := s.cache.Between(ctx, after, *upTo, writerBatch)
		if err == nil {
			err = s.write(ctx, entries, readDuring)
		}
		if postgres.LockTimedOut(err) {
			locked = err
		} else if err != nil {
			return err
		}
		if len(entries) < writerBatch {
			break
		}
		after = entries[len(entries)-1].ID
	}
	if locked == nil {
		s.writer.blockedUpTo.CompareAndSwap(upTo, nil)
	}
	return locked
}

// write moves entries from the stream to Postgres. If it returns a lock timeout, the blocked entries are still in the stream.
func (s *Service) write(ctx context.Context, entries []cache.Entry, readDuring *warmUp) error {
	if len(entries) == 0 {
		return nil
	}
	var (
		locked  error
		blocked = map[cache.Entry]bool{}
	)
	admit := func(ctx context.Context, part []cache.Entry) error { return s.admitEntries(ctx, part, readDuring) }
	err := postgres.IsolateBy(ctx, entries, slotsOf, admit, func(entry cache.Entry, cause error) error {
		if postgres.LockTimedOut(cause) {
			locked, blocked[entry] = cause, true
			return nil
		}
		s.log.Warn("an accepted order could not be stored; the outbox takes it over", "entry", entry.ID, "order", entry.Order, "error", cause)
		return s.pg.Tx(ctx, func(tx *postgres.Tx) error { return topicStuck.Add(ctx, s.outbox, tx, stuckOf(entry)) })
	})
	if err != nil {
		return fmt.Errorf("store accepted orders: %w", err)
	}
	if locked != nil {
		entries = slices.DeleteFunc(slices.Clone(entries), func(entry cache.Entry) bool { return blocked[entry] })
	}
	if len(entries) > 0 {
		if err := s.cache.Delete(ctx, entries); err != nil {
			return errors.Join(errRedisDown, err)
		}
	}
	return locked
}

func slotsOf(entry cache.Entry) string {
	d, _ := decodeDraft(entry) // unreadable entries share one key
	return d.slots()
}

// Drain returns once Postgres has every order that was accepted before the call.
func (s *Service) Drain(ctx context.Context) error {
	if err := s.drainUnblocked(ctx); err != nil {
		return err
	}
	for {
		if err := s.writeBlocked(ctx); !postgres.LockTimedOut(err) {
			return err
		}
	}
}

func (s *Service) drainUnblocked(ctx context.Context) error {
	last, err := s.cache.LastEntry(ctx)
	for written := writerBatch; last != "" && written >= writerBatch && err == nil; {
		written, err = s.writeOldest(ctx, last)
	}
	return err
}

// CatchUp drains the stream, within a timeout, so that a read of Postgres sees the orders accepted so far.
func (s *Service) CatchUp() {
	if s.writer.redisDown.Load() {
		return
	}
	// Not the request's context, which would limit it to the requests' share of the pool.
	ctx, cancel := context.WithTimeout(context.Background(), catchUpTimeout)
	defer cancel()
	_ = s.drainUnblocked(ctx) // the writer gets the same error, and logs it
}

// AdmitNow admits the given orders if they are still in the stream. After an error, an order that is
// not in Postgres may still exist.
func (s *Service) AdmitNow(ctx context.Context, ids []ident.ID) error {
	readDuring := s.redis.warmUp.Load()
	entries, err := s.inStream(ctx, ids)
	if err != nil {
		return err
	}
	return s.write(ctx, entries, readDuring)
}

// topicStuck takes over an entry that cannot be admitted, so that it neither blocks the stream
// nor is lost. If it keeps failing, it is parked for a person.
const topicStuck outbox.Topic[stuck] = "order.stuck"

// stuck holds bytes, since what made the entry fail may be text that Postgres refuses.
type stuck struct {
	Entry   string `json:"entry"`
	Quote   []byte `json:"quote"`
	Payload []byte `json:"note"`
}

func (s stuck) Key() string { return s.Entry }

func stuckOf(entry cache.Entry) stuck {
	return stuck{strings.TrimSpace(entry.ID + " " + entry.Order), []byte(entry.Quote), []byte(entry.Payload)}
}

func (s *Service) onStuck(ctx context.Context, one []stuck) error {
	return s.admitEntries(ctx, []cache.Entry{{ID: one[0].Entry, Quote: cache.Quote(one[0].Quote), Payload: string(one[0].Payload)}}, nil)
}
