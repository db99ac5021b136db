package device

import (
	"context"
	"fmt"
	"time"

	"vendloop/device/internal/db"
	"vendloop/platform/postgres"
)

const (
	tickEvery       = 200 * time.Millisecond
	machinesPerTick = 2000
	// After a restart or a broken link, machines get this long to resend their results before
	// silence is held against them.
	listenFirst = 3 * time.Second
	// A link that keeps breaking cannot put a refund off for longer than this.
	longestPatience = 10 * time.Minute
)

type timing struct {
	queue    time.Duration
	timeout  time.Duration
	validity time.Duration
	resend   time.Duration
}

func newTiming(config Config) timing {
	timeout := config.DispenseTimeout
	return timing{
		queue:   config.QueueTimeout,
		timeout: timeout,
		// A vend that starts at the last moment still ends before its money goes back.
		validity: timeout - min(config.VendMargin, timeout/2),
		resend:   min(max(timeout/10, 250*time.Millisecond), 5*time.Second),
	}
}

// sendNext gives each of the locked machines that is free its oldest queued command. With no link
// a command stays queued, so that it can still be withdrawn as certainly never sent.
func (f *Fleet) sendNext(ctx context.Context, tx *postgres.Tx, machines []string) error {
	if len(machines) == 0 || !f.link.up() {
		return nil
	}
	sent, err := f.q.SendNext(ctx, tx, f.timing.timeout, f.timing.validity, f.timing.resend, machines)
	if err != nil {
		return fmt.Errorf("mark commands sent: %w", err)
	}
	f.publishAfterCommit(tx, sent)
	return nil
}

// resend repeats the locked machines' commands that are due for it, or all of them at once.
func (f *Fleet) resend(ctx context.Context, tx *postgres.Tx, machines []string, atOnce bool) error {
	if len(machines) == 0 || !f.link.up() {
		return nil
	}
	due, err := f.q.Resend(ctx, tx, f.timing.resend, machines, atOnce)
	if err != nil {
		return fmt.Errorf("mark commands resent: %w", err)
	}
	f.publishAfterCommit(tx, due)
	return nil
}

// A command's row is its own outbox message: if this publish is lost, its resend falls due.
func (f *Fleet) publishAfterCommit(tx *postgres.Tx, commands []db.Command) {
	tx.AfterCommit(func(context.Context) {
		for _, c := range commands {
			send(f.link, c.MachineID, dispenseMessage{
				Type: "dispense", ID: c.ID, Slot: c.SlotCode, ExpiresAt: c.ExpiresAt.UTC().Truncate(time.Millisecond),
			})
		}
	})
}

// tick ends overdue commands, repeats unanswered ones and starts any that nothing else has.
func (f *Fleet) tick(ctx context.Context) error {
	machines, err := f.q.MachinesDue(ctx, f.pg, machinesPerTick, f.link.up())
	if err != nil || len(machines) == 0 {
		return err
	}
	return f.pg.Tx(ctx, func(tx *postgres.Tx) error {
		if err := f.q.LockMachines(ctx, tx, machines); err != nil {
			return err
		}
		if err := f.endOverdue(ctx, tx, machines); err != nil {
			return err
		}
		if err := f.resend(ctx, tx, machines, false); err != nil {
			return err
		}
		return f.sendNext(ctx, tx, machines)
	})
}

func (f *Fleet) endOverdue(ctx context.Context, tx *postgres.Tx, machines []string) error {
	ended, err := f.q.WithdrawOverdue(ctx, tx, machines)
	if err != nil {
		return fmt.Errorf("withdraw overdue commands: %w", err)
	}
	var patience time.Duration
	if time.Since(*f.link.upAt.Load()) < listenFirst {
		patience = longestPatience
	}
	silent, err := f.q.TimeOut(ctx, tx, machines, patience)
	if err != nil {
		return fmt.Errorf("time commands out: %w", err)
	}
	return f.announce(ctx, tx, append(ended, silent...))
}
