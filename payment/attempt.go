package payment

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"time"

	"github.com/jackc/pgx/v5"

	"vendloop/outbox"
	"vendloop/payment/internal/db"
	"vendloop/platform/ident"
	"vendloop/platform/postgres"
	"vendloop/platform/refusal"
)

const (
	// After this many definite failures a refund waits for a person, who can start as many again.
	attemptsPerRound = 3
	betweenAttempts  = time.Second
)

func topicRefund(provider string) outbox.Topic[attempt] {
	return outbox.Topic[attempt]("payment.refund." + provider)
}

type attempt struct {
	Refund ident.ID `json:"refund"`
	Number int64    `json:"number"`
}

func (a attempt) Key() string { return a.Refund.String() + ":" + strconv.FormatInt(a.Number, 10) }

// atProvider is the attempt's number there. Providers pay a number once and keep its failure.
func (a attempt) atProvider() ident.ID {
	if a.Number == 1 {
		return a.Refund
	}
	return ident.Derive("refund attempt", a.Key())
}

// TopicRefunded tells that a refund has succeeded, or has failed and waits for a person.
const TopicRefunded outbox.Topic[Refunded] = "payment.refunded"

// Refunded is a message on TopicRefunded.
type Refunded struct {
	Refund  ident.ID    `json:"refund"`
	Attempt int64       `json:"attempt"`
	Order   ident.ID    `json:"order"`
	State   RefundState `json:"state"`
	Amount  int64       `json:"amount"`
}

// Key implements outbox.Message.
func (r Refunded) Key() string { return attempt{r.Refund, r.Attempt}.Key() }

// sendRefund takes one attempt as far as the provider lets it. It asks before it sends, since an
// earlier try may have arrived although its answer did not.
func (s *Service) sendRefund(ctx context.Context, provider *line, a attempt) error {
	refund, err := s.q.GetRefund(ctx, s.pg, a.Refund)
	if err != nil || RefundState(refund.State) != RefundPending || refund.Attempt != a.Number {
		return err
	}
	paid, err := s.q.GetPayment(ctx, s.pg, refund.PaymentID)
	if err != nil {
		return err
	}
	credit := Credit{
		Number: a.atProvider(), Payment: paid.ID, Amount: refund.Amount,
		Paid: paid.Paid, Currency: paid.PaidCurrency, Reference: paid.Reference,
	}
	state, err := ask(ctx, provider, provider.QueryRefund, credit)
	if err == nil && state == RefundAbsent {
		state, err = ask(ctx, provider, provider.Refund, credit)
	}
	if err != nil {
		return fmt.Errorf("ask %s for refund %s: %w", paid.Provider, refund.ID, err)
	}
	if state != RefundSucceeded && state != RefundFailed {
		return askAgain(s.pg.Now().Sub(refund.CreatedAt))
	}
	if state == RefundFailed && a.Number%attemptsPerRound != 0 {
		state = RefundPending
	}
	_, err = s.moveRefund(ctx, refund, state)
	return err
}

// moveRefund moves a refund on from how it was read: to pending, which starts its next attempt,
// or to an end. If another worker has moved it first, it returns the refund as it was read.
func (s *Service) moveRefund(ctx context.Context, was db.Refund, to RefundState) (now db.Refund, err error) {
	next := was.Attempt
	if to == RefundPending {
		next++
	}
	err = s.pg.Tx(ctx, func(tx *postgres.Tx) error {
		payments, err := s.q.LockPayments(ctx, tx, []ident.ID{was.PaymentID})
		if err != nil {
			return err
		}
		now, err = s.q.EndAttempt(ctx, tx, db.EndAttemptParams{
			ID: was.ID, Was: was.State, Attempt: was.Attempt, State: string(to), NextAttempt: next,
		})
		if err != nil {
			return err
		}
		if to == RefundPending {
			return topicRefund(payments[0].Provider).AddAfter(ctx, s.outbox, tx, betweenAttempts, attempt{was.ID, next})
		}
		if to == RefundSucceeded {
			if err := s.q.AddRefunded(ctx, tx, was.Amount, was.PaymentID); err != nil {
				return err
			}
		}
		tx.AfterCommit(func(context.Context) { s.refundsEnded.WithLabelValues(string(to)).Inc() })
		return TopicRefunded.Add(ctx, s.outbox, tx, Refunded{was.ID, was.Attempt, was.OrderID, to, was.Amount})
	})
	if errors.Is(err, pgx.ErrNoRows) {
		return was, nil
	}
	if err == nil && to == RefundFailed {
		s.log.Error("a refund has failed and needs a person", "order", was.OrderID, "refund", was.ID, "amount", was.Amount)
	}
	return now, err
}

// RetryRefund starts a new round of attempts at a failed refund. One that is pending is left alone.
func (s *Service) RetryRefund(ctx context.Context, id ident.ID) (Refund, error) {
	refund, err := s.q.GetRefund(ctx, s.pg, id)
	switch {
	case errors.Is(err, pgx.ErrNoRows):
		return Refund{}, refusal.New(refusal.NotFound, "there is no refund %s", id)
	case err != nil:
		return Refund{}, err
	case RefundState(refund.State) == RefundSucceeded:
		return Refund{}, refusal.New(refusal.WrongState, "refund %s has succeeded", id)
	case RefundState(refund.State) == RefundFailed:
		refund, err = s.moveRefund(ctx, refund, RefundPending)
	}
	return refundOf(refund), err
}
