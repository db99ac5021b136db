package conform

import (
	"bytes"
	"cmp"
	"context"
	"crypto/rand"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"path"
	"slices"
	"strings"
	"sync"
	"time"

	mqtt "github.com/eclipse/paho.mqtt.golang"

	"vendloop/device/internal/uplink"
	"vendloop/device/internal/wire"
	"vendloop/device/schemas"
	"vendloop/platform/ident"
	"vendloop/platform/loop"
)

const (
	maxHeard = 100_000
	// ownPrefix tells the results of this command's vends, also an earlier run's, from those of real sales.
	ownPrefix = "conform-"
	// A clock may be this far behind and still see that a command has expired.
	expiredFor = 30 * time.Second
	// A fresh command is good for less than the smallest error of time zone.
	freshFor = 10 * time.Minute
)

var errFlood = fmt.Errorf("the machine sent more than %d messages", maxHeard)

// session is one run. Whatever ends it early ends ctx, after which every wait returns at once and no
// verdict counts, so the checks need not handle errors.
type session struct {
	Config
	ctx   context.Context
	abort context.CancelCauseFunc
	link  *uplink.Link
	began time.Time

	findings map[Rule]Finding
	acked    map[string]bool
	resent   string  // the id of a result that is being resent, and has no ack yet
	vended   message // the first vend's result

	hasHeard      loop.Signal
	mu            sync.Mutex
	heard         []message
	ours          map[string]bool // what this run published on the command topic
	hearsCommands bool
	greeting      *wire.Command // to send at the next announcement
	greeter       sync.WaitGroup
}

// message is something that the machine said.
type message struct {
	level    string
	at       time.Time
	qos      byte
	retained bool   // an old one, which the broker gave to a new subscription
	text     string // how it begins, safe to print
	flaw     error  // against its schema

	wire.Event // without its DEX
	dexSum     [sha256.Size]byte
	holdsDEX   bool
	online     *bool
	every      int
}

func read(m mqtt.Message) message {
	payload := m.Payload()
	got := message{
		level: path.Base(m.Topic()), at: time.Now(), qos: m.Qos(), retained: m.Retained(),
		text: ident.Printable(string(payload[:min(len(payload), wire.MaxMessageBytes)])),
	}
	got.flaw = schemas.Check(got.level, payload)
	var fields struct {
		wire.Event
		Online *bool `json:"online"`
		Every  int   `json:"every"`
	}
	_ = json.Unmarshal(payload, &fields) // as far as it goes: the flaw says what is wrong
	got.dexSum, got.holdsDEX = sha256.Sum256(fields.DEX), bytes.Contains(fields.DEX, []byte("DXS*"))
	fields.DEX = nil
	got.Event, got.online, got.every = fields.Event, fields.Online, fields.Every
	return got
}

func (s *session) receive(m mqtt.Message) {
	s.mu.Lock()
	defer s.mu.Unlock()
	switch onCommand := path.Base(m.Topic()) == wire.TopicCommand; {
	case len(m.Payload()) == 0: // someone cleared a retained message
	case onCommand && s.ours[string(m.Payload())]:
		s.hearsCommands = true
	case onCommand:
		s.abort(fmt.Errorf("%w (its command topic carried %s)", ErrServer, ident.Printable(string(m.Payload()))))
	case len(s.heard) >= maxHeard:
		s.abort(errFlood)
	default:
		got := read(m)
		if greeting := s.greeting; greeting != nil && announces(true)(got) {
			s.greeting = nil
			s.greeter.Go(func() { s.send(*greeting) }) // this goroutine must not wait for the broker
		}
		s.heard = append(s.heard, got)
		s.hasHeard.Wake()
	}
}

// mark is a place in what was heard: the next message's.
func (s *session) mark() int { return len(s.since(0)) }

func (s *session) since(mark int) []message {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clip(s.heard[mark:])
}

// await offers wanted each message from a mark on, once, and returns the first that it takes and the mark after it.
func (s *session) await(rule Rule, mark int, wanted func(message) bool) (found message, after int, ok bool) {
	return s.awaitFor(s.wait(rule), mark, wanted)
}

func (s *session) wait(rule Rule) time.Duration { return cmp.Or(s.waitFor[rule], s.Wait) }

func (s *session) awaitFor(limit time.Duration, mark int, wanted func(message) bool) (found message, after int, ok bool) {
	for timeout := time.After(limit); s.ctx.Err() == nil; {
		for _, m := range s.since(mark) {
			if mark++; wanted(m) {
				return m, mark, true
			}
		}
		select {
		case <-s.hasHeard:
		case <-s.ctx.Done():
		case <-s.link.Lost():
			s.abort(fmt.Errorf("lost the broker: %w", s.link.Err()))
		case <-timeout:
			return message{}, mark, false
		}
	}
	return message{}, mark, false
}

func (s *session) pause(span time.Duration) {
	s.awaitFor(span, s.mark(), func(message) bool { return false })
}

func isEvent(kind string) func(message) bool {
	level := wire.Event{Type: kind}.Level()
	return func(m message) bool { return m.level == level && m.Type == kind && !m.retained }
}

