package api

func (s *server) planogramRoutes() {}
