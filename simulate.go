package main

import (
	"context"
	"errors"
	"log/slog"
	"strconv"
	"time"

	"vendloop/device/sim"
)

const maxSimulated = 100_000

// These flags take no variables, so that serve's environment cannot change them by accident.
type simulateCommand struct {
	MQTTURL  string `name:"mqtt-url" required:"" placeholder:"URL" help:"tcp://USER:PASSWORD@HOST:PORT"`
	Machines int    `env:"-" default:"10" help:"How many machines."`
	Prefix   string `env:"-" default:"m" help:"Their ids are this and a number from 1."`
	Seed     uint64 `env:"-" default:"1" help:"Fixes each machine's sequence of outcomes."`

	VendTime       time.Duration `env:"-" default:"1s" help:"How long a motor turns."`
	Lag            time.Duration `env:"-" help:"Up to this much longer, at random."`
	JamRate        float64       `env:"-" help:"Share of vends that jam, 0 to 1."`
	UnknownRate    float64       `env:"-" help:"Share of vends that end unknown."`
	SilenceRate    float64       `env:"-" help:"Share of vends that are never reported."`
	ReconnectEvery time.Duration `env:"-" help:"Mean time until a machine's link drops; never by default."`
	Offline        time.Duration `env:"-" default:"2s" help:"How long a dropped link stays down."`
}

func (c *simulateCommand) Run(ctx context.Context, log *slog.Logger) error {
	if c.Machines < 1 || c.Machines > maxSimulated {
		return errors.New("--machines must be from 1 to " + strconv.Itoa(maxSimulated))
	}
	ids := make([]string, c.Machines)
	for i := range ids {
		ids[i] = c.Prefix + strconv.Itoa(i+1)
	}
	fleet, err := sim.Start(ctx, sim.Config{
		BrokerURL: c.MQTTURL, Machines: ids, Seed: c.Seed, VendTime: c.VendTime, Lag: c.Lag,
		JamRate: c.JamRate, UnknownRate: c.UnknownRate, SilenceRate: c.SilenceRate,
		ReconnectEvery: c.ReconnectEvery, Offline: c.Offline,
	})
	if err != nil {
		return err
	}
	log.Info("machines online", "first", ids[0], "last", ids[len(ids)-1])
	<-ctx.Done()
	fleet.Close()
	log.Info("machines stopped", "delivered", fleet.Delivered(), "unacknowledged", fleet.Unacked())
	return nil
}
