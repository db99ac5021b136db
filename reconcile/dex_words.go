package reconcile

import (
	"fmt"
	"slices"
	"strings"

	"vendloop/device/dex"
	"vendloop/platform/ident"
	"vendloop/stock"
)

// A swap that staff have recorded is no news to them, and a first audit is none either.
var restartWords = map[dex.Restart]string{
	dex.SerialChanged: "its serial has changed",
	dex.UnitsChanged:  "its currency or decimals have changed",
	dex.Wrapped:       "a counter has wrapped around",
	dex.Reset:         "its counters have fallen",
	dex.Leapt:         "its counters have leapt",
}

const slotsNamed = 10

func auditProblem(audit dex.Detail, c dex.Comparison) (p problem, found bool) {
	p = problem{check: dexAudit, subject: audit.ID.String(), slot: stock.Ref{Machine: audit.Machine}}
	var parts []string
	if audit.SerialOf != "" {
		parts = append(parts, fmt.Sprintf("serial %s is that of machine %s", audit.Serial, audit.SerialOf))
	}
	if words, flagged := restartWords[audit.Baseline]; flagged {
		parts = append(parts, words+", so it is a new baseline, and the sales since the audit before are unchecked")
	}
	if len(c.Restarted) > 0 {
		parts = append(parts, "counters have fallen, and start afresh, in slot "+strings.Join(c.Restarted[:min(len(c.Restarted), slotsNamed)], ", "))
	}
	if c.Verdict == dex.Differs {
		slots := slices.DeleteFunc(slices.Clone(c.Slots), func(b dex.Balance) bool { return !b.Differs })
		if len(slots) == 1 && ident.CheckName("slot", slots[0].Slot) == nil {
			p.slot.Code = slots[0].Slot
		}
		parts = append(parts, differenceWords(c.Total, slots)...)
		if slices.ContainsFunc(audit.Warnings, func(w dex.Warning) bool { return w.Code == dex.BadChecksum }) {
			parts = append(parts, "the file's checksum is wrong")
		}
	}
	p.detail = fmt.Sprintf("audit %s: %s", audit.ID, strings.Join(parts, "; "))
	return p, len(parts) > 0
}

func differenceWords(total dex.Balance, slots []dex.Balance) (parts []string) {
	if total.Differs {
		parts = append(parts, "the machine counted "+balanceWords(total))
	}
	for _, b := range slots[:min(len(slots), slotsNamed)] {
		parts = append(parts, "slot "+b.Slot+" counted "+balanceWords(b))
	}
	if len(slots) > slotsNamed {
		parts = append(parts, fmt.Sprintf("%d more slots differ", len(slots)-slotsNamed))
	}
	return parts
}

func balanceWords(b dex.Balance) string {
	var words []string
	say := func(m *dex.Measure, what string) {
		if m != nil && m.Difference != 0 {
			words = append(words, fmt.Sprintf("%d %s (%+d)", m.Counted, what, m.Difference))
		}
	}
	say(b.PaidCount, "paid vends")
	say(b.PaidValue, "in value")
	say(b.CashCount, "cash vends")
	say(b.CashValue, "in cash")
	say(b.FreeCount, "free vends")
	return strings.Join(words, ", ")
}
