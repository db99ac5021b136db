package device

import (
	"cmp"
	"time"

	"vendloop/platform/ident"
)

const minEvery, defaultEvery, maxEvery = 10, 60, 3600

func (f *Fleet) receiveHeartbeat(in inbound) {
	if !in.heartbeats.Allow() {
		f.blame(in, Excess)
		return
	}
	var message heartbeatMessage
	if offence := decode(in.payload, &message); offence != "" {
		f.blame(in, offence)
		return
	}
	beat, sound := message.read(f.pg.Now())
	if !sound {
		f.blame(in, Malformed)
	}
	f.heartbeats.Inc()
	f.notes.beat(in.sender, beat)
}

// read leaves out what cannot be true: a machine with a broken sensor is still alive.
func (m heartbeatMessage) read(now time.Time) (beat Heartbeat, sound bool) {
	beat = Heartbeat{HeardAt: now, EverySeconds: defaultEvery, Firmware: ident.Printable(m.Firmware.orZero())}
	sound = !cmp.Or(m.Every.unreadable, m.Firmware.unreadable, m.Clock.unreadable, m.Temperature.unreadable, m.Door.unreadable)
	if every := (*int64)(m.Every.given); every != nil {
		beat.EverySeconds = min(max(*every, minEvery), maxEvery)
		sound = sound && beat.EverySeconds == *every
	}
	if clock, err := time.Parse(time.RFC3339, m.Clock.orZero()); err == nil {
		// Not Sub, which stops at 292 years.
		beat.SkewSeconds = new((clock.UnixMilli() - now.UnixMilli()) / 1000)
	} else if m.Clock.orZero() != "" {
		sound = false
	}
	if celsius := m.Temperature.given; celsius == nil || plausible(*celsius) {
		beat.Temperature = celsius
	} else {
		sound = false
	}
	if door := m.Door.orZero(); door == "" || door == "open" || door == "closed" {
		beat.Door = door
	} else {
		sound = false
	}
	return beat, sound
}
