package api

func (s *server) dexRoutes() {}
