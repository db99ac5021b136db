package admin

import (
	"bytes"
	"io"
	"mime"
	"net/http"
	"time"

	"vendloop/platform/refusal"
	"vendloop/platform/sheet"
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
func (c *call) download(name string, writeCSV, writeXLSX func(io.Writer) error) error {
	format, mediaType, write := c.param("format"), sheet.CSVType, writeCSV
	if format == "xlsx" {
		mediaType, write = sheet.XLSXType, writeXLSX
	}
	var file bytes.Buffer
	if err := write(&file); err != nil {
		return err
	}
	c.sendFile(name+"."+format, mediaType, file.Bytes())
	return nil
}

func (c *call) sendFile(name, mediaType string, content []byte) {
	c.w.Header().Set("Content-Type", mediaType)
	c.w.Header().Set("Content-Disposition", mime.FormatMediaType("attachment", map[string]string{"filename": name}))
	_, _ = c.w.Write(content) // fails only if the browser has left
}
