package admin

import (
	"io"
	"net/http"
	"time"

	"vendloop/platform/refusal"
	"vendloop/web/internal/exchange"
)

const (
	// asFile ends the path of a route that calls download.
	asFile = ".{format:(?:csv|xlsx)}"
	// For a small file from a phone.
	slowLink = time.Minute
)

var errNoFile = refusal.Of("file", refusal.Invalid, "must be chosen")

// upload reads a form's file, and leaves its other fields and the file's name in the request's Form.
func (c *call) upload(maxBytes int64, tooLarge error) ([]byte, error) {
	most := maxBytes + maxFormBytes
	if c.r.ContentLength > most {
		return nil, tooLarge
	}
	c.r.Body = http.MaxBytesReader(c.w, c.r.Body, most)
	if err := c.r.ParseMultipartForm(most); err != nil {
		return nil, unreadable(err)
	}
	content, header, err := c.r.FormFile("file")
	if err != nil {
		return nil, errNoFile
	}
	defer content.Close()
	c.r.Form.Set("file", header.Filename)
	return io.ReadAll(content)
}

// download sends a table in the format that the path's ending names.
func (c *call) download(name string, table exchange.Table) error {
	file, err := exchange.Format(c.param("format")).File(name, table)
	if err == nil {
		c.send(file)
	}
	return err
}

func (c *call) send(file *exchange.Download) {
	c.w.Header().Set("Content-Type", file.Type)
	c.w.Header().Set("Content-Disposition", file.Disposition)
	_, _ = c.w.Write(file.Body) // fails only if the browser has left
}
