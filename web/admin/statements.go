package admin

import (
	"io"
	"net/url"

	"vendloop/payment/statement"
	"vendloop/platform/access"
	"vendloop/platform/page"
	"vendloop/web/internal/exchange"
)

const maxNameBytes = 64

type statementsPage struct {
	Statements  page.Of[statement.Statement]
	Differences page.Of[statement.Difference]
	Days        []statement.Day
}

func (c *call) moneyReport() ([]statement.Day, error) {
	return c.Statements.Report(c.ctx, statement.Range{From: c.r.FormValue("from"), To: c.r.FormValue("to")})
}

func (p *Pages) statementRoutes() {
	search(p, "/statements", access.Inspect, "statements", func(c *call) (data statementsPage, err error) {
		if data.Statements, err = c.Statements.List(c.ctx, "", c.shortPage("cursor")); err != nil {
			return data, err
		}
		if data.Differences, err = c.Statements.Differences(c.ctx, "", c.shortPage("differences")); err != nil {
			return data, err
		}
		data.Days, err = c.moneyReport()
		return data, err
	})

	p.handle(route{pattern: "GET /statements/money" + asFile, needs: access.Inspect}, func(c *call) error {
		days, err := c.moneyReport()
		if err != nil {
			return err
		}
		return c.download("money", exchange.MoneyReport(days))
	})

	p.handle(route{pattern: "POST /statements", needs: access.Refund, timeout: statement.LongestLoad, takesFile: true}, uploadStatement)

	p.handle(route{pattern: "POST /statements/{provider}/{id}/remove", needs: access.Refund, timeout: statement.LongestLoad}, func(c *call) error {
		return c.act("remove-statement", func(c *call) (string, error) {
			_, err := c.Statements.Remove(c.ctx, c.param("provider"), c.id())
			return "/statements", err
		})
	})
}

// uploadStatement passes the file on as it arrives, since a statement is too large for memory.
func uploadStatement(c *call) error {
	if c.r.ContentLength > statement.MaxBytes+maxFormBytes {
		return statement.ErrTooLarge
	}
	parts, err := c.r.MultipartReader()
	if err != nil {
		return unreadable(err)
	}
	first, err := parts.NextPart()
	if err != nil || first.FormName() != "provider" {
		return unreadable(err)
	}
	provider, err := io.ReadAll(io.LimitReader(first, maxNameBytes))
	if err != nil {
		return unreadable(err)
	}
	file, err := parts.NextPart()
	if err != nil || file.FileName() == "" {
		return errNoFile
	}
	c.r.Form = url.Values{"provider": {string(provider)}, "file": {file.FileName()}}
	return c.act("upload-statement", func(c *call) (string, error) {
		_, err := c.Statements.Upload(c.ctx, string(provider), c.caller.Client, exchange.Sent(file, errCutShort))
		return "/statements", err
	})
}
