package shop

import (
	"html/template"
	"slices"
	"strings"

	"vendloop/platform/ident"
)

// The providers whose pay URL is for their app to scan. Any other's is a page to go to.
var scanned = []string{"wechat", "alipay"}

// checkout is a payment that waits for the buyer.
type checkout struct {
	Provider string
	// Link is empty where the pay URL opens nothing, as WeChat's does not.
	Link string
	QR   template.HTML
}

func (v *visit) pay(id ident.ID, provider string) (*checkout, error) {
	payURL, err := v.counter.Pay(v.ctx, v.visitor, id, provider)
	if err != nil {
		return nil, err
	}
	paying := &checkout{Provider: provider}
	if strings.HasPrefix(payURL, "https://") || strings.HasPrefix(payURL, "http://") {
		paying.Link = payURL
	}
	if slices.Contains(scanned, provider) || paying.Link == "" {
		paying.QR, err = QR(payURL)
	}
	return paying, err
}
