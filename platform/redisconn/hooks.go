package redisconn

import (
	"context"
	"net"

	"github.com/redis/go-redis/v9"
)

// noHook is a redis.Hook that changes nothing, for others to embed.
type noHook struct{}

func (noHook) DialHook(next redis.DialHook) redis.DialHook          { return next }
func (noHook) ProcessHook(next redis.ProcessHook) redis.ProcessHook { return next }
func (noHook) ProcessPipelineHook(next redis.ProcessPipelineHook) redis.ProcessPipelineHook {
	return next
}

// patientDial lets a dial outlast its question to a silent sentinel. The library turns to the other
// sentinels only if time is left after that, so it would ask the same one for ever. Dials run in the
// background, and no call waits any longer for this.
type patientDial struct{ noHook }

func (patientDial) DialHook(next redis.DialHook) redis.DialHook {
	return func(ctx context.Context, network, address string) (net.Conn, error) {
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), longestCall)
		defer cancel()
		return next(ctx, network, address)
	}
}

// atMostOnce keeps a Cluster client from repeating a call whose reply was lost. The library's one
// option for that also stops it from following redirections. Pipelines only read and delete, and may repeat.
type atMostOnce struct{ noHook }

type unrepeated struct{ redis.Cmder }

func (unrepeated) NoRetry() bool { return true }

func (atMostOnce) ProcessHook(next redis.ProcessHook) redis.ProcessHook {
	return func(ctx context.Context, cmd redis.Cmder) error { return next(ctx, unrepeated{cmd}) }
}
