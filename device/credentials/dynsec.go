package credentials

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	mqtt "github.com/eclipse/paho.mqtt.golang"

	"vendloop/device/broker"
)

const (
	dynsecTopic = "$CONTROL/dynamic-security/v1"
	// Every replica receives the answers to the others' commands too.
	maxWaitingAnswers = 16
)

// The plugin's errors for a command that has nothing left to do.
var harmlessErrors = []string{"Client not found", "Role not found", "Role already exists"}

// dynsec is one connection to Mosquitto's dynamic-security plugin, for one goroutine.
type dynsec struct {
	client  mqtt.Client
	answers chan []byte
	lost    chan struct{}
}

type dynsecCommand struct {
	Command     string       `json:"command"`
	Correlation string       `json:"correlationData"`
	Username    string       `json:"username,omitempty"`
	Password    string       `json:"password,omitempty"`
	ClientID    string       `json:"clientid,omitempty"`
	Label       string       `json:"textname,omitempty"`
	Roles       []dynsecRole `json:"roles,omitempty"`
	Role        string       `json:"rolename,omitempty"`
	Rules       []dynsecRule `json:"acls,omitempty"`
	Verbose     bool         `json:"verbose,omitempty"`
}

type dynsecRole struct {
	Name string `json:"rolename"`
}

type dynsecRule struct {
	Type  string `json:"acltype"`
	Topic string `json:"topic"`
	Allow bool   `json:"allow"`
}

type dynsecUser struct {
	Username string       `json:"username"`
	ClientID string       `json:"clientid"`
	Label    string       `json:"textname"`
	Roles    []dynsecRole `json:"roles"`
}

type dynsecAnswer struct {
	Command     string `json:"command"`
	Correlation string `json:"correlationData"`
	Error       string `json:"error"`
	Data        struct {
		User  dynsecUser   `json:"client"`
		Users []dynsecUser `json:"clients"`
		Roles []struct {
			dynsecRole
			Rules []dynsecRule `json:"acls"`
		} `json:"roles"`
	} `json:"data"`
}

// createUser makes a machine a user of the broker.
func createUser(machine, password, label string) []dynsecCommand {
	return []dynsecCommand{
		{Command: "createRole", Role: roleOf(machine), Rules: rulesOf(machine)},
		{Command: "createClient", Username: machine, ClientID: machine, Password: password, Label: label, Roles: []dynsecRole{{roleOf(machine)}}},
	}
}

// deleteUser removes a machine's user, which cuts its connection and sends no will.
func deleteUser(machine string) []dynsecCommand {
	return []dynsecCommand{{Command: "deleteClient", Username: machine}, {Command: "deleteRole", Role: roleOf(machine)}}
}

func dialDynsec(ctx context.Context, config broker.Config) (*dynsec, error) {
	d := &dynsec{answers: make(chan []byte, maxWaitingAnswers), lost: make(chan struct{})}
	d.client = mqtt.NewClient(config.ClientOptions().SetWriteTimeout(broker.Timeout).SetKeepAlive(broker.KeepAlive).
		SetConnectionLostHandler(func(mqtt.Client, error) { close(d.lost) }))
	err := broker.Await(ctx, d.client.Connect())
	if err == nil {
		var granted bool
		granted, err = broker.TrySubscribe(ctx, d.client, dynsecTopic+"/response", 1, func(_ mqtt.Client, m mqtt.Message) {
			select {
			case d.answers <- m.Payload():
			default:
			}
		})
		if err == nil && !granted {
			err = errors.New("this user is not one of its administrators")
		}
	}
	if err != nil {
		d.close()
		return nil, fmt.Errorf("reach Mosquitto's dynamic-security plugin (for NATS, set --nats-url): %w", err)
	}
	return d, nil
}

func (d *dynsec) close() { d.client.Disconnect(broker.DisconnectGraceMS) }

// do sends commands as one message, and returns an answer for each.
func (d *dynsec) do(ctx context.Context, commands ...dynsecCommand) ([]dynsecAnswer, error) {
	if len(commands) == 0 {
		return nil, nil
	}
	correlation := rand.Text()
	for i := range commands {
		commands[i].Correlation = correlation
	}
	payload, err := json.Marshal(struct {
		Commands []dynsecCommand `json:"commands"`
	}{commands})
	if err != nil {
		return nil, err
	}
	for len(d.answers) > 0 {
		<-d.answers
	}
	ctx, cancel := context.WithTimeout(ctx, 2*broker.Timeout)
	defer cancel()
	d.client.Publish(dynsecTopic, 0, false, payload) // the plugin's answer confirms delivery
	answers, err := d.awaitAnswers(ctx, correlation)
	if err != nil {
		return nil, err
	}
	if len(answers) != len(commands) {
		return nil, fmt.Errorf("the dynamic-security plugin answered %d of %d commands", len(answers), len(commands))
	}
	for _, a := range answers {
		if a.Error != "" && (a.Command == "createClient" || !slices.Contains(harmlessErrors, a.Error)) {
			return nil, fmt.Errorf("the dynamic-security plugin refuses %s: %s", a.Command, a.Error)
		}
	}
	return answers, nil
}

func (d *dynsec) awaitAnswers(ctx context.Context, correlation string) ([]dynsecAnswer, error) {
	for {
		select {
		case payload := <-d.answers:
			var reply struct{ Responses []dynsecAnswer }
			if json.Unmarshal(payload, &reply) == nil && len(reply.Responses) > 0 && reply.Responses[0].Correlation == correlation {
				return reply.Responses, nil
			}
		case <-d.lost:
			return nil, errors.New("lost the broker")
		case <-ctx.Done():
			return nil, fmt.Errorf("no dynamic-security plugin answers on the broker: %w", ctx.Err())
		}
	}
}
