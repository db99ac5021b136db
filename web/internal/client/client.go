// Package client calls the REST API as an app would.
package client

import (
	"bytes"
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"time"

	"vendloop/order"
	"vendloop/platform/ident"
	"vendloop/platform/refusal"
	"vendloop/reconcile/report"
	"vendloop/stock"
)

const (
	callTimeout    = 30 * time.Second
	maxConnections = 512
)

// Client is one API key's view of a server. A refusal comes back as a *refusal.Error.
type Client struct {
	baseURL, key string
	http         *http.Client
}

// New returns a Client.
func New(baseURL, key string) *Client {
	transport := &http.Transport{MaxConnsPerHost: maxConnections, MaxIdleConnsPerHost: maxConnections}
	return &Client{baseURL, key, &http.Client{Transport: transport, Timeout: callTimeout}}
}

// Close drops idle connections.
func (c *Client) Close() { c.http.CloseIdleConnections() }

// Call sends body, unless it is nil, under an idempotency key, and decodes the answer.
func Call[Out any](ctx context.Context, c *Client, method, path, key string, body any) (out Out, err error) {
	var encoded []byte
	if body != nil {
		if encoded, err = json.Marshal(body); err != nil {
			return out, err
		}
	}
	request, err := http.NewRequestWithContext(ctx, method, c.baseURL+path, bytes.NewReader(encoded))
	if err != nil {
		return out, err
	}
	request.Header = http.Header{
		"Authorization": {"Bearer " + c.key}, "Content-Type": {"application/json"}, "Idempotency-Key": {key},
	}
	answer, err := c.do(request)
	if err != nil {
		return out, err
	}
	err = json.Unmarshal(answer, &out)
	return out, err
}

// Get returns the body at a path, whatever its type.
func (c *Client) Get(ctx context.Context, path string) ([]byte, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, c.baseURL+path, nil)
	if err != nil {
		return nil, err
	}
	request.Header.Set("Authorization", "Bearer "+c.key)
	return c.do(request)
}

func (c *Client) do(request *http.Request) ([]byte, error) {
	response, err := c.http.Do(request)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	if err != nil || response.StatusCode < http.StatusMultipleChoices {
		return body, err
	}
	var problem struct {
		Code   refusal.Code `json:"code"`
		Detail string       `json:"detail"`
	}
	if json.Unmarshal(body, &problem) != nil || problem.Code == "" {
		return nil, fmt.Errorf("%s %s: %s", request.Method, request.URL.Path, response.Status)
	}
	return nil, &refusal.Error{Code: problem.Code, Message: problem.Detail}
}

// Send is Call under a new key, for an answer that does not matter.
func (c *Client) Send(ctx context.Context, method, path string, body any) error {
	_, err := Call[struct{}](ctx, c, method, path, rand.Text(), body)
	return err
}

// Stock creates a slot, with its product and machine, and fills it.
func (c *Client) Stock(ctx context.Context, slot stock.Ref, layout stock.Layout, quantity int64) error {
	type named struct {
		Name string `json:"name"`
	}
	type units struct {
		Quantity int64 `json:"quantity"`
	}
	return errors.Join(
		c.Send(ctx, http.MethodPut, "/v1/products/"+layout.Product, named{layout.Product}),
		c.Send(ctx, http.MethodPut, "/v1/machines/"+slot.Machine, named{slot.Machine}),
		c.Send(ctx, http.MethodPut, SlotPath(slot), layout),
		c.Send(ctx, http.MethodPost, SlotPath(slot)+"/restocks", units{quantity}),
	)
}

// SlotPath is a slot's place in the API.
func SlotPath(slot stock.Ref) string { return "/v1/machines/" + slot.Machine + "/slots/" + slot.Code }

// Place orders one unit.
func (c *Client) Place(ctx context.Context, key, buyer string, slot stock.Ref) (order.Order, error) {
	return Call[order.Order](ctx, c, http.MethodPost, "/v1/orders", key, order.Request{
		Machine: slot.Machine, Buyer: buyer, Lines: []order.RequestLine{{Slot: slot.Code, Quantity: 1}},
	})
}

// Order reads an order.
func (c *Client) Order(ctx context.Context, id ident.ID) (order.Order, error) {
	return Call[order.Order](ctx, c, http.MethodGet, "/v1/orders/"+id.String(), "", nil)
}

// Pay opens a sandbox payment and pays it.
func (c *Client) Pay(ctx context.Context, id ident.ID) error {
	opened, err := Call[order.OpenedPayment](ctx, c, http.MethodPost, "/v1/orders/"+id.String()+"/payments", "", struct {
		Provider string `json:"provider"`
	}{"sandbox"})
	if err != nil {
		return err
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, opened.PayURL, nil)
	if err != nil {
		return err
	}
	_, err = c.do(request)
	return err
}

// AwaitReports returns once the reports have counted all that has happened so far.
func (c *Client) AwaitReports(ctx context.Context) error {
	now := time.Now()
	return Until(ctx, func() (bool, error) {
		sales, err := Call[report.Sales](ctx, c, http.MethodGet, "/v1/reports/sales?from=2000-01-01&to=2000-01-01", "", nil)
		return sales.AsOf.After(now), err
	})
}

// Until asks every few milliseconds until done says so, it fails, or ctx ends.
func Until(ctx context.Context, done func() (bool, error)) error {
	for ticks := time.Tick(20 * time.Millisecond); ; {
		if finished, err := done(); finished || err != nil {
			return err
		}
		select {
		case <-ticks:
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}
