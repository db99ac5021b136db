package device

import (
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
	beat, sound = Heartbeat{HeardAt: now, EverySeconds: defaultEvery, Firmware: ident.Printable(m.Firmware)}, true
	if m.Every != nil {
		beat.EverySeconds = min(max(*m.Every, minEvery), maxEvery)
		sound = beat.EverySeconds == *m.Every
	}
	if clock, err := time.Parse(time.RFC3339, m.Clock); err == nil {
		// Not Sub, which stops at 292 years.
		beat.SkewSeconds = new((clock.UnixMilli() - now.UnixMilli()) / 1000)
	} else if m.Clock != "" {
		sound = false
	}
	if m.Temperature == nil || plausible(*m.Temperature) {
		beat.Temperature = m.Temperature
	} else {
		sound = false
	}
	if m.Door == "" || m.Door == "open" || m.Door == "closed" {
		beat.Door = m.Door
	} else {
		sound = false
	}
	return beat, sound
}
