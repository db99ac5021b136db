package report

import (
	"context"
	"time"
)

// Dimension is what a sales report has a row for.
type Dimension string

// The dimensions.
const (
	ByDay     Dimension = "day"
	BySite    Dimension = "site"
	ByMachine Dimension = "machine"
	ByProduct Dimension = "product"
)

// SalesQuery asks for a sales report.
type SalesQuery struct {
	By      Dimension `query:"by" doc:"day (the default), site, machine or product."`
	From    string    `query:"from" doc:"The first local day, as 2026-01-31. By default, 29 days before the last."`
	To      string    `query:"to" doc:"The last local day; today by default. A report covers at most 366 days."`
	Site    string    `query:"site"`
	Machine string    `query:"machine" doc:"Its id."`
	Product string    `query:"product" doc:"Its id."`
}

// Figures are the sums of a sales report. Money is in minor units.
type Figures struct {
	Units             int64 `json:"units" doc:"Paid for and dropped."`
	Revenue           int64 `json:"revenue" doc:"What was paid for those, after vouchers."`
	Refunds           int64 `json:"refunds" doc:"What staff gave back of revenue."`
	Net               int64 `json:"net" doc:"revenue minus refunds."`
	Undelivered       int64 `json:"undelivered" doc:"Units that were paid for and not dropped. They are no sales."`
	UndeliveredAmount int64 `json:"undelivered_amount" doc:"What was refunded automatically for those. It is in neither revenue nor refunds."`
}

// SalesRow is one day, site, machine or product.
type SalesRow struct {
	Key  string `json:"key" doc:"The day, the site (empty for machines with none), or the machine's or product's id."`
	Name string `json:"name,omitempty" doc:"Of the machine or product."`
	Figures
}

// Sales is a sales report.
type Sales struct {
	By    Dimension  `json:"by"`
	From  string     `json:"from"`
	To    string     `json:"to"`
	Rows  []SalesRow `json:"rows" nullable:"false" doc:"Every day in order, or else what sold, highest revenue first."`
	More  int64      `json:"more" doc:"Rows that the limit left out."`
	Total Figures    `json:"total" doc:"Of all rows, also those left out."`
	AsOf  time.Time  `json:"as_of,omitzero" doc:"Sales are counted up to this moment."`
}

// Whole is the limit that leaves no row out.
const Whole = 0

// Sales returns a report of at most limit rows. One by day always has all its days.
func (s *Service) Sales(ctx context.Context, query SalesQuery, limit int64) (Sales, error) {
	return Sales{}, nil
}
