-- +goose Up

ALTER TABLE orders
    -- The buyer's two options: to collect with a code, and to wait out a shortage.
    ADD pickup        boolean NOT NULL DEFAULT false,
    ADD waits         boolean NOT NULL DEFAULT false,
    -- What a voucher took off; amount is what is left to pay.
    ADD discount      bigint  NOT NULL DEFAULT 0 CHECK (discount >= 0),
    ADD pickup_code   text    NOT NULL DEFAULT '',
    -- Empty unless the order waits for a person.
    ADD locked_reason text    NOT NULL DEFAULT '',
    -- Its machine and lines as it was placed, once it has been moved.
    ADD placed        jsonb;
DROP INDEX orders_in_progress;
CREATE INDEX orders_in_progress ON orders (state, created_at) WHERE state IN ('paid', 'backordered', 'ready', 'dispensing', 'refunding');

CREATE TABLE vouchers (
    code        text PRIMARY KEY,
    issued_for  uuid   NOT NULL UNIQUE,
    client      text   NOT NULL,
    amount      bigint NOT NULL CHECK (amount > 0),
    created_at  timestamptz NOT NULL DEFAULT now(),
    expires_at  timestamptz NOT NULL,
    redeemed_by uuid UNIQUE
);

ALTER TABLE commands
    DROP CONSTRAINT commands_state_check,
    -- A waiting command is queued by its code, or withdrawn at its deadline. A backorder's has no code.
    ADD CONSTRAINT commands_state_check CHECK (state IN ('waiting', 'queued', 'sent', 'succeeded', 'failed', 'unknown', 'withdrawn')),
    ADD code    text NOT NULL DEFAULT '',
    -- Why it may not be sent for now.
    ADD blocked text NOT NULL DEFAULT '' CHECK (blocked IN ('', 'shortage', 'locked'));
CREATE INDEX commands_waiting ON commands (machine_id, code) WHERE state = 'waiting';
CREATE INDEX commands_waiting_due ON commands (deadline) WHERE state = 'waiting';
CREATE INDEX commands_stranded ON commands (order_id) WHERE blocked = 'shortage' AND state IN ('waiting', 'queued');

-- Each wrong code moves this forward. While it is too far ahead, the machine's codes are refused.
ALTER TABLE machines ADD guessed_until timestamptz NOT NULL DEFAULT 'epoch';

-- What each typed code was answered, so that a resend gets the same answer and is no second try.
CREATE TABLE pickup_attempts (
    machine_id text COLLATE "C" NOT NULL,
    event_id   bytea NOT NULL,
    refusal    text  NOT NULL,
    at         timestamptz NOT NULL DEFAULT now(),
    PRIMARY KEY (machine_id, event_id)
);
CREATE INDEX pickup_attempts_by_age ON pickup_attempts (machine_id, at);

ALTER TABLE slots
    -- The slot is protected while it has been so since it last reopened.
    ADD protected_at timestamptz NOT NULL DEFAULT 'epoch',
    ADD reopened_at  timestamptz NOT NULL DEFAULT 'epoch',
    ADD safety_level bigint CHECK (safety_level >= 0);

ALTER TABLE reservations ADD ended_at timestamptz;

CREATE TABLE webhooks (
    id         uuid PRIMARY KEY,
    url        text   NOT NULL,
    client     text   NOT NULL,
    families   text[] NOT NULL,
    secret     text   NOT NULL,
    created_at timestamptz NOT NULL DEFAULT now()
);

-- These let reconciliation read what is recent, and all that belongs to one order, however long history is.
CREATE INDEX order_events_by_age ON order_events (at);
CREATE INDEX payments_by_capture ON payments (settled_at) WHERE state = 'captured';
CREATE INDEX commands_by_outcome ON commands (settled_at) WHERE settled_at IS NOT NULL;
CREATE INDEX ledger_by_age ON ledger (created_at);
CREATE INDEX ledger_of_order ON ledger (order_id) WHERE order_id IS NOT NULL;
CREATE INDEX units_of_order ON units (order_id);
CREATE INDEX units_sold ON units (slot_id) WHERE fate = 'sold';
CREATE INDEX stray_payments_open ON stray_payments (created_at) WHERE resolved_at IS NULL;
