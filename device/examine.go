package device

import (
	"context"

	mqtt "github.com/eclipse/paho.mqtt.golang"

	"vendloop/platform/doctor"
	"vendloop/platform/loop"
)

// ExamineBroker tries a replica's subscriptions, on topics of no machine so that it takes no machine's event.
func ExamineBroker(ctx context.Context, broker Broker) []doctor.Result {
	const reach = "check --mqtt-url, and that the broker accepts this user"
	if err := broker.check(); err != nil {
		return []doctor.Result{doctor.Fail(err.Error(), reach)}
	}
	options := broker.clientOptions()
	client := mqtt.NewClient(options)
	defer client.Disconnect(disconnectGraceMS)
	if err := await(ctx, client.Connect()); err != nil {
		return []doctor.Result{doctor.Fail(err.Error(), reach)}
	}
	topic, heard := commandTopic(options.ClientID), loop.NewSignal()
	err := await(ctx, client.Subscribe("$share/"+options.ClientID+"/"+topic, 1, func(mqtt.Client, mqtt.Message) { heard.Wake() }))
	if err == nil {
		err = await(ctx, client.Publish(topic, 1, false, "{}"))
	}
	waiting, cancel := context.WithTimeout(ctx, brokerTimeout)
	defer cancel()
	if err == nil {
		select {
		case <-heard:
			return []doctor.Result{doctor.OK("a message came back through a shared subscription")}
		case <-waiting.Done():
		}
	}
	return []doctor.Result{doctor.Fail("it takes the connection, and a message did not come back through a shared subscription",
		"let this user read and write vend/v1/#, on a broker that has $share")}
}
