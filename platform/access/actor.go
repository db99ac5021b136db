package access

import "context"

type actorKey struct{}

// WithActor names who is behind a request, for operations that keep a history and take no caller.
func WithActor(ctx context.Context, actor string) context.Context {
	return context.WithValue(ctx, actorKey{}, actor)
}

// ActorOf returns the name given to WithActor, if any.
func ActorOf(ctx context.Context) string {
	actor, _ := ctx.Value(actorKey{}).(string)
	return actor
}
