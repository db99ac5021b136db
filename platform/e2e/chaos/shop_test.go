package chaos

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"sync"
	"time"

	"github.com/stretchr/testify/require"

	"vendloop/device/sim"
)

const (
	ampleSlot = "A"
	// Refilled more slowly than it sells, so that buyers fight for its last units all through a run.
	scarceSlot = "B"
	cashSlot   = "C"
	probeSlot  = "P"

	visitEvery     = 2 * time.Second
	scarceMachines = 4
	ample          = 500_000
)

var prices = map[string]int64{ampleSlot: 350, scarceSlot: 499, cashSlot: 200, probeSlot: 101}

func (s slot) path() string { return "/v1/machines/" + s.Machine + "/slots/" + s.Code }

// openShop sets up the machines and fills their slots.
func (r *region) openShop() {
	ctx, cancel := context.WithTimeout(r.t.Context(), patience)
	defer cancel()
	must := func(q request) {
		a := r.call(ctx, q)
		require.True(r.t, a.ok(), "%s: %s", q.path, a)
	}
	// A run of jams would otherwise close a slot for good.
	must(request{method: http.MethodPatch, path: "/v1/settings", body: `{"fault_threshold": 0}`})
	must(put("/v1/products/cola", `{"name": "Cola"}`))
	open := func(machine string, codes ...string) {
		must(put("/v1/machines/"+machine, `{"name": "Machine"}`))
		for _, code := range codes {
			at := slot{machine, code}
			must(put(at.path(), fmt.Sprintf(`{"product": "cola", "price": %d, "capacity": 1000000}`, prices[code])))
			if code != scarceSlot {
				require.NoError(r.t, r.restock(ctx, at, "first", ample))
			}
		}
	}
	for i := range shopMachines {
		if i < scarceMachines {
			open(shopMachine(i), ampleSlot, scarceSlot, cashSlot)
		} else {
			open(shopMachine(i), ampleSlot)
		}
	}
	for i := range probeMachines {
		open(probeMachine(i), probeSlot)
	}
}

// restock puts units on the shelf and then says so, as often as it takes.
func (r *region) restock(ctx context.Context, at slot, visit string, units int64) error {
	r.fleet.change(at, func(s *shelf) { s.Filled += units })
	if a := r.call(ctx, post(at.path()+"/restocks", fmt.Sprint(at, visit), fmt.Sprintf(`{"quantity": %d}`, units))); !a.ok() {
		return errors.New("restock " + at.path() + ": " + a.String())
	}
	return nil
}

// tend has a driver visit each scarce slot now and then, and its machine sell one unit for cash, until ctx ends.
func (r *region) tend(ctx context.Context, unitsPerVisit int64) {
	var drivers sync.WaitGroup
	defer drivers.Wait()
	for i := range scarceMachines {
		machine := shopMachine(i)
		drivers.Go(func() {
			for visit := 0; sleep(ctx, visitEvery); visit++ {
				r.fleet.change(slot{machine, cashSlot}, func(s *shelf) { s.Cash++ })
				_, err := r.fleet.SellForCash(machine, sim.CashSale{Slot: cashSlot, Amount: prices[cashSlot]})
				visiting, cancel := context.WithTimeout(r.t.Context(), patience)
				err = errors.Join(err, r.restock(visiting, slot{machine, scarceSlot}, fmt.Sprint(visit), unitsPerVisit))
				if cancel(); err != nil {
					r.t.Error(err)
				}
			}
		})
	}
}
