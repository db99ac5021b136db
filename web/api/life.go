package api

func (s *server) lifeRoutes() {}
