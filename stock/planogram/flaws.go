package planogram

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"vendloop/platform/each"
	"vendloop/platform/ident"
	"vendloop/platform/refusal"
)

// Reading ends at this many faults.
const maxFlaws = 100

// flaws gathers a file's faults, so that a person can mend many in one go.
type flaws struct {
	header *header
	list   []refusal.Flaw
}

func (f *flaws) add(row int, field Field, format string, args ...any) {
	if !f.full() {
		f.list = append(f.list, refusal.Flaw{Row: row, Column: f.header.name(field), Message: fmt.Sprintf(format, args...)})
	}
}

func (f *flaws) full() bool { return len(f.list) >= maxFlaws }

// refusal is nil for a file with no faults.
func (f *flaws) refusal() error {
	if len(f.list) == 0 {
		return nil
	}
	slices.SortStableFunc(f.list, func(a, b refusal.Flaw) int { return cmp.Compare(a.Row, b.Row) })
	first := f.list[0]
	message := fmt.Sprintf("row %d", first.Row)
	if first.Column != "" {
		message += ", column " + first.Column
	}
	message += ": " + first.Message
	switch {
	case f.full():
		message += fmt.Sprintf(" (and at least %d more)", len(f.list)-1)
	case len(f.list) > 1:
		message += fmt.Sprintf(" (and %d more)", len(f.list)-1)
	}
	return &refusal.Error{Code: refusal.BadPlanogram, Message: message, Flaws: f.list}
}

// quoted makes a cell fit for a message.
func quoted(cell string) string { return `"` + ident.Printable(cell) + `"` }

func listed(fields []Field) string {
	return strings.Join(each.Map(fields, func(field Field) string { return string(field) }), ", ")
}
