package e2e

var dexRoutes = map[string]string{}
