package devstack

import (
	"context"
	"io"
	"net"
	"sync"
)

// balancer is a TCP load balancer. It gives each connection to the next server that accepts it.
type balancer struct {
	listener net.Listener
	stop     context.CancelFunc
	running  sync.WaitGroup
}

func startBalancer(ctx context.Context, servers []string) (*balancer, error) {
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", "127.0.0.1:0")
	if err != nil {
		return nil, err
	}
	life, stop := context.WithCancel(context.WithoutCancel(ctx))
	b := &balancer{listener: listener, stop: stop}
	b.running.Go(func() {
		next := 0
		for {
			client, err := listener.Accept()
			if err != nil {
				return
			}
			var server net.Conn
			for tries := 0; server == nil && tries < len(servers); tries++ {
				server, _ = new(net.Dialer).DialContext(life, "tcp", servers[next]) // nil if it is down
				next = (next + 1) % len(servers)
			}
			if server == nil {
				_ = client.Close()
				continue
			}
			b.running.Go(func() { forward(life, client, server) })
			b.running.Go(func() { forward(life, server, client) })
		}
	})
	return b, nil
}

func forward(ctx context.Context, to, from net.Conn) {
	defer context.AfterFunc(ctx, func() { _ = to.Close() })()
	// The wrappers rule out splice, which would hold two more files open for each direction.
	_, _ = io.CopyBuffer(struct{ io.Writer }{to}, struct{ io.Reader }{from}, make([]byte, 4<<10)) // either end may hang up
	_ = to.Close()
}

func (b *balancer) address() string { return b.listener.Addr().String() }

func (b *balancer) close() {
	_ = b.listener.Close()
	b.stop()
	b.running.Wait()
}
