// Package dex reads and keeps the DEX / EVA-DTS audits that machines write.
package dex

import (
	"context"
	"log/slog"

	"vendloop/platform/deployment"
	"vendloop/platform/postgres"
)

// Config is what Audits are built from.
type Config struct {
	Postgres   *postgres.DB
	Deployment *deployment.Deployment
	Log        *slog.Logger
}

// Audits is every machine's audits.
type Audits struct{ config Config }

// New returns the Audits.
func New(config Config) *Audits { return &Audits{config} }

// Receive implements device.AuditReceiver.
func (a *Audits) Receive(context.Context, string, string, []byte) (refusal string, err error) {
	return "unsupported_type", nil
}
