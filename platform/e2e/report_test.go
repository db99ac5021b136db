package e2e

var reportRoutes = map[string]string{}
