package report

import (
	_ "embed"
	"html/template"
	"io"
)

var (
	//go:embed page.html
	pageSource string
	//go:embed page.css
	pageStyle string
	//go:embed plots.js
	plotsScript string
	//go:embed uplot/uPlot.min.css
	uplotStyle string
	//go:embed uplot/uPlot.iife.min.js
	uplotScript string
	//go:embed uplot/LICENSE
	uplotLicence string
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
		r, template.CSS(uplotStyle + pageStyle),
		template.JS("/*\n" + uplotLicence + "*/\n" + uplotScript), template.JS(plotsScript),
	})
}
