package conform

import (
	"cmp"
	"fmt"
	"reflect"
	"slices"
	"time"

	"vendloop/device/internal/wire"
)

const (
	// Its leading zero is lost by a machine that keeps codes as numbers.
	testCode     = "01234567"
	backlogSales = wire.Window + 2
)

// isNew takes an event of a kind whose id has not been heard before now.
func (s *session) isNew(kind string) func(message) bool {
	known, ofKind := map[string]bool{}, isEvent(kind)
	for _, m := range s.since(0) {
		known[m.ID] = true
	}
	return func(m message) bool { return ofKind(m) && !known[m.ID] }
}

// cause has the tester make the machine send an event, and waits for one with a new id.
func (s *session) cause(rule Rule, action Action, kind string) (event message, after int, ok bool) {
	mark, isNew := s.mark(), s.isNew(kind)
	if !s.do(action, rule) {
		return message{}, 0, false
	}
	if event, after, ok = s.await(rule, mark, isNew); !ok {
		s.fail(rule, "no %s with a new id came within %v of %s", kind, s.wait(rule), action.Name)
	}
	return event, after, ok
}

// checkResent wants an event again, unchanged, and then acknowledges it.
func (s *session) checkResent(rule Rule, event message, after int, refusal string) {
	again, _, ok := s.await(rule, after, isCopy(event.Type, event.ID))
	switch {
	case !ok:
		s.fail(rule, "%s got no ack, and was not sent again under its id within %v", event.text, s.wait(rule))
	case !reflect.DeepEqual(again.Event, event.Event) || again.dexSum != event.dexSum:
		s.fail(rule, "%s was sent again as %s", event.text, again.text)
	}
	s.ack(event.ID, refusal)
}

// isClear reports whether the machine holds no real event of a kind, which could be taken for the
// test's and lost to its ack.
func (s *session) isClear(kind string, rules ...Rule) bool {
	for end := time.Now().Add(s.Wait); s.DiscardBacklog && len(s.backlog()) > 0 && time.Now().Before(end) && s.ctx.Err() == nil; {
		s.ackOwnResults()
		s.pause(s.Quiet)
	}
	if slices.ContainsFunc(s.backlog(), isEvent(kind)) {
		s.skip(fmt.Sprintf("the machine holds an earlier %s; let its server take that first, or discard the backlog", kind), rules...)
		return false
	}
	return true
}

func (s *session) checkPickup() {
	for range 2 { // the same code twice, since each entry needs its own id
		event, after, ok := s.cause(rulePickup, typeCode(testCode), wire.TypePickup)
		if !ok {
			return
		}
		if event.Code == nil || *event.Code != testCode {
			s.fail(rulePickup, "typing %s sent %s", testCode, event.text)
		}
		s.checkResent(rulePickup, event, after, "wrong_code")
	}
	s.pass(rulePickup)
}

func (s *session) checkAudit() {
	if !s.isClear(wire.TypeAudit, ruleAudit) {
		return
	}
	event, after, ok := s.cause(ruleAudit, sendAudit(), wire.TypeAudit)
	if !ok {
		return
	}
	if !event.holdsDEX {
		s.fail(ruleAudit, "the dex of %s does not decode to a file with a DXS segment", event.text)
	}
	s.checkResent(ruleAudit, event, after, "")
	s.pass(ruleAudit)
}

func (s *session) checkCash() {
	if !s.isClear(wire.TypeCashSale, ruleCashSale, ruleCashWindow, ruleCashKept) {
		return
	}
	s.checkCashSale()
	for _, next := range []struct {
		rule  Rule
		check func()
	}{{ruleCashWindow, s.checkCashWindow}, {ruleCashKept, s.checkCashKept}} {
		if s.passed(ruleCashSale) {
			next.check()
		} else {
			s.skip("the rule "+ruleCashSale.Name+" must pass first", next.rule)
		}
	}
	for _, m := range s.backlog() { // a real server would book them
		if m.Type == wire.TypeCashSale && m.Slot == s.Slot {
			s.ack(m.ID, "")
		}
	}
}

