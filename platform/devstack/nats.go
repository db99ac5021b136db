package devstack

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
)

// NATSNodes is how many nodes deploy/nats sets up.
const NATSNodes = 3

// NATSCluster is NATS as deploy/nats sets it up, behind a load balancer.
type NATSCluster struct {
	BrokerSetup
	// Nodes are named node1 and so on. A node's URL is its MQTT port.
	Nodes []*Server

	balancer *balancer
	dir      string
	// Each node's ports for replicas and for the other nodes.
	clientPorts, routePorts []*port
}

// StartNATSCluster runs the setup script in deploy, which is the folder deploy/nats, and starts the nodes on the result.
// They take a few seconds more to elect leaders, and accept no MQTT client until then.
func StartNATSCluster(ctx context.Context, deploy string) (*NATSCluster, error) {
	// Debian's is too old, so the folder that .ci/install-servers builds it into goes first.
	goPath, _, _ := strings.Cut(cmp.Or(os.Getenv("GOPATH"), filepath.Join(os.Getenv("HOME"), "go")), ":")
	program, err := append(searchPath{filepath.Join(goPath, "bin")}, systemPath()...).find("nats-server")
	if err != nil {
		return nil, errors.New("nats-server was not found; .ci/install-servers --for-tests installs it")
	}
	c := &NATSCluster{}
	if err := c.start(ctx, program, deploy); err != nil {
		c.Close()
		return nil, err
	}
	return c, nil
}

func (c *NATSCluster) start(ctx context.Context, program, deploy string) (err error) {
	if c.dir, err = os.MkdirTemp("", "vendloop-nats-"); err != nil {
		return err
	}
	const host = "127.0.0.1"
	if err := c.setUp(ctx, deploy, filepath.Join(c.dir, "vendloop"), host, host, host, host); err != nil {
		return err
	}
	for range NATSNodes {
		for _, ports := range []*[]*port{&c.clientPorts, &c.routePorts} {
			p, err := reserveFree(ctx)
			if err != nil {
				return err
			}
			*ports = append(*ports, p)
		}
	}
	var addresses []string
	for n := range NATSNodes {
		node, err := start(ctx, c.nodeSpec(program, n), randomPorts())
		if err != nil {
			return err
		}
		c.Nodes, addresses = append(c.Nodes, node), append(addresses, node.address())
	}
	if c.balancer, err = startBalancer(ctx, addresses); err != nil {
		return err
	}
	for i, pair := range c.Env {
		// The balancer's port goes in last, since it may itself begin with 4222.
		c.Env[i] = strings.Replace(withPorts(pair, "4222", c.clientPorts), host+":8883", c.balancer.address(), 1)
	}
	return nil
}

func (c *NATSCluster) nodeSpec(program string, n int) serverSpec {
	return serverSpec{
		name: "nats", program: program, urlFormat: "tls://127.0.0.1:%d", asCaller: true, crash: syscall.SIGKILL, ping: dialTLSPort,
		readyLine: "Server is ready",
		configure: func(dir string, port int) ([]string, error) {
			settings, err := os.ReadFile(filepath.Join(c.Folder, fmt.Sprintf("node%d.conf", n+1)))
			if err != nil {
				return nil, err
			}
			local := strings.NewReplacer(
				"0.0.0.0:8883", fmt.Sprint("127.0.0.1:", port),
				"0.0.0.0:4222", fmt.Sprint("127.0.0.1:", c.clientPorts[n].number),
				"0.0.0.0:6222", fmt.Sprint("127.0.0.1:", c.routePorts[n].number),
				filepath.Join(c.Folder, "data"), filepath.Join(dir, "data"),
			).Replace(withPorts(string(settings), "6222", c.routePorts))
			path := filepath.Join(dir, "nats.conf")
			return []string{"-c", path}, os.WriteFile(path, []byte(local), 0o600)
		},
	}
}

// withPorts gives each URL in a list of the nodes its node's port, in place of the standard one.
func withPorts(text, standard string, ports []*port) string {
	for _, p := range ports {
		text = strings.Replace(text, "@127.0.0.1:"+standard, "@127.0.0.1:"+strconv.Itoa(p.number), 1)
	}
	return text
}

// reserveFree reserves a port that nothing listens on.
func reserveFree(ctx context.Context) (*port, error) {
	for number := range randomPorts() {
		p, err := reserve(number)
		if err != nil {
			continue
		}
		if listener, err := new(net.ListenConfig).Listen(ctx, "tcp", fmt.Sprint("127.0.0.1:", number)); err == nil {
			return p, listener.Close()
		}
		p.release()
	}
	return nil, errors.New("found no free port")
}

// URL is the load balancer's: tls://127.0.0.1:PORT.
func (c *NATSCluster) URL() string { return "tls://" + c.balancer.address() }

// Close stops the nodes and removes their files.
func (c *NATSCluster) Close() {
	closeAll(c.Nodes...)
	if c.balancer != nil {
		c.balancer.close()
	}
	for _, p := range append(c.clientPorts, c.routePorts...) {
		p.release()
	}
	_ = os.RemoveAll(c.dir) // it is a temporary folder
}
