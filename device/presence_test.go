package device

import (
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"
)

// The sleeps below move synctest's clock.
const grace = time.Minute

func requireChanges(t *testing.T, p *presence, wantOnline, wantOffline []string) {
	t.Helper()
	online, offline := p.takeChanges()
	require.ElementsMatch(t, wantOnline, online)
	require.ElementsMatch(t, wantOffline, offline)
}

func TestAMachineIsOnlineFromItsStatusUntilItsWill(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := newPresence(nil, grace)
		p.setLinked(true)
		require.False(t, p.isOnline("m1"))
		p.setStatus("m1", true)
		time.Sleep(100 * grace)
		require.True(t, p.isOnline("m1"), "it needs no heartbeat")
		requireChanges(t, p, []string{"m1"}, nil)
		requireChanges(t, p, nil, nil)

		p.setStatus("m1", false)
		require.False(t, p.isOnline("m1"), "a will has no grace")
		requireChanges(t, p, nil, []string{"m1"})

		p.setStatus("m1", false)
		p.setStatus("m1", true)
		requireChanges(t, p, []string{"m1"}, []string{"m1"}) // so that its time offline is stored
	})
}

func TestWhatWasKnownAtTheStartHoldsForAGraceAndThenOnlyIfHeardAgain(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := newPresence([]string{"heard", "gone"}, grace)
		p.setLinked(true)
		p.finishScan(p.link)
		p.setStatus("heard", true)
		time.Sleep(grace - time.Nanosecond)
		require.True(t, p.isOnline("gone"))
		requireChanges(t, p, []string{"heard"}, nil)

		time.Sleep(time.Nanosecond)
		require.False(t, p.isOnline("gone"))
		require.True(t, p.isOnline("heard"))
		requireChanges(t, p, nil, []string{"gone"})
	})
}

func TestAReplicaWithNoLinkStopsSellingAfterAGraceAndMarksNobodyOffline(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := newPresence(nil, grace)
		p.setLinked(true)
		p.setStatus("m1", true)
		time.Sleep(grace)
		requireChanges(t, p, []string{"m1"}, nil)

		p.setLinked(false)
		require.True(t, p.isOnline("m1"))
		time.Sleep(grace)
		require.False(t, p.isOnline("m1"))
		requireChanges(t, p, nil, nil) // other replicas may still reach it

		p.setLinked(true)
		requireChanges(t, p, nil, nil)
		link, _ := p.needsScan()
		time.Sleep(grace)
		requireChanges(t, p, nil, nil) // the broker has not been asked yet
		require.True(t, p.isOnline("m1"))
		p.finishScan(link)
		requireChanges(t, p, nil, []string{"m1"})
	})
}
