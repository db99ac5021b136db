package api

import (
	"context"
	"io"
	"net/http"
	"time"

	"github.com/danielgtaylor/huma/v2"
	"github.com/danielgtaylor/huma/v2/adapters/humachi"

	"vendloop/device/dex"
	"vendloop/platform/access"
	"vendloop/platform/page"
)

const (
	auditsTag     = "Audits"
	auditFileType = "application/octet-stream"
	// A driver's phone may be on a poor link.
	longestAuditUpload = time.Minute
)

type auditInput struct {
	Machine string    `path:"id"`
	ReadAt  time.Time `query:"read_at" doc:"When the file was read from the machine; now if left out. On a repeat of a file that shows a clock, it corrects a time that was not given."`
	body    io.Reader
}

// Resolve implements huma.Resolver.
func (in *auditInput) Resolve(ctx huma.Context) []error {
	r, _ := humachi.Unwrap(ctx)
	if r.ContentLength > dex.MaxBytes {
		return []error{newProblem(http.StatusRequestEntityTooLarge, dex.ErrTooLarge.Error())}
	}
	in.body = io.LimitReader(sentBody{r.Body}, dex.MaxBytes+1)
	return nil
}

type comparedAudit struct {
	dex.Detail
	Comparison dex.Comparison `json:"comparison" doc:"With the sales since the audit before, as they are known now."`
}

func (s *server) dexRoutes() {
	register(s, operation{"upload-audit", "POST /v1/machines/{id}/audits", auditsTag, "Keep a DEX / EVA-DTS audit of a machine", access.Refill, 0},
		manner{timeout: longestAuditUpload, takesFile: true},
		func(ctx context.Context, caller access.Caller, in *auditInput) (*answer[dex.Audit], error) {
			file, err := io.ReadAll(in.body)
			if err != nil {
				return nil, err
			}
			audit, err := s.Audits.Upload(ctx, dex.Upload{Machine: in.Machine, File: file, ReadAt: in.ReadAt, Actor: caller.Client})
			return &answer[dex.Audit]{audit}, err
		})

	type listInput struct {
		Machine string `path:"id"`
		page.Request
	}
	route(s, operation{"list-audits", "GET /v1/machines/{id}/audits", auditsTag, "List a machine's audits, the latest read first", access.Inspect, 0},
		func(ctx context.Context, _ access.Caller, in *listInput) (page.Of[dex.Audit], error) {
			return s.Audits.List(ctx, in.Machine, in.Request)
		})

	route(s, operation{"get-audit", "GET /v1/audits/{id}", auditsTag, "Read an audit's counters, and how they compare with sales", access.Inspect, 0},
		func(ctx context.Context, _ access.Caller, in *IDInput) (out comparedAudit, err error) {
			if out.Detail, err = s.Audits.Audit(ctx, in.id); err == nil {
				out.Comparison, err = s.Reconcile.CompareAudit(ctx, out.Detail)
			}
			return out, err
		})

	register(s, operation{"download-audit", "GET /v1/audits/{id}/file", auditsTag, "An audit's file, as it came", access.Inspect, 0},
		manner{givesFile: auditFileType},
		func(ctx context.Context, _ access.Caller, in *IDInput) (*download, error) {
			file, err := s.Audits.File(ctx, in.id)
			return &download{auditFileType, `attachment; filename="` + in.id.String() + `.dex"`, file}, err
		})

	route(s, operation{"remove-audit", "DELETE /v1/audits/{id}", auditsTag, "Take back an audit that was given for the wrong machine or time", access.Manage, 0},
		func(ctx context.Context, _ access.Caller, in *IDInput) (dex.Audit, error) {
			return s.Audits.Remove(ctx, in.id)
		})
}
