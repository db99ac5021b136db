package device

import (
	"context"
	"slices"
	"time"
)

const (
	scanStatusesEvery = 250 * time.Millisecond
	statusBatch       = 500
)

// statusScan asks for machines' retained statuses by name after each connection, since many brokers send a wildcard
// subscription only some of them, or none. Only scanStatuses uses it.
type statusScan struct {
	link int // the number of the connection that it is for
	left []string
}

// scanStatuses asks for the next batch of the machines that are not yet known to be online.
func (f *Fleet) scanStatuses(ctx context.Context) error {
	scan := &f.statusScan
	link, needed := f.presence.needsScan()
	if !needed {
		return nil
	}
	if scan.link != link {
		scan.link, scan.left = link, f.limiter.registered()
	}
	scan.left = slices.DeleteFunc(scan.left, func(machine string) bool {
		_, confirmed := f.presence.confirmedAt(machine)
		return confirmed
	})
	if len(scan.left) == 0 {
		f.presence.finishScan(link)
		return nil
	}
	batch := scan.left[:min(len(scan.left), statusBatch)]
	// The wildcard subscription's handler gets the answers too, and applies them.
	if _, err := f.link.retained(ctx, statusLevel, batch); err != nil {
		return err
	}
	scan.left = scan.left[len(batch):]
	return nil
}
