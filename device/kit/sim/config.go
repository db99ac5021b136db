package sim

import (
	"crypto/tls"
	"errors"
	"fmt"
	"time"

	"vendloop/device/internal/wire"
	"vendloop/device/kit/internal/uplink"
)

const (
	// ShortestVend is the least time that a real machine's vend takes.
	ShortestVend = 3 * time.Second
	// LongestVend is the most.
	LongestVend = 10 * time.Second
	// Instant is a VendTime for tests and benchmarks that are not about motors.
	Instant = time.Nanosecond

	defaultResendEvery = time.Second
	// The protocol allows no more.
	maxKeepAlive = time.Minute
)

// Config describes a fleet. With only BrokerURL and Machines set, every vend succeeds, in 3 to 10 s.
type Config struct {
	// BrokerURL is tcp://HOST:PORT, or ssl://HOST:PORT for TLS. It may carry a user and password.
	BrokerURL string
	// TLS is for an ssl:// broker; nil trusts the system's roots.
	TLS *tls.Config
	// Password, if set, gives a machine's own password at each connect, for several machines at once.
	// The machine's id is then its user name and client id. With none, or an empty one, the machine
	// connects as the URL says, with the client id sim-ID.
	Password func(machine string) string
	// RetryStart has a machine whose first connection fails try again, as firmware would, until the context of Start ends.
	RetryStart bool
	// Machines are the machines' ids.
	Machines []string
	// SelectionOnly is those of them that vend only what was pressed on them.
	SelectionOnly []string
	// Seed fixes each machine's sequence of outcomes and lags, whatever the others do.
	Seed uint64

	// VendTime is how long the motor turns; 0 is from ShortestVend to LongestVend, at random.
	// Lag adds up to this much more, at random.
	VendTime, Lag time.Duration
	// JamRate and UnknownRate are the shares of vends that jam and that end unknown. SilenceRate is
	// the share that goes unreported, whatever the outcome. Each is from 0 to 1.
	JamRate, SilenceRate, UnknownRate float64

	// ReconnectEvery is the mean time until a machine's link drops; 0 is never.
	ReconnectEvery time.Duration
	// Offline is how long such a link stays down.
	Offline time.Duration
	// NoSignalRate is the share of those drops that the broker notices only after the keep-alive.
	NoSignalRate float64
	// KeepAlive is from 1 to 60 s; 0 is 30 s.
	KeepAlive time.Duration
	// ResendEvery is how long an event waits for its ack before it is sent again; 0 is a second.
	ResendEvery time.Duration

	// HangEvery is the mean time until a controller hangs, for HangFor; 0 is never. Half of the hangs
	// stop its heartbeats too.
	HangEvery, HangFor time.Duration

	// ClockSkew is how far each clock starts ahead of the true time; behind, if negative.
	ClockSkew time.Duration
	// ClockStepEvery is the mean time until a clock jumps to a new skew, of up to ClockSkew either way; 0 is never.
	ClockStepEvery time.Duration

	// HeartbeatEvery is the time between heartbeats, the first of which follows each connect; 0 is none.
	HeartbeatEvery time.Duration
	// Vitals, if set, fills each heartbeat, and is called for several machines at once. By default they show a healthy machine.
	Vitals func(machine string) Vitals

	// Script, if set, decides each vend instead of the rates; no Outcome means success. It is called
	// as the motor starts, never for a repeated or expired command, and for several machines at
	// once. It may block to hold the vend up.
	Script func(Vend) Result
}

func (c *Config) validate() error {
	return errors.Join(
		uplink.CheckURL("BrokerURL", c.BrokerURL, c.TLS),
		checkMachines(c.Machines),
		checkRates(c.JamRate, c.SilenceRate, c.UnknownRate),
		checkSpan("VendTime", c.VendTime),
		checkSpan("Lag", c.Lag),
		checkSpan("ReconnectEvery", c.ReconnectEvery),
		checkSpan("Offline", c.Offline),
		checkSpan("ResendEvery", c.ResendEvery),
		checkSpan("HeartbeatEvery", c.HeartbeatEvery),
		checkRate("NoSignalRate", c.NoSignalRate),
		checkKeepAlive(c.KeepAlive),
		checkSpan("HangEvery", c.HangEvery),
		checkSpan("HangFor", c.HangFor),
		checkSpan("ClockStepEvery", c.ClockStepEvery),
		checkNeeds("HangEvery", c.HangEvery, "HangFor", c.HangFor),
		checkNeeds("ClockStepEvery", c.ClockStepEvery, "ClockSkew", c.ClockSkew),
	)
}

func checkKeepAlive(span time.Duration) error {
	if span != 0 && (span < time.Second || span > maxKeepAlive) {
		return fmt.Errorf("KeepAlive must be from 1s to %v, not %v", maxKeepAlive, span)
	}
	return nil
}

func checkNeeds(name string, span time.Duration, otherName string, other time.Duration) error {
	if span != 0 && other == 0 {
		return fmt.Errorf("%s does nothing without %s", name, otherName)
	}
	return nil
}

func checkMachines(ids []string) error {
	if len(ids) == 0 {
		return errors.New("Machines must name at least one machine") //nolint:staticcheck // It starts with a field's name.
	}
	seen := make(map[string]bool, len(ids))
	for _, id := range ids {
		if err := wire.CheckMachine(id); err != nil {
			return err
		}
		if seen[id] {
			return fmt.Errorf("machine id %q is listed twice", id)
		}
		seen[id] = true
	}
	return nil
}

func checkRates(jam, silence, unknown float64) error {
	err := errors.Join(checkRate("JamRate", jam), checkRate("SilenceRate", silence), checkRate("UnknownRate", unknown))
	if err == nil && jam+unknown > 1 {
		return fmt.Errorf("JamRate and UnknownRate must add up to at most 1, not %v", jam+unknown)
	}
	return err
}

func checkRate(name string, rate float64) error {
	if rate >= 0 && rate <= 1 { // NaN is neither
		return nil
	}
	return fmt.Errorf("%s must be from 0 to 1, not %v", name, rate)
}

func checkSpan(name string, span time.Duration) error {
	if span < 0 {
		return fmt.Errorf("%s must be 0 or more, not %v", name, span)
	}
	return nil
}
