package stock

import (
	"testing"

	"github.com/redis/go-redis/v9"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"vendloop/platform/devstack"
	"vendloop/platform/ident"
)

func TestARationEndsTheSameWhateverOrderItsNewsArrivesIn(t *testing.T) {
	server, err := devstack.StartRedis(t.Context(), devstack.Options{})
	require.NoError(t, err)
	t.Cleanup(server.Close)
	options, err := redis.ParseURL(server.URL())
	require.NoError(t, err)
	client := redis.NewClient(options)
	t.Cleanup(func() { _ = client.Close() })

	rapid.Check(t, func(t *rapid.T) {
		key, heard, returned := ident.Random().String(), map[int64]bool{}, map[int64]bool{}
		for range rapid.IntRange(1, 12).Draw(t, "messages") {
			units := rapid.Int64Range(1, 4).Draw(t, "order") // each order is named by its units
			standing := rapid.SampledFrom([]Standing{StandsHeld, StandsSold, StandsReturned}).Draw(t, "standing")
			require.NoError(t, rationScript.Run(t.Context(), client, []string{key}, units, string(standing), units, 60_000).Err())
			heard[units], returned[units] = true, returned[units] || standing == StandsReturned
		}
		var want int64
		for units := range heard {
			if !returned[units] {
				want += units
			}
		}
		require.Equal(t, want, client.HIncrBy(t.Context(), key, "used", 0).Val())
	})
}
