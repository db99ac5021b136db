package sim

import (
	"fmt"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"
)

// These tests run one machine with no link, on a fake clock.

func runMachine(t *testing.T, config Config) *machine {
	m := newMachine("m1", &config)
	go m.runMotor(t.Context())
	return m
}

func tell(m *machine, payloads ...string) {
	for _, payload := range payloads {
		m.receive([]byte(payload))
		synctest.Wait()
	}
}

func journalled(m *machine) (ids []string) {
	for _, entry := range m.appendJournal(nil) {
		ids = append(ids, entry.ID)
	}
	return ids
}

func TestACommandCanExpireWhileItWaits(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		m := runMachine(t, Config{VendTime: 5 * time.Second})
		tell(m, dispenseCommand("c1", time.Second), dispenseCommand("c2", 4*time.Second), dispenseCommand("c3", 6*time.Second))
		time.Sleep(time.Minute)
		entries := m.appendJournal(nil)
		require.Equal(t, Result{Outcome: "success"}, entries[0].Result, "it started in time")
		require.Equal(t, Result{Outcome: "failure", Fault: "expired"}, entries[1].Result)
		require.Equal(t, Result{Outcome: "success"}, entries[2].Result)
	})
}

func TestAVendTakesItsTimePlusSomeLag(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		m := runMachine(t, Config{VendTime: 3 * time.Second, Lag: 2 * time.Second})
		began := time.Now()
		tell(m, dispenseCommand("c1", time.Hour))
		<-m.hasNews
		require.Greater(t, time.Since(began), 3*time.Second)
		require.Less(t, time.Since(began), 5*time.Second)
	})
}

func TestNonsenseIsIgnored(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		m := runMachine(t, Config{})
		tell(m, "", "{", `{"type":"reboot","id":"c1"}`, dispenseCommand("", time.Hour), ackCommand("c2"),
			`{"type":"dispense","id":"c3","expires_at":"soon"}`)
		require.Empty(t, journalled(m))
	})
}

func TestTheQueueIsBounded(t *testing.T) {
	m := newMachine("m1", &Config{}) // its motor never turns
	for i := range maxQueued + 5 {
		m.receive([]byte(dispenseCommand(fmt.Sprint("c", i), time.Hour)))
	}
	require.Len(t, journalled(m), maxQueued)
}

func TestAFullJournalForgetsOnlyWhatIsFinished(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		m := runMachine(t, Config{Script: func(v Vend) Result { return Result{Silent: v.ID == "quiet"} }})
		m.journal.limit = 3
		vend := func(id string) { tell(m, dispenseCommand(id, time.Hour)) }

		vend("c1")
		vend("c2")
		vend("quiet")
		tell(m, ackCommand("c2"))
		vend("c3")
		require.Equal(t, []string{"c1", "quiet", "c3"}, journalled(m))
		vend("c4")
		vend("no room")
		require.Equal(t, []string{"c1", "c3", "c4"}, journalled(m))
		require.Len(t, m.journal.byID, 3)
		require.Equal(t, tally{delivered: 5, unacked: 3}, m.tally())
	})
}

func TestRatesHoldAndTheSeedRepeatsThem(t *testing.T) {
	const vends = 10_000
	roll := func(seed uint64, id string) (results []Result) {
		m := newMachine(id, &Config{Seed: seed, JamRate: 0.2, UnknownRate: 0.1, SilenceRate: 0.3})
		for range vends {
			results = append(results, m.roll())
		}
		return results
	}
	results := roll(1, "m1")
	require.Equal(t, results, roll(1, "m1"))
	require.NotEqual(t, results, roll(2, "m1"))
	require.NotEqual(t, results, roll(1, "m2"))

	shares := map[string]float64{}
	for _, result := range results {
		shares[result.Outcome] += 1.0 / vends
		if result.Silent {
			shares["silent"] += 1.0 / vends
		}
	}
	require.InDeltaMapValues(t, map[string]float64{"success": 0.7, "failure": 0.2, "unknown": 0.1, "silent": 0.3}, shares, 0.02)
}
