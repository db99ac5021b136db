package devstack

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

const deployDir = "../../deploy"

func TestEveryAlertRuleFiresAndStaysQuiet(t *testing.T) {
	t.Parallel()
	rules, tests := readDeployed(t, "prometheus-rules.yml"), readDeployed(t, "prometheus-rules.test.yml")
	runOnDeployed(t, "promtool", "test", "rules", "prometheus-rules.test.yml")

	// promtool passes a rule that no test names.
	alerts := regexp.MustCompile(`- alert: (\w+)`).FindAllStringSubmatch(rules, -1)
	require.NotEmpty(t, alerts)
	for _, alert := range alerts {
		at := `alertname: ` + alert[1] + `,?\s+eval_time: \w+,?\s+exp_alerts:\s+`
		require.True(t, regexp.MustCompile(at+`- `).MatchString(tests), "no test has %s fire", alert[1])
		require.True(t, regexp.MustCompile(at+`\[\]`).MatchString(tests), "no test has %s stay quiet", alert[1])
	}
}

func TestTheExampleAlertmanagerRoutesBySeverity(t *testing.T) {
	t.Parallel()
	readDeployed(t, "alertmanager.yml")
	runOnDeployed(t, "amtool", "check-config", "alertmanager.yml")
	for severity, want := range map[string]string{"critical": "phone", "warning": "sms", "info": "nobody"} {
		runOnDeployed(t, "amtool", "config", "routes", "test", "--config.file=alertmanager.yml",
			"--verify.receivers="+want, "severity="+severity)
	}
}

// readDeployed also lets the test cache notice when the file changes.
func readDeployed(t *testing.T, name string) string {
	t.Helper()
	text, err := os.ReadFile(filepath.Join(deployDir, name))
	require.NoError(t, err)
	return string(text)
}

func runOnDeployed(t *testing.T, tool string, args ...string) {
	t.Helper()
	program, err := systemPath().find(tool)
	if err != nil {
		t.Fatalf("%s was not found; run make test-servers", tool)
	}
	cmd := exec.CommandContext(t.Context(), program, args...)
	cmd.Dir = deployDir
	output, err := cmd.CombinedOutput()
	require.NoError(t, err, "%s %s:\n%s", tool, strings.Join(args, " "), output)
}
