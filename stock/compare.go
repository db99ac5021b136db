package stock

import (
	"context"
	"fmt"
	"time"

	"github.com/redis/go-redis/v9"

	"vendloop/platform/each"
	"vendloop/stock/internal/db"
)

// Long enough for a healthy stream and outbox to move whatever was in flight at the first look.
const secondLookAfter = 500 * time.Millisecond

// figures is what Redis and Postgres should agree on for a slot. It is zero for a missing one.
type figures struct {
	Version int64  `redis:"version"`
	OnHand  int64  `redis:"on_hand"`
	Held    int64  `redis:"held"`
	Price   int64  `redis:"price"`
	Product string `redis:"product"`
	Status  string `redis:"status"`
}

type look struct {
	row             db.Slot
	postgres, redis figures
}

func (c *Cache) figuresInRedis(ctx context.Context, refs []Ref) ([]figures, error) {
	pipe := c.redis.Pipeline()
	reads := each.Map(refs, func(ref Ref) *redis.MapStringStringCmd { return pipe.HGetAll(ctx, c.keys.slot(ref)) })
	if _, err := pipe.Exec(ctx); err != nil {
		return nil, fmt.Errorf("read slots from Redis: %w", err)
	}
	mirrors := make([]figures, len(refs))
	for i, read := range reads {
		if err := read.Scan(&mirrors[i]); err != nil {
			return nil, fmt.Errorf("read slot %s from Redis: %w", refs[i], err)
		}
	}
	return mirrors, nil
}

func (c *Cache) disagreements(ctx context.Context, rows []db.Slot) ([]look, error) {
	mirrors, err := c.figuresInRedis(ctx, each.Map(rows, refOf))
	var looks []look
	for i, mirror := range mirrors {
		row := rows[i]
		if truth := (figures{row.Version, row.OnHand, row.Held, row.Price, row.ProductID, string(statusOf(row.DisabledReason))}); truth != mirror {
			looks = append(looks, look{row, truth, mirror})
		}
	}
	return looks, err
}

// Compare finds the slots on which Redis and Postgres disagree, calibrates them and returns them.
// A slot whose figures move between two looks is merely busy. It stops being busy at the latest
// when it sells out, which is when a wrong figure would start to cost sales.
func (c *Cache) Compare(ctx context.Context) ([]Ref, error) {
	var first []look
	err := c.eachSlotPage(ctx, func(rows []db.Slot) error {
		looks, err := c.disagreements(ctx, rows)
		first = append(first, looks...)
		return err
	})
	if err != nil || len(first) == 0 {
		return nil, err
	}
	select {
	case <-time.After(secondLookAfter):
	case <-ctx.Done():
		return nil, ctx.Err()
	}
	idOf := func(l look) int64 { return l.row.ID }
	rows, err := c.q.SlotsByID(ctx, c.pg, each.Map(first, idOf))
	if err != nil {
		return nil, err
	}
	second, err := c.disagreements(ctx, rows)
	if err != nil {
		return nil, err
	}
	before := each.Index(first, idOf)
	var wrong []db.Slot
	for _, now := range second {
		if then := before[now.row.ID]; now.postgres == then.postgres && now.redis == then.redis {
			wrong = append(wrong, now.row)
		}
	}
	return each.Map(wrong, refOf), c.calibrateRows(ctx, wrong)
}
