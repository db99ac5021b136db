package devstack

import (
	"context"
	"errors"
	"testing"

	"github.com/stretchr/testify/require"

	"vendloop/platform/redisconn"
)

func TestServersUnderASentinelRejoinWhateverTheirRole(t *testing.T) {
	t.Parallel()
	ctx := t.Context()
	fronted := 0
	s, err := StartSentinel(ctx, SentinelOptions{Front: func(address string) (string, error) {
		fronted++
		return address, nil
	}})
	require.NoError(t, err)
	defer s.Close()
	require.Equal(t, 3, fronted)
	client, err := redisconn.Open(s.URL())
	require.NoError(t, err)
	defer func() { _ = client.Close() }()

	for range 2 {
		old, err := s.Primary(ctx)
		require.NoError(t, err)
		old.Kill()
		require.NoError(t, await(ctx, func(ctx context.Context) error {
			if now, err := s.Primary(ctx); err != nil || now == old {
				return errors.Join(err, errors.New("no failover"))
			}
			return client.Set(ctx, "key", "value", 0).Err()
		}))
		// First as the former primary, then as the replica.
		for range 2 {
			require.NoError(t, old.Restart(ctx))
			require.NoError(t, s.Settle(ctx))
		}
	}
}
