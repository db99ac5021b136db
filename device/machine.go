package device

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/jackc/pgx/v5"

	"vendloop/device/internal/db"
	"vendloop/device/internal/registry"
	"vendloop/platform/access"
	"vendloop/platform/changeset"
	"vendloop/platform/each"
	"vendloop/platform/ident"
	"vendloop/platform/page"
	"vendloop/platform/postgres"
)

// Profile is what an operator says about a machine.
type Profile struct {
	Name  string `json:"name"`
	Site  string `json:"site" required:"false" doc:"Where it stands."`
	Route string `json:"route" required:"false" doc:"The round on which it is refilled."`
	Test  bool   `json:"test" required:"false" doc:"Lets the sandbox pay here while a real provider is on."`
}

// Machine is a registered machine.
type Machine struct {
	ID string `json:"id"`
	Profile
	Online       bool       `json:"online"`
	PresenceAt   *time.Time `json:"presence_at,omitempty" doc:"When online last changed."`
	Observed     bool       `json:"observed,omitempty" doc:"It has never connected, and is known from imports or audits."`
	Unresponsive string     `json:"unresponsive,omitempty" doc:"Why it takes only pickup orders, though it is online: no_answer or no_heartbeat."`

	SelectionOnly bool `json:"selection_only,omitempty" doc:"It has said that it vends only what is pressed on it, so it takes no other order and no test vend."`

	Retired        bool       `json:"retired" doc:"A retired machine takes no orders, and is never online."`
	RetiredAt      *time.Time `json:"retired_at,omitempty"`
	BoardSwappedAt *time.Time `json:"board_swapped_at,omitempty"`
}

func (f *Fleet) viewOf(row db.Machine) Machine {
	return Machine{
		ID: row.ID, Profile: Profile{Name: row.Name, Site: row.Site, Route: row.Route, Test: row.Test},
		Online: f.presence.isOnline(row.ID), PresenceAt: row.PresenceAt, Unresponsive: (*f.unresponsive.Load())[row.ID],
		SelectionOnly: f.presence.isSelectionOnly(row.ID),
		Retired:       row.RetiredAt != nil, RetiredAt: row.RetiredAt, BoardSwappedAt: row.BoardSwappedAt,
	}
}

func (p Profile) check() error { return cmp.Or(ident.CheckText("name", p.Name), p.checkGiven()) }

// checkGiven allows an empty name.
func (p Profile) checkGiven() error {
	return cmp.Or(ident.CheckOptionalText("name", p.Name), ident.CheckOptionalText("site", p.Site), ident.CheckOptionalText("route", p.Route))
}

// PutMachine registers a machine or replaces its profile. The history entry names ctx's actor.
func (f *Fleet) PutMachine(ctx context.Context, id string, profile Profile) (Machine, error) {
	if err := cmp.Or(ident.CheckName("machine", id), profile.check()); err != nil {
		return Machine{}, err
	}
	var row db.Machine
	who := Attribution{By: access.ActorOf(ctx)}
	err := f.pg.Tx(ctx, func(tx *postgres.Tx) error {
		isNew, err := f.register(ctx, tx, who, []Listing{{id, profile.Name, profile.Site, profile.Route}})
		if err == nil {
			row, err = f.setProfile(ctx, tx, who, id, profile, isNew)
		}
		return err
	})
	return f.viewOf(row), err
}

func (f *Fleet) setProfile(ctx context.Context, tx *postgres.Tx, who Attribution, id string, p Profile, isNew bool) (db.Machine, error) {
	row, err := registry.Lock(ctx, tx, id)
	if err != nil {
		return db.Machine{}, err
	}
	if err := f.checkMove(ctx, tx, row, p, isNew); err != nil {
		return db.Machine{}, err
	}
	var before *Profile
	if !isNew {
		before = new(f.viewOf(row).Profile)
	}
	if err := changeset.Note(ctx, p.Name+" ("+id+")", before, &p); err != nil {
		return db.Machine{}, err
	}
	if err := f.addMovesToHistory(ctx, tx, who, []Listing{{id, p.Name, p.Site, p.Route}}); err != nil {
		return db.Machine{}, err
	}
	row, err = f.q.SetProfile(ctx, tx, db.SetProfileParams{ID: id, Name: p.Name, Site: p.Site, Route: p.Route, Test: p.Test})
	switch ids := []string{id}; {
	case err == nil && isNew:
		err = f.checkCase(ctx, tx, ids, ids)
	case err == nil && p.Route != before.Route:
		err = f.checkCase(ctx, tx, nil, ids)
	}
	return row, err
}

// Machine returns one machine of ctx's scope.
func (f *Fleet) Machine(ctx context.Context, id string) (Machine, error) {
	row, err := registry.GetInScope(ctx, f.pg, id)
	if err != nil {
		return Machine{}, err
	}
	views, err := f.viewsOf(ctx, row)
	return views[0], err
}

// ProfileOf reads a machine's profile inside a transaction.
func (f *Fleet) ProfileOf(ctx context.Context, tx *postgres.Tx, id string) (Profile, error) {
	row, err := registry.Get(ctx, tx, id)
	return f.viewOf(row).Profile, err
}

