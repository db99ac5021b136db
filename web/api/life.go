package api

import (
	"context"
	"net/http"

	"vendloop/device"
	"vendloop/platform/access"
	"vendloop/platform/page"
)

// LifeNote is what a person says of a change to a machine.
type LifeNote struct {
	Note string `json:"note,omitempty" doc:"For the machine's history. Up to 200 characters."`
}

func (n *LifeNote) by(caller access.Caller) device.Act {
	if n == nil {
		return device.Act{By: caller.Client}
	}
	return device.Act{By: caller.Client, Note: n.Note}
}

type notedInput struct {
	Machine string `path:"id"`
	Body    *LifeNote
}

type installation struct {
	device.Profile
	LifeNote
}

type relocation struct {
	device.Destination
	LifeNote
}

type credentialsOrder struct {
	Machines []string `json:"machines" doc:"1 to 500 ids."`
	Replace  bool     `json:"replace,omitempty" doc:"Rotates the credentials of those that have some, instead of refusing."`
	LifeNote
}

func (s *server) lifeRoutes() {
	const tag = "Machines"

	type installInput struct {
		Machine string `path:"id"`
		Body    installation
	}
	route(s, operation{"install-machine", "POST /v1/machines/{id}/install", tag, "Register a new machine and issue its credentials", access.Manage, http.StatusCreated},
		func(ctx context.Context, caller access.Caller, in *installInput) (device.Commission, error) {
			return s.Life.Install(ctx, in.Body.by(caller), in.Machine, in.Body.Profile)
		})

	type moveInput struct {
		Machine string `path:"id"`
		Body    relocation
	}
	route(s, operation{"move-machine", "POST /v1/machines/{id}/move", tag, "Give a machine another site or route", access.Manage, 0},
		func(ctx context.Context, caller access.Caller, in *moveInput) (device.Machine, error) {
			return s.Life.Relocate(ctx, in.Body.by(caller), in.Machine, in.Body.Destination)
		})

	route(s, operation{"swap-board", "POST /v1/machines/{id}/swap-board", tag, "Note a new controller and rotate the credentials", access.Manage, 0},
		func(ctx context.Context, caller access.Caller, in *notedInput) (device.Commission, error) {
			return s.Life.SwapBoard(ctx, in.Body.by(caller), in.Machine)
		})

	route(s, operation{"retire-machine", "POST /v1/machines/{id}/retire", tag, "Take a machine out of service", access.Manage, 0},
		func(ctx context.Context, caller access.Caller, in *notedInput) (device.Retirement, error) {
			return s.Life.Retire(ctx, in.Body.by(caller), in.Machine)
		})

	route(s, operation{"reinstate-machine", "POST /v1/machines/{id}/reinstate", tag, "Put a retired machine back into service", access.Manage, 0},
		func(ctx context.Context, caller access.Caller, in *notedInput) (device.Commission, error) {
			return s.Life.Reinstate(ctx, in.Body.by(caller), in.Machine)
		})

	type lifeInput struct {
		Machine string `path:"id"`
		page.Request
	}
	route(s, operation{"list-machine-history", "GET /v1/machines/{id}/history", tag, "List what has happened to a machine, newest first", access.Inspect, 0},
		func(ctx context.Context, _ access.Caller, in *lifeInput) (page.Of[device.LifeEntry], error) {
			return s.Life.History(ctx, in.Machine, in.Request)
		})

	s.credentialRoutes()
}

func (s *server) credentialRoutes() {
	const tag = "Machines' credentials"

	route(s, operation{"issue-credentials", "POST /v1/machines/{id}/credentials", tag, "Issue a machine's credentials", access.Manage, http.StatusCreated},
		func(ctx context.Context, caller access.Caller, in *notedInput) (device.Login, error) {
			return s.Life.Issue(ctx, in.Body.by(caller), in.Machine, false)
		})

	route(s, operation{"rotate-credentials", "POST /v1/machines/{id}/credentials/rotate", tag, "Replace a machine's credentials", access.Manage, 0},
		func(ctx context.Context, caller access.Caller, in *notedInput) (device.Login, error) {
			return s.Life.Issue(ctx, in.Body.by(caller), in.Machine, true)
		})

	route(s, operation{"revoke-credentials", "POST /v1/machines/{id}/credentials/revoke", tag, "Revoke a machine's credentials and cut it off", access.Manage, 0},
		func(ctx context.Context, caller access.Caller, in *notedInput) (device.Credential, error) {
			return s.Life.Revoke(ctx, in.Body.by(caller), in.Machine)
		})

	type readInput struct {
		Machine string `path:"id"`
	}
	route(s, operation{"get-credentials", "GET /v1/machines/{id}/credentials", tag, "Read the state of a machine's credentials", access.Inspect, 0},
		func(ctx context.Context, _ access.Caller, in *readInput) (device.Credential, error) {
			return s.Life.Credential(ctx, in.Machine)
		})

	type issueManyInput struct{ Body credentialsOrder }
	route(s, operation{"issue-many-credentials", "POST /v1/credentials", tag, "Issue credentials for up to 500 machines", access.Manage, http.StatusCreated},
		func(ctx context.Context, caller access.Caller, in *issueManyInput) (list[device.Login], error) {
			return listOf(s.Life.IssueMany(ctx, in.Body.by(caller), in.Body.Machines, in.Body.Replace))
		})

	type listInput struct {
		State device.CredentialState `query:"state" doc:"none, pending, active, revoking, revoked, name_taken or key_changed."`
		page.Request
	}
	route(s, operation{"list-credentials", "GET /v1/credentials", tag, "List the states of machines' credentials", access.Inspect, 0},
		func(ctx context.Context, _ access.Caller, in *listInput) (page.Of[device.Credential], error) {
			return s.Life.Credentials(ctx, in.State, in.Request)
		})

	route(s, operation{"count-credentials", "GET /v1/credentials/counts", tag, "Count machines by the state of their credentials", access.Inspect, 0},
		func(ctx context.Context, _ access.Caller, _ *struct{}) (list[device.CredentialCount], error) {
			return listOf(s.Life.CredentialCounts(ctx))
		})
}
