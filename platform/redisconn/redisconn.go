// Package redisconn opens the Redis client.
package redisconn

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"time"

	"github.com/redis/go-redis/v9"
)

const (
	dialTimeout = time.Second
	// Callers on the request path pass a much shorter deadline.
	longestCall = 10 * time.Second
	poolSize    = 16
)

// Open does not connect: vendloop starts, and sells, while Redis is away.
func Open(url string) (redis.UniversalClient, error) {
	options, err := redis.ParseURL(url)
	if err != nil {
		// The parser's own message can quote the password.
		return nil, errors.New("the Redis URL is not valid: expected redis://:PASSWORD@HOST:PORT/DB, or rediss:// for TLS")
	}
	options.ContextTimeoutEnabled = true
	options.DialTimeout, options.ReadTimeout = dialTimeout, longestCall
	options.PoolSize = poolSize
	// Falling back to Postgres is quicker than retrying.
	options.MaxRetries, options.DialerRetries = -1, 1
	return redis.NewClient(options), nil
}

// LogTo sends the library's own messages, which it keeps per process, to log.
func LogTo(log *slog.Logger) { redis.SetLogger(libraryLog{log}) }

type libraryLog struct{ log *slog.Logger }

// Printf logs at debug level, since each failure also reaches the caller that met it.
func (l libraryLog) Printf(ctx context.Context, format string, args ...any) {
	l.log.DebugContext(ctx, "redis client", "detail", fmt.Sprintf(format, args...))
}
