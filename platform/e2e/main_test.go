package e2e

import (
	"context"
	"fmt"
	"os"
	"testing"

	"vendloop/platform/devstack"
	"vendloop/platform/e2e/internal/product"
)

var (
	binary string
	// Tests that do not stop Postgres each take a database on this one.
	sharedPostgres *devstack.Server
)

func TestMain(m *testing.M) {
	code, err := runTests(m)
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		code = 1
	}
	os.Exit(code)
}

func runTests(m *testing.M) (int, error) {
	ctx := context.Background()
	dir, err := os.MkdirTemp("", "vendloop-e2e-")
	if err != nil {
		return 0, err
	}
	defer func() { _ = os.RemoveAll(dir) }()
	if binary, err = product.Build(ctx, dir); err != nil {
		return 0, err
	}
	if sharedPostgres, err = devstack.StartPostgres(ctx, devstack.Options{}); err != nil {
		return 0, err
	}
	defer sharedPostgres.Close()
	return m.Run(), nil
}
