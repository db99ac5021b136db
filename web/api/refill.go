package api

func (s *server) refillRoutes() {}
