// Package deployment holds what all replicas of one installation share and never change.
package deployment

import (
	"context"
	"crypto/rand"
	"fmt"
	"time"

	"golang.org/x/text/currency"

	"vendloop/platform/deployment/internal/db"
	"vendloop/platform/ident"
	"vendloop/platform/postgres"
)

// Deployment is one installation.
type Deployment struct {
	ID       ident.ID
	Currency string
	TimeZone *time.Location
	secret   string
}

// Establish reads the deployment from the database, which records it at first start.
func Establish(ctx context.Context, pg *postgres.DB, currencyCode, timeZone string) (*Deployment, error) {
	unit, err := currency.ParseISO(currencyCode)
	if err != nil {
		return nil, fmt.Errorf("currency %q is not an ISO 4217 code such as CNY", currencyCode)
	}
	zone, err := time.LoadLocation(timeZone)
	if err != nil {
		return nil, fmt.Errorf("time zone %q is not an IANA name such as Asia/Shanghai", timeZone)
	}
	row, err := db.New().Establish(ctx, pg, ident.Random(), []byte(rand.Text()), unit.String())
	if err != nil {
		return nil, fmt.Errorf("read the deployment: %w", err)
	}
	if row.Currency != unit.String() {
		return nil, fmt.Errorf("this database keeps its money in %s, and cannot be opened as %s", row.Currency, unit)
	}
	return &Deployment{ID: row.ID, Currency: row.Currency, TimeZone: zone, secret: string(row.Secret)}, nil
}

// RequestID is the id of what a client's request makes. It is the same for every retry, and
// keyed, so that knowing a client's idempotency keys does not reveal its ids.
func (d *Deployment) RequestID(kind, client, key string) ident.ID {
	return ident.Derive(d.secret, kind, client, key)
}
