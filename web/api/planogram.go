package api

import (
	"bytes"
	"context"
	"io"
	"net/http"
	"strings"

	"github.com/danielgtaylor/huma/v2"
	"github.com/danielgtaylor/huma/v2/adapters/humachi"

	"vendloop/platform/access"
	"vendloop/platform/refusal"
	"vendloop/platform/sheet"
	"vendloop/stock/planogram"
)

const planogramsTag = "Planograms"

// PlanogramInput is a file as the body, and how to read it.
type PlanogramInput struct {
	Encoding string   `query:"encoding" doc:"Of a CSV with no byte order mark, such as GB18030 or windows-1252. UTF-8 if left out."`
	Columns  []string `query:"column,explode" doc:"FIELD:HEADING, FIELD:#3 for the third column, or FIELD:- for none. May be repeated; other fields are guessed."`
	body     io.Reader
}

// Resolve implements huma.Resolver.
func (in *PlanogramInput) Resolve(ctx huma.Context) []error {
	r, _ := humachi.Unwrap(ctx)
	if r.ContentLength > planogram.MaxBytes {
		return []error{newProblem(http.StatusRequestEntityTooLarge, planogram.ErrTooLarge.Error())}
	}
	in.body = sentBody{r.Body}
	return nil
}

func (in *PlanogramInput) file() (file planogram.File, err error) {
	file = planogram.File{Encoding: in.Encoding, Mapping: planogram.Mapping{}}
	for _, pair := range in.Columns {
		field, column, _ := strings.Cut(pair, ":")
		if column == "" {
			return file, refusal.Of("column", refusal.Invalid, "must be a field, a colon and a heading, such as slot:Lane")
		}
		file.Mapping[planogram.Field(field)] = column
	}
	file.Content, err = io.ReadAll(io.LimitReader(in.body, planogram.MaxBytes+1))
	return file, err
}

func (s *server) planogramRoutes() {
	upload := manner{timeout: planogram.LongestImport, takesFile: true}
	type importInput struct {
		PlanogramInput
		DryRun bool   `query:"dry_run" doc:"Previews the changes, and makes none."`
		Digest string `query:"digest" doc:"A preview's. The import is refused unless its changes are still those."`
	}
	register(s, operation{"import-planogram", "POST /v1/imports/planogram", planogramsTag, "Preview or apply a CSV or XLSX planogram, whole or not at all", access.Manage, 0},
		upload, func(ctx context.Context, _ access.Caller, in *importInput) (*answer[planogram.Plan], error) {
			file, err := in.file()
			if err != nil {
				return nil, err
			}
			var plan planogram.Plan
			if in.DryRun {
				plan, err = s.Planograms.Preview(ctx, file)
			} else {
				plan, err = s.Planograms.Apply(ctx, file, in.Digest)
			}
			return &answer[planogram.Plan]{plan}, err
		})

	register(s, operation{"outline-planogram", "POST /v1/imports/planogram/outline", planogramsTag, "Read a planogram's headings, first rows and guessed columns", access.Manage, 0},
		upload, func(ctx context.Context, _ access.Caller, in *PlanogramInput) (*answer[planogram.Outline], error) {
			file, err := in.file()
			if err != nil {
				return nil, err
			}
			outline, err := s.Planograms.Outline(ctx, file)
			return &answer[planogram.Outline]{outline}, err
		})

	s.planogramFileRoute("csv", sheet.CSVType, sheet.Table.WriteCSV)
	s.planogramFileRoute("xlsx", sheet.XLSXType, sheet.Table.WriteXLSX)
}

func (s *server) planogramFileRoute(extension, mediaType string, write func(sheet.Table, io.Writer) error) {
	register(s, operation{"export-planogram-" + extension, "GET /v1/exports/planogram." + extension, planogramsTag, "The slots as a file that can be imported again", access.Inspect, 0},
		manner{timeout: planogram.LongestImport, givesFile: mediaType},
		func(ctx context.Context, _ access.Caller, in *planogram.Scope) (*download, error) {
			table, err := s.Planograms.Export(ctx, *in)
			if err != nil {
				return nil, err
			}
			var file bytes.Buffer
			err = write(table, &file)
			return &download{mediaType, `attachment; filename="planogram.` + extension + `"`, file.Bytes()}, err
		})
}
