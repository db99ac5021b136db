package devstack

import (
	"io"
	"net/http"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestAlertmanagerStandsAloneAndForgetsInACrash(t *testing.T) {
	t.Parallel()
	s, err := StartAlertmanager(t.Context(), Options{})
	require.NoError(t, err)
	t.Cleanup(s.Close)
	call := func(method, path, body string) string {
		t.Helper()
		request, err := http.NewRequestWithContext(t.Context(), method, s.URL()+"/api/v2/"+path, strings.NewReader(body))
		require.NoError(t, err)
		request.Header.Set("Content-Type", "application/json")
		request.Close = true // a kept connection would not survive the restart
		response, err := http.DefaultClient.Do(request)
		require.NoError(t, err)
		answer, err := io.ReadAll(response.Body)
		require.NoError(t, err)
		require.NoError(t, response.Body.Close())
		require.Equal(t, http.StatusOK, response.StatusCode, string(answer))
		return string(answer)
	}

	require.Contains(t, s.process.log.tail(), "address="+strings.TrimPrefix(s.URL(), "http://"), "loopback only")
	require.Contains(t, call(http.MethodGet, "status", ""), `"status":"disabled"`, "no cluster")

	call(http.MethodPost, "alerts", `[{"labels":{"alertname":"Jam"}}]`)
	alerts := call(http.MethodGet, "alerts", "")
	require.Contains(t, alerts, `"alertname":"Jam"`)
	require.Contains(t, alerts, `"receivers":[{"name":"nowhere"}]`)

	require.NoError(t, s.Restart(t.Context()))
	require.JSONEq(t, `[]`, call(http.MethodGet, "alerts", ""))
}
