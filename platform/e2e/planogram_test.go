package e2e

var planogramRoutes = map[string]string{}
