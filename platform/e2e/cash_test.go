package e2e

var cashRoutes = map[string]string{}
