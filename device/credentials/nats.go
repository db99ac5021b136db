package credentials

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"math"
	"slices"
	"strings"

	"github.com/nats-io/nats.go"

	"vendloop/device/broker"
)

// natsAdmin is a connection to the system account of a NATS cluster. It moves to another node by itself.
type natsAdmin struct{ *nats.Conn }

// connection is a machine's connection to one node.
type connection struct {
	node string
	id   uint64
	// Who logged in, and with which password.
	machine, fingerprint string
}

func dialNATS(config broker.Config, log *slog.Logger) (*natsAdmin, error) {
	conn, err := config.DialNATSSystem(log)
	if err != nil {
		return nil, err
	}
	return &natsAdmin{conn}, nil
}

// askNode makes one request of a node's monitoring API.
func askNode[Answer any](ctx context.Context, a *natsAdmin, node, endpoint, request string) (Answer, error) {
	ctx, cancel := context.WithTimeout(ctx, 2*broker.Timeout)
	defer cancel()
	var reply struct {
		Data  Answer
		Error *struct{ Description string }
	}
	message, err := a.RequestWithContext(ctx, "$SYS.REQ.SERVER."+node+"."+endpoint, []byte(request))
	if err == nil {
		err = json.Unmarshal(message.Data, &reply)
	}
	if err == nil && reply.Error != nil {
		err = nodeRefusal(reply.Error.Description)
	}
	if err != nil {
		return reply.Data, fmt.Errorf("ask a NATS node for %s: %w", endpoint, err)
	}
	return reply.Data, nil
}

// nodeRefusal is an error that a node answered with.
type nodeRefusal string

func (r nodeRefusal) Error() string { return string(r) }

// nodes returns the ids of this connection's node and of those that it can reach.
func (a *natsAdmin) nodes(ctx context.Context) ([]string, error) {
	own := a.ConnectedServerId()
	if own == "" {
		return nil, nats.ErrDisconnected
	}
	answer, err := askNode[struct {
		Routes []struct {
			Node string `json:"remote_id"`
		}
	}](ctx, a, own, "ROUTEZ", "{}")
	nodes := []string{own}
	for _, route := range answer.Routes {
		if route.Node != "" && !slices.Contains(nodes, route.Node) { // two nodes have several routes
			nodes = append(nodes, route.Node)
		}
	}
	return nodes, err
}

// connections lists the machines on every node. Each node's list is one page, since a connection that closes would shift later pages.
func (a *natsAdmin) connections(ctx context.Context) (all []connection, err error) {
	nodes, err := a.nodes(ctx)
	if err != nil {
		return nil, err
	}
	for _, node := range nodes {
		answer, err := askNode[struct {
			Connections []struct {
				ID   uint64 `json:"cid"`
				User string `json:"authorized_user"`
			}
		}](ctx, a, node, "CONNZ", fmt.Sprintf(`{"auth": true, "acc": %q, "limit": %d}`, fleetAccount, math.MaxInt32))
		if err != nil {
			return nil, err
		}
		for _, c := range answer.Connections {
			if machine, fingerprint, isMachine := strings.Cut(c.User, userSeparator); isMachine {
				all = append(all, connection{node, c.ID, machine, fingerprint})
			}
		}
	}
	return all, nil
}

// consumers counts the JetStream consumers that this connection's node runs for MQTT subscriptions.
func (a *natsAdmin) consumers(ctx context.Context) (count int, err error) {
	type stream struct {
		Name  string
		State struct {
			Consumers int `json:"consumer_count"`
		}
	}
	answer, err := askNode[struct {
		Accounts []struct {
			Streams []stream `json:"stream_detail"`
		} `json:"account_details"`
	}](ctx, a, a.ConnectedServerId(), "JSZ", `{"accounts": true, "streams": true}`)
	for _, account := range answer.Accounts {
		for _, s := range account.Streams {
			if s.Name == "$MQTT_msgs" {
				count += s.State.Consumers
			}
		}
	}
	return count, err
}

// disconnect closes a connection, whose will is then sent.
func (a *natsAdmin) disconnect(ctx context.Context, c connection) error {
	_, err := askNode[struct{}](ctx, a, c.node, "KICK", fmt.Sprintf(`{"cid": %d}`, c.id))
	if errors.Is(err, alreadyClosed) {
		return nil
	}
	return err
}

const alreadyClosed nodeRefusal = "no such client or leafnode id"
