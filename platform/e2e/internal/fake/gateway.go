// Package fake has stand-ins for the payment providers. Each keeps books, checks the merchant's
// signature, and shares no code with the client that it tests.
package fake

import (
	"fmt"
	"io"
	"iter"
	"maps"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"
)

// The states of a trade and of a refund.
const (
	Unscanned = "unscanned"
	Open      = "open"
	Paid      = "paid"
	Closed    = "closed"

	Pending   = "pending"
	Succeeded = "succeeded"
	Failed    = "failed"
	// These two answer a request for a refund, and leave none.
	Refused = "refused"
	NoFunds = "no funds"
	// MadeAndRefused is what a repeat can be told when the first try has just arrived.
	MadeAndRefused = "made and refused"
)

// Trade is a payment in the provider's books.
type Trade struct {
	Number, State, Currency, Payer string
	Amount                         int64
	// Codes counts the ways to pay it that have been handed out.
	Codes     int
	PaidAt    time.Time
	notifyURL string
}

// Refund is a refund in the provider's books.
type Refund struct {
	Number, Payment, State string
	Amount                 int64
	At                     time.Time
	// When it failed after succeeding.
	reversedAt time.Time
}

// Fault is how the gateway misbehaves.
type Fault int

// The faults.
const (
	Healthy Fault = iota
	// Down answers 503 and does nothing.
	Down
	// Hangs answers nothing until the caller gives up.
	Hangs
	// LosesReplies does what changes its books, and then cuts the connection.
	LosesReplies
	// Impostor signs its answers with another key.
	Impostor
)

// Twist is what is wrong with a callback.
type Twist int

// The twists.
const (
	Genuine Twist = iota
	Forged
	Stale
	Foreign
)

// Callback is a request that a provider would send.
type Callback struct {
	Header http.Header
	Body   []byte
}

// dialect is one provider's way of speaking. The gateway's lock is held around each method.
type dialect interface {
	serve(w http.ResponseWriter, r *http.Request, body []byte)
	paymentNotice(t *Trade, twist Twist) Callback
	refundNotice(r *Refund) Callback
}

// Gateway is one provider's server and books.
type Gateway struct {
	Name, URL string
	// Env turns the provider on in vendloop.
	Env []string
	// Zone is where its days begin.
	Zone *time.Location

	dialect dialect
	mu      sync.Mutex
	trades  map[string]*Trade
	refunds map[string]*Refund
	fault   Fault
	// How the next refunds end. Those after them succeed.
	outcomes []string
	changes  int
	// What it could not accept from the merchant: a bad signature, or a malformed request.
	complaints []string
}

func start(t testing.TB, name string, zone *time.Location, speak func(*Gateway) dialect) *Gateway {
	g := &Gateway{Name: name, Zone: zone, trades: map[string]*Trade{}, refunds: map[string]*Refund{}}
	server := httptest.NewServer(http.HandlerFunc(g.serve))
	t.Cleanup(func() {
		server.CloseClientConnections()
		server.Close()
	})
	g.URL = server.URL
	g.dialect = speak(g)
	return g
}

func (g *Gateway) serve(w http.ResponseWriter, r *http.Request) {
	body, _ := io.ReadAll(r.Body) // a part fails its signature
	g.mu.Lock()
	fault, changes, answer := g.fault, g.changes, httptest.NewRecorder()
	if fault != Down && fault != Hangs {
		g.dialect.serve(answer, r, body)
	}
	changed := changes != g.changes
	g.mu.Unlock()
	switch {
	case fault == Down:
		w.WriteHeader(http.StatusServiceUnavailable)
	case fault == Hangs:
		<-r.Context().Done()
	case fault == LosesReplies && changed:
		// Part of an answer, since a client repeats by itself a request that got none.
		w.Header().Set("Content-Length", "2")
		_, _ = io.WriteString(w, "{")
	default:
		maps.Copy(w.Header(), answer.Header())
		w.WriteHeader(answer.Code)
		_, _ = w.Write(answer.Body.Bytes())
	}
}

func (g *Gateway) locked(fn func()) {
	g.mu.Lock()
	defer g.mu.Unlock()
	fn()
}

func (g *Gateway) complain(format string, args ...any) {
	g.complaints = append(g.complaints, fmt.Sprintf(format, args...))
}

// Complaints lists what was wrong with the merchant's requests.
func (g *Gateway) Complaints() (complaints []string) {
	g.locked(func() { complaints = slices.Clone(g.complaints) })
	return complaints
}

// Suffer sets the fault from now on.
func (g *Gateway) Suffer(fault Fault) { g.locked(func() { g.fault = fault }) }

// EndRefunds scripts the next refunds.
func (g *Gateway) EndRefunds(outcomes ...string) { g.locked(func() { g.outcomes = outcomes }) }

// Trade returns a zero one if there is none.
func (g *Gateway) Trade(number string) (t Trade) {
	g.locked(func() {
		if found := g.trades[number]; found != nil {
			t = *found
		}
	})
	return t
}

// Scan opens the payment on the buyer's phone.
func (g *Gateway) Scan(number string) {
	g.locked(func() {
		if t := g.trades[number]; t.State == Unscanned {
			t.State = Open
		}
	})
}

// Pay reports whether the buyer could. It sends no callback.
func (g *Gateway) Pay(number string) bool {
	state := g.Trade(number).State
	if state == Open || state == Unscanned {
		g.PayAnyway(number)
	}
	return state == Open || state == Unscanned
}

// PayAnyway pays even a closed trade.
func (g *Gateway) PayAnyway(number string) {
	g.locked(func() { g.trades[number].State, g.trades[number].PaidAt = Paid, time.Now() })
}

