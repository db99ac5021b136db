package sandbox

import (
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"strconv"
	"strings"
	"testing"
	"time"

	standardwebhooks "github.com/standard-webhooks/standard-webhooks/libraries/go"
	"github.com/stretchr/testify/require"

	"vendloop/payment"
)

// unusedURL is for clients that make no calls.
const unusedURL = "http://sandbox.invalid"

func TestBadSettingsAreRefusedAndNotQuoted(t *testing.T) {
	short := strings.Repeat("s", 15)
	_, serverErr := NewServer(short)
	_, clientErr := NewClient(unusedURL, short)
	for _, err := range []error{serverErr, clientErr} {
		require.EqualError(t, err, "the sandbox secret must be at least 16 bytes long")
	}
	_, err := NewServer(short + "s")
	require.NoError(t, err)

	for _, url := range []string{testSecret, "ftp://a.invalid", "http://:1", "http://u:p@a.invalid", unusedURL + "?a", unusedURL + "#a"} {
		_, err := NewClient(url, testSecret)
		require.ErrorContains(t, err, "the sandbox URL must be")
		require.NotContains(t, err.Error(), url)
	}
}

func TestBaseURLMayHaveAPath(t *testing.T) {
	f := newFixture(t)
	base := serve(t, http.StripPrefix("/trial", f.server).ServeHTTP) + "/trial/"
	charge := f.charge()
	checkout, err := clientOf(t, base).Create(t.Context(), charge)
	require.NoError(t, err)
	require.Equal(t, base+"pay/"+charge.ID.String(), checkout.PayURL)
	f.post(checkout.PayURL, http.StatusOK)
}

func TestCallsShareAConnectionAndHideTheSecret(t *testing.T) {
	f := newFixture(t)
	const calls = 20
	dumps, peers := make(chan string, calls), make(chan string, calls)
	client := clientOf(t, serve(t, func(w http.ResponseWriter, r *http.Request) {
		if dump, err := httputil.DumpRequest(r, true); err == nil {
			dumps <- string(dump)
			peers <- r.RemoteAddr
			f.server.ServeHTTP(w, r)
		}
	}))
	connections := map[string]bool{}
	for range calls {
		_, err := client.Create(t.Context(), f.charge())
		require.NoError(t, err)
		require.NotContains(t, <-dumps, testSecret)
		connections[<-peers] = true
	}
	// net/http may drop a connection now and then on a busy machine.
	require.Less(t, len(connections), calls/2)
}

func TestStrangeAnswersAreErrors(t *testing.T) {
	const plausible = `{"state": "absent", "payments": []}`
	saying := func(status int, body string) http.HandlerFunc {
		return func(w http.ResponseWriter, _ *http.Request) { http.Error(w, body, status) }
	}
	elsewhere := serve(t, saying(http.StatusOK, plausible))
	for name, handler := range map[string]http.HandlerFunc{
		"not found":    saying(http.StatusNotFound, plausible),
		"redirect":     http.RedirectHandler(elsewhere, http.StatusTemporaryRedirect).ServeHTTP,
		"not JSON":     saying(http.StatusOK, "hello"),
		"other JSON":   saying(http.StatusOK, "{}"),
		"bare capture": saying(http.StatusOK, `{"state": "captured"}`),
		"oversized":    saying(http.StatusOK, strings.Repeat(" ", maxBody)+`{"state": "absent"}`),
	} {
		t.Run(name, func(t *testing.T) {
			url := serve(t, handler)
			client := clientOf(t, url)
			_, err := client.Query(t.Context(), payment.Charge{})
			require.Error(t, err)
			_, err = client.QueryRefund(t.Context(), payment.RefundAttempt{})
			require.Error(t, err)
			_, err = ReadBooks(t.Context(), url)
			require.Error(t, err)
		})
	}
}

func TestVerify(t *testing.T) {
	const good = `{"merchant":"vendloop-sandbox","payment":"any text","state":"captured","amount":350,"currency":"CNY","reference":"r1"}`
	sign := func(secret string, age time.Duration, body string) http.Header {
		hook, err := standardwebhooks.NewWebhookRaw([]byte(secret))
		require.NoError(t, err)
		at := time.Now().Add(-age)
		signature, err := hook.Sign("r1", at, []byte(body))
		require.NoError(t, err)
		return http.Header{"Webhook-Id": {"r1"}, "Webhook-Timestamp": {strconv.FormatInt(at.Unix(), 10)}, "Webhook-Signature": {signature}}
	}
	client := clientOf(t, unusedURL)

	notification, err := client.Verify(t.Context(), sign(testSecret, 0, good), []byte(good))
	require.NoError(t, err)
	status := payment.Status{State: payment.Captured, Amount: 350, Currency: "CNY", Reference: "r1"}
	require.Equal(t, payment.Notification{Payment: "any text", Status: status}, notification)

	for name, header := range map[string]http.Header{
		"unsigned":     {},
		"other secret": sign(otherSecret, 0, good),
		"other body":   sign(testSecret, 0, good+" "),
		"stale":        sign(testSecret, time.Hour, good),
		"future":       sign(testSecret, -time.Hour, good),
	} {
		_, err := client.Verify(t.Context(), header, []byte(good))
		require.ErrorIs(t, err, payment.ErrUnverified, name)
	}
	for old, changed := range map[string]string{merchant: "someone-else", "captured": "open", "350": "0", `"any text"`: "7"} {
		body := strings.Replace(good, old, changed, 1)
		_, err := client.Verify(t.Context(), sign(testSecret, 0, body), []byte(body))
		require.ErrorIs(t, err, payment.ErrUnverified, body)
	}
}

func TestAnswer(t *testing.T) {
	client := clientOf(t, unusedURL)
	require.Equal(t, "sandbox", client.Name())
	for want, err := range map[int]error{
		http.StatusNoContent:          nil,
		http.StatusBadRequest:         fmt.Errorf("private: %w", payment.ErrUnverified),
		http.StatusServiceUnavailable: errors.Join(errors.New("private"), io.EOF),
	} {
		w := httptest.NewRecorder()
		client.Answer(w, err)
		require.Equal(t, want, w.Code)
		require.NotContains(t, w.Body.String(), "private")
	}
}

func TestASandboxWithNoRouteForOutsideRefundsHasNone(t *testing.T) {
	found, err := clientOf(t, serve(t, http.NotFound)).OutsideRefunds(t.Context(), payment.OutsideQuery{})
	require.NoError(t, err)
	require.Empty(t, found)
}
