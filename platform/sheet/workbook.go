package sheet

import (
	"archive/zip"
	"encoding/xml"
	"errors"
	"fmt"
	"io"
	"strconv"
	"strings"

	"github.com/xuri/excelize/v2"
)

const (
	// A workbook is read into memory.
	maxWorkbookBytes = 4 << 20
	maxUnpackedBook  = 32 << 20
	// A few bytes can repeat a long text, or name a cell that is thousands of columns away.
	maxColumns    = 256
	maxSharedText = 4 << 10
	maxBookText   = 2 * maxUnpackedBook

	longestExactFloat = 15
)

var errTooWide = fmt.Errorf("a workbook may have up to %d columns", maxColumns)

func workbook(file *io.SectionReader, archive *zip.Reader) (source, func(), error) {
	if err := checkShape(file, archive); err != nil {
		return nil, nil, err
	}
	book, err := excelize.OpenReader(io.NewSectionReader(file, 0, file.Size()),
		excelize.Options{UnzipSizeLimit: maxUnpackedBook, UnzipXMLSizeLimit: maxUnpackedBook})
	if err != nil {
		return nil, nil, fmt.Errorf("the workbook cannot be read; send the statement as CSV: %w", err)
	}
	closer := func() { _ = book.Close() }
	rows, err := book.Rows(book.GetSheetName(0))
	if err != nil {
		closer()
		return nil, nil, fmt.Errorf("the workbook's first sheet cannot be read: %w", err)
	}
	bookText := 0
	return func() (string, []string, error) {
		if !rows.Next() {
			if err := rows.Error(); err != nil {
				return "", nil, err
			}
			return "", nil, io.EOF
		}
		cells, err := rows.Columns(excelize.Options{RawCellValue: true})
		rowText := 0
		for i, cell := range cells {
			rowText += len(cell)
			cells[i] = asTyped(cell)
		}
		switch bookText += rowText; {
		case len(cells) > maxColumns:
			err = errTooWide
		case rowText > maxRowBytes:
			err = errRowTooLong
		case bookText > maxBookText:
			err = errBookTooLarge
		}
		return "", append([]string{}, cells...), err
	}, closer, nil
}

// asTyped undoes a workbook's keeping 0.47 as 0.46999999999999997.
func asTyped(cell string) string {
	if len(cell) > longestExactFloat && strings.Contains(cell, ".") && !strings.Contains(cell, "+") {
		if number, err := strconv.ParseFloat(cell, 64); err == nil {
			return strconv.FormatFloat(number, 'g', longestExactFloat, 64)
		}
	}
	return cell
}

var errBookTooLarge = errors.New("a workbook may have up to 4 MiB, and 32 MiB unzipped; send a larger statement as CSV")

// checkShape bounds a row before the library builds it, with a copy of its text for every cell.
func checkShape(file *io.SectionReader, archive *zip.Reader) error {
	var unpacked uint64
	for _, part := range archive.File {
		if unpacked += min(part.UncompressedSize64, MaxBytes); unpacked > maxUnpackedBook || file.Size() > maxWorkbookBytes {
			return errBookTooLarge
		}
		content, err := part.Open()
		if err != nil {
			return fmt.Errorf("the workbook is damaged: %w", err)
		}
		if err := errors.Join(checkPart(content), content.Close()); err != nil {
			return err
		}
	}
	return nil
}

// checkPart reads as far as a part is XML. The library reads no further.
func checkPart(content io.Reader) error {
	decoder := xml.NewDecoder(content)
	decoder.CharsetReader = func(_ string, same io.Reader) (io.Reader, error) { return same, nil }
	cells, inRow, sharedFrom := 0, false, int64(-1)
	for token, err := decoder.RawToken(); err == nil; token, err = decoder.RawToken() {
		if sharedFrom >= 0 && decoder.InputOffset()-sharedFrom > maxSharedText {
			return errors.New("a workbook's cell may have up to 4 KiB")
		}
		if start, is := token.(xml.StartElement); is {
			switch start.Name.Local {
			case "row":
				cells, inRow = 0, true
			case "c":
				// Other parts have cells too, in no row.
				if cells++; cells > maxColumns && inRow {
					return errTooWide
				}
			case "si":
				sharedFrom = decoder.InputOffset()
			}
		}
	}
	return nil
}
