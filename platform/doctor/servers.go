package doctor

import (
	"context"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"strings"
	"time"

	"vendloop/platform/postgres"
	"vendloop/platform/redisconn"
)

// Postgres examines the database that a flag names, of which a replica takes that many connections.
func Postgres(ctx context.Context, flag, databaseURL string, connections int32) []Result {
	reach := "check " + flag + ", and that Postgres accepts this machine"
	pg, err := postgres.Open(ctx, databaseURL, 1)
	if err != nil {
		return []Result{Fail(strings.Join(strings.Fields(err.Error()), " "), reach)}
	}
	defer pg.Close()
	var (
		version                    string
		standby, durable, mayWrite bool
		allowed                    int32
		now                        time.Time
	)
	asked := time.Now()
	if err := pg.QueryRow(ctx, `SELECT current_setting('server_version'), pg_is_in_recovery(),
		current_setting('fsync') = 'on' AND current_setting('synchronous_commit') <> 'off',
		coalesce(has_schema_privilege(current_schema(), 'CREATE'), false) AND has_database_privilege(current_database(), 'TEMP'),
		current_setting('max_connections')::int - current_setting('superuser_reserved_connections')::int, clock_timestamp()`,
	).Scan(&version, &standby, &durable, &mayWrite, &allowed, &now); err != nil {
		return []Result{Fail(err.Error(), reach)}
	}
	results := []Result{OK("version %s answers", version), Clock(now, asked)}
	if standby {
		results = append(results, Fail("it is a read-only standby", "point "+flag+" at the primary"))
	}
	if !durable {
		results = append(results, Fail("a crash can lose payments that it has confirmed", "turn fsync and synchronous_commit on"))
	}
	if !mayWrite {
		results = append(results, Fail("this user cannot create tables, or temporary ones", "make it the owner of the database"))
	}
	if allowed < connections {
		results = append(results, Fail(fmt.Sprintf("it allows %d connections, and each replica takes up to %d", allowed, connections),
			"raise max_connections, or lower --connections"))
	}
	return results
}

// Redis examines the cache.
func Redis(ctx context.Context, redisURL string) []Result {
	const reach = "check --redis-url; until then orders take the slower sync path"
	client, err := redisconn.Open(redisURL)
	if err != nil {
		return []Result{Fail(err.Error(), reach)}
	}
	defer func() { _ = client.Close() }()
	asked := time.Now()
	now, err := client.Time(ctx).Result()
	if err != nil {
		return []Result{Fail(err.Error(), reach)}
	}
	clock := Clock(now, asked)
	// INFO, since hosted servers often forbid CONFIG.
	info := client.InfoMap(ctx)
	if info.Err() != nil {
		return []Result{Fail(info.Err().Error(), "allow this user the INFO command")}
	}
	results := []Result{OK("version %s answers", info.Item("Server", "redis_version")), clock}
	if policy := info.Item("Memory", "maxmemory_policy"); policy == "noeviction" {
		results = append(results, OK("it evicts no keys"))
	} else {
		results = append(results, Fail("its eviction policy is "+policy+", which can drop holds and accepted orders", "set maxmemory-policy to noeviction"))
	}
	if info.Item("Replication", "role") != "master" {
		results = append(results, Fail("it is a replica", "point --redis-url at the primary"))
	}
	if info.Item("Persistence", "aof_enabled") != "1" {
		results = append(results, Warn("a restart loses the orders of its last moments, all unpaid", "set appendonly to yes"))
	}
	return results
}

// PublicURL examines the address that providers call back. Real ones need it on the internet, with TLS.
func PublicURL(ctx context.Context, publicURL string, forRealProviders bool) (results []Result) {
	const set = "set --public-url to the https:// address at which the internet reaches vendloop"
	u, err := url.Parse(publicURL)
	switch {
	case publicURL == "" && !forRealProviders:
		return []Result{OK("none is set, and no real provider needs one")}
	case err != nil || u.Host == "" || u.RawQuery != "" || u.User != nil:
		return []Result{Fail("it is missing, or more than a host and a path", set)}
	case forRealProviders && (u.Scheme != "https" || isPrivate(u.Hostname())):
		results = append(results, Fail("providers cannot call "+publicURL, set))
	}
	ready := strings.TrimRight(publicURL, "/") + "/readyz"
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, ready, nil)
	if err != nil {
		return append(results, Fail(err.Error(), set))
	}
	// Providers follow no redirect.
	client := http.Client{CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }}
	answer, err := client.Do(request)
	if err != nil {
		return append(results, Fail(err.Error(), "start serve, and check DNS, the proxy and its certificate"))
	}
	defer answer.Body.Close()
	if answer.StatusCode != http.StatusOK {
		return append(results, Fail(ready+" answers "+answer.Status, "have the proxy pass requests to serve, with no redirect or login"))
	}
	results = append(results, OK("%s answers", ready))
	if answer.TLS != nil {
		results = append(results, Expiry("its certificate", answer.TLS.PeerCertificates[0].NotAfter, "renew the proxy's certificate"))
	}
	return results
}

func isPrivate(host string) bool {
	ip := net.ParseIP(host)
	return host == "localhost" || ip != nil && (!ip.IsGlobalUnicast() || ip.IsPrivate())
}
