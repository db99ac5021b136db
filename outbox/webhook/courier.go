package webhook

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/url"
	"strconv"
	"sync"
	"time"

	standardwebhooks "github.com/standard-webhooks/standard-webhooks/libraries/go"

	"vendloop/outbox/webhook/internal/db"
	"vendloop/platform/ident"
)

const (
	callTimeout = 5 * time.Second
	// An endpoint that hangs is left alone for this long, or it would take up every worker.
	restAfterTimeout = 30 * time.Second
	maxAnswerBytes   = 4 << 10
)

var errResting = errors.New("the endpoint timed out a moment ago")

// courier makes the calls.
type courier struct {
	client *http.Client

	mu       sync.Mutex
	restsTil map[ident.ID]time.Time
}

func newCourier() *courier {
	return &courier{
		client: &http.Client{
			Timeout: callTimeout, Transport: &http.Transport{Proxy: http.ProxyFromEnvironment, MaxIdleConnsPerHost: 8, IdleConnTimeout: time.Minute},
			CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
		},
		restsTil: map[ident.ID]time.Time{},
	}
}

func (c *courier) post(ctx context.Context, endpoint db.Webhook, d delivery) error {
	if c.resting(endpoint.ID) {
		return errResting
	}
	request, err := sign(ctx, endpoint, d)
	if err != nil {
		return err
	}
	response, err := c.client.Do(request)
	if failure, ok := errors.AsType[*url.Error](err); ok {
		if failure.Timeout() {
			c.rest(endpoint.ID)
		}
		return failure.Err // without the URL, which can hold a token
	}
	defer response.Body.Close()
	_, _ = io.CopyN(io.Discard, response.Body, maxAnswerBytes) // only so that the connection can be used again
	if response.StatusCode/100 != 2 {
		return fmt.Errorf("it answered %d", response.StatusCode)
	}
	return nil
}

// sign signs each try afresh, since receivers refuse an old timestamp.
func sign(ctx context.Context, endpoint db.Webhook, d delivery) (*http.Request, error) {
	hook, err := standardwebhooks.NewWebhook(endpoint.Secret)
	if err != nil {
		return nil, err
	}
	now := time.Now()
	signature, err := hook.Sign(d.Key(), now, d.Body)
	if err != nil {
		return nil, err
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, endpoint.Url, bytes.NewReader(d.Body))
	if err != nil {
		return nil, err
	}
	request.Header.Set("Content-Type", "application/json")
	request.Header.Set(standardwebhooks.HeaderWebhookID, d.Key())
	request.Header.Set(standardwebhooks.HeaderWebhookTimestamp, strconv.FormatInt(now.Unix(), 10))
	request.Header.Set(standardwebhooks.HeaderWebhookSignature, signature)
	return request, nil
}

func (c *courier) resting(endpoint ident.ID) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	maps.DeleteFunc(c.restsTil, func(_ ident.ID, until time.Time) bool { return time.Now().After(until) })
	_, resting := c.restsTil[endpoint]
	return resting
}

func (c *courier) rest(endpoint ident.ID) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.restsTil[endpoint] = time.Now().Add(restAfterTimeout)
}
