package e2e

var refillRoutes = map[string]string{}
