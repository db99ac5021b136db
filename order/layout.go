package order

func (s *Service) handleLayouts() {}
