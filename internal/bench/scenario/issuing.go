package scenario

import (
	"context"
	"fmt"
	"time"

	"vendloop/device/kit/sim"
)

const (
	issueWithin = time.Minute
	loginSample = 100
)

// issuing stores its machines directly, since it measures only their credentials.
func issuing(ctx context.Context, t *scenarioRun) error {
	machines := t.scaled(100_000, loginSample)
	t.about("%d machines get credentials through the API, with NATS as the broker.", machines)
	for i := range machines {
		t.machines = append(t.machines, fmt.Sprintf("%s-%06d", t.rig.Name, i+1))
	}
	if _, err := t.rig.Postgres.Exec(ctx, "INSERT INTO machines (id, name) SELECT unnest($1::text[]), 'Machine'", t.machines); err != nil {
		return err
	}
	t.Stage("issuing credentials", t.Length)
	began := time.Now()
	passwords, err := t.issueCredentials(ctx)
	if err != nil {
		return fmt.Errorf("issue credentials: %w", err)
	}
	t.figures(single("issuing", "Until all credentials are active", "s", time.Since(began).Seconds()).AtMost(issueWithin.Seconds()))

	var sample []string
	for i := range loginSample {
		sample = append(sample, t.machines[machines-1-i*(machines/loginSample)])
	}
	connecting, cancel := context.WithTimeout(ctx, 3*maxWait)
	defer cancel()
	fleet, err := sim.Start(connecting, sim.Config{
		BrokerURL: t.rig.MQTTURL, TLS: t.rig.MQTTTLS, Machines: sample, VendTime: sim.Instant, RetryStart: true,
		Password: func(machine string) string { return passwords[machine] },
	})
	if err != nil {
		t.check("logins", false, "%v", err)
		return ctx.Err()
	}
	fleet.Close()
	t.check("logins", true, "%d of them, spread evenly, logged in", len(sample))
	return nil
}
