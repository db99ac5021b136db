package api

import (
	"context"

	"vendloop/device"
	"vendloop/platform/access"
	"vendloop/reconcile"
)

func (s *server) vitalsRoutes() {
	const machines = "Machines"

	type machineInput struct {
		ID string `path:"id"`
	}
	route(s, operation{"get-vitals", "GET /v1/machines/{id}/vitals", machines, "Read a machine's last heartbeat and its bad messages", access.Inspect, 0},
		func(ctx context.Context, _ access.Caller, in *machineInput) (device.Vitals, error) {
			return s.Fleet.Vitals(ctx, in.ID)
		})

	route(s, operation{"forget-heartbeat", "DELETE /v1/machines/{id}/heartbeat", machines, "Stop expecting heartbeats until the next one", access.Manage, 0},
		func(ctx context.Context, _ access.Caller, in *machineInput) (device.Vitals, error) {
			if err := s.Fleet.ForgetHeartbeat(ctx, in.ID); err != nil {
				return device.Vitals{}, err
			}
			return s.Fleet.Vitals(ctx, in.ID)
		})

	type limitInput struct {
		ID   string `path:"id"`
		Body device.TemperatureLimit
	}
	route(s, operation{"put-temperature-limit", "PUT /v1/machines/{id}/temperature-limit", machines, "Set when a machine counts as warm", access.Manage, 0},
		func(ctx context.Context, _ access.Caller, in *limitInput) (device.TemperatureLimit, error) {
			return in.Body, s.Fleet.SetTemperatureLimit(ctx, in.ID, in.Body)
		})

	route(s, operation{"list-machine-troubles", "GET /v1/machine-troubles", machines, "List machines that are warm, silent, skewed or misbehaving", access.Inspect, 0},
		func(ctx context.Context, _ access.Caller, in *reconcile.TroubleFilter) (reconcile.Troubles, error) {
			return s.Reconcile.Troubles(ctx, *in)
		})
}
