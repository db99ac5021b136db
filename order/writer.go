package order

import (
	"context"
	"errors"
	"sync/atomic"
	"time"

	"vendloop/outbox"
	"vendloop/platform/ident"
	"vendloop/platform/loop"
	"vendloop/platform/postgres"
	"vendloop/platform/settings"
	"vendloop/stock"
)

const (
	// Polling finds the entries of a replica that died.
	writerPollEvery = 100 * time.Millisecond
	// In a rush each of a batch's round trips queues behind the requests, so only a large one keeps up.
	writerBatch = 4000
	// No request waits for the writer, so it lets a batch gather.
	writerLinger = 10 * time.Millisecond
	// A read that waits longer for the stream goes ahead without it.
	longestCatchUp = 2 * time.Second
	newestEntry    = "+"
)

// writer is this replica's view of the intake stream.
type writer struct {
	wake loop.Signal
	// Held while a batch is written, so that this replica does not write one twice.
	busy chan struct{}
	// What the last poll found, and whether this replica has appended since anyone asked.
	backlog, away, fresh atomic.Bool
}

func (w *writer) appended() {
	w.fresh.Store(true)
	w.wake.Wake()
}

func (w *writer) mayHaveBacklog() bool { return w.fresh.Swap(false) || w.backlog.Load() }

// writeStream admits the oldest batch of the stream, unless another replica is at it.
func (s *Service) writeStream(ctx context.Context) error {
	pending, err := s.cache.Pending(ctx)
	s.writer.away.Store(err != nil)
	s.writer.backlog.Store(pending > 0)
	if err != nil || pending == 0 {
		return err
	}
	if pending < writerBatch {
		time.Sleep(writerLinger)
	}
	if mine, err := s.cache.TakeTurn(ctx); !mine {
		return err
	}
	_, err = s.writeOldest(ctx, newestEntry)
	s.writer.wake.Wake()
	return errors.Join(err, s.cache.EndTurn(ctx))
}

func (s *Service) writeOldest(ctx context.Context, upTo string) (more bool, err error) {
	select {
	case s.writer.busy <- struct{}{}:
		defer func() { <-s.writer.busy }()
	case <-ctx.Done():
		return false, ctx.Err()
	}
	entries, err := s.cache.Oldest(ctx, upTo, writerBatch)
	if err != nil {
		return false, err
	}
	return len(entries) == writerBatch, s.write(ctx, entries)
}

// write moves entries from the stream to Postgres.
func (s *Service) write(ctx context.Context, entries []stock.Entry) error {
	if len(entries) == 0 {
		return nil
	}
	err := postgres.Isolate(entries,
		func(entries []stock.Entry) error { return s.admitEntries(ctx, entries) },
		func(entry stock.Entry, _ error) error {
			return s.pg.Tx(ctx, func(tx *postgres.Tx) error { return topicStuck.Add(ctx, s.outbox, tx, stuckOf(entry)) })
		})
	if err != nil {
		return err
	}
	return s.cache.Delete(ctx, entries)
}

// Drain returns once Postgres has every order that was accepted before the call.
func (s *Service) Drain(ctx context.Context) error {
	last, err := s.cache.LastEntry(ctx)
	for more := last != ""; more && err == nil; {
		more, err = s.writeOldest(ctx, last)
	}
	return err
}

// CatchUp lets a read of Postgres see the orders that were accepted before it, if that is quick.
func (s *Service) CatchUp() {
	if s.writer.away.Load() {
		return
	}
	// This is the writer's work, and must not wait for a connection as a request would.
	ctx, cancel := context.WithTimeout(context.Background(), longestCatchUp)
	defer cancel()
	_ = s.Drain(ctx) // the writer meets the same error, and reports it
}

// inStream returns the entries of those orders that are still in the stream. Its error is the
// answer for an order that Postgres does not have either.
func (s *Service) inStream(ctx context.Context, ids []ident.ID) ([]stock.Entry, error) {
	if !s.writer.away.Load() {
		if entries, err := s.cache.Find(ctx, ids); err == nil {
			return entries, nil
		}
	}
	if s.settings.Now().StockMode == settings.Sync {
		return nil, nil
	}
	return nil, errRedisAway
}

// admitNow brings in those of the orders that are still in the stream. It returns the answer for
// any of them that Postgres then does not have.
func (s *Service) admitNow(ctx context.Context, ids []ident.ID) (ifAbsent func(ident.ID) error) {
	entries, err := s.inStream(ctx, ids)
	if err == nil && s.write(ctx, entries) == nil {
		return errNoOrder
	}
	return func(ident.ID) error { return errRedisAway }
}

// topicStuck takes over an entry that cannot be admitted, so that it neither blocks the stream
// nor is lost. If it keeps failing, it is parked for a person.
const topicStuck outbox.Topic[stuck] = "order.stuck"

// stuck holds bytes, since what made the entry fail may be text that Postgres refuses.
type stuck struct {
	Entry string `json:"entry"`
	Quote []byte `json:"quote"`
	Note  []byte `json:"note"`
}

func (s stuck) Key() string { return s.Entry }

func stuckOf(entry stock.Entry) stuck {
	return stuck{entry.ID, []byte(entry.Quote), []byte(entry.Note)}
}

func (s *Service) onStuck(ctx context.Context, one []stuck) error {
	return s.admitEntries(ctx, []stock.Entry{{ID: one[0].Entry, Quote: stock.Quote(one[0].Quote), Note: string(one[0].Note)}})
}
