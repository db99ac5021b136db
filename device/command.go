package device

import (
	"context"
	"fmt"
	"math"
	"slices"
	"time"

	"vendloop/device/internal/db"
	"vendloop/device/internal/eventtime"
	"vendloop/device/internal/registry"
	"vendloop/outbox"
	"vendloop/platform/access"
	"vendloop/platform/each"
	"vendloop/platform/ident"
	"vendloop/platform/page"
	"vendloop/platform/postgres"
	"vendloop/platform/refusal"
	"vendloop/platform/times"
)

// State is a command's state.
type State string

// The states of a command.
const (
	// Waiting becomes Queued when its pickup code is typed.
	Waiting   State = "waiting"
	Queued    State = "queued"
	Sent      State = "sent"
	Succeeded State = "succeeded"
	Failed    State = "failed"
	// Unknown can still become Succeeded or Failed.
	Unknown State = "unknown"
	// Withdrawn was never sent.
	Withdrawn State = "withdrawn"
)

// Command tells a machine to drop one unit.
type Command struct {
	ID      ident.ID
	Order   ident.ID // zero for a test vend
	Machine string
	Slot    string
	// State is Waiting when a pickup is enqueued, and is left empty for any other new command.
	State State
	// Doubted means that the command may have been sent before a restore. It is then sent only to query its outcome.
	Doubted bool
	// Enqueue ignores the fields from here on. OutOfStock means that the slot has no unit for the command.
	OutOfStock bool
	Fault      string
	// EndedAt is the estimated end of the vend. The true end may be at any time within Unsure.
	EndedAt time.Time
	Unsure  Period
}

// MayHaveBeenSent reports whether the machine may have started on the command.
func (c Command) MayHaveBeenSent() bool {
	return c.Doubted || c.State != Waiting && c.State != Queued && c.State != Withdrawn
}

// TopicSettled reports a command's outcome, and again if an unknown outcome becomes known.
const TopicSettled outbox.Topic[Settled] = "device.settled"

// Settled is a message on TopicSettled.
type Settled struct {
	Command ident.ID `json:"command"`
	Order   ident.ID `json:"order,omitzero"`
	State   State    `json:"state"`
}

// Key implements outbox.Message.
func (s Settled) Key() string { return s.Command.String() + ":" + string(s.State) }

func (f *Fleet) addSettledMessages(ctx context.Context, tx *postgres.Tx, settled []db.Command) error {
	return TopicSettled.Add(ctx, f.outbox, tx, f.settledMessages(tx, settled)...)
}

// settledMessages also counts the outcomes, once tx commits.
func (f *Fleet) settledMessages(tx *postgres.Tx, settled []db.Command) []Settled {
	tx.AfterCommit(func(context.Context) {
		for _, c := range settled {
			f.outcomes.WithLabelValues(c.State).Inc()
		}
	})
	return each.Map(settled, func(c db.Command) Settled { return Settled{Command: c.ID, Order: c.OrderID, State: State(c.State)} })
}

func (f *Fleet) commandOf(row db.Command) Command {
	c := Command{
		ID: row.ID, Order: row.OrderID, Machine: row.MachineID, Slot: row.SlotCode,
		State: State(row.State), Doubted: row.Doubted, OutOfStock: row.Blocked == blockedByShortage, Fault: row.Fault,
	}
	if row.SettledAt != nil {
		c.EndedAt, c.Unsure = f.timing.vendEnd(row)
	}
	return c
}

// vendEnd estimates when a settled command's vend ended. However late the result came, the motor started before the command expired.
func (t timing) vendEnd(row db.Command) (at time.Time, unsure Period) {
	if row.Doubted { // any vend was before the restore queued it again
		return row.QueuedAt, Period{}
	}
	if row.SentAt == nil {
		return *row.SettledAt, Period{}
	}
	latest := times.Min(*row.SettledAt, row.SentAt.Add(t.timeout))
	switch reported := row.EndedAt; {
	case reported == nil:
		return latest, Period{*row.SentAt, latest}
	case reported.After(latest): // either the motor was late or the clock is wrong
		return *reported, Period{*row.SentAt, *reported}
	default:
		return *reported, Period{times.Max(*row.SentAt, reported.Add(-eventtime.Precision)), times.Min(latest, reported.Add(eventtime.Precision))}
	}
}

func idsOf(commands []Command) []ident.ID {
	return each.Map(commands, func(c Command) ident.ID { return c.ID })
}

// Commands returns the commands with these ids.
func (f *Fleet) Commands(ctx context.Context, tx *postgres.Tx, ids []ident.ID) ([]Command, error) {
	rows, err := f.q.CommandsByID(ctx, tx, ids)
	return each.Map(rows, f.commandOf), err
}

