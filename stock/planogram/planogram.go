// Package planogram reads and writes the fleet's layout as a spreadsheet.
//
// An import is applied whole or not at all, and leaves alone what its file does not name. A file
// with faults gets a *refusal.Error of code BadPlanogram, whose Flaws name the first rows and columns.
package planogram

import (
	"context"
	"time"

	"vendloop/platform/postgres"
	"vendloop/platform/refusal"
	"vendloop/platform/sheet"
	"vendloop/stock"
)

const (
	// MaxBytes is the size of the largest file.
	MaxBytes = 64 << 20
	// LongestImport is how long a caller should allow an import, a preview or an export.
	LongestImport = 5 * time.Minute
)

// ErrTooLarge refuses a file of more than MaxBytes.
var ErrTooLarge = refusal.New(refusal.TooLarge, "a planogram may have up to 64 MiB; split it by route")

// Machines is all that a planogram needs of the fleet.
type Machines interface{}

// Config is what a Service is built from.
type Config struct {
	Postgres *postgres.DB
	Stock    *stock.Store
	Machines Machines
	Currency string
}

// Service imports and exports planograms.
type Service struct{ config Config }

// New returns a Service.
func New(config Config) *Service { return &Service{config} }

var errUnbuilt = refusal.New(refusal.Unsupported, "planograms are not available yet")

// Outline reads a file's headings, first rows and mapping, also if it lacks columns that an import needs.
func (s *Service) Outline(context.Context, File) (Outline, error) { return Outline{}, errUnbuilt }

// Preview says what Apply would change, or why it would refuse.
func (s *Service) Preview(context.Context, File) (Plan, error) { return Plan{}, errUnbuilt }

// Apply makes a file's changes in one transaction. Given a preview's digest, it refuses with
// PlanChanged unless they are still those that the preview showed.
func (s *Service) Apply(_ context.Context, _ File, digest string) (Plan, error) {
	return Plan{Digest: digest}, errUnbuilt
}

// Export returns the slots in a scope, as a table to write as CSV or XLSX. Importing it changes nothing.
func (s *Service) Export(context.Context, Scope) (sheet.Table, error) {
	return sheet.Table{}, errUnbuilt
}
