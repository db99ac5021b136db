package devstack

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
)

const installHelp = `install the servers with one of:
  apt:          sudo apt-get install postgresql redis-server mosquitto
  Homebrew:     brew install postgresql@17 redis mosquitto
  conda-forge:  conda install -c conda-forge postgresql redis-server mosquitto`

const alertmanagerHelp = `  apt:          sudo apt-get install prometheus-alertmanager
Or put alertmanager, amtool and promtool from https://prometheus.io/download/ on the PATH`

// majorVersion matches .../postgresql/15/bin and .../postgresql@15/bin.
var majorVersion = regexp.MustCompile(`(\d+)[.\d]*/bin$`)

// searchPath is the folders that may hold a server, best first.
type searchPath []string

func systemPath() searchPath { return newSearchPath(os.Getenv("PATH"), "/") }

// newSearchPath extends PATH with the places under root where packages put servers.
// .ci/install-servers looks in the same places.
func newSearchPath(path, root string) searchPath {
	entries := slices.DeleteFunc(filepath.SplitList(path), func(dir string) bool { return !filepath.IsAbs(dir) })
	dirs := slices.Clone(entries)
	for _, dir := range entries {
		dirs = append(dirs, filepath.Join(dir, "..", "sbin")) // conda-forge's Mosquitto
	}
	dirs = append(dirs, filepath.Join(root, "usr/sbin"))
	dirs = append(dirs, newestFirst(filepath.Join(root, "usr/lib/postgresql/*/bin"))...)
	for _, homebrew := range []string{"opt/homebrew", "usr/local", "home/linuxbrew/.linuxbrew"} {
		prefix := filepath.Join(root, homebrew)
		dirs = append(dirs, filepath.Join(prefix, "bin"), filepath.Join(prefix, "sbin"))
		dirs = append(dirs, newestFirst(filepath.Join(prefix, "opt/postgresql*/bin"))...)
	}
	return dirs
}

func newestFirst(pattern string) []string {
	dirs, _ := filepath.Glob(pattern) // it fails only on a malformed pattern
	version := func(dir string) int {
		match := majorVersion.FindStringSubmatch(dir)
		if match == nil {
			return 0
		}
		major, _ := strconv.Atoi(match[1]) // digits only
		return major
	}
	slices.SortStableFunc(dirs, func(a, b string) int { return cmp.Compare(version(b), version(a)) })
	return dirs
}

// find returns the path of a program, by any of its names, in the best folder that has it. It keeps
// links as they are, because Redis acts on the name it is called by and Debian's redis-server
// is a link to redis-check-rdb.
func (s searchPath) find(names ...string) (string, error) {
	for _, dir := range s {
		for _, name := range names {
			if path := filepath.Join(dir, name); executable(path) {
				return path, nil
			}
		}
	}
	return "", notInstalled(names[0])
}

func (s searchPath) findRedis() (string, error) { return s.find("redis-server", "valkey-server") }

// findPostgres returns a real folder with both initdb and postgres, so that their versions match.
// Client packages bring an initdb with no server beside it.
func (s searchPath) findPostgres() (string, error) {
	for _, dir := range s {
		initdb, err := filepath.EvalSymlinks(filepath.Join(dir, "initdb"))
		if err != nil {
			continue
		}
		if bin := filepath.Dir(initdb); executable(initdb) && executable(filepath.Join(bin, "postgres")) {
			return bin, nil
		}
	}
	return "", notInstalled("Postgres (initdb and postgres)")
}

// findAlertmanager tries Debian's name for the program, and then its makers'.
func (s searchPath) findAlertmanager() (string, error) {
	if path, err := s.find("prometheus-alertmanager", "alertmanager"); err == nil {
		return path, nil
	}
	return "", errors.New("alertmanager was not found; install it with:\n" + alertmanagerHelp)
}

func executable(path string) bool {
	_, err := exec.LookPath(path)
	return err == nil
}

func notInstalled(name string) error {
	return fmt.Errorf("%s was not found; %s", name, installHelp)
}
