package credentials

import (
	"errors"
	"net/url"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"vendloop/device/broker"
	"vendloop/platform/devstack"
	"vendloop/platform/doctor"
	"vendloop/platform/each"
)

func TestOnlyPlainTextThatLeavesTheHostIsWarnedOf(t *testing.T) {
	for address, warned := range map[string]bool{
		"tcp://broker.example:1883": true, "ws://192.0.2.1": true, "mqtt://localhost.example": true,
		"tls://broker.example:8883": false, "tcp://127.0.0.1:1883": false, "tcp://[::1]:1883": false, "tcp://LocalHost:1883": false,
	} {
		parsed, err := url.Parse(address)
		require.NoError(t, err)
		require.Equal(t, warned, len(examineTransport(parsed)) > 0, address)
	}
}

// Only Mosquitto 2.1 lets a role of 0.1.0 join. m2's role, which denies nothing, lets it on any version.
func TestOlderRolesFailTheDoctorUntilASyncHasUpdatedThem(t *testing.T) {
	f := newFixture(t)
	server := f.loginAsServer()
	require.True(t, server.subscribes(dynsecTopic+"/response"))
	server.send(dynsecTopic, `{"commands": [
		{"command": "removeRoleACL", "rolename": "machine:m1", "acltype": "subscribePattern", "topic": "$share/#"},
		{"command": "modifyRole", "rolename": "machine:m2", "acls": []},
		{"command": "createRole", "rolename": "machine:guest"}, {"command": "createClient", "username": "guest"}]}`)
	require.NotContains(t, server.waitFor("createClient"), "error")
	const events = "$share/vendloop/vend/v1/+/event"
	m2 := f.login("m2", "")
	require.True(t, m2.subscribes(events))
	t.Log("a role of 0.1.0 joins the shared subscription:", f.login("m1", "").subscribes(events))
	onRoles := func() doctor.Result {
		results := ExamineBroker(t.Context(), f.config.Broker, true)
		return results[len(results)-1]
	}
	before := onRoles()
	require.Equal(t, doctor.Failed, before.Verdict)
	require.Contains(t, before.Found, "the roles of 2 machines, such as m1,")

	f.useKey("another") // so that no password can be given to the broker again
	f.sync()
	require.Equal(t, doctor.OK("every machine's role denies shared subscriptions"), onRoles())
	f.waitClosed(m2)
	require.True(t, f.refuses("m1", f.passwords["m1"], "m2"), "another's client id")
	for _, machine := range []string{"m1", "m2"} {
		c := f.login(machine, "")
		require.False(t, c.subscribes(events), machine)
		require.True(t, c.subscribes(broker.Topic(machine, "command")), machine)
	}
	role, err := f.syncer.plugin.do(t.Context(), dynsecCommand{Command: "listRoles", Verbose: true})
	require.NoError(t, err)
	for _, r := range role[0].Data.Roles {
		if r.Name == "machine:m1" || r.Name == "machine:guest" {
			require.Equal(t, r.Name == "machine:m1", slices.Contains(r.Rules, dynsecRule{"subscribePattern", "$share/#", false}), r.Name)
		}
	}
}

func TestTheDoctorNamesWhatABrokerCannotDo(t *testing.T) {
	t.Parallel()
	server, err := devstack.StartSecureMosquitto(t.Context(), "../../deploy/mosquitto", "retain_available false", "max_packet_size 131072")
	if errors.Is(err, devstack.ErrNoPlugin) {
		t.Skip(err)
	}
	require.NoError(t, err)
	t.Cleanup(server.Close)
	results := examineDelivery(t.Context(), broker.Config{URL: server.Setting("VENDLOOP_MQTT_URL"), TLS: server.TLS})
	require.Equal(t, []doctor.Verdict{doctor.Passed, doctor.Failed, doctor.Failed, doctor.Passed},
		each.Map(results, func(r doctor.Result) doctor.Verdict { return r.Verdict }), results)
}
