package device

import (
	"context"
	"sync"
	"time"

	"vendloop/device/internal/db"
	"vendloop/platform/each"
	"vendloop/platform/postgres"
)

const (
	// Checking is slower than publishing, so that a changed price does not queue behind a whole fleet's republishing.
	checkPlanogramsEvery = 250 * time.Millisecond
	// All are also checked after each reconnection. A cluster can lose retained messages without dropping its connections.
	checkAllPlanogramsEvery = time.Hour
	// Longer than a node should stay down.
	recentPlanogram = 24 * time.Hour
)

// planogramCheck tracks which retained planograms this replica has yet to compare with the current ones.
type planogramCheck struct {
	mu         sync.Mutex
	cameOnline map[string]struct{}

	// The scan of all machines. Only checkPlanograms uses these fields.
	scanBegan time.Time
	after     string
	scanDone  bool
}

func (check *planogramCheck) add(machines ...string) {
	check.mu.Lock()
	defer check.mu.Unlock()
	for _, machine := range machines {
		if len(check.cameOnline) < maxUnregistered {
			check.cameOnline[machine] = struct{}{}
		}
	}
}

func (check *planogramCheck) takeCameOnline() (machines []string) {
	check.mu.Lock()
	defer check.mu.Unlock()
	for machine := range check.cameOnline {
		if len(machines) == planogramBatch {
			break
		}
		machines = append(machines, machine)
		delete(check.cameOnline, machine)
	}
	return machines
}

// checkPlanograms checks a batch of the machines that have come online, and then the scan's next batch.
func (f *Fleet) checkPlanograms(ctx context.Context) error {
	check := &f.planogramCheck
	if !f.link.up() {
		return nil
	}
	if f.link.linkedAt().After(check.scanBegan) || check.scanDone && time.Since(check.scanBegan) > checkAllPlanogramsEvery {
		check.scanBegan, check.after, check.scanDone = time.Now(), "", false
	}
	if cameOnline := check.takeCameOnline(); len(cameOnline) > 0 {
		rows, err := f.q.PlanogramsOf(ctx, f.pg, cameOnline)
		if err == nil {
			err = f.republishStale(ctx, rows, f.link.config.IsNATS())
		}
		if err != nil {
			check.add(cameOnline...)
		}
		// The scan continues unless a full batch came online.
		if err != nil || len(cameOnline) == planogramBatch {
			return err
		}
	}
	if check.scanDone {
		return nil
	}
	rows, err := f.q.PlanogramsAfter(ctx, f.pg, check.after, planogramBatch)
	if err != nil {
		return err
	}
	if err := f.republishStale(ctx, rows, false); err != nil {
		return err
	}
	if check.scanDone = len(rows) < planogramBatch; !check.scanDone {
		check.after = rows[len(rows)-1].MachineID
	}
	return nil
}

// republishStale queues the planograms that the broker lacks or has in an old version.
//
// With alsoRecent, it also queues those that changed lately. While one NATS node is down, another may not learn of new
// retained messages, so a machine that subscribes there can get an old planogram or none, whatever this replica's node has.
func (f *Fleet) republishStale(ctx context.Context, current []db.Planogram, alsoRecent bool) error {
	if len(current) == 0 {
		return nil
	}
	payloads, err := f.link.retained(ctx, planogramLevel, each.Map(current, func(row db.Planogram) string { return row.MachineID }))
	if err != nil {
		return err
	}
	for _, row := range current {
		if alsoRecent && f.pg.Now().Sub(time.Unix(row.Version, 0)) < recentPlanogram { // a version is the time of its change
			delete(payloads, row.MachineID)
		}
	}
	due := each.Map(differing(current, payloads), func(machine string) planogramDue { return planogramDue{Machine: machine} })
	if len(due) == 0 {
		return nil
	}
	return f.pg.Tx(ctx, func(tx *postgres.Tx) error { return topicPlanogram.Add(ctx, f.outbox, tx, due...) })
}
