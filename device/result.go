package device

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	"vendloop/device/internal/db"
	"vendloop/device/sales"
	"vendloop/platform/each"
	"vendloop/platform/ident"
	"vendloop/platform/postgres"
)

const (
	// Past this, events are dropped unacknowledged, and their machines resend them.
	maxWaitingEvents = 16_384
	maxBlockedEvents = 1024
	eventBatch       = 256
	storeTimeout     = 10 * time.Second
	// How long a machine's next command waits for a failure to be booked, which may disable the slot and
	// withdraw that command. Booking ends the pause early.
	pauseAfterFailure = 5 * time.Second
)

type event struct {
	machine string
	eventMessage
}

var stateAfter = map[string]State{"success": Succeeded, "failure": Failed, "unknown": Unknown}

// receive must not block, since no other message is read meanwhile.
func (f *Fleet) receive(e event) { offer(f.events, e) }

func offer(queue chan<- event, e event) {
	select {
	case queue <- e:
	default:
	}
}

func (f *Fleet) storeEvents(ctx context.Context, queue <-chan event, lockTimeout time.Duration) {
	for {
		select {
		case <-ctx.Done():
			return
		case first := <-queue:
			batch := []event{first}
			for len(batch) < eventBatch && len(queue) > 0 {
				batch = append(batch, <-queue)
			}
			if err := f.store(ctx, batch, lockTimeout); err != nil && ctx.Err() == nil {
				f.link.receivingSince.Store(new(time.Now()))
				f.link.logLimiter.Do(func() { f.log.Warn("could not store events; machines will resend them", "error", err) })
			}
		}
	}
}

// store commits events, and only then acknowledges them. An event that cannot be stored blocks no
// other. One whose machine is locked is retried from blockedEvents.
func (f *Fleet) store(ctx context.Context, events []event, lockTimeout time.Duration) error {
	ctx, cancel := context.WithTimeout(postgres.WithLockTimeout(ctx, lockTimeout), storeTimeout)
	defer cancel()
	return postgres.IsolateBy(ctx, events, func(e event) string { return e.machine }, f.storeBatch, func(e event, err error) error {
		if e.Type == "result" {
			f.presence.restartGrace(e.machine) // the machine did answer
		}
		if postgres.LockTimedOut(err) {
			offer(f.blockedEvents, e)
			return nil
		}
		f.link.logLimiter.Do(func() {
			f.log.Warn("could not store an event; its machine will resend it", "machine", e.machine, "id", ident.Printable(e.ID), "error", err)
		})
		return nil
	})
}

func (f *Fleet) storeBatch(ctx context.Context, events []event) error {
	return TopicSettled.AddFrom(ctx, f.outbox, func(tx *postgres.Tx) ([]Settled, error) { return f.applyEvents(ctx, tx, events) })
}

func (f *Fleet) applyEvents(ctx context.Context, tx *postgres.Tx, events []event) ([]Settled, error) {
	machines := each.Distinct(events, func(e event) string { return e.machine })
	tx.ReusePlans()
	if err := f.q.LockMachines(ctx, tx.Later(), machines); err != nil {
		return nil, err
	}
	rows, err := f.q.CommandsByID(ctx, tx, each.Map(events, event.command))
	if err != nil {
		return nil, err
	}
	commands := each.Index(rows, func(c db.Command) ident.ID { return c.ID })
	clocks, err := f.clocks(ctx, tx, each.Distinct(slices.DeleteFunc(slices.Clone(events), event.needsNoClock), func(e event) string { return e.machine }))
	if err != nil {
		return nil, err
	}
	changed, strays := map[ident.ID]db.Command{}, map[string]ident.ID{}
	var (
		sold     []event
		answered []db.Command
	)
	for _, e := range events {
		if e.tender() != "" {
			sold = append(sold, e)
			continue
		}
		if e.Type == "select" || e.Type == "deselect" {
			if err := f.takeSelection(ctx, tx, e, clocks); err != nil {
				return nil, fmt.Errorf("take a selection: %w", err)
			}
			continue
		}
		command := commands[e.command()]
		next, refusal := e.transition(command)
		if e.Type == "pickup" {
			if refusal, err = f.pickUp(ctx, tx, e, clocks[e.machine]); err != nil {
				return nil, fmt.Errorf("take a pickup code: %w", err)
			}
		}
		if next != "" || command.Fault == faultSilence && e.Type == "result" && refusal == "" {
			answered = append(answered, command)
		}
		// A machine that has stopped waiting for a selection says expired too, whatever its clock shows.
		if next == Failed && e.Fault == FaultExpired && command.WantedUntil == nil && !f.presence.isSelectionOnly(e.machine) {
			if err := f.adjustLead(ctx, tx, command, clocks[e.machine]); err != nil {
				return nil, err
			}
		}
		if next != "" {
			command.State, command.Fault, command.EndedAt = string(next), ident.Printable(e.Fault), nil
			if next != Unknown { // an unknown result may carry the time of the restart after a power cut
				command.EndedAt = new(clocks[e.machine].vendEnd(command, e.OccurredAt))
			}
			commands[command.ID], changed[command.ID] = command, command
		}
		if refusal == refusedCommand && stateAfter[e.Outcome] == Succeeded && !e.command().IsZero() {
			strays[e.machine] = e.command()
		}
		f.acknowledge(tx, e, refusal)
	}
	if err := f.recordStrayVends(ctx, tx, strays); err != nil {
		return nil, fmt.Errorf("note stray vends: %w", err)
	}
	if err := f.storeCashSales(ctx, tx, sold, clocks); err != nil {
		return nil, fmt.Errorf("store cash sales: %w", err)
	}
	settled := slices.Collect(maps.Values(changed))
	if err := f.storeResults(ctx, tx, settled); err != nil {
		return nil, fmt.Errorf("store results: %w", err)
	}
	if err := f.recordAnswers(ctx, tx, answered); err != nil {
		return nil, fmt.Errorf("note answers: %w", err)
	}
	return f.settledMessages(tx, settled), f.sendNext(ctx, tx, machines)
}

