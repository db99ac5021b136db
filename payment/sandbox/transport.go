package sandbox

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"
	"time"
)

const (
	requestTimeout = 10 * time.Second
	// keptConnections is per host. With the default of 2, most requests of a burst would dial.
	keptConnections = 256
	idleTimeout     = time.Minute
)

func newHTTPClient(timeout time.Duration) *http.Client {
	return &http.Client{
		Timeout: timeout,
		// A signed message goes to the address that it was meant for, or nowhere.
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
		Transport: &http.Transport{
			Proxy:               http.ProxyFromEnvironment,
			MaxIdleConns:        4 * keptConnections,
			MaxIdleConnsPerHost: keptConnections,
			IdleConnTimeout:     idleTimeout,
		},
	}
}

var errNoRoute = errors.New("answered 404")

// exchange sends req and returns up to limit bytes of a 2xx answer. Any other answer is an error.
func exchange(client *http.Client, req *http.Request, limit int64) ([]byte, error) {
	resp, err := client.Do(req)
	if err != nil {
		return nil, err
	}
	// Reading to the end is what frees the connection for the next request.
	body, err := io.ReadAll(io.LimitReader(resp.Body, limit))
	if err = errors.Join(err, resp.Body.Close()); err != nil {
		return nil, fmt.Errorf("read the answer: %w", err)
	}
	if resp.StatusCode/100 == 2 {
		return body, nil
	}
	var refusal problem
	if json.Unmarshal(body, &refusal) == nil && refusal.Detail != "" {
		return nil, fmt.Errorf("answered %d: %s", resp.StatusCode, refusal.Detail)
	}
	if resp.StatusCode == http.StatusNotFound {
		return nil, errNoRoute
	}
	return nil, fmt.Errorf("answered %d", resp.StatusCode)
}

func isWebURL(text string) bool {
	u, err := url.Parse(text)
	return err == nil && (u.Scheme == "http" || u.Scheme == "https") && u.Hostname() != ""
}

// parseBase returns baseURL ready for a path to be appended. Its error does not quote the URL,
// which may hold a password.
func parseBase(baseURL string) (string, error) {
	if !isWebURL(baseURL) || strings.ContainsAny(baseURL, "@?#") {
		return "", errors.New("the sandbox URL must be http(s)://host[:port][/path], with no user, query or fragment")
	}
	return strings.TrimRight(baseURL, "/"), nil
}
