package device

import (
	"cmp"
	"context"
	"fmt"
	"sync"
	"time"

	"vendloop/device/credentials"
	"vendloop/device/internal/db"
	"vendloop/device/internal/registry"
	"vendloop/platform/access"
	"vendloop/platform/changeset"
	"vendloop/platform/each"
	"vendloop/platform/ident"
	"vendloop/platform/loop"
	"vendloop/platform/msg"
	"vendloop/platform/postgres"
	"vendloop/platform/refusal"
)

// Remainder is what one slot holds. It is an alias, so that stock can declare the same type.
type Remainder = struct {
	Slot, Product string
	Units         int64
}

// Stock is what a Lifecycle needs from package stock.
type Stock interface {
	// Remainders lists a machine's slots that are not empty.
	Remainders(ctx context.Context, machine string) ([]Remainder, error)
}

// Lifecycle installs, moves and retires machines, and changes their credentials with them.
type Lifecycle struct {
	fleet       *Fleet
	pg          *postgres.DB
	q           *db.Queries
	stock       Stock
	credentials *credentials.Service
	// Held from reading the retired machines until storing them, so that an older read never wins.
	reading sync.Mutex
}

// NewLifecycle returns a Lifecycle, and tells the fleet which machines are retired.
func NewLifecycle(ctx context.Context, fleet *Fleet, stock Stock, passwords *credentials.Service) (*Lifecycle, error) {
	l := &Lifecycle{fleet: fleet, pg: fleet.pg, q: fleet.q, stock: stock, credentials: passwords}
	_, err := l.readRetired(ctx)
	return l, err
}

// Run keeps retired machines out of service until ctx ends.
func (l *Lifecycle) Run(ctx context.Context) {
	loop.Loop{Name: "retired machines", Every: time.Second, Pass: l.sweepRetired}.Run(ctx, l.fleet.log)
}

// Commission is a machine that is ready for a board to connect.
type Commission struct {
	Machine Machine            `json:"machine"`
	Login   *credentials.Login `json:"credentials,omitempty" doc:"Absent while credentials are off."`
}

// Install issues a machine's first credentials, if they are on, and registers it if it is new.
// One that is registered already, as by a planogram, keeps what the profile leaves empty.
func (l *Lifecycle) Install(ctx context.Context, who Attribution, id string, profile Profile) (Commission, error) {
	return l.install(ctx, who, id, profile, func(tx *postgres.Tx) (Profile, error) {
		row, err := registry.Lock(ctx, tx, id)
		if err != nil {
			return profile, err
		}
		if !access.ScopeOf(ctx).Covers(row.Route, row.Site) {
			return profile, registry.NotFound(id)
		}
		return Profile{cmp.Or(profile.Name, row.Name), cmp.Or(profile.Site, row.Site), cmp.Or(profile.Route, row.Route), profile.Test || row.Test}, registry.LockInService(ctx, tx, id)
	})
}

// Add is Install for a machine that must be new, so that a mistyped id changes no other machine.
func (l *Lifecycle) Add(ctx context.Context, who Attribution, id string, profile Profile) (Commission, error) {
	return l.install(ctx, who, id, profile, func(*postgres.Tx) (Profile, error) {
		return profile, refusal.New(refusal.WrongState, "machine.exists", "machine %s is already registered; issue or rotate its credentials on its own page", id)
	})
}

// install calls ifRegistered for the profile of a machine that is not new.
func (l *Lifecycle) install(ctx context.Context, who Attribution, id string, profile Profile, ifRegistered func(*postgres.Tx) (Profile, error)) (Commission, error) {
	if err := profile.checkGiven(); err != nil {
		return Commission{}, err
	}
	return l.commission(ctx, who, id, func(tx *postgres.Tx) (db.Machine, error) {
		isNew, err := l.fleet.register(ctx, tx, who, []Listing{{id, profile.Name, profile.Site, profile.Route}})
		wanted := profile
		if err == nil && !isNew {
			wanted, err = ifRegistered(tx)
		}
		if err := cmp.Or(err, wanted.check()); err != nil {
			return db.Machine{}, err
		}
		if marked, err := l.q.MarkInstalled(ctx, tx, id); err != nil || marked == 0 {
			return db.Machine{}, cmp.Or(err, refusal.New(refusal.WrongState, "machine.installed", "machine %s is already installed; if its password was lost, rotate its credentials", id))
		}
		row, err := l.fleet.setProfile(ctx, tx, who, id, wanted, isNew)
		if err != nil || isNew {
			return row, err
		}
		return row, registry.AddHistory(ctx, tx, registry.Installed, who, id)
	})
}