func isCopy(kind, id string) func(message) bool {
	ofKind := isEvent(kind)
	return func(m message) bool { return m.ID == id && ofKind(m) }
}

func isResult(id string) func(message) bool { return isCopy(wire.TypeResult, id) }

func isHeartbeat(m message) bool { return m.level == wire.TopicHeartbeat && !m.retained }

func (m message) says(online bool) bool {
	return m.level == wire.TopicStatus && m.online != nil && *m.online == online
}

// announces is a status as it is published, not the broker's memory of one.
func announces(online bool) func(message) bool {
	return func(m message) bool { return m.says(online) && !m.retained }
}

// nth takes the nth message that wanted takes.
func nth(n int, wanted func(message) bool) func(message) bool {
	return func(m message) bool {
		if wanted(m) {
			n--
		}
		return n == 0
	}
}

func (s *session) subscribe(levels ...string) {
	if err := s.link.Subscribe(s.ctx, levels...); err != nil {
		s.abort(err)
	}
}

func (s *session) publish(payload string) {
	if s.ctx.Err() != nil {
		return // above all, no dispense once a server has been noticed
	}
	s.mu.Lock()
	s.ours[payload] = true
	s.mu.Unlock()
	if err := s.link.Publish(s.ctx, wire.TopicCommand, uplink.AtLeastOnce, false, []byte(payload)); err != nil {
		s.abort(fmt.Errorf("publish a command: %w", err))
	}
}

func (s *session) send(c wire.Command) {
	payload, err := json.Marshal(c)
	if err != nil {
		s.abort(err)
	}
	s.publish(string(payload))
}

// newID is as long as the server's.
func newID() string { return ownPrefix + strings.ToLower(rand.Text()[:24]) }

// dispense returns a new command. Its time has a fraction of a second, as the server's may.
func (s *session) dispense(life time.Duration) wire.Command {
	return wire.Command{Type: wire.TypeDispense, ID: newID(), Slot: s.Slot, ExpiresAt: time.Now().Add(life).UTC().Truncate(time.Microsecond)}
}

// ask sends a command and waits for a result under its id.
func (s *session) ask(rule Rule, c wire.Command) (result message, after int, ok bool) {
	mark := s.mark()
	s.send(c)
	return s.await(rule, mark, isResult(c.ID))
}

func (s *session) ack(id, refusal string) {
	s.acked[id] = true
	s.send(wire.Command{Type: wire.TypeAck, ID: id, Error: refusal})
}

// canProbe reports whether an expired command is a way to get an answer with no goods dropped.
func (s *session) canProbe() bool { return s.passed(ruleExpired) && !s.failed(ruleNoLateTurn) }

// settle returns once the machine has dealt with all that was sent to it, as far as the wire can tell.
func (s *session) settle() {
	if s.canProbe() {
		probe := s.dispense(-expiredFor)
		s.ask(ruleExpired, probe)
		s.ack(probe.ID, "")
	}
	s.pause(s.Quiet)
}

// ackOwnResults leaves the machine nothing of this run's to take to a real server.
func (s *session) ackOwnResults() {
	for _, m := range s.backlog() {
		if m.ID != s.resent && (strings.HasPrefix(m.ID, ownPrefix) || s.DiscardBacklog) {
			s.ack(m.ID, "")
		}
	}
}

// backlog returns one copy of each event that has no ack.
func (s *session) backlog() (events []message) {
	listed := map[string]bool{"": true}
	for _, m := range s.since(0) {
		if (m.level == wire.TopicEvent || m.level == wire.TopicAudit) && !m.retained && !s.acked[m.ID] && !listed[m.ID] {
			events, listed[m.ID] = append(events, m), true
		}
	}
	return events
}

// do has the tester act, and skips the rules if that cannot be done.
func (s *session) do(action Action, rules ...Rule) bool {
	_, err := s.consult(func(ctx context.Context) (int, error) { return 0, s.Tester.Do(ctx, action) })
	if err != nil {
		s.skip(excuse(action.Name, err), rules...)
	}
	return err == nil
}

// turns is a reading of the motor's count.
type turns struct {
	count int
	err   error
}

func (s *session) countTurns() turns {
	count, err := s.consult(s.Tester.Turns)
	return turns{count, err}
}

// turnsSince returns how often the motor has turned since a reading, or else skips the rule.
func (s *session) turnsSince(before turns, rule Rule) (n int, known bool) {
	now := before
	if before.err == nil {
		now = s.countTurns()
	}
	if now.err == nil && now.count < before.count {
		now.err = errors.New("the count fell")
	}
	if now.err != nil {
		s.skip(excuse(actionTurns, now.err), rule)
		return 0, false
	}
	return now.count - before.count, true
}

func (s *session) consult(question func(context.Context) (int, error)) (int, error) {
	if err := s.ctx.Err(); err != nil {
		return 0, err
	}
	ctx, cancel := context.WithTimeout(s.ctx, testerTimeout)
	defer cancel()
	return question(ctx)
}

func excuse(action string, err error) string {
	if errors.Is(err, ErrCannot) {
		return "it takes a tester who can do " + action
	}
	return fmt.Sprintf("the tester failed at %s: %v", action, err)
}
