package statement

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"vendloop/payment/statement/internal/db"
	"vendloop/platform/each"
	"vendloop/platform/ident"
	"vendloop/platform/page"
	"vendloop/platform/postgres"
	"vendloop/platform/refusal"
)

// Cause is how a statement and vendloop disagree.
type Cause string

// The causes of a difference.
const (
	// Missed is a payment that vendloop opened and has not seen paid, or a refund that it has not seen come back.
	Missed Cause = "missed"
	// Unknown is a line that names nothing of vendloop's.
	Unknown Cause = "unknown"
	// Unlisted is a payment or refund that no statement has, though they cover its time.
	Unlisted      Cause = "unlisted"
	AmountDiffers Cause = "amount"
	Duplicate     Cause = "duplicate"
	// RefundFailed is money that went out for an attempt that vendloop has as failed.
	RefundFailed Cause = "refund_failed"
	Adjusted     Cause = "adjustment"
)

// Causes lists every Cause.
func Causes() []Cause {
	return []Cause{Missed, Unknown, Unlisted, AmountDiffers, Duplicate, RefundFailed, Adjusted}
}

func names(causes ...Cause) []string {
	return each.Map(causes, func(c Cause) string { return string(c) })
}

// Difference is one disagreement. It ends when the two sides agree, or when a person explains it.
type Difference struct {
	ID        ident.ID  `json:"id"`
	Provider  string    `json:"provider"`
	Cause     Cause     `json:"cause" doc:"missed, unknown, unlisted, amount, duplicate, refund_failed or adjustment."`
	Kind      Kind      `json:"kind" doc:"payment, refund, reversal or adjustment."`
	Number    string    `json:"number" doc:"What the provider knows the payment or refund by."`
	Order     ident.ID  `json:"order,omitzero"`
	Ours      int64     `json:"our_amount"`
	Theirs    int64     `json:"their_amount"`
	Currency  string    `json:"currency"`
	At        time.Time `json:"at" doc:"When the money moved."`
	CreatedAt time.Time `json:"created_at"`
}

// Differences lists the open differences of one cause, or of all, newest first.
func (b *Books) Differences(ctx context.Context, cause Cause, request page.Request) (page.Of[Difference], error) {
	causes := Causes()
	if cause != "" {
		if !slices.Contains(causes, cause) {
			return page.Of[Difference]{}, refusal.Of("cause", refusal.Invalid, "must be one of: %s", strings.Join(names(causes...), ", "))
		}
		causes = []Cause{cause}
	}
	return page.Fetch(request, page.Newest(), func(d Difference) page.Moment { return page.Moment{At: d.CreatedAt, ID: d.ID} },
		func(before page.Moment, limit int64) ([]Difference, error) {
			rows, err := b.q.ListDifferences(ctx, b.pg, names(causes...), before.At, before.ID, limit)
			return each.Map(rows, func(d db.ListDifferencesRow) Difference {
				return Difference{d.ID, d.Provider, Cause(d.Cause), Kind(d.Kind), d.Number, d.OrderID, d.Ours, d.Theirs, d.Currency, d.At, d.CreatedAt}
			}), err
		})
}

// Explain ends a difference that a person has dealt with. An id that is none changes nothing.
func (b *Books) Explain(ctx context.Context, id ident.ID, actor, note string) error {
	return b.q.Explain(ctx, b.pg, actor, note, id)
}

// Rematch ends the differences that vendloop has since caught up with.
func (b *Books) Rematch(ctx context.Context) error { return b.q.Rejudge(ctx, b.pg, names(Missed)) }

// How long before a period a payment or refund can have begun, and still have ended in it.
const (
	longestPayment = 2 * day
	longestRefund  = 31 * day
)

// judge records what a statement's lines and period show.
func (b *Books) judge(ctx context.Context, tx *postgres.Tx, s db.Statement) error {
	if s.FirstAt != nil {
		if err := b.q.JudgeLines(ctx, tx, s.Provider, *s.FirstAt, *s.LastAt); err != nil {
			return err
		}
		if err := b.q.Rejudge(ctx, tx, names(Missed, Unlisted, AmountDiffers, RefundFailed)); err != nil {
			return err
		}
	}
	if s.CoversFrom == nil {
		return nil
	}
	return b.findUnlisted(ctx, tx, s.Provider, Period{*s.CoversFrom, *s.CoversUntil})
}

// uncover takes back what was found unlisted in a period, and finds again what other statements show.
func (b *Books) uncover(ctx context.Context, tx *postgres.Tx, provider string, gone Period) error {
	since, until := gone.From.Add(-slack), gone.Until.Add(slack)
	if err := b.q.ForgetUnlisted(ctx, tx, provider, since, until); err != nil {
		return err
	}
	others, err := b.q.Periods(ctx, tx, provider, since, until)
	for i := 0; err == nil && i < len(others); i++ {
		err = b.findUnlisted(ctx, tx, provider, Period{others[i].CoversFrom, others[i].CoversUntil})
	}
	return err
}

func (b *Books) findUnlisted(ctx context.Context, tx *postgres.Tx, provider string, own Period) error {
	whole, err := b.coveredAround(ctx, tx, provider, own)
	if err != nil {
		return fmt.Errorf("read what is covered: %w", err)
	}
	// The money moved at some moment of its life here, so all of that life must be covered.
	return b.q.FindUnlisted(ctx, tx, db.FindUnlistedParams{
		Provider: provider, ListsReversals: b.formats[provider].ListsReversals,
		BegunBefore: own.Until.Add(slack), EndedFrom: own.From.Add(-slack), EndedBefore: whole.Until.Add(-slack),
		PaymentsFrom: maxTime(whole.From.Add(slack), own.From.Add(-longestPayment)),
		RefundsFrom:  maxTime(whole.From.Add(slack), own.From.Add(-longestRefund)),
	})
}

// coveredAround stretches a period over the statements that join on to it.
func (b *Books) coveredAround(ctx context.Context, tx *postgres.Tx, provider string, own Period) (Period, error) {
	periods, err := b.q.Periods(ctx, tx, provider, own.From.Add(-longestRefund), own.Until.Add(longestRefund))
	var whole Period
	for _, p := range periods { // by their starts
		if p.CoversFrom.After(whole.Until) {
			if !whole.Until.Before(own.Until) {
				break
			}
			whole.From = p.CoversFrom
		}
		whole.Until = maxTime(whole.Until, p.CoversUntil)
	}
	return whole, err
}
