package devstack

import (
	"context"
	"strconv"
	"syscall"
)

// StartRedis starts an empty Redis and returns once it answers. Its URL is
// redis://127.0.0.1:PORT. The context bounds start-up only.
func StartRedis(ctx context.Context, opts Options) (*Server, error) {
	program, err := systemPath().find("redis-server")
	if err != nil {
		return nil, err
	}
	return start(ctx, redisRecipe(program, opts), randomPorts())
}

func redisRecipe(program string, opts Options) recipe {
	return recipe{
		name:      "redis",
		program:   program,
		urlFormat: "redis://127.0.0.1:%d",
		readyLine: "Ready to accept connections",
		crash:     syscall.SIGKILL,
		configure: func(dir string, port int) ([]string, error) {
			args := []string{"--bind", "127.0.0.1", "--port", strconv.Itoa(port), "--dir", dir, "--save", ""}
			if opts.Durable {
				args = append(args, "--appendonly", "yes", "--appendfsync", "everysec")
			}
			return args, nil
		},
		ping: func(ctx context.Context, url string) error {
			return exchange(ctx, url, "PING\r\n", "+PONG\r\n")
		},
	}
}
