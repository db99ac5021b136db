package e2e

var lifeRoutes = map[string]string{
	"POST /v1/machines/{id}/install": managers, "POST /v1/machines/{id}/move": managers, "POST /v1/machines/{id}/swap-board": managers,
	"POST /v1/machines/{id}/retire": managers, "POST /v1/machines/{id}/reinstate": managers, "GET /v1/machines/{id}/history": office,
	"POST /v1/machines/{id}/credentials": managers, "POST /v1/machines/{id}/credentials/rotate": managers,
	"POST /v1/machines/{id}/credentials/revoke": managers, "GET /v1/machines/{id}/credentials": office,
	"POST /v1/credentials": managers, "GET /v1/credentials": office, "GET /v1/credentials/counts": office,
}