// SwapBoard records that a machine has a new controller, and replaces its credentials if they are on. The sent command
// ends as unknown, and no earlier one is queried again, since the new board's journal is empty.
func (l *Lifecycle) SwapBoard(ctx context.Context, who Attribution, id string) (Commission, error) {
	return l.commission(ctx, who, id, func(tx *postgres.Tx) (db.Machine, error) {
		if err := registry.LockInService(ctx, tx, id); err != nil {
			return db.Machine{}, err
		}
		unanswered, err := l.q.EndSentCommand(ctx, tx, id)
		if err != nil {
			return db.Machine{}, err
		}
		if err := cmp.Or(l.fleet.addSettledMessages(ctx, tx, unanswered), l.q.StopAsking(ctx, tx, id), registry.AddHistory(ctx, tx, registry.BoardSwapped, who, id)); err != nil {
			return db.Machine{}, err
		}
		return l.q.MarkBoardSwapped(ctx, tx, id)
	})
}

// Reinstate puts a retired machine back into service, under new credentials if they are on.
func (l *Lifecycle) Reinstate(ctx context.Context, who Attribution, id string) (Commission, error) {
	return l.commission(ctx, who, id, func(tx *postgres.Tx) (db.Machine, error) {
		row, err := registry.Lock(ctx, tx, id)
		if err != nil || row.RetiredAt == nil {
			return row, cmp.Or(err, refusal.New(refusal.WrongState, "machine.not_retired", "machine %s is not retired; if its password was lost, rotate its credentials", msg.Machine(id)))
		}
		tx.AfterCommit(l.refreshRetired)
		if err := cmp.Or(registry.AddHistory(ctx, tx, registry.Reinstated, who, id), l.fleet.RepublishPlanograms(ctx, tx, id)); err != nil {
			return row, err
		}
		if row, err = l.q.MarkInService(ctx, tx, id); err != nil {
			return row, err
		}
		return row, l.fleet.checkCase(ctx, tx, nil, []string{id})
	})
}

// commission runs change, which must lock the machine, and issues new credentials in the same transaction.
func (l *Lifecycle) commission(ctx context.Context, who Attribution, id string, change func(*postgres.Tx) (db.Machine, error)) (Commission, error) {
	if err := cmp.Or(ident.CheckName("machine", id), who.Check()); err != nil {
		return Commission{}, err
	}
	var (
		row   db.Machine
		login *credentials.Login
	)
	if err := l.pg.Tx(ctx, func(tx *postgres.Tx) (err error) {
		if row, err = change(tx); err == nil {
			login, err = l.credentials.RotateLocked(ctx, tx, Attribution{By: who.By}, id)
		}
		return err
	}); err != nil {
		return Commission{}, err
	}
	if login != nil {
		login.Credential = l.credentials.AwaitBroker(ctx, login.Credential)
	}
	return Commission{l.fleet.viewOf(row), login}, nil
}

// Destination is where a machine moves to. A nil field stays as it is.
type Destination struct {
	Site  *string `json:"site,omitempty" doc:"Stays as it is if left out."`
	Route *string `json:"route,omitempty" doc:"Stays as it is if left out."`
}

// Relocate gives a machine another site, route or both.
func (l *Lifecycle) Relocate(ctx context.Context, who Attribution, id string, to Destination) (Machine, error) {
	if to == (Destination{}) {
		return Machine{}, refusal.New(refusal.Invalid, "machine.empty_move", "a move needs a site or a route")
	}
	site, route := *cmp.Or(to.Site, new("")), *cmp.Or(to.Route, new(""))
	if err := cmp.Or(who.Check(), ident.CheckOptionalText("site", site), ident.CheckOptionalText("route", route)); err != nil {
		return Machine{}, err
	}
	var row db.Machine
	err := l.pg.Tx(ctx, func(tx *postgres.Tx) (err error) {
		if row, err = registry.Lock(ctx, tx, id); err == nil {
			profile := Profile{Name: row.Name, Site: *cmp.Or(to.Site, &row.Site), Route: *cmp.Or(to.Route, &row.Route), Test: row.Test}
			row, err = l.fleet.setProfile(ctx, tx, who, id, profile, false)
		}
		return err
	})
	return l.fleet.viewOf(row), err
}