// storeCashSales stores the events' sales, and acknowledges each after the commit. Their machines are locked.
func (f *Fleet) storeCashSales(ctx context.Context, tx *postgres.Tx, events []event, clocks map[string]clock) error {
	var reports []sales.Report
	for _, e := range events {
		switch clock, registered := clocks[e.machine]; {
		case !sales.Valid(e.Slot, e.soldItem(), e.Amount):
			f.acknowledge(tx, e, refusedSale)
		case registered: // an unregistered machine gets no ack, and so keeps resending the sale
			at := e.OccurredAt.Truncate(time.Microsecond)
			reports = append(reports, sales.Report{
				Machine: e.machine, EventID: e.ID, Tender: e.tender(), Slot: e.Slot, Item: e.soldItem(), Amount: *e.Amount, Counter: e.Counter, ReportedAt: at, When: clock.date(at), Board: clock.board,
			})
			f.acknowledge(tx, e, "")
		}
	}
	if err := f.findSlots(ctx, tx, reports); err != nil {
		return err
	}
	return f.sales.Record(ctx, tx, reports)
}

// acknowledge answers an event once tx has committed.
func (f *Fleet) acknowledge(tx *postgres.Tx, e event, refusal string) {
	tx.AfterCommit(func(context.Context) { send(f.link, e.machine, ackMessage{Type: "ack", ID: e.ID, Error: refusal}) })
}

// tender is empty unless the event is a sale that the machine made by itself.
func (e event) tender() sales.Tender {
	switch e.Type {
	case "cash_sale":
		return sales.Cash
	case "card_sale":
		return sales.Card
	default:
		return ""
	}
}

// needsNoClock reports whether an event can be stored with no knowledge of its machine's clock.
func (e event) needsNoClock() bool {
	return e.Type == "result" && e.OccurredAt.IsZero() && e.Fault != FaultExpired
}

// command returns the event's id as a command's id, or zero if it is not one.
func (e event) command() ident.ID {
	id, err := ident.Parse(e.ID)
	if err != nil {
		return ident.ID{}
	}
	return id
}

// transition returns the state that an event moves its command to, or why it is refused. A repeat returns neither.
func (e event) transition(command db.Command) (next State, refusal string) {
	next, valid := stateAfter[e.Outcome]
	switch now := State(command.State); {
	case e.Type != "result":
		return "", refusedType
	case !valid:
		return "", refusedOutcome
	case command.MachineID != e.machine || now == Waiting || now == Queued && !command.Doubted || now == Withdrawn:
		return "", refusedCommand
	case now == Sent || now == Queued || now == Unknown && next != Unknown:
		return next, ""
	case now == next || next == Unknown:
		return "", ""
	default:
		return "", refusedConflict
	}
}

func (f *Fleet) storeResults(ctx context.Context, tx *postgres.Tx, commands []db.Command) error {
	if len(commands) == 0 {
		return nil
	}
	var (
		ids                    []ident.ID
		states, faults, failed []string
		endedAts               []time.Time
	)
	for _, c := range commands {
		ids, states, faults = append(ids, c.ID), append(states, c.State), append(faults, c.Fault)
		endedAts = append(endedAts, valueOr(c.EndedAt, time.Time{}))
		if State(c.State) == Failed {
			failed = append(failed, c.MachineID)
		}
	}
	if err := f.q.StoreResults(ctx, tx.Later(), ids, states, faults, endedAts); err != nil {
		return err
	}
	if len(failed) == 0 {
		return nil
	}
	return f.q.Pause(ctx, tx, pauseAfterFailure, failed)
}
