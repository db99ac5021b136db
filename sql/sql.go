// Package sql holds the schema's migrations and applies them. A released migration is never edited.
package sql

import (
	"context"
	"embed"
	"errors"
	"fmt"
	"io/fs"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/stdlib"
	"github.com/pressly/goose/v3"
	"github.com/pressly/goose/v3/lock"
)

//go:embed migrations/*.sql reconcile/*.sql
var files embed.FS

// A replica waits this long, asking once a second, for another one's migration.
const lockWaitSeconds = 600

// Migrate brings a database up to date. Replicas that start together take turns.
func Migrate(ctx context.Context, config *pgx.ConnConfig) error {
	return migrate(ctx, config, "migrations", goose.DefaultTablename)
}

// MigrateReconcile is Migrate for the reconcile schema, which may be in another database.
func MigrateReconcile(ctx context.Context, config *pgx.ConnConfig) error {
	return migrate(ctx, config, "reconcile", "goose_reconcile_version")
}

func migrate(ctx context.Context, config *pgx.ConnConfig, folder, versionTable string) (err error) {
	migrations, err := fs.Sub(files, folder)
	if err != nil {
		return err
	}
	locker, err := lock.NewPostgresSessionLocker(lock.WithLockTimeout(1, lockWaitSeconds))
	if err != nil {
		return err
	}
	// Its own connection, free of the pool's statement timeout.
	db := stdlib.OpenDB(*config)
	defer func() { err = errors.Join(err, db.Close()) }()

	provider, err := goose.NewProvider(goose.DialectPostgres, db, migrations, goose.WithSessionLocker(locker), goose.WithTableName(versionTable))
	if err != nil {
		return err
	}
	if _, err := provider.Up(ctx); err != nil {
		return fmt.Errorf("migrate: %w", err)
	}
	return nil
}
