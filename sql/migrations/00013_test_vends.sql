-- +goose Up

-- A test vend is a unit and a command with no order, under the same id as its row here.
CREATE TABLE test_vends (
    id          uuid PRIMARY KEY,
    fingerprint uuid    NOT NULL,
    slot_id     bigint  NOT NULL,
    put_back    boolean NOT NULL,
    actor       text    NOT NULL,
    created_at  timestamptz NOT NULL DEFAULT now()
);

-- NOT VALID: the checks only widen, so the rows that exist need no reading.
ALTER TABLE units
    ALTER order_id DROP NOT NULL,
    DROP CONSTRAINT units_fate_check,
    DROP CONSTRAINT units_check,
    ADD CONSTRAINT units_fate_check CHECK (fate IN ('sold', 'delivered', 'returned', 'missing', 'lost', 'tested')) NOT VALID,
    ADD CONSTRAINT units_check CHECK ((left_at IS NOT NULL) = (fate IN ('delivered', 'missing', 'lost', 'tested'))) NOT VALID;

ALTER TABLE commands ALTER order_id DROP NOT NULL;
CREATE INDEX commands_of_machine ON commands (machine_id, turn);
