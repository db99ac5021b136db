package order

func (s *Service) handleCashSales() {}
