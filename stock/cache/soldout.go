package cache

import (
	"context"
	_ "embed"
	"errors"
	"fmt"
	"log/slog"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/redis/go-redis/v9"

	"vendloop/platform/ident"
	"vendloop/platform/loop"
	"vendloop/stock"
)

const (
	// After a refresh, an empty slot takes no order for this long, so memory may answer for it.
	// It is also the longest that an order waits for a unit that has just come free.
	quietTime    = 250 * time.Millisecond
	refreshEvery = 100 * time.Millisecond
	// A slot is hot after this many refusals within hotWindow. Fewer are cheaper to leave to Redis.
	hotRefusals = 10
	hotWindow   = time.Second
	// Beyond these limits Redis answers. maxWinners bounds both memory and a script's run time.
	maxEmptySlots = 2000
	maxWinners    = 50_000
)

//go:embed soldout.lua
var soldOutSource string

var soldOutScript = redis.NewScript(preludeSource + soldOutSource)

// emptySlots is this replica's memory of the sold-out slots that get many orders.
type emptySlots struct {
	becameHot loop.Signal

	mu    sync.RWMutex
	slots map[stock.Ref]*emptySlot
}

type emptySlot struct {
	ref     stock.Ref
	refusal error
	// The number of refusals, by Redis or from memory, and when counting began.
	refusals atomic.Int64
	since    time.Time
	hot      bool

	// No order can win the slot before quietUntil. winners has all that did, within their retry windows.
	quietUntil time.Time
	winners    map[ident.ID]struct{}
	stamp      string
}

// SoldOut refuses an order from memory if the slot is empty and the order is none of its winners.
// Nil means only that memory cannot tell.
func (c *Cache) SoldOut(ref stock.Ref, order ident.ID) error {
	c.empty.mu.RLock()
	defer c.empty.mu.RUnlock()
	slot := c.empty.slots[ref]
	if slot == nil || !time.Now().Before(slot.quietUntil) {
		return nil
	}
	if _, won := slot.winners[order]; won {
		return nil
	}
	slot.refusals.Add(1)
	return slot.refusal
}

// refused counts a sold_out answer from Redis, and returns its refusal.
func (e *emptySlots) refused(ref stock.Ref) error {
	e.mu.Lock()
	defer e.mu.Unlock()
	slot := e.slots[ref]
	if slot == nil {
		slot = &emptySlot{ref: ref, refusal: stock.SoldOutError(ref), since: time.Now()}
		if len(e.slots) < maxEmptySlots {
			e.slots[ref] = slot
		}
	}
	if slot.refusals.Add(1) == hotRefusals {
		e.becameHot.Wake()
	}
	return slot.refusal
}

// forget drops slots that may have changed. A refresh in progress then updates a record that nobody reads.
func (e *emptySlots) forget(refs ...stock.Ref) {
	e.mu.Lock()
	defer e.mu.Unlock()
	for _, ref := range refs {
		delete(e.slots, ref)
	}
}

// hotSlots returns the hot slots, and drops those that had too few refusals in the last hotWindow.
func (e *emptySlots) hotSlots() (hot []*emptySlot) {
	e.mu.Lock()
	defer e.mu.Unlock()
	for ref, slot := range e.slots {
		enough := slot.refusals.Load() >= hotRefusals
		if enough {
			slot.refusals.Store(0)
			slot.since, slot.hot = time.Now(), true
		}
		if time.Since(slot.since) > hotWindow {
			delete(e.slots, ref)
		} else if slot.hot {
			hot = append(hot, slot)
		}
	}
	return hot
}

func (e *emptySlots) none() bool {
	e.mu.Lock()
	defer e.mu.Unlock()
	return len(e.slots) == 0
}

// WatchEmptySlots refreshes the memory that SoldOut answers from, until ctx ends.
func (c *Cache) WatchEmptySlots(ctx context.Context, log *slog.Logger) {
	loop.Loop{Name: "empty slots", Every: refreshEvery, Wake: c.empty.becameHot, Idle: c.empty.none, Timeout: c.timeout, Pass: c.refreshEmptySlots}.Run(ctx, log)
}

func (c *Cache) refreshEmptySlots(ctx context.Context) error {
	slots := c.empty.hotSlots()
	if len(slots) == 0 {
		return nil
	}
	keys, args := []string{c.warmKey}, []any{quietTime.Milliseconds(), c.pg.Now().UnixMilli(), maxWinners}
	for _, slot := range slots {
		keys, args = append(keys, c.keys.ofSlot(slot.ref)...), append(args, slot.stamp)
	}
	// Measured from before the call, so that it ends before Redis's own quiet time does.
	quietUntil := time.Now().Add(quietTime - time.Millisecond)
	answers, err := soldOutScript.Run(ctx, c.redis, keys, args...).StringSlice()
	if errors.Is(err, redis.Nil) {
		return nil // Redis is cold, which intake finds out for itself
	}
	if err != nil {
		return fmt.Errorf("ask Redis about empty slots: %w", err)
	}
	for i, slot := range slots {
		if err := c.empty.refresh(slot, answers[i], quietUntil); err != nil {
			return fmt.Errorf("read the winners of %s: %w", slot.ref, err)
		}
	}
	return nil
}

func (e *emptySlots) refresh(slot *emptySlot, answer string, quietUntil time.Time) error {
	stamp, ids, changed := strings.Cut(answer, " ")
	winners := slot.winners
	if stamp == "" {
		winners, quietUntil = nil, time.Time{}
	} else if changed {
		winners = make(map[ident.ID]struct{}, len(ids)/idLength)
		for ; len(ids) >= idLength; ids = ids[idLength:] {
			id, err := ident.Parse(ids[:idLength])
			if err != nil {
				return err
			}
			winners[id] = struct{}{}
		}
	}
	e.mu.Lock()
	defer e.mu.Unlock()
	slot.stamp, slot.winners, slot.quietUntil = stamp, winners, quietUntil
	return nil
}
