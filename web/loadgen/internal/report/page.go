package report

import (
	_ "embed"
	"html/template"
	"io"

	"vendloop/web/internal/ui"
)

var (
	//go:embed page.html
	pageSource string
	//go:embed page.css
	pageStyle string
	//go:embed plots.js
	plotsScript string
)

// WriteHTML writes one page that needs no other file and no network.
func (r Report) WriteHTML(w io.Writer) error {
	page, err := template.New("page").Parse(pageSource)
	if err != nil {
		return err
	}
	return page.Execute(w, struct {
		Report       Report
		Style        template.CSS
		UPlot, Plots template.JS
	}{
		r, template.CSS(ui.Shared("uplot/uPlot.min.css") + pageStyle),
		template.JS("/*\n" + ui.Shared("uplot/LICENSE") + "*/\n" + ui.Shared("uplot/uPlot.iife.min.js")), template.JS(plotsScript),
	})
}
