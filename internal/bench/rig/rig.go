// Package rig is the deployment that one scenario runs on: a private one, or a given server that it
// leaves with the settings it had.
package rig

import (
	"context"
	"crypto/rand"
	"crypto/tls"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"time"

	"vendloop/internal/apiclient"
	"vendloop/payment/sandbox"
	"vendloop/platform/access"
	"vendloop/platform/devstack"
	"vendloop/platform/postgres"
)

const undoTimeout = 30 * time.Second

// Endpoints is where a deployment is. Key is an admin's.
type Endpoints struct {
	ServerURL, Key, DatabaseURL, MQTTURL, SandboxURL string
}

// Rig is a running deployment.
type Rig struct {
	Endpoints
	// Name is new for each rig. It starts the names of whatever the scenario creates.
	Name     string
	Admin    *apiclient.Client
	AppKey   string
	Postgres *postgres.DB
	// With a secure broker, one of these is set, and MQTTTLS trusts it.
	Broker  *devstack.SecureBroker
	Cluster *devstack.NATSCluster
	MQTTTLS *tls.Config

	executable string
	serveEnv   []string
	stack      *devstack.Stack // nil for a given server
	children   []*devstack.Server
	undo       []func(context.Context) error
}

// Open takes the given deployment or, if that is nil, starts a private one, whose broker can be
// a secure one. The executable is vendloop.
func Open(ctx context.Context, executable string, given *Endpoints, broker Broker) (*Rig, error) {
	r := &Rig{Name: "bench-" + strings.ToLower(rand.Text()[:8]), executable: executable}
	var err error
	if given == nil {
		err = r.startPrivate(ctx, broker)
	} else {
		r.Endpoints = *given
	}
	if err == nil {
		err = r.connect(ctx)
	}
	if err != nil {
		return nil, errors.Join(err, r.Close(ctx))
	}
	return r, nil
}

func (r *Rig) connect(ctx context.Context) (err error) {
	if r.Postgres, err = postgres.Open(ctx, r.DatabaseURL, 1); err != nil {
		return err
	}
	r.OnClose(r.Postgres.Close)
	if _, err := sandbox.ReadBooks(ctx, r.SandboxURL); err != nil {
		return err
	}
	r.Admin = apiclient.New(r.ServerURL, r.Key)
	r.OnClose(r.Admin.Close)
	return r.issueAppKey(ctx)
}

func (r *Rig) issueAppKey(ctx context.Context) error {
	type keyRequest struct {
		Client string      `json:"client"`
		Role   access.Role `json:"role"`
	}
	// Not cut short by Ctrl-C, which would leave a key whose id nobody has.
	issued, err := apiclient.Call[struct{ ID, Key string }](context.WithoutCancel(ctx), r.Admin, http.MethodPost, "/v1/keys", "", keyRequest{r.Name, access.App})
	if err != nil {
		return fmt.Errorf("issue an app key, which takes an admin's: %w", err)
	}
	r.AppKey = issued.Key
	r.undo = append(r.undo, func(ctx context.Context) error {
		if err := r.Admin.Send(ctx, http.MethodDelete, "/v1/keys/"+issued.ID, nil); err != nil && r.stack == nil {
			return fmt.Errorf("revoke the key %s: %w", issued.ID, err)
		}
		return nil
	})
	return nil
}

// OnClose has Close call stop, before whatever was started earlier.
func (r *Rig) OnClose(stop func()) {
	r.undo = append(r.undo, func(context.Context) error { stop(); return nil })
}

// Close undoes everything, also after ctx has ended. It reports a private server that died.
func (r *Rig) Close(ctx context.Context) (err error) {
	for _, child := range r.children {
		err = errors.Join(err, child.Died())
	}
	for _, undo := range slices.Backward(r.undo) {
		undoing, cancel := context.WithTimeout(context.WithoutCancel(ctx), undoTimeout)
		err = errors.Join(err, undo(undoing))
		cancel()
	}
	if err != nil {
		return &CleanupError{err}
	}
	return nil
}

// CleanupError is reported even after Ctrl-C, when other errors only follow from the cancellation.
type CleanupError struct{ error }