// Leftover is what one slot of a retired machine still holds.
type Leftover struct {
	Slot    string `json:"slot"`
	Product string `json:"product"`
	Units   int64  `json:"units" doc:"With those that were sold and had not dropped."`
}

// Retirement is a retired machine with its credentials and the stock left in it.
type Retirement struct {
	Machine    Machine                `json:"machine"`
	Credential credentials.Credential `json:"credentials"`
	Withdrawn  int                    `json:"withdrawn" doc:"Units that this request kept from being sent. Their buyers are refunded."`
	Stock      []Leftover             `json:"stock" nullable:"false" doc:"It stays on the books until its slots are counted."`
}

// Retire takes a machine out of service, revokes its credentials and withdraws its unsent commands.
// A repeat changes nothing.
func (l *Lifecycle) Retire(ctx context.Context, who Attribution, id string) (r Retirement, err error) {
	if err := who.Check(); err != nil {
		return r, err
	}
	var row db.Machine
	if err := l.pg.Tx(ctx, func(tx *postgres.Tx) (err error) {
		if row, err = registry.Lock(ctx, tx, id); err != nil || row.RetiredAt != nil {
			return err
		}
		tx.AfterCommit(l.refreshRetired)
		if row, err = l.q.MarkRetired(ctx, tx, id); err != nil {
			return err
		}
		if err := cmp.Or(registry.AddHistory(ctx, tx, registry.Retired, who, id), l.credentials.RevokeLocked(ctx, tx, Attribution{By: who.By}, id), l.fleet.RepublishPlanograms(ctx, tx, id)); err != nil {
			return err
		}
		r.Withdrawn, err = l.withdrawUnsent(ctx, tx, []string{id})
		return err
	}); err != nil {
		return r, err
	}
	changeset.Name(ctx, row.Name+" ("+id+")")
	left, err := l.stock.Remainders(ctx, id)
	if err != nil {
		return r, err
	}
	r.Machine, r.Stock = l.fleet.viewOf(row), append([]Leftover{}, each.Map(left, func(slot Remainder) Leftover { return Leftover(slot) })...)
	r.Credential, err = l.credentials.Get(ctx, id)
	r.Credential = l.credentials.AwaitBroker(ctx, r.Credential)
	return r, err
}

// readRetired tells the fleet which machines are retired, and returns those that have unsent commands.
func (l *Lifecycle) readRetired(ctx context.Context) (withUnsent []string, err error) {
	l.reading.Lock()
	defer l.reading.Unlock()
	rows, err := l.q.RetiredMachines(ctx, l.pg)
	if err != nil {
		return nil, fmt.Errorf("read the retired machines: %w", err)
	}
	retired := make(map[string]bool, len(rows))
	for _, row := range rows {
		if retired[row.ID] = true; row.HasUnsent {
			withUnsent = append(withUnsent, row.ID)
		}
	}
	l.fleet.presence.setRetired(retired)
	return withUnsent, nil
}

// refreshRetired applies a change on this replica without waiting for the next sweep.
func (l *Lifecycle) refreshRetired(ctx context.Context) {
	if _, err := l.readRetired(ctx); err != nil {
		l.fleet.log.Warn("a change to a machine's service waits for the next sweep", "error", err)
	}
}

// sweepRetired withdraws the units of orders that were paid after their machine retired.
func (l *Lifecycle) sweepRetired(ctx context.Context) error {
	withUnsent, err := l.readRetired(ctx)
	if err != nil {
		return err
	}
	_, err = l.fleet.changeEach(ctx, withUnsent, func(tx *postgres.Tx, machines []string) error {
		_, err := l.withdrawUnsent(ctx, tx, machines)
		return err
	})
	return err
}

func (l *Lifecycle) withdrawUnsent(ctx context.Context, tx *postgres.Tx, machines []string) (int, error) {
	withdrawn, err := l.q.WithdrawFromRetired(ctx, tx, machines)
	if err != nil {
		return 0, fmt.Errorf("withdraw a retired machine's commands: %w", err)
	}
	return len(withdrawn), l.fleet.addSettledMessages(ctx, tx, withdrawn)
}
