package wechat

import (
	"net/http"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"

	"vendloop/payment"
	"vendloop/payment/internal/gateway"
	"vendloop/payment/internal/sample"
)

type vector struct {
	sealed
	Now         int64 `json:"now_unix"`
	Headers     map[string]string
	Body        string
	Certificate string `json:"certificate_pem"`
	APIKey      string `json:"api_v3_key"`
	Plaintext   string `json:"expected_plaintext"`
}

func TestTheOfficialCiphertextDecrypts(t *testing.T) {
	v := sample.Read[vector](t, "wechat_aes256gcm_official.json")
	plaintext, err := v.open([]byte(v.APIKey))
	require.NoError(t, err)
	require.Equal(t, v.Plaintext, string(plaintext))
	for _, spoilt := range []sealed{{v.Nonce, "other", v.Ciphertext}, {"short", v.AssociatedData, v.Ciphertext}} {
		_, err = spoilt.open([]byte(v.APIKey))
		require.ErrorIs(t, err, errSealed)
	}
}

func TestTheOfficialCallbackVerifiesInItsOwnTime(t *testing.T) {
	v := sample.Read[vector](t, "wechat_notify_official.json")
	certificate, key, err := gateway.Certificate(v.Certificate)
	require.NoError(t, err)
	header := http.Header{}
	for name, value := range v.Headers {
		header.Set(name, value)
	}
	synctest.Test(t, func(t *testing.T) {
		time.Sleep(time.Until(time.Unix(v.Now, 0)))
		c := &Client{apiKey: []byte(v.APIKey)}
		// Only its key is of use: the vector's certificate is not one that WeChat Pay issued.
		c.keys.latest.Store(&downloaded{at: time.Now(), certificates: certificates{serialOf(certificate): {key, time.Now().Add(time.Hour)}}})

		event, content, err := c.unseal(t.Context(), header, []byte(v.Body))
		require.NoError(t, err)
		require.Equal(t, []string{"PAYSCORE.USER_OPEN_SERVICE", v.Plaintext}, []string{event, string(content)})
		notice, err := c.Verify(t.Context(), header, []byte(v.Body))
		require.NoError(t, err)
		require.Zero(t, notice, "it is about no payment")

		_, err = c.Verify(t.Context(), header, []byte(v.Body+" "))
		require.ErrorIs(t, err, payment.ErrForged)
		time.Sleep(tolerance)
		_, err = c.Verify(t.Context(), header, []byte(v.Body))
		require.ErrorIs(t, err, payment.ErrStale)
	})
}

func TestAnExpiredCertificateVerifiesNothing(t *testing.T) {
	_, err := certificates{"F01": {end: time.Now().Add(-time.Second)}}.find(t.Context(), "0f01")
	require.ErrorIs(t, err, payment.ErrForged)
}