func (s *session) sell(count int) Action { return sellForCash(s.Slot, s.Price, count) }

func (s *session) checkCashSale() {
	for range 2 {
		sale, after, ok := s.cause(ruleCashSale, s.sell(1), wire.TypeCashSale)
		if !ok {
			return
		}
		if sale.Slot != s.Slot || sale.Amount == nil || *sale.Amount != s.Price {
			s.fail(ruleCashSale, "a sale from slot %s for %d sent %s", s.Slot, s.Price, sale.text)
		}
		s.checkResent(ruleCashSale, sale, after, "")
	}
	s.pass(ruleCashSale)
}

func (s *session) checkCashWindow() {
	mark, isNew := s.mark(), s.isNew(wire.TypeCashSale)
	if !s.do(s.sell(backlogSales), ruleCashWindow) {
		return
	}
	// By the time that it has gone round its sales twice more, it has sent all that it means to.
	oldest, _, _ := s.await(ruleCashWindow, mark, isNew)
	s.await(ruleCashWindow, s.mark(), nth(2, isCopy(wire.TypeCashSale, oldest.ID)))
	sent := map[string]bool{}
	for _, m := range s.since(mark) {
		if isNew(m) {
			sent[m.ID] = true
		}
	}
	if len(sent) > wire.Window {
		s.fail(ruleCashWindow, "%d sales were sent with none acknowledged", len(sent))
	}
	for n := range backlogSales {
		sale, after, ok := s.await(ruleCashWindow, mark, func(m message) bool { return isNew(m) && !s.acked[m.ID] })
		if !ok {
			s.fail(ruleCashWindow, "of %d sales, %d came and were acknowledged, and no more within %v", backlogSales, n, s.wait(ruleCashWindow))
			break
		}
		mark = after
		s.ack(sale.ID, "")
	}
	s.pass(ruleCashWindow)
}

func (s *session) checkCashKept() {
	sale, _, ok := s.cause(ruleCashKept, s.sell(1), wire.TypeCashSale)
	mark := s.mark()
	if !ok || !s.do(restart(), ruleCashKept) {
		return
	}
	if mark, ok = s.awaitReturn(ruleCashKept, mark); !ok {
		return
	}
	if _, _, ok := s.await(ruleCashKept, mark, isCopy(wire.TypeCashSale, sale.ID)); !ok {
		s.fail(ruleCashKept, "%s had no ack, and did not come within %v of a restart", sale.text, s.wait(ruleCashKept))
	}
	s.ack(sale.ID, "")
	s.cause(ruleCashKept, s.sell(1), wire.TypeCashSale) // a counter that starts again gives an old id
	s.pass(ruleCashKept)
}

func (s *session) checkHeartbeat() {
	// Only those of the present connection say when the next is due.
	mark := 0
	for i, m := range s.since(0) {
		if announces(true)(m) {
			mark = i
		}
	}
	beat, after, ok := s.await(ruleHeartbeat, mark, isHeartbeat)
	if !ok {
		s.fail(ruleHeartbeat, "no heartbeat came within %v", s.wait(ruleHeartbeat))
		return
	}
	// The same again is allowed for a slow link.
	every := time.Duration(cmp.Or(beat.every, wire.DefaultEvery)) * time.Second
	due := beat.at.Add(2 * every)
	next, _, ok := s.awaitFor(max(s.Quiet, min(time.Until(due), s.Wait)), after, isHeartbeat)
	switch {
	case ok && next.at.After(due), !ok && time.Now().After(due):
		s.fail(ruleHeartbeat, "%s was followed by no other within %v", beat.text, 2*every)
	case !ok:
		s.skip(fmt.Sprintf("a heartbeat every %v takes a longer wait than %v", every, s.Wait), ruleHeartbeat)
	}
	s.pass(ruleHeartbeat)
}
