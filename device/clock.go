package device

import (
	"context"
	"fmt"
	"slices"
	"time"

	"vendloop/device/internal/db"
	"vendloop/device/internal/eventtime"
	"vendloop/platform/postgres"
	"vendloop/platform/times"
)

const (
	// The largest skew that is corrected. It must fit in a time.Duration.
	maxSkewSeconds = 100 * 365 * 24 * 60 * 60
	// The offset between the first time zone and the last.
	widestZoneError = 26 * time.Hour
	// How long a link can be dead before the broker sends its will: one and a half keep-alives.
	willDelay = 90 * time.Second
	// For this long after a machine reconnects, an event may come from its backlog.
	backlogTime = 2 * time.Minute
	// If no replica has been connected to the broker for this long, that was an outage.
	minGap = 15 * time.Second
)

// Period is a stretch of the database's time.
type Period = eventtime.Period

// clock translates between one machine's time and the database's.
type clock struct {
	now time.Time
	// When the machine's board was last swapped.
	board time.Time
	// How far the clock is ahead by each of the last two heartbeats, the latest first. They differ if the clock
	// was set in between, or if a heartbeat was delayed, which looks like a slow clock.
	skews []time.Duration
	// Added to expires_at on top of the skew, after the machine has refused a command as expired too early.
	lead time.Duration
	// The recent time offline from which the machine's events may date. Zero if there was none.
	gap Period
}

// clocks returns the clock of each machine that is registered.
func (f *Fleet) clocks(ctx context.Context, tx *postgres.Tx, machines []string) (map[string]clock, error) {
	if len(machines) == 0 {
		return nil, nil
	}
	rows, err := f.q.Clocks(ctx, tx, machines)
	if err != nil {
		return nil, fmt.Errorf("read machines' clocks: %w", err)
	}
	return clocksOf(rows), nil
}

func clocksOf(rows []db.ClocksRow) map[string]clock {
	clocks := make(map[string]clock, len(rows))
	for _, row := range rows {
		clocks[row.ID] = clockOf(row)
	}
	return clocks
}

func clockOf(row db.ClocksRow) clock {
	c := clock{now: row.Now, board: row.Board, lead: time.Duration(row.LeadSeconds) * time.Second}
	for _, seconds := range []*int64{row.SkewSeconds, row.SkewBefore} {
		if seconds == nil || max(*seconds, -*seconds) > maxSkewSeconds {
			continue
		}
		skew := time.Duration(*seconds) * time.Second
		if skew.Abs() < eventtime.Precision {
			skew = 0
		}
		c.skews = append(c.skews, skew)
	}
	// An event can be stored before the reconnection of its machine, or of this replica, is.
	if row.Online {
		c.addGap(row.AwayFrom, valueOr(row.PresenceAt, time.Time{}))
	} else {
		c.addGap(row.AwayFrom, c.now)
	}
	c.addGap(row.GapFrom, row.GapUntil)
	if c.now.Sub(row.ListenedAt) > minGap {
		c.addGap(row.ListenedAt, c.now)
	}
	// Missed heartbeats reveal a lost link that the broker did not notice.
	missed := 2 * time.Duration(row.EverySeconds) * time.Second
	for _, quiet := range []Period{{row.HeardBefore, row.HeardAt}, {row.HeardAt, c.now}} {
		if quiet.From.Unix() > 0 && quiet.Until.Sub(quiet.From) > missed {
			c.addGap(quiet.From, quiet.Until)
		}
	}
	return c
}

func (c *clock) addGap(from, until time.Time) {
	if c.now.Sub(until) > backlogTime {
		return
	}
	if from = from.Add(-willDelay); c.gap.Until.IsZero() || from.Before(c.gap.From) {
		c.gap.From = from
	}
	c.gap.Until = times.Max(c.gap.Until, until)
}

func (c clock) measured() bool { return len(c.skews) > 0 }

// skew is the furthest that the clock may be ahead, by its heartbeats.
func (c clock) skew() time.Duration {
	if !c.measured() {
		return 0
	}
	return slices.Max(c.skews)
}

