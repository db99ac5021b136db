package alipay

import (
	"context"
	"errors"
	"strings"

	"vendloop/payment"
	"vendloop/platform/doctor"
	"vendloop/platform/ident"
)

// Examine tries the keys with a call that moves no money.
func (c *Client) Examine(ctx context.Context, _ string) (results []doctor.Result) {
	theirs := "set --alipay-public-key to the Alipay public key that the console shows for this application"
	if c.certificates != nil {
		theirs = "download Alipay's certificate again from the console, and set --alipay-certificate"
		results = append(results,
			doctor.Expiry("the application's certificate", c.certificates.app.NotAfter, "have a new one issued in the console, and set --alipay-app-certificate"),
			doctor.Expiry("Alipay's certificate", c.certificates.theirs.NotAfter, theirs))
	}
	_, err := c.Query(ctx, payment.Charge{ID: ident.Random()})
	_, refused := errors.AsType[*apiError](err)
	switch unsigned := errors.Is(err, errUnsigned); {
	case err == nil:
		return append(results, doctor.OK("Alipay takes the application's signature, and its own verifies"))
	case unsigned && strings.Contains(err.Error(), noSuchTrade):
		return append(results, doctor.Fail("Alipay's signature does not verify", theirs))
	case unsigned || refused:
		return append(results, doctor.Fail("Alipay refuses a query: "+ident.Printable(err.Error()),
			"check --alipay-app-id, that the console has this key in this mode, and that the application may take face-to-face payments"))
	default:
		return append(results, doctor.Fail("Alipay does not answer: "+err.Error(), "let this machine reach "+c.address))
	}
}
