package api

import (
	"context"
	"net/http"

	"vendloop/platform/access"
	"vendloop/platform/page"
	"vendloop/reconcile"
)

type dismissal struct {
	Note string `json:"note" doc:"What was done about it."`
}

func (s *server) findingRoutes() {
	const tag = "Findings"

	type findingsInput struct {
		reconcile.FindingFilter
		page.Request
	}
	route(s, operation{"list-findings", "GET /v1/findings", tag, "List what the checks have found, newest first", access.Inspect, 0},
		func(ctx context.Context, _ access.Caller, in *findingsInput) (page.Of[reconcile.Finding], error) {
			return s.Reconcile.Findings(ctx, in.FindingFilter, in.Request)
		})

	route(s, operation{"get-finding", "GET /v1/findings/{id}", tag, "Read a finding, with a shortage's loss table", access.Inspect, 0},
		func(ctx context.Context, _ access.Caller, in *IDInput) (reconcile.Finding, error) {
			return s.Reconcile.Finding(ctx, in.id)
		})

	type approveInput struct {
		IDInput
		AtMost int64 `query:"at_most" minimum:"0" doc:"Refuses if more orders than this wait by now."`
	}
	route(s, operation{"approve-finding", "POST /v1/findings/{id}/approve", tag, "Approve a shortage's compensation", access.Refund, 0},
		func(ctx context.Context, caller access.Caller, in *approveInput) (reconcile.Finding, error) {
			return s.Reconcile.Approve(ctx, in.id, caller.Client, in.AtMost)
		})

	type dismissInput struct {
		IDInput
		Body dismissal
	}
	route(s, operation{"dismiss-finding", "POST /v1/findings/{id}/dismiss", tag, "Record that a person has dealt with a finding", access.Manage, 0},
		func(ctx context.Context, caller access.Caller, in *dismissInput) (reconcile.Finding, error) {
			return s.Reconcile.Dismiss(ctx, in.id, caller.Client, in.Body.Note)
		})

	type tasksInput struct {
		reconcile.TaskFilter
		page.Request
	}
	route(s, operation{"list-tasks", "GET /v1/tasks", tag, "List compensation tasks, newest first", access.Inspect, 0},
		func(ctx context.Context, _ access.Caller, in *tasksInput) (page.Of[reconcile.Task], error) {
			return s.Reconcile.Tasks(ctx, in.TaskFilter, in.Request)
		})

	route(s, operation{"requeue-task", "POST /v1/tasks/{id}/requeue", tag, "Run a failed task again", access.Refund, http.StatusAccepted},
		func(ctx context.Context, caller access.Caller, in *IDInput) (reconcile.Task, error) {
			return s.Reconcile.Requeue(ctx, in.id, caller.Client)
		})
}

func (s *server) reconcileRoutes() {
	const tag = "Reconciliation"

	route(s, operation{"list-rules", "GET /v1/rules", tag, "List the checks' rules", access.Inspect, 0},
		func(ctx context.Context, _ access.Caller, _ *noInput) (list[reconcile.Rule], error) {
			return listOf(s.Reconcile.Rules(ctx))
		})

	type ruleInput struct {
		Check string `path:"check"`
		Body  reconcile.RulePatch
	}
	route(s, operation{"patch-rule", "PATCH /v1/rules/{check}", tag, "Change a rule", access.Manage, 0},
		func(ctx context.Context, caller access.Caller, in *ruleInput) (reconcile.Rule, error) {
			return s.Reconcile.ChangeRule(ctx, in.Check, caller.Client, in.Body)
		})

	type passesInput struct {
		Scope string `query:"scope" doc:"recent, the default, or full."`
		page.Request
	}
	route(s, operation{"list-passes", "GET /v1/reconciliation/reports", tag, "List the passes' reports, newest first", access.Inspect, 0},
		func(ctx context.Context, _ access.Caller, in *passesInput) (page.Of[reconcile.Pass], error) {
			return s.Reconcile.Passes(ctx, in.Scope, in.Request)
		})

	route(s, operation{"start-full-pass", "POST /v1/reconciliation/full-pass", tag, "Start a full pass now", access.Manage, http.StatusAccepted},
		func(ctx context.Context, _ access.Caller, _ *noInput) (reconcile.Pass, error) {
			return s.Reconcile.StartFullPass(ctx)
		})

	route(s, operation{"list-slot-figures", "GET /v1/reconciliation/slots", tag, "List ordered, paid, deducted and balance by slot", access.Inspect, 0},
		func(ctx context.Context, _ access.Caller, in *page.Request) (page.Of[reconcile.SlotFigures], error) {
			return s.Reconcile.Figures(ctx, *in)
		})

	route(s, operation{"get-trail", "GET /v1/trail/{id}", tag, "Follow an order, payment, deduction, release or refund to the others", access.Inspect, 0},
		func(ctx context.Context, _ access.Caller, in *IDInput) (reconcile.Trail, error) {
			return s.Reconcile.Trail(ctx, in.id)
		})

	route(s, operation{"list-backorders", "GET /v1/backorders", tag, "List backordered demand by product", access.Inspect, 0},
		func(ctx context.Context, _ access.Caller, _ *noInput) (list[reconcile.Demand], error) {
			return listOf(s.Reconcile.Demand(ctx))
		})
}
