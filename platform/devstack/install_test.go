package devstack

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

// fakeAptGet records its calls and the policy in force, then installs empty programs.
const fakeAptGet = `root=$INSTALL_SERVERS_ROOT
echo "apt-get $DEBIAN_FRONTEND $*" >>"$root/calls"
case "$*" in *update) exit "${UPDATE_STATUS:-0}" ;; esac
"$root/usr/sbin/policy-rc.d"
echo "policy $?" >>"$root/calls"
grep ^create "$root"/etc/postgresql-common/createcluster.d/* >>"$root/calls"
eval "${DURING_INSTALL:-}"
for name in initdb postgres redis-server mosquitto pgbouncer caddy hledger promtool prometheus-alertmanager amtool chromium; do
	: >"$root/usr/sbin/$name" && chmod +x "$root/usr/sbin/$name"
done`

// host is a stand-in for a machine without servers, on which to run .ci/install-servers.
type host struct {
	t    *testing.T
	root string
}

func newHost(t *testing.T) host {
	t.Helper()
	h := host{t, t.TempDir()}
	h.add("bin/id", "echo 0")
	h.add("bin/apt-get", fakeAptGet)
	h.add("usr/sbin/update-rc.d", `echo "update-rc.d $*" >>"$INSTALL_SERVERS_ROOT/calls"`)
	h.add("bin/systemctl", `echo "systemctl $*" >>"$INSTALL_SERVERS_ROOT/calls"`)
	for _, name := range strings.Fields("sh cat chmod grep mkdir mv readlink rm rmdir sed tr true") {
		path, err := exec.LookPath(name)
		require.NoError(t, err)
		require.NoError(t, os.Symlink(path, h.path("bin/"+name)))
	}
	return h
}

func (h host) path(name string) string { return filepath.Join(h.root, name) }

func (h host) add(name, script string) { writeProgram(h.t, h.path(name), script) }

func (h host) read(name string) string {
	text, err := os.ReadFile(h.path(name))
	require.NoError(h.t, err)
	return string(text)
}

func (h host) searchPath() string { return h.path("bin") + ":" + h.path("my conda/bin") }

// addDemoServers leaves only the tests' programs missing.
func (h host) addDemoServers() {
	for _, name := range []string{"initdb", "postgres", "redis-server", "mosquitto"} {
		h.add("bin/"+name, "")
	}
}

func (h host) install(env ...string) (output string, status int) { return h.run(nil, env) }

func (h host) installForTests() (output string, status int) {
	return h.run([]string{"--for-tests"}, nil)
}

func (h host) run(args, env []string) (output string, status int) {
	// Reading it here lets the test cache notice when it changes.
	_, err := os.ReadFile("../../.ci/install-servers")
	require.NoError(h.t, err)
	cmd := exec.CommandContext(h.t.Context(), "../../.ci/install-servers", args...)
	cmd.Env = append([]string{"INSTALL_SERVERS_ROOT=" + h.root, "PATH=" + h.searchPath()}, env...)
	text, err := cmd.CombinedOutput()
	require.NotNil(h.t, cmd.ProcessState, err)
	return string(text), cmd.ProcessState.ExitCode()
}

func TestInstallIsSilentWhenThisPackageFindsTheServers(t *testing.T) {
	for _, tc := range []struct{ postgres, redis, mosquitto string }{
		{"usr/lib/postgresql/15/bin", "bin", "usr/sbin"},
		{"my conda/bin", "my conda/bin", "my conda/sbin"},
		{"opt/homebrew/opt/postgresql@17/bin", "usr/local/bin", "home/linuxbrew/.linuxbrew/sbin"},
	} {
		h := newHost(t)
		h.add(tc.postgres+"/initdb", "")
		h.add(tc.postgres+"/postgres", "")
		h.add(tc.redis+"/redis-server", "")
		h.add(tc.mosquitto+"/mosquitto", "")

		output, status := h.install()
		require.Empty(t, output)
		require.Zero(t, status)

		search := newSearchPath(h.searchPath(), h.root)
		_, err := search.findPostgres()
		require.NoError(t, err)
		for _, name := range []string{"redis-server", "mosquitto"} {
			_, err = search.find(name)
			require.NoError(t, err)
		}
	}
}

func TestInstallAddsWhatIsMissingAndStartsNothing(t *testing.T) {
	h := newHost(t)
	h.add("bin/redis-server", "")
	h.add("bin/initdb", "") // a client's, with no server beside it
	h.add("bin/id", "echo 1000")
	h.add("bin/sudo", `[ "$1" != -n ] || exit 0; echo sudo >>"$INSTALL_SERVERS_ROOT/calls"; exec "$@"`)

	output, status := h.install("UPDATE_STATUS=100")
	require.Zero(t, status, output)
	require.Equal(t, `sudo
apt-get noninteractive -qq update
apt-get noninteractive -qq -y -o DPkg::Lock::Timeout=120 --no-install-recommends install postgresql mosquitto
policy 101
create_main_cluster = false
update-rc.d mosquitto disable
`, h.read("calls"))
	require.NoFileExists(t, h.path("usr/sbin/policy-rc.d"))
	require.NoDirExists(t, h.path("etc/postgresql-common"))
}

func TestInstallPutsThePolicyBack(t *testing.T) {
	for during, want := range map[string]int{":": 0, "exit 100": 1, "exit 0": 1, "kill -TERM $PPID": 1} {
		h := newHost(t)
		h.add("usr/sbin/policy-rc.d", "exit 0")
		before := h.read("usr/sbin/policy-rc.d")

		output, status := h.install("DURING_INSTALL=" + during)
		require.Equal(t, want, status, "%s: %s", during, output)
		require.Contains(t, h.read("calls"), "policy 101")
		require.Equal(t, before, h.read("usr/sbin/policy-rc.d"), during)
	}
}

