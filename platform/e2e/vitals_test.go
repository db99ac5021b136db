package e2e

var vitalsRoutes = map[string]string{
	"GET /v1/machines/{id}/vitals": office, "GET /v1/machine-troubles": office,
	"PUT /v1/machines/{id}/temperature-limit": managers, "DELETE /v1/machines/{id}/heartbeat": managers,
}
