package wechat

import (
	"context"
	"errors"
	"net/http"
	"time"

	"vendloop/payment"
	"vendloop/platform/doctor"
	"vendloop/platform/ident"
)

// Examine tries the keys with calls that move no money.
func (c *Client) Examine(ctx context.Context, _ string) []doctor.Result {
	results := []doctor.Result{doctor.Expiry("the merchant certificate", c.certificate.NotAfter, "apply for a new API certificate on the merchant platform")}
	reply, err := c.exchange(ctx, http.MethodGet, byOurNumber+ident.Random().String()+"?mchid="+c.merchant, nil)
	switch refused, ok := errors.AsType[*apiError](err); {
	case ok && refused.status == http.StatusNotFound && refused.Code != "":
		results = append(results, doctor.OK("WeChat Pay takes the merchant's signature"))
	case ok && refused.status/100 == 4:
		return append(results, doctor.Fail("WeChat Pay refuses a query: "+err.Error(),
			"check --wechat-merchant-id, that the certificate is that merchant's current one, and this machine's clock"))
	case err != nil:
		return append(results, doctor.Fail("WeChat Pay does not answer: "+err.Error(), "let this machine reach "+c.base))
	}
	return append(results, c.examineCertificates(ctx), c.examineSignature(ctx, reply.Header, reply.Body))
}

func (c *Client) examineCertificates(ctx context.Context) doctor.Result {
	found, err := c.downloadCertificates(ctx)
	switch {
	case errors.Is(err, errSealed):
		return doctor.Fail("a platform certificate does not decrypt, so no callback would", "set --wechat-api-v3-key to the key on the merchant platform")
	case err != nil:
		return doctor.Fail("the platform certificates cannot be had: "+err.Error(), "check --wechat-public-key, if there is one, and this machine's clock")
	case len(found) == 0 && c.keys.public == nil:
		return doctor.Fail("the account has no platform certificate", "set --wechat-public-key and --wechat-public-key-id")
	case len(found) == 0:
		return doctor.Warn("with no platform certificate, only a callback can show that the API v3 key is right", "make one real payment, and see that its callback is counted as stored")
	}
	var last time.Time
	for _, certificate := range found {
		if certificate.end.After(last) {
			last = certificate.end
		}
	}
	return doctor.Expiry("the newest platform certificate", last, "have a new one issued on the merchant platform, or move to a public key")
}

func (c *Client) examineSignature(ctx context.Context, header http.Header, body []byte) doctor.Result {
	if header.Get(serialHeader) == "" {
		return doctor.Warn("WeChat Pay did not sign its answer, so its key is untried", "make one real payment")
	}
	switch err := checkSignature(ctx, c.keys.find, header, body); {
	case errors.Is(err, payment.ErrStale):
		return doctor.Fail("WeChat Pay's clock is over 5 minutes from this machine's", "run NTP on this machine")
	case err != nil:
		return doctor.Fail("WeChat Pay's signature, under key "+ident.Printable(header.Get(serialHeader))+", does not verify",
			"set --wechat-public-key and --wechat-public-key-id to the pair on the merchant platform")
	default:
		return doctor.OK("WeChat Pay's signature verifies")
	}
}
