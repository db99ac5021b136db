package device

import (
	"context"
	"fmt"
	"slices"
	"time"

	"vendloop/device/internal/db"
	"vendloop/outbox"
	"vendloop/platform/each"
	"vendloop/platform/ident"
	"vendloop/platform/postgres"
)

// State is where a command stands.
type State string

// The states of a command.
const (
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
	Order   ident.ID
	Machine string
	Slot    string
	// The rest is read, never given.
	State     State
	Fault     string
	SettledAt time.Time
}

// TopicSettled tells that a command has an outcome, or a better one than unknown.
const TopicSettled outbox.Topic[Settled] = "device.settled"

// Settled is a message on TopicSettled.
type Settled struct {
	Command ident.ID `json:"command"`
	Order   ident.ID `json:"order"`
	State   State    `json:"state"`
}

// Key implements outbox.Message.
func (s Settled) Key() string { return s.Command.String() + ":" + string(s.State) }

func (f *Fleet) announce(ctx context.Context, tx *postgres.Tx, settled []db.Command) error {
	tx.AfterCommit(func(context.Context) {
		for _, c := range settled {
			f.outcomes.WithLabelValues(c.State).Inc()
		}
	})
	return TopicSettled.Add(ctx, f.outbox, tx, each.Map(settled, func(c db.Command) Settled {
		return Settled{Command: c.ID, Order: c.OrderID, State: State(c.State)}
	})...)
}

// Commands returns the commands as they stand now.
func (f *Fleet) Commands(ctx context.Context, tx *postgres.Tx, ids []ident.ID) ([]Command, error) {
	rows, err := f.q.CommandsByID(ctx, tx, ids)
	return each.Map(rows, func(row db.Command) Command {
		c := Command{ID: row.ID, Order: row.OrderID, Machine: row.MachineID, Slot: row.SlotCode, State: State(row.State), Fault: row.Fault}
		if row.SettledAt != nil {
			c.SettledAt = *row.SettledAt
		}
		return c
	}), err
}

// Enqueue queues commands in the order given, and sends those whose machines are free.
func (f *Fleet) Enqueue(ctx context.Context, tx *postgres.Tx, commands []Command) error {
	if len(commands) == 0 {
		return nil
	}
	insert := db.InsertCommandsParams{Patience: f.timing.queue}
	for _, c := range commands {
		insert.Ids, insert.Orders = append(insert.Ids, c.ID), append(insert.Orders, c.Order)
		insert.Machines, insert.Slots = append(insert.Machines, c.Machine), append(insert.Slots, c.Slot)
	}
	if err := f.q.LockMachines(ctx, tx, insert.Machines); err != nil {
		return fmt.Errorf("lock machines: %w", err)
	}
	if err := f.q.InsertCommands(ctx, tx, insert); err != nil {
		return fmt.Errorf("queue commands: %w", err)
	}
	return f.sendNext(ctx, tx, insert.Machines)
}

// Allowance is how many more units a slot can drop.
type Allowance struct {
	Machine string
	Slot    string
	Units   int64
}

// Revise withdraws the newest queued commands beyond each allowance. It then lets the machines
// in resume, which have waited since a failure, carry on.
func (f *Fleet) Revise(ctx context.Context, tx *postgres.Tx, allowances []Allowance, resume []string) error {
	machines := slices.Concat(resume, each.Map(allowances, func(a Allowance) string { return a.Machine }))
	if len(machines) == 0 {
		return nil
	}
	if err := f.q.LockMachines(ctx, tx, machines); err != nil {
		return fmt.Errorf("lock machines: %w", err)
	}
	var withdrawn []db.Command
	for _, a := range allowances {
		rows, err := f.q.WithdrawBeyond(ctx, tx, a.Machine, a.Slot, a.Units)
		if err != nil {
			return fmt.Errorf("withdraw commands for %s/%s: %w", a.Machine, a.Slot, err)
		}
		withdrawn = append(withdrawn, rows...)
	}
	if err := f.announce(ctx, tx, withdrawn); err != nil {
		return err
	}
	if err := f.q.Unpause(ctx, tx, resume); err != nil {
		return err
	}
	return f.sendNext(ctx, tx, resume)
}
