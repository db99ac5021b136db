package reconcile

import (
	"context"
	"fmt"
	"strings"
	"time"

	"vendloop/platform/ident"
	"vendloop/stock"
)

const (
	restoreSubject = "restore "
	// How long a vend that is in doubt stays a finding, unless it is dismissed.
	doubtMemory = 7 * 24 * time.Hour
)

// checkRestores puts before a person the gap that a restore has left, and the signs of one that nobody has declared.
func (q *inquiry) checkRestores(ctx context.Context) error {
	gaps, err := q.read.UnreviewedRestores(ctx, q.books)
	if err != nil {
		return fmt.Errorf("list restores: %w", err)
	}
	doubts, err := q.read.Doubts(ctx, q.books, q.now.Add(-doubtMemory), min(q.rules[restored].Threshold, stuckPage))
	if err != nil {
		return fmt.Errorf("list what is in doubt: %w", err)
	}
	var problems []problem
	for _, gap := range gaps {
		problems = append(problems, problem{check: restored, subject: restoreSubject + gap.ID.String(), detail: fmt.Sprintf(
			"the database was restored, and lacks what happened from %s to %s; repeat what staff changed and revoked then, count the slots, go through the providers' statements, and dismiss this last",
			gap.MissingFrom.UTC().Format(time.RFC3339), gap.NoticedAt.UTC().Format(time.RFC3339))})
	}
	for _, d := range doubts {
		p := problem{
			check: restored, subject: d.Kind + " " + d.MachineID, slot: stock.Ref{Machine: d.MachineID, Code: d.SlotCode},
			order: d.OrderID, severity: "warning",
		}
		switch d.Kind {
		case "unanswered":
			p.subject = d.OrderID.String()
			p.detail = "it was under way at a restore, and was refunded because its machine did not say whether it had been served"
		case "credentials":
			p.detail = "the broker has other credentials for it than the restored database, or none; revoke or rotate them before the restore is dismissed"
		default:
			p.detail = fmt.Sprintf("it dropped a unit for command %s, which the books never sent it; count its slots, and if the database was restored unnoticed, run vendloop restored", d.CommandID)
		}
		problems = append(problems, p)
	}
	if err := q.report(ctx, problems); err != nil {
		return err
	}
	return q.resolveUnseen(ctx, restored)
}

// review ends the precautions of the restore behind a finding, if there is one.
func (s *Service) review(ctx context.Context, subject string) error {
	text, isGap := strings.CutPrefix(subject, restoreSubject)
	if !isGap {
		return nil
	}
	id, err := ident.Parse(text)
	if err != nil {
		return err
	}
	return s.config.Orders.ReviewRestore(ctx, id)
}
