package order

import (
	"context"
	"encoding/json"
	"errors"
	"time"

	"vendloop/platform/access"
	"vendloop/platform/each"
	"vendloop/platform/refusal"
	"vendloop/platform/settings"
	"vendloop/stock"
)

// A second try follows loading a slot, and a third forgetting an order that was lost.
const maxPlacementTries = 3

var errUndecided = refusal.New(refusal.Busy, "the order could not be decided; try again shortly with the same key")

// placement is one try at placing an order. Redis and Admit both answer in its Attempt.
type placement struct {
	draft
	attempt stock.Attempt
}

// Place accepts an order or refuses it. A retry under the same key gets the first order as it
// stands now, and a refusal does not use the key up.
func (s *Service) Place(ctx context.Context, caller access.Caller, key string, request Request) (Order, error) {
	d, err := s.newDraft(caller, key, request)
	if err != nil {
		return Order{}, err
	}
	claim, in := d.claim(), s.settings.Now()
	fallingBack := in.StockMode != settings.Sync && !s.route.isWarm(in)
	if err := s.limits.take(time.Now(), in, fallingBack, claim.Refs()); err != nil {
		return Order{}, err
	}
	note, err := json.Marshal(d)
	if err != nil {
		return Order{}, err
	}
	for range maxPlacementTries {
		p := &placement{d, stock.Attempt{Claim: claim, Fingerprint: d.Fingerprint, Note: note}}
		if !s.fleet.Online(d.Machine) {
			// Not answered here, since it may be a retry of an order from when the machine was online.
			p.attempt.Refusal = refusal.New(refusal.MachineOffline, "machine %s is offline", d.Machine)
		}
		if err := s.placements.Do(ctx, p); err != nil {
			return Order{}, err
		}
		switch p.attempt.Verdict {
		case stock.Accepted:
			return s.viewOfDraft(d), nil
		case stock.Refused:
			return Order{}, p.attempt.Refusal
		case stock.Known:
			o, err := s.find(ctx, d.ID)
			if !refusal.Is(err, refusal.NotFound) {
				return o, err
			}
			// Only Redis remembers it, as after Postgres is restored from a backup.
			if err := s.cache.Forget(ctx, d.ID); err != nil {
				return Order{}, errUndecided
			}
		case stock.Unloaded:
			err := s.cache.Load(ctx, claim)
			if _, refused := errors.AsType[*refusal.Error](err); refused {
				return Order{}, err
			}
			if err != nil {
				s.leaveRedis(err)
			}
		}
	}
	return Order{}, errUndecided
}

// decide answers a batch from Redis if it can, and otherwise from Postgres. Only one runs at a
// time, so on one replica the two never decide side by side.
func (s *Service) decide(ctx context.Context, batch []*placement) error {
	if !s.route.isWarm(s.settings.Now()) {
		return s.decideInPostgres(ctx, batch)
	}
	err := s.cache.Hold(ctx, each.Map(batch, func(p *placement) *stock.Attempt { return &p.attempt }))
	s.writer.appended()
	if err == nil {
		return nil
	}
	s.leaveRedis(err)
	if err := s.decideInPostgres(ctx, batch); err != nil {
		return err
	}
	if !errors.Is(err, stock.ErrCold) {
		// Only Redis's answer may have been lost. Its stream could still bring these orders in.
		for _, p := range batch {
			if p.attempt.Verdict == stock.Refused {
				p.attempt.Refusal = errUndecided
			}
		}
	}
	return nil
}

func (s *Service) decideInPostgres(ctx context.Context, batch []*placement) error {
	// Orders that Redis has accepted come first, and their retries must find them.
	if s.writer.mayHaveBacklog() {
		s.CatchUp(ctx)
	}
	admitted, err := s.admitRequests(ctx, batch)
	if err != nil {
		return err
	}
	// A refill that is under way may have read Postgres too early to see these.
	if !s.route.isCold() {
		if err := s.copyToRedis(ctx, admitted); err != nil {
			s.leaveRedis(err)
		}
	}
	return nil
}
