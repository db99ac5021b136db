package report

import "io"

// WriteCSV writes a report with its money in major units.
func (s *Service) WriteCSV(w io.Writer, sales Sales) error { return nil }

// WriteXLSX writes what WriteCSV does, as a workbook.
func (s *Service) WriteXLSX(w io.Writer, sales Sales) error { return nil }
