package webhook

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"sync"
	"time"

	standardwebhooks "github.com/standard-webhooks/standard-webhooks/libraries/go"
	"golang.org/x/time/rate"

	"vendloop/outbox"
	"vendloop/outbox/webhook/internal/db"
	"vendloop/platform/ident"
	"vendloop/platform/postgres"
)

const (
	callTimeout = 5 * time.Second
	// An event is tried again after half its age, within these bounds. After a day it is parked.
	soonestRetry = time.Second
	slowestRetry = 10 * time.Minute
	giveUpAfter  = 24 * time.Hour
	// An endpoint that hangs is left alone for this long, or it would take up every worker.
	restAfterTimeout = 30 * time.Second
	maxAnswerBytes   = 4 << 10
)

var errResting = errors.New("the endpoint timed out a moment ago")

// Event is something that has happened.
type Event[Data any] struct {
	Family Family
	Name   string
	// Client is whose order it is about, if it is about one.
	Client string
	Data   Data
}

type envelope[Data any] struct {
	Type      string    `json:"type"`
	Timestamp time.Time `json:"timestamp"`
	Data      Data      `json:"data"`
}

const topicDeliver outbox.Topic[delivery] = "webhook.deliver"

type delivery struct {
	ID       ident.ID        `json:"id"`
	Endpoint ident.ID        `json:"endpoint"`
	At       time.Time       `json:"at"`
	Body     json.RawMessage `json:"body"`
}

func (d delivery) Key() string { return d.ID.String() }

// Publish sends each event, once tx has committed, to the endpoints that have asked for it.
func Publish[Data any](ctx context.Context, h *Hooks, tx *postgres.Tx, events ...Event[Data]) error {
	var deliveries []delivery
	for _, endpoint := range *h.endpoints.Load() {
		for _, e := range events {
			if e.Client != "" && e.Client != endpoint.Client || !slices.Contains(endpoint.Families, string(e.Family)) {
				continue
			}
			now := h.pg.Now()
			body, err := json.Marshal(envelope[Data]{string(e.Family) + "." + e.Name, now, e.Data})
			if err != nil {
				return err
			}
			deliveries = append(deliveries, delivery{ident.Random(), endpoint.ID, now, body})
		}
	}
	return topicDeliver.Add(ctx, h.outbox, tx, deliveries...)
}

// PublishAlone is Publish for an event that no transaction causes.
func PublishAlone[Data any](ctx context.Context, h *Hooks, event Event[Data]) error {
	return h.pg.Tx(ctx, func(tx *postgres.Tx) error { return Publish(ctx, h, tx, event) })
}

func (h *Hooks) deliver(ctx context.Context, one []delivery) error {
	d := one[0]
	endpoints, err := h.q.Endpoint(ctx, h.pg, d.Endpoint)
	if err != nil || len(endpoints) == 0 {
		return err
	}
	if err = h.courier.post(ctx, endpoints[0], d); err == nil {
		h.deliveries.WithLabelValues("delivered").Inc()
		return nil
	}
	h.deliveries.WithLabelValues("failed").Inc()
	h.courier.complaints.Do(func() { h.log.Warn("a webhook was not delivered", "webhook", d.Endpoint, "error", err) })
	if age := h.pg.Now().Sub(d.At); age < giveUpAfter {
		return outbox.Again(min(max(age/2, soonestRetry), slowestRetry))
	}
	// Not wrapped: the outbox would take a network error for an outage, and never park it.
	return fmt.Errorf("webhook %s has failed for a day: %s", d.Endpoint, err.Error())
}

type courier struct {
	client     *http.Client
	complaints *rate.Sometimes

	mu       *sync.Mutex
	restsTil map[ident.ID]time.Time
}

func newCourier() courier {
	return courier{
		client: &http.Client{
			Timeout: callTimeout, Transport: &http.Transport{Proxy: http.ProxyFromEnvironment, MaxIdleConnsPerHost: 8, IdleConnTimeout: time.Minute},
			CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
		},
		complaints: &rate.Sometimes{Interval: 10 * time.Second}, mu: new(sync.Mutex), restsTil: map[ident.ID]time.Time{},
	}
}

func (c courier) post(ctx context.Context, endpoint db.Webhook, d delivery) error {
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

func (c courier) resting(endpoint ident.ID) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	maps.DeleteFunc(c.restsTil, func(_ ident.ID, until time.Time) bool { return time.Now().After(until) })
	_, resting := c.restsTil[endpoint]
	return resting
}

func (c courier) rest(endpoint ident.ID) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.restsTil[endpoint] = time.Now().Add(restAfterTimeout)
}
