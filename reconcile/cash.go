package reconcile

import "context"

func (q *inquiry) checkCash(context.Context) error { return nil }
