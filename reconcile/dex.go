package reconcile

import "context"

func (q *inquiry) checkDEX(context.Context) error { return nil }
