package device

import (
	"context"
	"math"
	"time"

	"vendloop/device/internal/db"
	"vendloop/platform/each"
	"vendloop/platform/ident"
	"vendloop/platform/page"
	"vendloop/platform/postgres"
)

// Milestone is a kind of entry in a machine's history.
type Milestone string

// The milestones.
const (
	milestoneInstalled    Milestone = "installed"
	milestoneMoved        Milestone = "moved"
	milestoneBoardSwapped Milestone = "board_swapped"
	milestoneRetired      Milestone = "retired"
	milestoneReinstated   Milestone = "reinstated"
	CredentialsIssued     Milestone = "credentials_issued"
	CredentialsRotated    Milestone = "credentials_rotated"
	CredentialsRevoked    Milestone = "credentials_revoked"
)

// Act is who does something to a machine, and what they say of it.
type Act struct{ By, Note string }

func (a Act) check() error { return ident.CheckOptionalText("note", a.Note) }

// Place is where a machine stands.
type Place struct {
	Site  string `json:"site"`
	Route string `json:"route"`
}

// LifeEntry is one entry of a machine's history.
type LifeEntry struct {
	At    time.Time `json:"at"`
	Kind  Milestone `json:"kind" doc:"installed, moved, board_swapped, retired, reinstated, credentials_issued, credentials_rotated or credentials_revoked."`
	Actor string    `json:"actor,omitempty" doc:"An API client, or user:NAME."`
	Note  string    `json:"note,omitempty"`
	Place
	From *Place `json:"from,omitempty" doc:"Where it stood before a move."`

	id int64
}

func lifeEntryOf(row db.MachineHistory) LifeEntry {
	entry := LifeEntry{At: row.At, Kind: Milestone(row.Kind), Actor: row.Actor, Note: row.Note, Place: Place{row.Site, row.Route}, id: row.ID}
	if entry.Kind == milestoneMoved {
		entry.From = &Place{row.FromSite, row.FromRoute}
	}
	return entry
}

// History lists what has happened to a machine, newest first.
func (l *Life) History(ctx context.Context, machine string, request page.Request) (page.Of[LifeEntry], error) {
	if _, err := l.fleet.Machine(ctx, machine); err != nil {
		return page.Of[LifeEntry]{}, err
	}
	return page.Fetch(request, math.MaxInt64, func(e LifeEntry) int64 { return e.id }, func(before, limit int64) ([]LifeEntry, error) {
		rows, err := l.q.MachineHistory(ctx, l.pg, machine, before, limit)
		return each.Map(rows, lifeEntryOf), err
	})
}

func (f *Fleet) chronicle(ctx context.Context, tx *postgres.Tx, kind Milestone, act Act, machines ...string) error {
	if len(machines) == 0 {
		return nil
	}
	return f.q.Chronicle(ctx, tx, string(kind), act.By, act.Note, machines)
}

// chronicleMoves notes those of the locked machines that are about to get another site or route.
func (f *Fleet) chronicleMoves(ctx context.Context, tx *postgres.Tx, act Act, to []Listing) error {
	ids, _, sites, routes := listingColumns(to)
	return f.q.ChronicleMoves(ctx, tx, db.ChronicleMovesParams{Actor: act.By, Note: act.Note, Ids: ids, Sites: sites, Routes: routes})
}
