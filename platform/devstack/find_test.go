package devstack

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestFindLooksWherePackagesInstall(t *testing.T) {
	for _, dir := range []string{
		"conda/bin", "conda/sbin", "usr/sbin", "opt/homebrew/bin", "opt/homebrew/sbin",
		"usr/local/sbin", "home/linuxbrew/.linuxbrew/sbin",
	} {
		root := t.TempDir()
		want := filepath.Join(root, dir, "mosquitto")
		writeProgram(t, want, "")
		got, err := newSearchPath(filepath.Join(root, "conda/bin"), root).find("mosquitto")
		require.NoError(t, err)
		require.Equal(t, want, got)
	}
}

func TestFindPostgresTakesBothProgramsFromOneFolder(t *testing.T) {
	root, err := filepath.EvalSymlinks(t.TempDir())
	require.NoError(t, err)
	install := func(dir string, names ...string) {
		for _, name := range names {
			writeProgram(t, filepath.Join(root, dir, name), "")
		}
	}
	expect := func(want string) {
		t.Helper()
		got, err := newSearchPath(filepath.Join(root, "bin"), root).findPostgres()
		require.NoError(t, err)
		require.Equal(t, filepath.Join(root, want), got)
	}

	install("opt/homebrew/opt/postgresql@14/bin", "initdb", "postgres")
	install("opt/homebrew/opt/postgresql@17/bin", "initdb", "postgres")
	expect("opt/homebrew/opt/postgresql@17/bin")

	install("usr/lib/postgresql/9.6/bin", "initdb", "postgres")
	install("usr/lib/postgresql/13/bin", "initdb", "postgres")
	install("usr/lib/postgresql/15/bin", "initdb", "postgres")
	install("usr/lib/postgresql/16/bin", "initdb")
	expect("usr/lib/postgresql/15/bin")

	install("bin", "postgres")
	require.NoError(t, os.Symlink("../usr/lib/postgresql/13/bin/initdb", filepath.Join(root, "bin/initdb")))
	expect("usr/lib/postgresql/13/bin")
}

func TestAMissingProgramSaysHowToInstallIt(t *testing.T) {
	empty := newSearchPath("", t.TempDir())
	_, err := empty.find("mosquitto")
	require.ErrorContains(t, err, "mosquitto was not found")
	_, err = empty.findPostgres()
	for _, line := range []string{"apt-get install", "brew install", "-c conda-forge"} {
		require.ErrorContains(t, err, line)
	}
	_, err = empty.findAlertmanager()
	require.ErrorContains(t, err, "apt-get install prometheus-alertmanager")
}