// TestMachines returns those of the machines that are marked for tests.
func (f *Fleet) TestMachines(ctx context.Context, tx *postgres.Tx, ids ...string) ([]string, error) {
	return f.q.TestMachines(ctx, tx, ids)
}

// Filter narrows a list of machines. An empty field matches all.
type Filter struct {
	Site  string `query:"site"`
	Route string `query:"route"`
}

// Machines lists machines by id.
func (f *Fleet) Machines(ctx context.Context, filter Filter, request page.Request) (page.Of[Machine], error) {
	if err := cmp.Or(ident.CheckOptionalText("site", filter.Site), ident.CheckOptionalText("route", filter.Route)); err != nil {
		return page.Of[Machine]{}, err
	}
	return page.Fetch(request, "", func(m Machine) string { return m.ID }, func(after string, limit int64) ([]Machine, error) {
		scope := access.ScopeOf(ctx)
		rows, err := f.q.ListMachines(ctx, f.pg, db.ListMachinesParams{
			After: after, Site: filter.Site, Route: filter.Route, Routes: scope.Routes, Sites: scope.Sites, Page: limit,
		})
		if err != nil {
			return nil, err
		}
		return f.viewsOf(ctx, rows...)
	})
}

// viewsOf is viewOf with Observed, which takes a query only for a machine that has never connected.
func (f *Fleet) viewsOf(ctx context.Context, rows ...db.Machine) (views []Machine, err error) {
	var observed []string
	if slices.ContainsFunc(rows, func(row db.Machine) bool { return row.PresenceAt == nil && !row.Online }) {
		observed, err = f.q.ObservedMachines(ctx, f.pg, each.Map(rows, func(row db.Machine) string { return row.ID }))
	}
	return each.Map(rows, func(row db.Machine) Machine {
		view := f.viewOf(row)
		view.Observed = !view.Online && slices.Contains(observed, row.ID)
		return view
	}), err
}

// MachinesAt returns the ids of the machines at a site and on a route. An empty site or route matches all.
func (f *Fleet) MachinesAt(ctx context.Context, site, route string) ([]string, error) {
	return f.q.MachinesAt(ctx, f.pg, site, route)
}

// Listing is a machine's id and profile, for imports. It is an alias, so that stock can declare the same type.
type Listing = struct{ ID, Name, Site, Route string }

// Listings returns every machine, by id.
func (f *Fleet) Listings(ctx context.Context, tx pgx.Tx) ([]Listing, error) {
	rows, err := f.q.AllListings(ctx, tx)
	return each.Map(rows, func(row db.AllListingsRow) Listing { return Listing(row) }), err
}

// RetiredMachines returns the ids of the retired machines, sorted.
func RetiredMachines(ctx context.Context, tx postgres.Querier) ([]string, error) {
	return db.New().RetiredIDs(ctx, tx)
}

// Register adds machines, and reports whether all were new. The caller has validated their ids and texts, and ends with Relist.
func (f *Fleet) Register(ctx context.Context, tx *postgres.Tx, machines []Listing) (bool, error) {
	return f.register(ctx, tx, Attribution{By: access.ActorOf(ctx)}, machines)
}

func (f *Fleet) register(ctx context.Context, tx *postgres.Tx, who Attribution, machines []Listing) (bool, error) {
	ids, names, sites, routes := listingColumns(machines)
	added, err := f.q.AddMachines(ctx, tx, ids, names, sites, routes)
	if err != nil {
		return false, err
	}
	// They may have sent a status before they were registered.
	tx.AfterCommit(func(context.Context) { f.presence.markDirty(ids, nil) })
	return len(added) == len(machines), registry.AddHistory(ctx, tx, registry.Installed, who, added...)
}

// Relist changes machines' listings if they still equal before, which is sorted by id, and reports whether they did.
// It refuses a clash of case among them, the machines that tx has registered, and the rest of the fleet.
func (f *Fleet) Relist(ctx context.Context, tx *postgres.Tx, registered, before, after []Listing) (bool, error) {
	ids, names, sites, routes := listingColumns(after)
	rows, err := f.q.LockListings(ctx, tx, ids)
	if err != nil || !slices.EqualFunc(rows, before, func(row db.LockListingsRow, was Listing) bool { return Listing(row) == was }) {
		return false, err
	}
	if err := f.addMovesToHistory(ctx, tx, Attribution{By: access.ActorOf(ctx)}, after); err != nil {
		return false, err
	}
	if err := f.q.UpdateListings(ctx, tx, ids, names, sites, routes); err != nil {
		return false, err
	}
	added := each.Map(registered, func(m Listing) string { return m.ID })
	joined := slices.Clone(added)
	for i, m := range after {
		if m.Route != before[i].Route {
			joined = append(joined, m.ID)
		}
	}
	return true, f.checkCase(ctx, tx, added, joined)
}

func listingColumns(machines []Listing) (ids, names, sites, routes []string) {
	for _, m := range machines {
		ids, names, sites, routes = append(ids, m.ID), append(names, m.Name), append(sites, m.Site), append(routes, m.Route)
	}
	return ids, names, sites, routes
}
