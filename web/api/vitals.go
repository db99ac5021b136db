package api

func (s *server) vitalsRoutes() {}
