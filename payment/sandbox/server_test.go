package sandbox

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"vendloop/payment"
	"vendloop/platform/ident"
)

func TestPaymentIsCapturedAndCalledBack(t *testing.T) {
	tr := startTrial(t)
	require.JSONEq(t, `{"payments": []}`, tr.fetch(http.MethodGet, tr.url+"/books", "", http.StatusOK))

	charge := tr.charge()
	charge.ExpiresAt = time.Now().Add(-time.Hour) // only Close closes
	payURL := tr.create(charge)
	require.Equal(t, payment.Status{State: payment.Open}, tr.query(charge))
	require.Equal(t, []Entry{{ID: charge.ID.String(), Order: charge.Order.String(), State: "open"}}, tr.books().Payments)

	entry := fmt.Sprintf(`{"id": %q, "order": %q, "amount": 350, "state": "paid", "refunded": 0}`, charge.ID, charge.Order)
	require.JSONEq(t, entry, tr.post(payURL, http.StatusOK))
	require.JSONEq(t, `{"payments": [`+entry+`]}`, tr.fetch(http.MethodGet, tr.url+"/books", "", http.StatusOK))

	want := payment.Status{State: payment.Captured, Amount: price, Currency: "CNY", Reference: "sbx_" + charge.ID.String()}
	require.Equal(t, payment.Notice{Payment: charge.ID.String(), Status: want}, tr.nextNotice())
	require.Equal(t, want, tr.query(charge))
	require.Equal(t, want, tr.close(charge))
}

func TestCreateIsIdempotent(t *testing.T) {
	tr := startTrial(t)
	charge, payURL := tr.paid("")
	require.Equal(t, payURL, tr.create(charge))

	order, amount, currency := charge, charge, charge
	order.Order, amount.Amount, currency.Currency = ident.Random(), 1, "USD"
	for _, other := range []payment.Charge{order, amount, currency} {
		_, err := tr.client.Create(t.Context(), other)
		require.ErrorContains(t, err, "answered 409")
	}
	require.Len(t, tr.books().Payments, 1)
	require.Equal(t, payment.Captured, tr.query(charge).State)
}

func TestCreateRefusesBadCharges(t *testing.T) {
	tr := startTrial(t)
	for field, spoil := range map[string]func(*payment.Charge){
		"payment":      func(c *payment.Charge) { c.ID = ident.ID{} },
		"amount":       func(c *payment.Charge) { c.Amount = 0 },
		"currency":     func(c *payment.Charge) { c.Currency = "yuan" },
		"callback_url": func(c *payment.Charge) { c.CallbackURL = "/v1/callbacks/sandbox" },
	} {
		charge := tr.charge()
		spoil(&charge)
		_, err := tr.client.Create(t.Context(), charge)
		require.ErrorContains(t, err, "answered 400: "+field)
	}
	require.Empty(t, tr.books().Payments)
}

func TestUnknownPaymentIsAbsent(t *testing.T) {
	tr := startTrial(t)
	charge := tr.charge()
	require.Equal(t, payment.Status{State: payment.Absent}, tr.close(charge))
	require.Equal(t, payment.Status{State: payment.Absent}, tr.query(charge))
	for _, id := range []string{charge.ID.String(), "nonsense"} {
		tr.fetch(http.MethodGet, tr.url+payPath+id, "", http.StatusNotFound)
		tr.post(tr.url+payPath+id, http.StatusNotFound)
		tr.post(tr.url+payPath+id+"/refunds?mode=fail", http.StatusNotFound)
	}
}

func TestClosedPaymentIsPaidOnlyByForce(t *testing.T) {
	tr := startTrial(t)
	charge, payURL := tr.open()
	require.Equal(t, payment.Status{State: payment.Closed}, tr.close(charge))
	tr.post(payURL, http.StatusConflict)
	tr.post(payURL+"?force=0", http.StatusConflict)
	require.Equal(t, "closed", tr.books().Payments[0].State)

	tr.post(payURL+"?force=1", http.StatusOK)
	require.Equal(t, payment.Captured, tr.nextNotice().Status.State)
	require.EqualValues(t, price, tr.books().Kept())
}

func TestPayingAgainCallsBackButMovesNoMoney(t *testing.T) {
	tr := startTrial(t)
	_, payURL := tr.paid("?amount=100&callbacks=0")
	tr.post(payURL+"?amount=200", http.StatusOK)
	require.EqualValues(t, 100, tr.nextNotice().Status.Amount)
	require.EqualValues(t, 100, tr.books().Kept())
}

