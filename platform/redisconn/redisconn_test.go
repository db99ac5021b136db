package redisconn_test

import (
	"testing"

	"github.com/redis/go-redis/v9"
	"github.com/stretchr/testify/require"

	"vendloop/platform/redisconn"
)

func TestEachLayoutsURLGivesItsPasswordAndTLS(t *testing.T) {
	for _, url := range []string{
		"rediss://:hunter2@127.0.0.1:6379/0",
		"rediss+sentinel://:other@127.0.0.1:26379/0?master_name=m&password=hunter2&addr=127.0.0.1:26380",
		"rediss+cluster://:hunter2@127.0.0.1:6379?addr=127.0.0.1:6380",
	} {
		client, err := redisconn.Open(url)
		require.NoError(t, err, url)
		if cluster, is := client.(*redis.ClusterClient); is {
			require.Equal(t, "hunter2", cluster.Options().Password)
			require.NotNil(t, cluster.Options().TLSConfig)
			require.Len(t, cluster.Options().Addrs, 2)
		} else {
			require.Equal(t, "hunter2", client.(*redis.Client).Options().Password, url)
			require.NotNil(t, client.(*redis.Client).Options().TLSConfig, url)
		}
		require.NoError(t, client.Close())
	}
}

func TestABadURLIsRefusedWithoutItsPassword(t *testing.T) {
	for url, want := range map[string]string{
		"redis://:hunter2@127.0.0.1:port":                                     "expected redis://",
		"redis+ring://:hunter2@127.0.0.1":                                     "expected redis://",
		"redis+sentinel://:hunter2@127.0.0.1":                                 "master_name=NAME",
		"redis+cluster://:hunter2@127.0.0.1?addr=hunter2":                     "expected redis+cluster://",
		"redis+sentinel://:hunter2@127.0.0.1?master_name=m&replica_only=true": "reads from replicas",
		"redis+cluster://:hunter2@127.0.0.1?route_randomly=true":              "reads from replicas",
	} {
		_, err := redisconn.Open(url)
		require.ErrorContains(t, err, want, url)
		require.NotContains(t, err.Error(), "hunter2")
	}
}
