-- +goose Up

-- One per visit to a machine. Its id derives from the idempotency key, so a repeat finds it.
-- The figures are in the ledger.
CREATE TABLE refills (
    id          uuid PRIMARY KEY,
    machine_id  text COLLATE "C" NOT NULL,
    actor       text NOT NULL,
    fingerprint uuid NOT NULL,
    created_at  timestamptz NOT NULL DEFAULT now()
);

-- What people put on the shelf or took off it, which an earlier count must allow for.
CREATE INDEX ledger_handled ON ledger (slot_id, occurred_at) WHERE kind IN ('restock', 'spoiled', 'taken_back');
DROP INDEX ledger_restocks;
