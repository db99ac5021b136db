package api

func (s *server) promotionRoutes() {}
