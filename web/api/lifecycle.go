package api

import (
	"context"
	"net/http"

	"vendloop/device"
	"vendloop/platform/access"
	"vendloop/platform/page"
	"vendloop/web/api/internal/input"
	"vendloop/web/internal/op"
)

type notedInput struct {
	input.ByMachine
	Body *input.LifeNote
}

type installation struct {
	Name string `json:"name" required:"false" doc:"A machine that is registered already keeps its own, if this is left out."`
	device.Profile
	input.LifeNote
}

type relocation struct {
	device.Destination
	input.LifeNote
}

func (s *server) lifecycleRoutes() {
	const tag = "Machines"

	type installInput struct {
		input.ByMachine
		Body installation
	}
	route(s, endpoint{op.InstallMachine, "POST /v1/machines/{id}/install", tag, "Issue a machine's first credentials, and register it if it is new", http.StatusCreated},
		func(ctx context.Context, caller access.Caller, in *installInput) (device.Commission, error) {
			in.Body.Profile.Name = in.Body.Name
			return s.Lifecycle.Install(ctx, in.Body.By(caller), in.Machine, in.Body.Profile)
		})

	type moveInput struct {
		input.ByMachine
		Body relocation
	}
	route(s, endpoint{op.MoveMachine, "POST /v1/machines/{id}/move", tag, "Give a machine another site or route", 0},
		func(ctx context.Context, caller access.Caller, in *moveInput) (device.Machine, error) {
			return s.Lifecycle.Relocate(ctx, in.Body.By(caller), in.Machine, in.Body.Destination)
		})

	route(s, endpoint{op.SwapBoard, "POST /v1/machines/{id}/swap-board", tag, "Note a new controller and rotate the credentials", 0},
		func(ctx context.Context, caller access.Caller, in *notedInput) (device.Commission, error) {
			return s.Lifecycle.SwapBoard(ctx, in.Body.By(caller), in.Machine)
		})

	route(s, endpoint{op.RetireMachine, "POST /v1/machines/{id}/retire", tag, "Take a machine out of service", 0},
		func(ctx context.Context, caller access.Caller, in *notedInput) (device.Retirement, error) {
			return s.Lifecycle.Retire(ctx, in.Body.By(caller), in.Machine)
		})

	route(s, endpoint{op.ReinstateMachine, "POST /v1/machines/{id}/reinstate", tag, "Put a retired machine back into service", 0},
		func(ctx context.Context, caller access.Caller, in *notedInput) (device.Commission, error) {
			return s.Lifecycle.Reinstate(ctx, in.Body.By(caller), in.Machine)
		})

	route(s, endpoint{op.ListMachineHistory, "GET /v1/machines/{id}/history", tag, "List what has happened to a machine, newest first", 0},
		func(ctx context.Context, _ access.Caller, in *input.MachinePage) (page.Of[device.LifeEntry], error) {
			return s.Lifecycle.History(ctx, in.Machine, in.Request)
		})
}
