package devstack

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"net"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
)

// ErrNoPlugin says that the installed Mosquitto cannot keep machines' credentials.
var ErrNoPlugin = errors.New("this Mosquitto has no dynamic-security plugin; conda-forge's lacks it, and Debian's has it")

// SecureBroker is Mosquitto as deploy/mosquitto sets it up. It keeps its users across a restart.
type SecureBroker struct {
	*Server
	BrokerSetup
}

// BrokerSetup is what a broker's setup script in deploy has made.
type BrokerSetup struct {
	// Folder has its files.
	Folder string
	// Env is the settings that it wrote for vendloop.
	Env []string
	// TLS trusts the broker's CA.
	TLS *tls.Config
}

// StartSecureMosquitto runs the setup script in deploy, which is the folder deploy/mosquitto, and starts
// a broker on the result with any further lines of settings. Its URL is tls://127.0.0.1:PORT.
func StartSecureMosquitto(ctx context.Context, deploy string, lines ...string) (*SecureBroker, error) {
	program, err := systemPath().find("mosquitto")
	if err != nil {
		return nil, err
	}
	if !executable("mosquitto_ctrl") {
		return nil, ErrNoPlugin
	}
	b := &SecureBroker{}
	r := mosquittoSpec(program)
	r.urlFormat, r.asCaller = "tls://127.0.0.1:%d", true
	r.configure = func(dir string, port int) ([]string, error) {
		if b.Folder == "" {
			if err := b.setUp(ctx, deploy, filepath.Join(dir, "vendloop"), "127.0.0.1"); err != nil {
				return nil, err
			}
		}
		settings, err := os.ReadFile(filepath.Join(b.Folder, "mosquitto.conf"))
		if err != nil {
			return nil, err
		}
		// Root stays root: a change of user would keep the broker from dying with its parent.
		local := "user root\nlog_dest stderr\nconnection_messages false\n" +
			strings.Replace(string(settings), "listener 8883", fmt.Sprintf("listener %d 127.0.0.1", port), 1) + strings.Join(lines, "\n") + "\n"
		path := filepath.Join(dir, "mosquitto.conf")
		return []string{"-c", path}, os.WriteFile(path, []byte(local), 0o600)
	}
	r.ping = dialTLSPort
	if b.Server, err = start(ctx, r, randomPorts()); err != nil {
		return nil, err
	}
	for i, pair := range b.Env {
		b.Env[i] = strings.Replace(pair, "@127.0.0.1:8883", fmt.Sprint("@127.0.0.1:", b.port.number), 1)
	}
	return b, nil
}

func (b *BrokerSetup) setUp(ctx context.Context, deploy, folder string, hosts ...string) error {
	if out, err := exec.CommandContext(ctx, filepath.Join(deploy, "setup"), append(hosts, folder)...).CombinedOutput(); err != nil {
		return fmt.Errorf("run the setup script: %w\n%s", err, out)
	}
	env, envErr := os.ReadFile(filepath.Join(folder, "secrets", "vendloop.env"))
	ca, caErr := os.ReadFile(filepath.Join(folder, "ca.crt"))
	b.Folder, b.Env, b.TLS = folder, strings.Fields(string(env)), &tls.Config{RootCAs: x509.NewCertPool()}
	b.TLS.RootCAs.AppendCertsFromPEM(ca)
	return errors.Join(envErr, caErr)
}

// Admin is vendloop's own user.
func (b *BrokerSetup) Admin() *url.Userinfo {
	address, _ := url.Parse(b.Setting("VENDLOOP_MQTT_URL")) // the script wrote it
	return address.User
}

func dialTLSPort(ctx context.Context, address string) error {
	conn, err := new(net.Dialer).DialContext(ctx, "tcp", strings.TrimPrefix(address, "tls://"))
	if err != nil {
		return err
	}
	return conn.Close()
}

// Setting returns the value of one of Env's variables.
func (b *BrokerSetup) Setting(name string) string {
	for _, pair := range b.Env {
		if value, found := strings.CutPrefix(pair, name+"="); found {
			return value
		}
	}
	return ""
}
