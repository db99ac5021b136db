package e2e

var lifeRoutes = map[string]string{}
