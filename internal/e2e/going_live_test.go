package e2e

import (
	"net/http"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"vendloop/device"
	"vendloop/device/credentials"
	"vendloop/payment/providertest"
	"vendloop/platform/devstack"
)

var doneStep = regexp.MustCompile(`id="step-(\w+)"><span class="tag is-done"`)

// stepsDone is nil if Today has no checklist.
func (m *member) stepsDone() (steps []string) {
	page := m.get("/")
	require.Equal(m.d.t, http.StatusOK, page.Status)
	if strings.Contains(page.Body, `id="step-`) {
		steps = []string{}
	}
	for _, match := range doneStep.FindAllStringSubmatch(page.Body, -1) {
		steps = append(steps, match[1])
	}
	return steps
}

func TestTheChecklistForGoingLiveTicksItselfAndGoes(t *testing.T) {
	d := start(t, secured)
	desk, b := d.addUser("desk", "operator"), d.staffTab("admin")
	require.Nil(t, d.addUser("visitor", "viewer").stepsDone(), "one who can take no step")
	aMachineOfAPlanogramIsInstalledOnce(d, desk)
	d.stock("m1/A1", 5)
	d.waitState(d.buy("m1/A1"), "completed", 0)
	eventually(d, []string{"machines", "credentials"}, desk.stepsDone, "the sandbox is no provider, and its money no purchase")
	b.look("/admin/", "going-live")
	b.phone()
	b.reload()
	b.requireFits()
	b.shot("going-live-phone")
	b.desktop()
	b.open("/admin/account") // Today polls, and its replica is about to stop

	manager, err := devstack.StartAlertmanager(t.Context(), devstack.Options{})
	require.NoError(t, err)
	t.Cleanup(manager.Close)
	g := &gateways{}
	g.start(d)
	// As if it had been paid with a provider's test keys.
	d.exec("UPDATE payments SET provider = 'wechat'")
	d.serveAgain("--alertmanager-url", manager.URL())
	desk.url, b.base = d.url, d.url
	require.Equal(t, []string{"machines", "credentials", "provider"}, desk.stepsDone())
	d.exec("UPDATE payments SET provider = 'sandbox'")

	b.open("/admin/")
	b.clickText("Send a test alert")
	b.click("#test-alert button")
	b.waitText("Given to the receiver")
	b.fill("[name=alert_code]", "000000")
	b.clickText("It has arrived")
	b.waitText("is not the one")
	b.shot("going-live-alert")
	require.NotContains(t, desk.stepsDone(), "alert", "Alertmanager has it, but nobody has seen it")
	code := regexp.MustCompile(`The code is (\d{6})`).FindStringSubmatch(d.send("GET", manager.URL()+"/api/v2/alerts", "", nil).Body)
	require.NotNil(t, code)
	b.fill("[name=alert_code]", code[1])
	b.clickText("It has arrived")
	b.waitFor("#step-alert .is-done")

	d.waitOnline("m1", true)
	d.vends(jam)
	order, payment := d.openAt(g.wechat.Gateway)
	require.True(t, g.wechat.Pay(payment))
	d.callBack(g.wechat.Gateway, g.wechat.PaymentCallback(payment, providertest.Genuine))
	d.waitState(order, "refunded", price)
	require.NotContains(t, desk.stepsDone(), "purchase", "nothing dropped")
	d.buyAt(g.wechat.Gateway)
	require.Nil(t, desk.stepsDone())
	d.finish()
}

func aMachineOfAPlanogramIsInstalledOnce(d *deployment, desk *member) {
	d.must("POST", importPath, "machine,site,route,slot,product,price,capacity\n"+
		"p1,Pool,S,A1,cola,3.50,10\np2,Pool,S,A1,cola,3.50,10\np3,Pool,S,A1,cola,3.50,10\n")
	const body = `{"name": "Poolside", "note": "bolted down"}`
	require.Equal(d.t, http.StatusConflict, desk.post("/machines", "machine", "p1", "name", "A typo").Status)
	require.Equal(d.t, "422 invalid", d.call("POST", "/v1/machines/nameless/install", "{}").outcome())
	d.must("PUT", "/v1/machines/named", `{"name": "Canteen"}`)
	require.Equal(d.t, "Canteen", decode[device.Commission](d, d.must("POST", "/v1/machines/named/install", "{}")).Machine.Name)
	installed := decode[device.Commission](d, d.must("POST", "/v1/machines/p1/install", body))
	require.Equal(d.t, device.Profile{Name: "Poolside", Site: "Pool", Route: "S"}, installed.Machine.Profile)
	require.Contains(d.t, strings.Join(d.machineHistory("p1"), "\n"), "bolted down")
	d.waitCredentials("p1", credentials.Active)
	d.login("p1", installed.Login.Password, "").Disconnect(0)

	d.must("POST", "/v1/machines/p2/credentials", "")
	d.must("POST", "/v1/machines/p3/retire", "")
	for _, machine := range []string{"p1", "p2", "p3"} {
		require.Equal(d.t, "409 wrong_state", d.call("POST", "/v1/machines/"+machine+"/install", body).outcome(), machine)
	}
}

func TestTheChecklistStartsEmptyAndCanBeHidden(t *testing.T) {
	d := start(t, empty)
	owner := d.addUser("owner", "admin")
	require.Equal(t, []string{}, owner.stepsDone())
	d.must("PUT", "/v1/machines/m1", `{"name": "Machine"}`)
	d.waitCount(1, "machines WHERE online")
	require.Equal(t, []string{"machines"}, owner.stepsDone(), "a machine on an open broker has no credentials")
	require.Equal(t, http.StatusSeeOther, owner.post("/going-live/hide").Status)
	require.Nil(t, owner.stepsDone())
	d.finish()
}
