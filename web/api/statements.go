package api

import (
	"bytes"
	"context"
	"io"
	"net/http"

	"github.com/danielgtaylor/huma/v2"
	"github.com/danielgtaylor/huma/v2/adapters/humachi"

	"vendloop/payment/statement"
	"vendloop/platform/access"
	"vendloop/platform/page"
)

const statementsTag = "Statements"

// uploadInput leaves the body unread, since a statement is too large for memory.
type uploadInput struct {
	Provider string `path:"provider" doc:"wechat, alipay or stripe."`
	body     io.Reader
}

// Resolve implements huma.Resolver.
func (in *uploadInput) Resolve(ctx huma.Context) []error {
	r, _ := humachi.Unwrap(ctx)
	if r.ContentLength > statement.MaxBytes {
		return []error{newProblem(http.StatusRequestEntityTooLarge, statement.ErrTooLarge.Error())}
	}
	in.body = sentBody{r.Body}
	return nil
}

// sentBody blames a failed read on the sender.
type sentBody struct{ io.Reader }

func (b sentBody) Read(p []byte) (int, error) {
	n, err := b.Reader.Read(p)
	if err != nil && err != io.EOF { //nolint:errorlint // a Reader returns io.EOF itself
		err = newProblem(http.StatusBadRequest, "the body was cut short, or took too long")
	}
	return n, err
}

func (s *server) statementRoutes() {
	register(s, operation{"upload-statement", "POST /v1/statements/{provider}", statementsTag, "Load a provider's statement, and match its lines", access.Refund, 0},
		manner{timeout: statement.LongestLoad, takesFile: true},
		func(ctx context.Context, caller access.Caller, in *uploadInput) (*answer[statement.Statement], error) {
			loaded, err := s.Statements.Upload(ctx, in.Provider, caller.Client, in.body)
			return &answer[statement.Statement]{loaded}, err
		})

	type removeInput struct {
		Provider string `path:"provider"`
		IDInput
	}
	register(s, operation{"remove-statement", "DELETE /v1/statements/{provider}/{id}", statementsTag, "Take back a statement that was loaded by mistake", access.Refund, 0},
		manner{timeout: statement.LongestLoad},
		func(ctx context.Context, _ access.Caller, in *removeInput) (*answer[statement.Statement], error) {
			removed, err := s.Statements.Remove(ctx, in.Provider, in.id)
			return &answer[statement.Statement]{removed}, err
		})

	type listInput struct {
		Provider string `query:"provider"`
		page.Request
	}
	route(s, operation{"list-statements", "GET /v1/statements", statementsTag, "List statements, newest first", access.Inspect, 0},
		func(ctx context.Context, _ access.Caller, in *listInput) (page.Of[statement.Statement], error) {
			return s.Statements.List(ctx, in.Provider, in.Request)
		})

	type differencesInput struct {
		Cause statement.Cause `query:"cause"`
		page.Request
	}
	route(s, operation{"list-statement-differences", "GET /v1/statement-differences", statementsTag, "List what statements disagree with, newest first", access.Inspect, 0},
		func(ctx context.Context, _ access.Caller, in *differencesInput) (page.Of[statement.Difference], error) {
			return s.Statements.Differences(ctx, in.Cause, in.Request)
		})

	route(s, operation{"report-money", "GET /v1/reports/money", statementsTag, "Report gross, refunds, fees and net by day and provider", access.Inspect, 0},
		func(ctx context.Context, _ access.Caller, in *statement.Range) (list[statement.Day], error) {
			return listOf(s.Statements.Report(ctx, *in))
		})
	s.reportFileRoute("csv", "text/csv; charset=utf-8", statement.WriteCSV)
	s.reportFileRoute("xlsx", "application/vnd.openxmlformats-officedocument.spreadsheetml.sheet", statement.WriteXLSX)
}

// download is an answer that a browser saves.
type download struct {
	Type        string `header:"Content-Type"`
	Disposition string `header:"Content-Disposition"`
	Body        []byte
}

func (s *server) reportFileRoute(extension, mediaType string, write func(io.Writer, []statement.Day) error) {
	register(s, operation{"report-money-" + extension, "GET /v1/reports/money." + extension, statementsTag, "The money report as a file, in major units", access.Inspect, 0},
		manner{givesFile: mediaType},
		func(ctx context.Context, _ access.Caller, in *statement.Range) (*download, error) {
			days, err := s.Statements.Report(ctx, *in)
			if err != nil {
				return nil, err
			}
			var file bytes.Buffer
			err = write(&file, days)
			return &download{mediaType, `attachment; filename="money.` + extension + `"`, file.Bytes()}, err
		})
}
