package api

func (s *server) cashRoutes() {}
