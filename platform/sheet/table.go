package sheet

import (
	"bytes"
	"encoding/csv"
	"errors"
	"io"
	"iter"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/xuri/excelize/v2"

	"vendloop/platform/money"
)

// The media types of what a Table writes.
const (
	CSVType  = "text/csv; charset=utf-8"
	XLSXType = "application/vnd.openxmlformats-officedocument.spreadsheetml.sheet"
)

const (
	defaultWidth = 14
	textFormat   = "@"
	dateFormat   = "yyyy-mm-dd"
	wholeFormat  = "0"
)

// Table is a file to be written, in which no cell becomes a formula.
type Table struct {
	// Name is that of a workbook's sheet: up to 31 characters, and none of : \ / ? * [ ].
	Name    string
	Columns []Heading
	// Rows may yield the same slice each time.
	Rows iter.Seq[[]Cell]
}

// Heading names a column. In a workbook, a Numeric one stands at the right, and Width is in characters.
type Heading struct {
	Name    string
	Numeric bool
	Width   float64
}

// Cell is one value. Its zero value is blank.
type Cell struct {
	text   string
	format string
}

// Text is a cell that a workbook keeps as text, also if it is 010 or =A1.
func Text(text string) Cell { return Cell{text, textFormat} }

// Int is a whole number.
func Int(n int64) Cell { return Cell{strconv.FormatInt(n, 10), wholeFormat} }

// Amount is minor units, written as major ones.
func Amount(minor int64, decimals int) Cell {
	return Cell{money.Format(minor, decimals), "#,##" + money.Format(0, decimals)}
}

// Date is a day, given as 2026-03-14. Anything else stays text.
func Date(day string) Cell {
	if _, err := time.Parse(time.DateOnly, day); err != nil {
		return Text(day)
	}
	return Cell{day, dateFormat}
}

const (
	// A spreadsheet that splits at semicolons or tabs starts a cell after each, whatever the quotes say.
	cellStart    = `((?:^|[;\t\r\n])[\s\p{Z}'"]*)`
	formulaSigns = "-=+@＝＋－＠"
)

var (
	unguarded = regexp.MustCompile(cellStart + `([` + formulaSigns + `])`)
	guarded   = regexp.MustCompile(cellStart + `'([` + formulaSigns + `])`)
)

func guard(text string) string {
	if !strings.ContainsAny(text, formulaSigns) {
		return text
	}
	return unguarded.ReplaceAllString(text, "$1'$2")
}

// Unguard takes away the apostrophes that WriteCSV adds.
func Unguard(text string) string {
	if !strings.Contains(text, "'") {
		return text
	}
	return guarded.ReplaceAllString(text, "$1$2")
}

// WriteCSV writes UTF-8, with an apostrophe before text that a spreadsheet would run. Unless all is
// ASCII it starts with a byte order mark, without which Excel takes it for the local code page.
func (t Table) WriteCSV(w io.Writer) error {
	var text bytes.Buffer
	out := csv.NewWriter(&text)
	var record []string
	for _, heading := range t.Columns {
		record = append(record, guard(heading.Name))
	}
	_ = out.Write(record) // Error reports it
	for row := range t.Rows {
		record = record[:0]
		for _, cell := range row {
			if cell.format == textFormat {
				cell.text = guard(cell.text)
			}
			record = append(record, cell.text)
		}
		_ = out.Write(record)
	}
	if out.Flush(); out.Error() != nil {
		return out.Error()
	}
	if slices.ContainsFunc(text.Bytes(), func(b byte) bool { return b >= utf8.RuneSelf }) {
		if _, err := io.WriteString(w, "\ufeff"); err != nil {
			return err
		}
	}
	_, err := text.WriteTo(w)
	return err
}

// WriteXLSX writes a workbook whose days are dates and whose numbers are numbers.
func (t Table) WriteXLSX(w io.Writer) (err error) {
	book := excelize.NewFile()
	defer func() { err = errors.Join(err, book.Close()) }()
	if err := book.SetSheetName(book.GetSheetName(0), t.Name); err != nil {
		return err
	}
	stream, err := book.NewStreamWriter(t.Name)
	if err != nil {
		return err
	}
	out := &bookWriter{book: book, stream: stream, styles: map[string]int{}}
	if err := out.head(t.Columns); err != nil {
		return err
	}
	number := 1
	for row := range t.Rows {
		number++
		if err := out.row(number, row); err != nil {
			return err
		}
	}
	if err := stream.Flush(); err != nil {
		return err
	}
	return book.Write(w)
}

type bookWriter struct {
	book   *excelize.File
	stream *excelize.StreamWriter
	styles map[string]int // by number format
}

func (b *bookWriter) head(columns []Heading) error {
	cells := make([]any, len(columns))
	for i, heading := range columns {
		side := "left"
		if heading.Numeric {
			side = "right"
		}
		style, err := b.book.NewStyle(&excelize.Style{Font: &excelize.Font{Bold: true}, Alignment: &excelize.Alignment{Horizontal: side}})
		if err := errors.Join(err, b.stream.SetColWidth(i+1, i+1, max(heading.Width, defaultWidth))); err != nil {
			return err
		}
		cells[i] = excelize.Cell{StyleID: style, Value: heading.Name}
	}
	if err := b.stream.SetPanes(&excelize.Panes{Freeze: true, YSplit: 1, TopLeftCell: "A2", ActivePane: "bottomLeft"}); err != nil {
		return err
	}
	return b.stream.SetRow("A1", cells)
}

func (b *bookWriter) row(number int, row []Cell) error {
	cells := make([]any, len(row))
	for i, cell := range row {
		if cell.text == "" {
			continue
		}
		style, styleErr := b.style(cell.format)
		value, err := cell.value()
		if err := errors.Join(styleErr, err); err != nil {
			return err
		}
		cells[i] = excelize.Cell{StyleID: style, Value: value}
	}
	return b.stream.SetRow("A"+strconv.Itoa(number), cells)
}

func (b *bookWriter) style(format string) (id int, err error) {
	id, known := b.styles[format]
	if known {
		return id, nil
	}
	style := excelize.Style{CustomNumFmt: &format}
	if format == dateFormat {
		style.Alignment = &excelize.Alignment{Horizontal: "left"}
	}
	id, err = b.book.NewStyle(&style)
	b.styles[format] = id
	return id, err
}

// value is the cell as the library wants it. A workbook has no numbers but floats, which keep 15 digits.
func (c Cell) value() (any, error) {
	switch c.format {
	case textFormat:
		return c.text, nil
	case dateFormat:
		return time.Parse(time.DateOnly, c.text)
	default:
		return strconv.ParseFloat(c.text, 64)
	}
}