// ReplayOutcomes adds a message on TopicSettled again for each of the commands that has an outcome.
func (f *Fleet) ReplayOutcomes(ctx context.Context, ids []ident.ID) error {
	return f.pg.Tx(ctx, func(tx *postgres.Tx) error {
		rows, err := f.q.CommandsByID(ctx, tx, ids)
		if err != nil {
			return err
		}
		return f.addSettledMessages(ctx, tx, slices.DeleteFunc(rows, func(c db.Command) bool { return c.SettledAt == nil }))
	})
}

// Enqueue adds commands in the order given, and sends those that their slots allow and whose
// machines are free. It returns the pickup code of each order whose commands wait for one.
func (f *Fleet) Enqueue(ctx context.Context, tx *postgres.Tx, commands []Command, limits []SlotLimit) (map[ident.ID]string, error) {
	if len(commands) == 0 {
		return nil, nil
	}
	insert := db.InsertCommandsParams{QueueTimeout: f.timing.queue, PickupTtl: f.timing.pickup, DoubtTimeout: doubtTimeout}
	for _, c := range commands {
		insert.Ids, insert.Orders = append(insert.Ids, c.ID), append(insert.Orders, c.Order)
		insert.Machines, insert.Slots = append(insert.Machines, c.Machine), append(insert.Slots, c.Slot)
		insert.Doubteds = append(insert.Doubteds, c.Doubted)
	}
	if err := f.q.LockMachines(ctx, tx.Later(), insert.Machines); err != nil {
		return nil, err
	}
	codes, err := f.newCodes(ctx, tx, slices.DeleteFunc(slices.Clone(commands), func(c Command) bool { return c.State != Waiting }))
	if err != nil {
		return nil, err
	}
	insert.Codes = each.Map(commands, func(c Command) string { return codes[c.Order] })
	if err := f.q.InsertCommands(ctx, tx.Later(), insert); err != nil {
		return nil, fmt.Errorf("queue commands: %w", err)
	}
	if err := f.applyLimits(ctx, tx, limits); err != nil {
		return nil, err
	}
	return codes, f.sendNext(ctx, tx, insert.Machines)
}

// Record is a command as the API and the pages show it.
type Record struct {
	ID        ident.ID   `json:"id" doc:"For a test, the test vend's id."`
	Slot      string     `json:"slot"`
	State     State      `json:"state" doc:"waiting, queued, sent, succeeded, failed, unknown or withdrawn."`
	Fault     string     `json:"fault,omitempty"`
	Order     ident.ID   `json:"order,omitzero" doc:"Absent for a test."`
	Test      bool       `json:"test"`
	QueuedAt  time.Time  `json:"queued_at"`
	SentAt    *time.Time `json:"sent_at,omitempty"`
	SettledAt *time.Time `json:"settled_at,omitempty"`

	turn int64
}

func recordOf(row db.Command) Record {
	return Record{
		ID: row.ID, Slot: row.SlotCode, State: State(row.State), Fault: row.Fault, Order: row.OrderID, Test: row.OrderID.IsZero(),
		QueuedAt: row.QueuedAt, SentAt: row.SentAt, SettledAt: row.SettledAt, turn: valueOr(row.Turn, 0),
	}
}

// CommandHistory lists a machine's commands, newest first. A page costs the same however many there are.
func (f *Fleet) CommandHistory(ctx context.Context, machine string, request page.Request) (page.Of[Record], error) {
	if err := registry.Require(ctx, f.pg, machine); err != nil {
		return page.Of[Record]{}, err
	}
	return page.Fetch(request, math.MaxInt64, func(r Record) int64 { return r.turn }, func(before, limit int64) ([]Record, error) {
		scope := access.ScopeOf(ctx)
		rows, err := f.q.CommandsOfMachine(ctx, f.pg, db.CommandsOfMachineParams{Machine: machine, Before: before, Routes: scope.Routes, Sites: scope.Sites, Page: limit})
		return each.Map(rows, recordOf), err
	})
}

// CommandRecord returns one command.
func (f *Fleet) CommandRecord(ctx context.Context, id ident.ID) (Record, error) {
	rows, err := f.q.CommandsByID(ctx, f.pg, []ident.ID{id})
	if err != nil {
		return Record{}, fmt.Errorf("read command %s: %w", id, err)
	}
	if len(rows) == 0 {
		return Record{}, refusal.New(refusal.NotFound, "command.not_found", "there is no command %s", id)
	}
	return recordOf(rows[0]), nil
}
