package report

import (
	"context"
	"time"

	"vendloop/platform/page"
)

// Condition narrows the fleet to the machines that have one thing wrong.
type Condition string

// The conditions.
const (
	Offline Condition = "offline"
	// Faulty has a slot that is protected, or disabled by faults or as empty.
	Faulty Condition = "faulty"
	// Low has less than 40% of its par.
	Low Condition = "low"
)

// FleetFilter chooses machines. Whatever is empty chooses all.
type FleetFilter struct {
	Search string    `query:"search" doc:"Part of an id, name or site, in any letter case."`
	Route  string    `query:"route"`
	Site   string    `query:"site"`
	Only   Condition `query:"only" doc:"offline, faulty or low."`
}

// Machine is one line of the fleet's list.
type Machine struct {
	ID          string    `json:"id"`
	Name        string    `json:"name"`
	Site        string    `json:"site"`
	Route       string    `json:"route"`
	Online      bool      `json:"online"`
	Since       time.Time `json:"since,omitzero" doc:"When it last went online or offline."`
	Slots       int64     `json:"slots"`
	FaultySlots int64     `json:"faulty_slots"`
	Stock       int64     `json:"stock" doc:"Unsold units, each slot's up to its par."`
	Par         int64     `json:"par"`
	Fill        int64     `json:"fill" doc:"stock as a percentage of par; 100 if par is 0."`
	Low         bool      `json:"low"`
	LastSale    time.Time `json:"last_sale,omitzero"`
}

// Group is a route or a site.
type Group struct {
	Name     string `json:"name" doc:"Empty for the machines that have none."`
	Machines int64  `json:"machines"`
	Online   int64  `json:"online"`
}

// Machines lists the fleet by id.
func (s *Service) Machines(ctx context.Context, filter FleetFilter, request page.Request) (page.Of[Machine], error) {
	return page.Of[Machine]{}, nil
}

// Routes lists the routes by name.
func (s *Service) Routes(ctx context.Context) ([]Group, error) { return nil, nil }

// Sites lists the sites by name.
func (s *Service) Sites(ctx context.Context) ([]Group, error) { return nil, nil }
