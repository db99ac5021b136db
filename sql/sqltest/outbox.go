package sqltest

import "fmt"

// StoreEveryMessage is SQL for two triggers of that name. They fail each outbox handler that runs in its cause's transaction,
// which then stores the message. Only such a handler waits 1 ms for locks.
func StoreEveryMessage(trigger string) string {
	return fmt.Sprintf(`CREATE TRIGGER %[1]q BEFORE INSERT ON order_events %[2]s; COMMIT; CREATE TRIGGER %[1]q BEFORE UPDATE ON slots %[2]s`,
		trigger, `WHEN (current_setting('lock_timeout') = '1ms') EXECUTE FUNCTION refuse_change()`)
}

// DelayTopic returns SQL that keeps an outbox topic's new messages from their worker, and SQL that ends that.
func DelayTopic(topic string) (delay, resume string) {
	delay = fmt.Sprintf(`CREATE OR REPLACE FUNCTION delay() RETURNS trigger LANGUAGE plpgsql
		AS $$ BEGIN NEW.run_at = now() + interval '1h'; RETURN NEW; END $$;
		CREATE TRIGGER %[1]q BEFORE INSERT ON outbox FOR EACH ROW WHEN (NEW.topic = '%[1]s') EXECUTE FUNCTION delay()`, topic)
	resume = fmt.Sprintf(`DROP TRIGGER %[1]q ON outbox; UPDATE outbox SET run_at = now() WHERE topic = '%[1]s'`, topic)
	if topic != "payment.settled" && topic != "device.settled" {
		return delay, resume
	}
	// Each table has a transaction of its own, since locking them together could deadlock with a sale.
	return delay + "; COMMIT; " + StoreEveryMessage(topic), fmt.Sprintf(`DROP TRIGGER %[1]q ON order_events; COMMIT; DROP TRIGGER %[1]q ON slots; COMMIT; %[2]s`, topic, resume)
}