// A command with this expiry only queries an outcome: a machine answers from its journal, or else refuses it as expired. It is
// in the past even for a clock that was never set, and is not zero, which firmware may read as "never".
var queryOnlyExpiry = time.Unix(1, 0).UTC()

// expiry returns the expires_at to send, by the machine's clock. Once the command has expired here, no clock may accept it.
func (c clock) expiry(command db.Command) time.Time {
	if command.Doubted || State(command.State) != Sent || !c.now.Before(*command.ExpiresAt) {
		return queryOnlyExpiry
	}
	return command.ExpiresAt.Add(c.lead + c.skew()).UTC().Truncate(time.Millisecond)
}

// leadAfterRefusal returns the lead for a machine that has refused a command as expired. If the command was still valid, the
// clock is further ahead than measured. Each refusal costs a sale, so the lead grows in large steps: past any drift, then past
// any time zone, then past any date.
func (c clock) leadAfterRefusal(command db.Command) time.Duration {
	if c.expiry(command).Equal(queryOnlyExpiry) {
		return c.lead
	}
	switch {
	case c.lead == 0:
		return command.ExpiresAt.Sub(c.now).Truncate(time.Second) + time.Second
	case c.lead < widestZoneError:
		return widestZoneError
	default:
		return maxSkewSeconds * time.Second
	}
}

// adjustLead stores a larger lead if a machine has refused a valid command as expired.
func (f *Fleet) adjustLead(ctx context.Context, tx *postgres.Tx, command db.Command, c clock) error {
	if lead := c.leadAfterRefusal(command); lead != c.lead {
		return f.q.SetLead(ctx, tx, int64(lead.Seconds()), command.MachineID)
	}
	return nil
}

// date estimates when an event that arrives now happened. reported is by the machine's clock, and zero if it gave no time.
func (c clock) date(reported time.Time) eventtime.Estimate {
	// A link can stall for up to willDelay without the broker noticing.
	d := eventtime.Estimate{At: c.now, Unsure: Period{c.now.Add(-willDelay), c.now}}
	if !c.gap.Until.IsZero() {
		d.Unsure.From = times.Min(d.Unsure.From, c.gap.From)
	}
	skews := c.skews
	if !c.measured() {
		skews = []time.Duration{0}
	}
	for _, skew := range skews {
		at := reported.Add(-skew)
		if reported.IsZero() || at.After(c.now.Add(eventtime.Precision)) || c.now.Sub(at) > eventtime.MaxAge {
			continue
		}
		if at = times.Min(at, c.now); !d.Dated {
			d = eventtime.Estimate{At: at, Skew: skew, Dated: true, Unsure: Period{at, at}}
		}
		if skew != 0 {
			d.Unsure.From, d.Unsure.Until = times.Min(d.Unsure.From, at.Add(-eventtime.Precision)), times.Max(d.Unsure.Until, at.Add(eventtime.Precision))
		}
		d.Unsure.From, d.Unsure.Until = times.Min(d.Unsure.From, at), times.Min(times.Max(d.Unsure.Until, at), c.now)
	}
	// No time offline explains the delay, so the clock may be slower than measured.
	if d.Dated && !c.inGap(d.At) {
		d.Unsure.Until = c.now
	}
	return d
}

func (c clock) inGap(at time.Time) bool { return !c.gap.Until.IsZero() && !at.Before(c.gap.From) }

// age returns the least time that has passed since an event. A clock that no heartbeat has measured is
// trusted only as far back as its machine was offline.
func (c clock) age(reported time.Time) time.Duration {
	switch {
	case reported.IsZero():
		return 0
	case c.measured():
		return c.now.Sub(reported.Add(-slices.Min(c.skews)))
	case c.gap.Until.IsZero():
		return 0
	default:
		return c.now.Sub(times.Max(reported, c.gap.From))
	}
}

// vendEnd returns when a vend ended according to its result, or zero if that time is not plausible.
func (c clock) vendEnd(command db.Command, reported time.Time) time.Time {
	d := c.date(reported)
	if !c.measured() || !d.Dated || command.SentAt == nil || d.At.Before(command.SentAt.Add(-eventtime.Precision)) {
		return time.Time{}
	}
	return times.Max(d.At, *command.SentAt)
}
