package e2e

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime/debug"
	"slices"
	"testing"

	"vendloop/platform/devstack"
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
	binary = filepath.Join(dir, "vendloop")
	info, _ := debug.ReadBuildInfo()
	race := slices.Contains(info.Settings, debug.BuildSetting{Key: "-race", Value: "true"})
	if out, err := exec.CommandContext(ctx, "go", "build", fmt.Sprint("-race=", race), "-o", binary, "vendloop").CombinedOutput(); err != nil {
		return 0, fmt.Errorf("go build: %w\n%s", err, out)
	}
	if sharedPostgres, err = devstack.StartPostgres(ctx, devstack.Options{}); err != nil {
		return 0, err
	}
	defer sharedPostgres.Close()
	return m.Run(), nil
}
