package device

import (
	"context"
	"fmt"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"vendloop/device/internal/db"
	"vendloop/platform/each"
	"vendloop/platform/postgres"
)

const (
	tickEvery = 500 * time.Millisecond
	// While commands are waiting for the tick. It is short enough to use the whole rate limit.
	busyTickEvery   = 200 * time.Millisecond
	machinesPerTick = 2000
	// A longer gap between two ticks means an outage.
	tickGap = 4 * tickEvery
)

type timing struct {
	queue    time.Duration
	timeout  time.Duration
	validity time.Duration
	resend   time.Duration
	silence  time.Duration
	redial   time.Duration

	pickup, backorder time.Duration
}

func newTiming(config Config) timing {
	timeout := config.DispenseTimeout
	return timing{
		queue: config.QueueTimeout, pickup: config.PickupTTL, backorder: config.BackorderTTL,
		timeout: timeout, silence: max(config.SilenceLimit, timeout), redial: config.RedialGrace,
		// A vend that starts just before its command expires still ends before the refund.
		validity: timeout - min(config.VendMargin, timeout/2),
		resend:   min(max(timeout/10, 250*time.Millisecond), 5*time.Second),
	}
}

// sendNext sends each free machine its oldest queued command. The machines are locked.
func (f *Fleet) sendNext(ctx context.Context, tx *postgres.Tx, machines []string) error {
	if f.throttled.Load() {
		return nil
	}
	_, err := f.sendOldest(ctx, tx, machines)
	return err
}

func (f *Fleet) sendOldest(ctx context.Context, tx *postgres.Tx, machines []string) (limited bool, err error) {
	return f.publish(ctx, tx, len(machines), f.firstSends, func(limit int64) ([]db.Command, error) {
		return f.q.SendNext(ctx, tx, db.SendNextParams{
			Machines: machines, MaxCommands: limit, Timeout: f.timing.timeout, Validity: f.timing.validity, ResendAfter: f.timing.resend,
		})
	})
}

// resend repeats the locked machines' unanswered commands: those that are due, or all of them if atOnce is set.
func (f *Fleet) resend(ctx context.Context, tx *postgres.Tx, machines []string, atOnce bool) error {
	_, err := f.publish(ctx, tx, len(machines), f.resends, func(limit int64) ([]db.Command, error) {
		return f.q.Resend(ctx, tx, f.timing.resend, machines, atOnce, limit)
	})
	return err
}

// publish calls mark to choose as many commands as the rate limit allows, and publishes them after the commit. A command needs
// no outbox message: if the publish is lost, its resend falls due. With no link, or over the limit, a command stays queued and
// can still be withdrawn as never sent.
func (f *Fleet) publish(
	ctx context.Context, tx *postgres.Tx, machines int, count prometheus.Counter, mark func(limit int64) ([]db.Command, error),
) (limited bool, err error) {
	if machines == 0 || !f.link.carriesCommands() {
		return false, nil
	}
	cfg := f.settings.Current()
	limit, used := f.pacer.Take(cfg.SharedRate(cfg.CommandsPerSecond), int64(machines))
	commands, err := mark(limit)
	used(int64(len(commands)))
	if err != nil {
		return false, fmt.Errorf("mark commands sent: %w", err)
	}
	if limited = int64(len(commands)) == limit && len(commands) < machines; limited {
		f.throttled.Store(true)
		f.nextTick.WakeIn(busyTickEvery)
	}
	if len(commands) == 0 {
		return limited, nil
	}
	readClocks := postgres.Prefetch(ctx, tx, func(q postgres.Querier) ([]db.ClocksRow, error) {
		return f.q.Clocks(ctx, q, each.Map(commands, func(c db.Command) string { return c.MachineID }))
	})
	tx.AfterCommit(func(context.Context) {
		rows, _ := readClocks() // they came before the commit did
		clocks := clocksOf(rows)
		count.Add(float64(len(commands)))
		f.published.Add(int64(len(commands)))
		for _, c := range commands {
			send(f.link, c.MachineID, dispenseMessage{
				Type: "dispense", ID: c.ID, Slot: c.SlotCode, ExpiresAt: clocks[c.MachineID].expiry(c), orderFields: orderFieldsOf(c.OrderID),
			})
		}
	})
	return limited, nil
}

// tick ends overdue commands, resends unanswered ones, and sends any that no other transaction has.
func (f *Fleet) tick(ctx context.Context) error {
	machines, err := f.q.MachinesDue(ctx, f.pg, f.link.carriesCommands(), machinesPerTick)
	if err == nil {
		f.detectTickGap()
	}
	if err != nil || len(machines) == 0 {
		f.throttled.Store(false)
		return err
	}
	f.nextTick.WakeIn(busyTickEvery)
	throttled := false
	left, err := f.changeEach(ctx, machines, func(tx *postgres.Tx, machines []string) error {
		if err := f.endOverdue(ctx, tx, machines); err != nil {
			return err
		}
		// New commands go first, or resends to machines that never answer could use up the rate limit.
		limited, err := f.sendOldest(ctx, tx, machines)
		if err != nil {
			return err
		}
		err = f.resend(ctx, tx, machines, false)
		throttled = throttled || limited
		f.throttled.Store(throttled)
		return err
	})
	for _, machine := range left {
		f.presence.restartGrace(machine) // its result may be waiting for the same lock, on any replica
	}
	return err
}

// detectTickGap restarts the redial grace after a gap between ticks, in which results may have been dropped.
func (f *Fleet) detectTickGap() {
	if time.Since(f.tickedAt) > tickGap {
		f.link.receivingSince.Store(new(time.Now()))
	}
	f.tickedAt = time.Now()
}

func (f *Fleet) endOverdue(ctx context.Context, tx *postgres.Tx, machines []string) error {
	f.detectTickGap()
	if err := f.q.RequeueDoubted(ctx, tx, doubtTimeout, machines); err != nil {
		return fmt.Errorf("put doubted commands back: %w", err)
	}
	ended, err := f.q.WithdrawOverdue(ctx, tx, machines)
	if err != nil {
		return fmt.Errorf("withdraw overdue commands: %w", err)
	}
	silent, err := f.timeOut(ctx, tx, machines)
	if err != nil {
		return fmt.Errorf("time commands out: %w", err)
	}
	return f.addSettledMessages(ctx, tx, append(ended, silent...))
}
