package e2e

var vitalsRoutes = map[string]string{}