func TestPayRacingCloseHasOneWinner(t *testing.T) {
	tr := startTrial(t)
	for range 50 {
		charge, payURL := tr.open()
		payer := httptest.NewRecorder()
		var paying sync.WaitGroup
		paying.Go(func() {
			tr.server.ServeHTTP(payer, httptest.NewRequestWithContext(t.Context(), http.MethodPost, payURL, http.NoBody))
		})
		closed := tr.server.ledger.close(charge.ID).state
		paying.Wait()
		require.Equal(t, closed == payment.Captured, payer.Code == http.StatusOK)
		require.Equal(t, closed, tr.query(charge).State)
	}
}

func TestCallbacksAndDelayParameters(t *testing.T) {
	tr := startTrial(t)
	tr.paid("?callbacks=0")
	tr.paid("?callbacks=2&delay=10m")
	charge, _ := tr.paid("?callbacks=3")
	for range 3 {
		require.Equal(t, charge.ID.String(), tr.nextNotice().Payment)
	}
	require.Eventually(t, func() bool { return tr.server.courier.undelivered() == 2 }, 30*time.Second, time.Millisecond)
	require.Empty(t, tr.notices)
}

func TestBadParametersChangeNothing(t *testing.T) {
	tr := startTrial(t)
	charge, payURL := tr.open()
	for _, c := range []struct{ suffix, named string }{
		{"?callbacks=x", "callbacks"},
		{"?callbacks=-1", "callbacks"},
		{"?callbacks=101", "callbacks"},
		{"?callbacks=1&callbacks=2", "callbacks"},
		{"?delay=5", "delay"},
		{"?delay=-1s", "delay"},
		{"?delay=11m", "delay"},
		{"?refunds=fail&force=maybe", "force"},
		{"?amount=3.50", "amount"},
		{"?amount=0", "amount"},
		{"?amount=1000000000001", "amount"},
		{"?refunds=", "refunds"},
		{"?refunds=never", "refunds"},
		{"?dealy=1s", "dealy"},
		{"?amount=%zz", "%zz"},
		{"/refunds", "mode"},
		{"/refunds?mode=never", "mode"},
		{"/refunds?mode=fail&force=1", "force"},
	} {
		require.Contains(t, tr.post(payURL+c.suffix, http.StatusBadRequest), c.named)
	}
	require.Equal(t, payment.Open, tr.query(charge).State)
	require.Equal(t, refundsSucceed, tr.server.ledger.find(charge.ID).refundMode)
	require.Zero(t, tr.server.courier.undelivered())
}

func TestFullBooksRefuseOnlyNewPayments(t *testing.T) {
	tr := startTrial(t, func(s *Server) { s.ledger.maxPayments = 1 })
	charge, payURL := tr.open()
	_, err := tr.client.Create(t.Context(), tr.charge())
	require.ErrorContains(t, err, "answered 503")
	require.Equal(t, payURL, tr.create(charge))
	tr.post(payURL, http.StatusOK)
}

func TestNoMoneyMovesWithoutRoomForItsCallback(t *testing.T) {
	tr := startTrial(t, func(s *Server) { s.courier.laneBacklog = 2 })
	tr.paid("?callbacks=2&delay=10m")
	charge, payURL := tr.open()
	tr.post(payURL, http.StatusServiceUnavailable)
	require.Equal(t, payment.Open, tr.query(charge).State)
	tr.post(payURL+"?callbacks=0", http.StatusOK)
}

func TestCallsMustBeSignedForTheirRoute(t *testing.T) {
	tr := startTrial(t)
	charge, _ := tr.open()
	closing := fmt.Sprintf(`{"payment": %q}`, charge.ID)
	signed := func(secret, signedFor, body string) *http.Request {
		signer, err := newSigner(secret)
		require.NoError(t, err)
		req, err := signer.request(t.Context(), tr.url+closePath, signedFor, []byte(body))
		require.NoError(t, err)
		return req
	}

	for _, path := range []string{createPath, queryPath, closePath, refundPath, queryRefundPath} {
		tr.post(tr.url+path, http.StatusUnauthorized)
	}
	tr.send(signed(otherSecret, closePath, closing), http.StatusUnauthorized)
	tr.send(signed(testSecret, queryPath, closing), http.StatusUnauthorized)
	tr.send(signed(testSecret, closePath, closing+strings.Repeat(" ", maxBody)), http.StatusRequestEntityTooLarge)
	tr.send(signed(testSecret, closePath, `{"payment": 7}`), http.StatusBadRequest)
	require.Equal(t, payment.Open, tr.query(charge).State)

	tr.send(signed(testSecret, closePath, closing), http.StatusOK)
	require.Equal(t, payment.Closed, tr.query(charge).State)
}
