package sim

import (
	"time"

	"vendloop/device/internal/wire"
)

// Vitals is what a heartbeat tells. What is zero is left out.
type Vitals struct {
	Firmware string
	// Skew is how far the clock that it reports runs ahead. Commands still expire on time.
	Skew time.Duration
	// Temperature is in Celsius.
	Temperature *float64
	// Door is open or closed.
	Door string
}

func (m *machine) heartbeat() wire.Heartbeat {
	vitals := Vitals{Firmware: "sim", Temperature: new(4.0), Door: "closed"}
	if m.config.Vitals != nil {
		vitals = m.config.Vitals(m.id)
	}
	return wire.Heartbeat{
		Every: wire.Every(m.config.HeartbeatEvery), Firmware: vitals.Firmware, Clock: time.Now().Add(vitals.Skew).UTC(),
		Temperature: vitals.Temperature, Door: vitals.Door,
	}
}