func TestInstallRecoversFromAKilledRun(t *testing.T) {
	h := newHost(t)
	h.add("usr/sbin/policy-rc.d", "exit 0")
	before := h.read("usr/sbin/policy-rc.d")

	_, status := h.install("DURING_INSTALL=kill -KILL $PPID; exit")
	require.Equal(t, 1, status)
	output, status := h.install()
	require.Zero(t, status, output)
	require.Equal(t, before, h.read("usr/sbin/policy-rc.d"))
}

func TestInstallSaysWhatToRunWhereItCannot(t *testing.T) {
	for name, spoil := range map[string]func(host){
		"no apt":  func(h host) { require.NoError(t, os.Remove(h.path("bin/apt-get"))) },
		"no sudo": func(h host) { h.add("bin/id", "echo 1000") },
		"a password but no terminal": func(h host) {
			h.add("bin/id", "echo 1000")
			h.add("bin/sudo", "exit 1")
		},
	} {
		h := newHost(t)
		spoil(h)
		output, status := h.install()
		require.Equal(t, 1, status, name)
		_, lines, _ := strings.Cut(installHelp, "\n")
		require.Equal(t, "Could not install: postgresql redis-server mosquitto. Run one of:\n"+lines+"\n", output, name)
	}
}

func TestInstallForTestsAddsTheirToolsAndStartsNothing(t *testing.T) {
	h := newHost(t)
	h.addDemoServers()

	output, status := h.installForTests()
	require.Zero(t, status, output)
	require.Equal(t, `apt-get noninteractive -qq update
apt-get noninteractive -qq -y -o DPkg::Lock::Timeout=120 --no-install-recommends install pgbouncer caddy hledger prometheus prometheus-alertmanager chromium-headless-shell
policy 101
create_main_cluster = false
update-rc.d pgbouncer disable
systemctl disable caddy
update-rc.d prometheus disable
update-rc.d prometheus-alertmanager disable
`, h.read("calls"))
}

func TestInstallForTestsBuildsNATSOnce(t *testing.T) {
	h := newHost(t)
	h.add("go/bin/nats-server", "echo nats-server: v2.9.10")
	h.add("bin/go", `echo "go $*" >>"$INSTALL_SERVERS_ROOT/calls"; printf '#!/bin/sh\necho nats-server: %s\n' "${2#*@}" >"$GOBIN/nats-server"`)
	for range 2 {
		output, status := h.run([]string{"--for-tests"}, []string{"HOME=" + h.root})
		require.Zero(t, status, output)
	}
	require.Equal(t, 1, strings.Count(h.read("calls"), "go install github.com/nats-io/nats-server/v2@"))
}

func TestInstallForTestsKnowsProgramsByTheirOtherNames(t *testing.T) {
	for _, names := range [][2]string{{"alertmanager", "chromium-headless-shell"}, {"prometheus-alertmanager", "chromium"}, {"alertmanager", "chromium-browser"}, {"alertmanager", "google-chrome"}} {
		name, browser := names[0], names[1]
		h := newHost(t)
		h.addDemoServers()
		for _, program := range []string{name, browser, "amtool", "promtool", "pgbouncer", "caddy", "hledger"} {
			h.add("usr/local/bin/"+program, "")
		}

		output, status := h.installForTests()
		require.Empty(t, output)
		require.Zero(t, status)

		found, err := newSearchPath(h.searchPath(), h.root).findAlertmanager()
		require.NoError(t, err)
		require.Equal(t, h.path("usr/local/bin/"+name), found)
		found, err = newSearchPath(h.searchPath(), h.root).findChromium()
		require.NoError(t, err)
		require.Equal(t, h.path("usr/local/bin/"+browser), found)
	}
}

func TestInstallForTestsSaysWhatToRunWhereItCannot(t *testing.T) {
	const (
		demo             = "initdb postgres redis-server mosquitto pgbouncer caddy hledger chromium "
		download         = "Or put alertmanager, amtool and promtool from https://prometheus.io/download/ on the PATH\n"
		onlyAlertmanager = "Could not install: prometheus-alertmanager. Run one of:\n" + alertmanagerHelp + "\n"
	)
	for present, want := range map[string]string{
		demo + "promtool amtool":       onlyAlertmanager,
		demo + "promtool alertmanager": onlyAlertmanager,
		demo + "alertmanager amtool": `Could not install: prometheus. Run one of:
  apt:          sudo apt-get install prometheus
  Homebrew:     brew install prometheus
` + download,
		"": `Could not install: postgresql redis-server mosquitto pgbouncer caddy hledger prometheus prometheus-alertmanager chromium-headless-shell. Run one of:
  apt:          sudo apt-get install postgresql redis-server mosquitto pgbouncer caddy hledger prometheus prometheus-alertmanager chromium-headless-shell
  Homebrew:     brew install postgresql@17 redis mosquitto pgbouncer caddy hledger prometheus
  conda-forge:  conda install -c conda-forge postgresql redis-server mosquitto
` + download + "Or put chromium or google-chrome on the PATH\n",
	} {
		h := newHost(t)
		for name := range strings.FieldsSeq(present) {
			h.add("bin/"+name, "")
		}
		require.NoError(t, os.Remove(h.path("bin/apt-get")))

		output, status := h.installForTests()
		require.Equal(t, 1, status, present)
		require.Equal(t, want, output, present)
	}
}

func TestInstallRefusesAnUnknownArgument(t *testing.T) {
	h := newHost(t)
	output, status := h.run([]string{"--for-test"}, nil)
	require.Equal(t, 2, status)
	require.Contains(t, output, "usage:")
	require.NoFileExists(t, h.path("calls"))
}
