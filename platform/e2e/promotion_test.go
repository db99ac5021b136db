package e2e

var promotionRoutes = map[string]string{}
