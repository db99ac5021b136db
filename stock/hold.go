package stock

import (
	"context"
	_ "embed"
	"errors"
	"fmt"
	"strconv"
	"strings"

	"github.com/redis/go-redis/v9"

	"vendloop/platform/ident"
	"vendloop/platform/refusal"
)

// Even with limits off, the stream must not outgrow Redis.
const longestStream = 1_000_000

//go:embed hold.lua
var holdSource string

var holdScript = redis.NewScript(runIDSource + holdSource)

// Refusals that name no slot.
var (
	ErrBuyerLimit = refusal.New(refusal.BuyerLimit, "this buyer has too many unpaid orders; pay or cancel one first")
	errBacklog    = refusal.New(refusal.Busy, "too many orders are waiting to be stored; try again shortly")
)

// Verdict is what Redis made of an Attempt.
type Verdict int

// The verdicts.
const (
	// Accepted holds stock and is in the stream, and its lines have their quote.
	Accepted Verdict = iota + 1
	// Known was accepted before.
	Known
	// Refused has a Refusal.
	Refused
	// Unloaded names a slot that Redis lacks; Load fetches it.
	Unloaded
)

// Attempt is an order on its way through Redis.
type Attempt struct {
	Claim
	Fingerprint ident.ID
	// Note is what the stream carries for whoever admits the order.
	Note []byte
	// Refusal, if set beforehand, stands unless the order is Known.
	Refusal error
	Verdict Verdict
}

// Hold decides a batch of attempts in one call. After ErrCold nothing has changed; after another
// error, any of them may have been accepted.
func (c *Cache) Hold(ctx context.Context, attempts []*Attempt) error {
	ctx, cancel := context.WithTimeout(ctx, quickCall)
	defer cancel()
	keys, args := c.holdArguments(attempts)
	answers, err := holdScript.Run(ctx, c.redis, keys, args...).StringSlice()
	if errors.Is(err, redis.Nil) {
		return ErrCold
	}
	if err != nil {
		return fmt.Errorf("hold in Redis: %w", err)
	}
	for i, attempt := range attempts {
		if err := attempt.read(answers[i]); err != nil {
			return fmt.Errorf("read Redis's answer %q: %w", answers[i], err)
		}
	}
	return nil
}

func (c *Cache) holdArguments(attempts []*Attempt) (keys []string, args []any) {
	limits := c.settings.Now()
	streamCap := limits.Limit(limits.MaxPendingOrders)
	if streamCap == 0 {
		streamCap = longestStream
	}
	keys = append(make([]string, 0, 2+4*len(attempts)), c.keys.ready(), c.keys.stream())
	args = append(make([]any, 0, 6+8*len(attempts)), 0, limits.Limit(limits.HoldsPerBuyer), streamCap,
		c.retryWindow.Milliseconds(), c.pg.Now().UnixMilli(), c.holdTTL.Milliseconds())
	indexOf := map[Ref]int{}
	for _, a := range attempts {
		args = append(args, a.Order.String(), a.Fingerprint.String(), a.Note,
			a.At.Add(c.holdTTL).UnixMilli(), a.Refusal != nil, len(a.Lines))
		for _, line := range a.Lines {
			ref := Ref{a.Machine, line.Slot}
			if indexOf[ref] == 0 {
				indexOf[ref] = len(indexOf) + 1
				keys = append(keys, c.keys.slot(ref), c.keys.holds(ref))
			}
			args = append(args, indexOf[ref], line.Quantity)
		}
	}
	args[0] = len(indexOf)
	for _, a := range attempts {
		keys = append(keys, c.keys.order(a.Order), c.keys.holder(a.Holder))
	}
	return keys, args
}

// read takes in one of hold.lua's answers.
func (a *Attempt) read(answer string) error {
	letter, rest := answer[0], answer[1:]
	a.Verdict = Refused
	switch letter {
	case 'A':
		a.Verdict = Accepted
		return Quote(rest).Fill(a.Lines)
	case 'K':
		if rest == a.Fingerprint.String() {
			a.Verdict, a.Refusal = Known, nil
		} else {
			a.Refusal = ident.ErrKeyReused
		}
	case 'M':
		a.Verdict = Unloaded
	case 'B':
		a.Refusal = ErrBuyerLimit
	case 'F':
		a.Refusal = errBacklog
	case 'S', 'U':
		line, err := strconv.Atoi(rest)
		if err != nil {
			return err
		}
		ref := Ref{a.Machine, a.Lines[line].Slot}
		if a.Refusal = errSoldOut(ref); letter == 'U' {
			a.Refusal = errUnavailable(ref)
		}
	}
	return nil
}

// Quote is the price and product that Redis gave each of an order's lines.
type Quote string

// Fill writes the quote into the lines that it was given for.
func (q Quote) Fill(lines []Line) error {
	rest := string(q)
	for i := range lines {
		var quote, price string
		quote, rest, _ = strings.Cut(rest, " ")
		price, lines[i].Product, _ = strings.Cut(quote, ":")
		var err error
		if lines[i].Price, err = strconv.ParseInt(price, 10, 64); err != nil {
			return fmt.Errorf("quote for line %d: %w", i, err)
		}
	}
	return nil
}