// Plant puts a paid trade in the books, as another system on the account would.
func (g *Gateway) Plant(t Trade) {
	t.State = Paid
	g.locked(func() { g.trades[t.Number] = &t })
}

// MixUp has a question about one trade answered with another, as a replayed answer would be.
func (g *Gateway) MixUp(asked, answered string) {
	g.locked(func() { g.trades[asked] = g.trades[answered] })
}

// Refunds returns those of a payment, oldest first.
func (g *Gateway) Refunds(payment string) (refunds []Refund) {
	g.locked(func() { refunds = g.refundsOf(payment) })
	return refunds
}

func (g *Gateway) refundsOf(payment string) (refunds []Refund) {
	for _, r := range g.refunds {
		if r.Payment == payment {
			refunds = append(refunds, *r)
		}
	}
	slices.SortFunc(refunds, func(a, b Refund) int { return a.At.Compare(b.At) })
	return refunds
}

// Kept is what the merchant has of a payment.
func (g *Gateway) Kept(payment string) (kept int64) {
	g.locked(func() { kept = g.kept(g.trades[payment]) })
	return kept
}

func (g *Gateway) kept(t *Trade) int64 {
	if t == nil || t.State != Paid {
		return 0
	}
	kept := t.Amount
	for _, r := range g.refundsOf(t.Number) {
		if r.State != Failed {
			kept -= r.Amount
		}
	}
	return kept
}

// MoveRefund changes a refund's state. It sends no callback.
func (g *Gateway) MoveRefund(number, state string) {
	g.locked(func() {
		r := g.refunds[number]
		if r.State == Succeeded && state == Failed {
			r.reversedAt = time.Now()
		}
		r.State = state
	})
}

// PaymentNotice is the callback for a trade as it stands.
func (g *Gateway) PaymentNotice(number string, twist Twist) (c Callback) {
	g.locked(func() { c = g.dialect.paymentNotice(g.trades[number], twist) })
	return c
}

// RefundNotice is the callback for a refund as it stands.
func (g *Gateway) RefundNotice(number string) (c Callback) {
	g.locked(func() { c = g.dialect.refundNotice(g.refunds[number]) })
	return c
}

// open makes a trade, or finds it. It returns nil if the number was used with another amount.
func (g *Gateway) open(wanted Trade) *Trade {
	t := g.trades[wanted.Number]
	if t == nil {
		t = &wanted
		g.trades[t.Number] = t
	}
	if t.Amount != wanted.Amount {
		return nil
	}
	t.Codes++
	g.changes++
	return t
}

// refund makes a refund, or finds it. If it does neither, it says why.
func (g *Gateway) refund(number string, from *Trade, amount int64) (r *Refund, refusal string) {
	if r = g.refunds[number]; r != nil {
		return r, ""
	}
	outcome := Succeeded
	if len(g.outcomes) > 0 {
		outcome, g.outcomes = g.outcomes[0], g.outcomes[1:]
	}
	if amount <= 0 || amount > g.kept(from) {
		outcome = Refused
	}
	if outcome == Refused || outcome == NoFunds {
		return nil, outcome
	}
	r = &Refund{Number: number, Payment: from.Number, State: outcome, Amount: amount, At: time.Now()}
	g.refunds[number] = r
	g.changes++
	if outcome == MadeAndRefused {
		r.State = Succeeded
		return nil, Refused
	}
	return r, ""
}

// Age moves all that has happened into the past.
func (g *Gateway) Age(by time.Duration) {
	g.locked(func() {
		for _, t := range g.trades {
			t.PaidAt = t.PaidAt.Add(-by)
		}
		for _, r := range g.refunds {
			if r.At = r.At.Add(-by); !r.reversedAt.IsZero() {
				r.reversedAt = r.reversedAt.Add(-by)
			}
		}
	})
}

// Movement is a line of a statement.
type Movement struct {
	// Refund is empty on a payment's line.
	Payment, Refund string
	At              time.Time
	Amount          int64
	// Reversal marks a refund that came back, which only Stripe lists.
	Reversal bool
}

// Fee is what every fake takes of a payment, and gives back with its refund.
func (m Movement) Fee() int64 {
	if m.Refund != "" {
		return -m.Amount / 100
	}
	return m.Amount / 100
}

func (g *Gateway) movements(day time.Time) iter.Seq[Movement] {
	var all []Movement
	for _, t := range g.trades {
		if t.State == Paid {
			all = append(all, Movement{Payment: t.Number, At: t.PaidAt, Amount: t.Amount})
		}
	}
	for _, r := range g.refunds {
		if r.State == Succeeded || !r.reversedAt.IsZero() {
			all = append(all, Movement{Payment: r.Payment, Refund: r.Number, At: r.At, Amount: r.Amount})
		}
		if !r.reversedAt.IsZero() && g.Name == "stripe" {
			all = append(all, Movement{Payment: r.Payment, Refund: r.Number, At: r.reversedAt, Amount: r.Amount, Reversal: true})
		}
	}
	slices.SortFunc(all, func(a, b Movement) int { return strings.Compare(a.id(), b.id()) })
	return slices.Values(slices.DeleteFunc(all, func(m Movement) bool { return m.At.Before(day) || !m.At.Before(day.AddDate(0, 0, 1)) }))
}

func (m Movement) id() string { return fmt.Sprint("txn_", m.Payment, m.Refund, m.Reversal) }

func decimal(cents int64) string {
	if cents < 0 {
		return "-" + decimal(-cents)
	}
	return fmt.Sprintf("%d.%02d", cents/100, cents%100)
}

// China is the zone of WeChat Pay and Alipay.
var China = time.FixedZone("CST", 8*60*60)
