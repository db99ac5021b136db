// Package settings holds what operators change at run time. A change is in force on the replica
// that took it when Update returns, and on the others at their next Refresh.
package settings

import (
	"context"
	"encoding/json"
	"fmt"
	"sync"
	"sync/atomic"

	"vendloop/platform/postgres"
	"vendloop/platform/settings/internal/db"
)

// Store is a replica's copy of the settings.
type Store struct {
	pg      *postgres.DB
	current atomic.Pointer[Values]
	// Held from read to swap, so that a slow refresh cannot undo a later update.
	loading sync.Mutex
}

// Load reads the settings.
func Load(ctx context.Context, pg *postgres.DB) (*Store, error) {
	s := &Store{pg: pg}
	return s, s.Refresh(ctx)
}

// Now returns the settings in force, which the caller must not change.
func (s *Store) Now() *Values { return s.current.Load() }

// Refresh picks up other replicas' changes.
func (s *Store) Refresh(ctx context.Context) error {
	return s.load(func() (db.Setting, error) { return db.New().Read(ctx, s.pg) })
}

// Update applies all of a patch or none of it.
func (s *Store) Update(ctx context.Context, patch Patch) error {
	if err := patch.check(); err != nil {
		return err
	}
	encoded, err := json.Marshal(patch)
	if err != nil {
		return err
	}
	return s.load(func() (db.Setting, error) { return db.New().Merge(ctx, s.pg, encoded) })
}

func (s *Store) load(read func() (db.Setting, error)) error {
	s.loading.Lock()
	defer s.loading.Unlock()
	row, err := read()
	if err != nil {
		return fmt.Errorf("load settings: %w", err)
	}
	values := defaults()
	values.ModeSwitches = row.ModeSwitches
	if err := json.Unmarshal(row.Overrides, &values); err != nil {
		return fmt.Errorf("decode settings: %w", err)
	}
	s.current.Store(&values)
	return nil
}
