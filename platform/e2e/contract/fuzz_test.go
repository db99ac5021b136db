package contract

import (
	"bytes"
	"net/url"
	"slices"
	"strings"
	"testing"
	"time"
	"unicode/utf8"

	"github.com/stretchr/testify/require"

	"vendloop/payment"
	"vendloop/payment/alipay"
	"vendloop/payment/statement"
	"vendloop/payment/stripe"
	"vendloop/payment/wechat"
	"vendloop/platform/e2e/internal/fake"
	"vendloop/platform/refusal"
)

// requireSound: a file is refused in words, or gives only lines that Postgres can store.
func requireSound(t *testing.T, format statement.Format, file []byte) {
	lines, err := read(format, file)
	if err != nil {
		require.True(t, refusal.Is(err, refusal.BadStatement), err)
		require.Less(t, len(err.Error()), 2000)
	}
	for _, line := range lines {
		require.True(t, line.Number != "" && utf8.ValidString(line.Number) && !strings.Contains(line.Number, "\x00"), line)
		require.True(t, line.Amount >= 0 && len(line.Currency) == 3 && len(line.SettledIn) == 3 && line.At.Year() >= 1999, line)
	}
}

func FuzzStatements(f *testing.F) {
	movements := someMovements(1, 3)
	bills := billsOf(movements)
	for _, b := range bills {
		f.Add([]byte(b.text))
		f.Add([]byte(forms["with semicolons and decimal commas"](b.text)))
		f.Add([]byte(forms["with a line break in a cell"](b.text)))
	}
	var archive bytes.Buffer
	fake.AlipayZip(&archive, billDay, slices.Values(movements))
	f.Add(archive.Bytes())
	f.Fuzz(func(t *testing.T, file []byte) {
		for _, b := range bills {
			requireSound(t, b.format, file)
		}
	})
}

// A changed byte of a workbook fails its checksum, so this changes the sheet inside one.
func FuzzWorkbooks(f *testing.F) {
	f.Add(`<row r="1"><c r="A1" t="s"><v>0</v></c><c r="B1" t="inlineStr"><is><t>商户订单号</t></is></c></row><row r="3"><c r="C3" s="1"><v>0.46999999999999997</v></c></row>`)
	f.Add(`<row><c t="s"><v>-1</v></c><c t="s"><v>7</v></c></row><row r="1048576"><c r="XFD1048576" t="b"><v>1</v></c></row>`)
	f.Fuzz(func(t *testing.T, rows string) {
		requireSound(t, wechat.Statements(), []byte(zipped(
			"_rels/.rels", `<Relationships><Relationship Id="r" Type="http://schemas.openxmlformats.org/officeDocument/2006/relationships/officeDocument" Target="xl/workbook.xml"/></Relationships>`,
			"xl/workbook.xml", `<workbook xmlns="http://schemas.openxmlformats.org/spreadsheetml/2006/main" xmlns:r="http://schemas.openxmlformats.org/officeDocument/2006/relationships"><sheets><sheet name="S" sheetId="1" r:id="r"/></sheets></workbook>`,
			"xl/_rels/workbook.xml.rels", `<Relationships xmlns="http://schemas.openxmlformats.org/package/2006/relationships"><Relationship Id="r" Target="worksheets/sheet1.xml"/></Relationships>`,
			"xl/sharedStrings.xml", `<sst xmlns="http://schemas.openxmlformats.org/spreadsheetml/2006/main"><si><t>交易时间</t></si></sst>`,
			"xl/worksheets/sheet1.xml", `<worksheet><sheetData>`+rows+`</sheetData></worksheet>`,
		)))
	})
}

// Each input is sent as it is, and also signed, or nothing would get past the signature.
func FuzzCallbacks(f *testing.F) {
	w, a, s := fake.StartWeChat(f, true), fake.StartAlipay(f, false), fake.StartStripe(f)
	wechatClient, alipayClient, stripeClient := must(wechat.New(w.Config, "CNY")), must(alipay.New(a.Config, "CNY")), must(stripe.New(s.Config))
	for _, g := range []*fake.Gateway{w.Gateway, a.Gateway, s.Gateway} {
		g.Plant(fake.Trade{Number: "number", Amount: price, Currency: "CNY"})
		f.Add(g.PaymentNotice("number", fake.Genuine).Body)
	}
	f.Add([]byte(`{"appid":"wx0000000000000001","mchid":"1900000001","out_trade_no":"n","out_refund_no":"r","trade_state":"SUCCESS","amount":{"total":350,"currency":"CNY"}}`))
	f.Add([]byte(`{"type":"refund.failed","livemode":true,"data":{"object":{"id":"re_1","charge":{"id":"ch_1"},"metadata":{"vendloop_refund":"r"}}}}`))
	f.Fuzz(func(t *testing.T, body []byte) {
		check := func(client payment.Provider, c fake.Callback) {
			if notice, err := client.Verify(t.Context(), c.Header, c.Body); err != nil {
				require.ErrorIs(t, err, payment.ErrUnverified)
				require.Zero(t, notice)
			} else {
				require.False(t, notice.Refund != "" && notice.Status.State == payment.Captured)
			}
			c.Body = append(slices.Clip(c.Body), "&x=1"...)
			if _, err := client.Verify(t.Context(), c.Header, c.Body); err == nil {
				require.Contains(t, string(body), "x", "only a repeat of a signed field is let pass")
			}
		}
		check(wechatClient, w.SignBody(time.Now(), body))
		check(wechatClient, w.Sign("TRANSACTION.SUCCESS", body))
		check(stripeClient, s.Sign(s.Config.WebhookSecret, time.Now(), body))
		check(alipayClient, fake.Callback{Body: body})
		fields, _ := url.ParseQuery(string(body))
		check(alipayClient, a.Sign(fake.Provider, fields))
	})
}
