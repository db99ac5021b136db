package reconcile

import "context"

func (s *Service) alertMachines(context.Context, firing) error { return nil }
