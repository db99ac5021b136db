package device

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"sync"
	"time"

	"vendloop/platform/loop"
	"vendloop/platform/postgres"
)

// Any client of the broker can announce a machine, so the number in memory needs a bound.
const maxOnline = 1_000_000

// presence tracks which machines are online, from the statuses that this replica receives.
//
// A broker that restarts forgets retained statuses and sends no wills. So after the link breaks, the last known statuses
// hold for a grace period, and until the broker has been asked for each. After that, only machines whose status has come again are online.
type presence struct {
	grace   time.Duration
	changed loop.Signal

	mu sync.RWMutex
	// For each online machine, when its status last came on the current link. Zero if none has.
	online map[string]time.Time
	// The machines whose status is not yet stored in Postgres, and whether each has been offline meanwhile.
	dirty map[string]bool
	// These count as offline, whatever status they send.
	retired map[string]bool
	// The machines whose last online status said that they vend only on selection.
	selectionOnly map[string]bool
	linked        bool
	// When the link last came up or went down.
	since      time.Time
	graceEnded bool
	// Counts the link's changes, and is copied when the status scan is done for the current one.
	link, scanned int
}

func newPresence(lastKnown []string, grace time.Duration) *presence {
	p := &presence{
		grace: grace, changed: loop.NewSignal(), since: time.Now(),
		online: map[string]time.Time{}, dirty: map[string]bool{}, selectionOnly: map[string]bool{},
	}
	for _, machine := range lastKnown {
		p.online[machine] = time.Time{}
	}
	return p
}

func (p *presence) isOnline(machine string) bool {
	p.mu.RLock()
	defer p.mu.RUnlock()
	confirmed, online := p.online[machine]
	return !p.retired[machine] && (!confirmed.IsZero() || online && p.inGrace())
}

func (p *presence) inGrace() bool {
	return time.Since(p.since) < p.grace || p.linked && p.scanned != p.link
}

// needsScan also returns the link's number, for finishScan.
func (p *presence) needsScan() (link int, needed bool) {
	p.mu.RLock()
	defer p.mu.RUnlock()
	return p.link, p.linked && p.scanned != p.link
}

func (p *presence) finishScan(link int) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.scanned = link
}

func (p *presence) isSelectionOnly(machine string) bool {
	p.mu.RLock()
	defer p.mu.RUnlock()
	return p.selectionOnly[machine]
}

// setSelectionOnly is stored with the status that says so.
func (p *presence) setSelectionOnly(machine string, only bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if !only {
		delete(p.selectionOnly, machine)
	} else if len(p.selectionOnly) < maxOnline {
		p.selectionOnly[machine] = true
	}
}

// confirmedAt reports whether a machine has announced itself on the current link, and when it last did.
func (p *presence) confirmedAt(machine string) (since time.Time, confirmed bool) {
	p.mu.RLock()
	defer p.mu.RUnlock()
	return p.online[machine], !p.online[machine].IsZero()
}

// restartGrace restarts the redial grace of a machine whose result may not have been stored.
func (p *presence) restartGrace(machine string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if !p.online[machine].IsZero() {
		p.online[machine] = time.Now()
	}
}

// setRetired replaces the set of retired machines. A reinstated one may have been online all along, so its status is stored again.
func (p *presence) setRetired(retired map[string]bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for machine := range p.retired {
		if !retired[machine] {
			p.markChanged(machine, false)
		}
	}
	p.retired = retired
}

func (p *presence) setLinked(linked bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.linked, p.since, p.graceEnded, p.link = linked, time.Now(), false, p.link+1
	if !linked {
		for machine := range p.online {
			p.online[machine] = time.Time{}
		}
	}
	p.changed.Wake()
}

func (p *presence) setStatus(machine string, online bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	_, was := p.online[machine]
	if len(p.dirty) >= maxOnline || !was && len(p.online) >= maxOnline {
		return
	}
	if online {
		p.online[machine] = time.Now()
	} else {
		delete(p.online, machine)
	}
	p.markChanged(machine, !online)
}

func (p *presence) markChanged(machine string, wentOffline bool) {
	p.dirty[machine] = p.dirty[machine] || wentOffline
	p.changed.Wake()
}

// markDirty makes the next pass store these machines' statuses again.
func (p *presence) markDirty(machines, wentOffline []string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, machine := range machines {
		p.markChanged(machine, false)
	}
	for _, machine := range wentOffline {
		p.markChanged(machine, true)
	}
}

// takeChanges returns the statuses that are not yet stored. A machine that went offline and came back is in both
// lists. With no link it returns none, since other replicas may still reach the machines.
func (p *presence) takeChanges() (online, offline []string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if !p.linked {
		return nil, nil
	}
	if !p.graceEnded && !p.inGrace() {
		maps.DeleteFunc(p.online, func(machine string, confirmed time.Time) bool {
			if confirmed.IsZero() {
				p.dirty[machine] = true
			}
			return confirmed.IsZero()
		})
		p.graceEnded = true
	}
	for machine, wentOffline := range p.dirty {
		_, is := p.online[machine]
		if is {
			online = append(online, machine)
		}
		if wentOffline || !is {
			offline = append(offline, machine)
		}
	}
	clear(p.dirty)
	return online, offline
}

// storePresence stores the changed statuses, on which sending depends. It then sends each machine that
// is back the commands that it missed.
func (f *Fleet) storePresence(ctx context.Context) error {
	online, offline := f.presence.takeChanges()
	left, err := f.changeEach(ctx, slices.Concat(online, offline), func(tx *postgres.Tx, machines []string) error {
		online, offline := among(machines, online), among(machines, offline)
		if err := cmp.Or(f.q.SetPresence(ctx, tx, false, backlogTime, offline), f.q.SetPresence(ctx, tx, true, backlogTime, online)); err != nil {
			return err
		}
		only := slices.DeleteFunc(slices.Clone(online), func(machine string) bool { return !f.presence.isSelectionOnly(machine) })
		if err := f.q.SetSelectionOnly(ctx, tx, online, only); err != nil {
			return err
		}
		if err := f.resend(ctx, tx, online, true); err != nil {
			return err
		}
		return f.sendNext(ctx, tx, online)
	})
	f.presence.markDirty(among(left, online), among(left, offline))
	return err
}
