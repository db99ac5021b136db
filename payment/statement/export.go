package statement

import (
	"encoding/csv"
	"errors"
	"io"
	"strconv"
	"time"

	"github.com/xuri/excelize/v2"

	"vendloop/platform/money"
)

var reportHeader = []string{"Day", "Provider", "Currency", "Payments", "Refunds", "Gross", "Refunded", "Fees", "Adjustments", "Net"}

// Of the header's columns, these are where the counts and the amounts begin.
const firstCount, firstAmount = 3, 5

// cells has amounts in major units, as people read them. No cell is text that a user or a file chose.
func (d Day) cells() []string {
	decimals, _ := money.Decimals(d.Currency)
	cells := []string{d.Day, d.Provider, d.Currency, strconv.FormatInt(d.Payments, 10), strconv.FormatInt(d.Refunds, 10)}
	for _, amount := range []int64{d.Gross, d.Refunded, d.Fees, d.Adjustments, d.Net} {
		cells = append(cells, money.Format(amount, decimals))
	}
	return cells
}

// WriteCSV writes a report.
func WriteCSV(w io.Writer, days []Day) error {
	records := [][]string{reportHeader}
	for _, d := range days {
		records = append(records, d.cells())
	}
	return csv.NewWriter(w).WriteAll(records)
}

// WriteXLSX writes a report whose days are dates and whose amounts are numbers.
func WriteXLSX(w io.Writer, days []Day) (err error) {
	const sheet, columnWidth = "Money", 14
	book := excelize.NewFile()
	defer func() { err = errors.Join(err, book.Close()) }()
	// Each step's error is kept, and the first one ends the writing.
	do := func(stepErr error) {
		if err == nil {
			err = stepErr
		}
	}
	style := func(first, last string, s excelize.Style) {
		id, styleErr := book.NewStyle(&s)
		do(styleErr)
		do(book.SetCellStyle(sheet, first, last, id))
	}
	cell := func(column, row int) string { return string(rune('A'+column)) + strconv.Itoa(row) }
	lastColumn := len(reportHeader) - 1

	do(book.SetSheetName(book.GetSheetName(0), sheet))
	do(book.SetSheetRow(sheet, "A1", &reportHeader))
	do(book.SetColWidth(sheet, "A", "J", columnWidth))
	do(book.SetPanes(sheet, &excelize.Panes{Freeze: true, YSplit: 1, TopLeftCell: "A2", ActivePane: "bottomLeft"}))
	style("A1", cell(firstCount-1, 1), excelize.Style{Font: &excelize.Font{Bold: true}})
	style(cell(firstCount, 1), cell(lastColumn, 1), excelize.Style{Font: &excelize.Font{Bold: true}, Alignment: &excelize.Alignment{Horizontal: "right"}})
	for i, d := range days {
		row, cells := i+2, d.cells()
		date, dateErr := time.Parse(time.DateOnly, d.Day)
		do(dateErr)
		do(book.SetCellValue(sheet, cell(0, row), date))
		do(book.SetSheetRow(sheet, cell(1, row), new(cells[1:firstCount])))
		for column := firstCount; column <= lastColumn; column++ {
			do(book.SetCellDefault(sheet, cell(column, row), cells[column]))
		}
		decimals, _ := money.Decimals(d.Currency)
		style(cell(0, row), cell(0, row), excelize.Style{CustomNumFmt: new("yyyy-mm-dd"), Alignment: &excelize.Alignment{Horizontal: "left"}})
		style(cell(firstAmount, row), cell(lastColumn, row), excelize.Style{CustomNumFmt: new("#,##" + money.Format(0, decimals))})
	}
	if err != nil {
		return err
	}
	return book.Write(w)
}
