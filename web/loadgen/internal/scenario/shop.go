package scenario

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"net/http"
	"time"

	"golang.org/x/sync/errgroup"

	"vendloop/device/sim"
	"vendloop/stock"
	"vendloop/web/internal/client"
	"vendloop/web/loadgen/internal/rig"
)

const (
	price = 350
	// The most that a slot can hold.
	endless = 1_000_000

	hotSlots = 3
	hotShare = 0.7

	setupCalls = 8
	// No wait for the server lasts longer.
	patience = time.Minute
)

// shop is what a scenario sells from.
type shop struct {
	machines, slotsEach int
	units               int64
	settings            func(*rig.Settings)
	vendTime            time.Duration
	// onVend, if set, is called as a command reaches its machine, with the slot's place in trial.slots.
	onVend func(slot int)
}

func limitsOn(s *rig.Settings)  { s.LimitsEnabled = true }
func limitsOff(s *rig.Settings) { s.LimitsEnabled = false }

// campus is 50 machines with 200 slots, for pickHot.
func (t *trial) campus(settings func(*rig.Settings)) shop {
	return shop{machines: t.scaled(50, hotSlots), slotsEach: 4, units: endless, settings: settings}
}

// pickHot gives the first three slots 70% of the orders. They are on three machines.
func (t *trial) pickHot(dice *rand.Rand) int {
	if dice.Float64() < hotShare {
		return dice.IntN(hotSlots)
	}
	return hotSlots + dice.IntN(len(t.slots)-hotSlots)
}

// open stocks the shop, brings its machines online and changes the settings.
func (t *trial) open(ctx context.Context, s shop) (err error) {
	t.Stage("stocking the machines", 0)
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	t.units = s.units
	for i := range s.machines {
		t.machines = append(t.machines, fmt.Sprintf("%s-%03d", t.rig.Name, i+1))
	}
	places := map[stock.Ref]int{}
	for i := range s.machines * s.slotsEach {
		slot := stock.Ref{Machine: t.machines[i%s.machines], Code: fmt.Sprint("A", i/s.machines+1)}
		t.slots, places[slot] = append(t.slots, slot), i
	}
	if err := t.stock(ctx); err != nil {
		return fmt.Errorf("stock the machines: %w", err)
	}

	config := sim.Config{BrokerURL: t.rig.MQTTURL, Machines: t.machines, Seed: t.Seed, VendTime: s.vendTime}
	if s.onVend != nil {
		config.Script = func(v sim.Vend) sim.Result {
			slot := places[stock.Ref{Machine: v.Machine, Code: v.Slot}]
			if s.onVend(slot); t.jams != nil && t.jams(slot) {
				return sim.Result{Outcome: "failure", Fault: "jam"}
			}
			return sim.Result{}
		}
	}
	if t.fleet, err = sim.Start(ctx, config); err != nil {
		return err
	}
	t.rig.OnClose(t.fleet.Close)
	if err := t.awaitOnline(ctx); err != nil {
		return err
	}
	t.product = &checkout{name: "vendloop", url: t.rig.ServerURL, key: t.rig.AppKey, metricsKey: t.rig.Key, table: "orders"}
	return t.rig.Tune(ctx, func(settings *rig.Settings) {
		settings.StockMode = t.Mode
		s.settings(settings)
	})
}

func (t *trial) stock(ctx context.Context) error {
	calls, ctx := errgroup.WithContext(ctx)
	calls.SetLimit(setupCalls)
	for _, slot := range t.slots {
		calls.Go(func() error {
			return t.rig.Admin.Stock(ctx, slot, stock.Layout{Product: t.rig.Name, Price: price, Capacity: endless}, t.units)
		})
	}
	return calls.Wait()
}

func (t *trial) restock(ctx context.Context, slot stock.Ref, units int64) error {
	return t.rig.Admin.Send(ctx, http.MethodPost, client.SlotPath(slot)+"/restocks", quantity{units})
}

type quantity struct {
	Quantity int64 `json:"quantity"`
}

func (t *trial) awaitOnline(ctx context.Context) error {
	err := client.Until(ctx, func() (bool, error) {
		var known, online int
		err := t.rig.Postgres.QueryRow(ctx, "SELECT count(*), count(*) FILTER (WHERE online) FROM machines WHERE id = ANY($1)", t.machines).
			Scan(&known, &online)
		if err == nil && known == 0 {
			err = errors.New("the database does not have them")
		}
		return online == len(t.machines), err
	})
	if err != nil {
		return fmt.Errorf("wait for the machines to be online (are the database and the broker the server's own?): %w", err)
	}
	return nil
}
