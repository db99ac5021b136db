-- +goose Up

CREATE TABLE orders (
    id              uuid PRIMARY KEY,
    -- A hash of the request, to tell a retry from another order under the same key.
    fingerprint     uuid NOT NULL,
    client          text COLLATE "C" NOT NULL,
    buyer           text COLLATE "C" NOT NULL,
    machine_id      text COLLATE "C" NOT NULL,
    -- As the buyer was quoted them.
    lines           jsonb  NOT NULL,
    amount          bigint NOT NULL CHECK (amount > 0),
    state           text   NOT NULL,
    -- The one payment that pays for it; any other is refunded.
    payment_id      uuid,
    units_open      bigint NOT NULL DEFAULT 0 CHECK (units_open >= 0),
    units_delivered bigint NOT NULL DEFAULT 0,
    refunded_amount bigint NOT NULL DEFAULT 0,
    created_at      timestamptz NOT NULL,
    expires_at      timestamptz NOT NULL,
    -- When a held order next needs a look: its expiry, or the end of the grace after it.
    due_at          timestamptz NOT NULL
) WITH (autovacuum_vacuum_scale_factor = 0.02);
CREATE INDEX orders_by_age ON orders (created_at, id);
CREATE INDEX orders_of_buyer ON orders (buyer, created_at);
CREATE INDEX orders_of_machine ON orders (machine_id, created_at);
CREATE INDEX orders_due ON orders (due_at) WHERE state = 'held';
CREATE INDEX orders_in_progress ON orders (state, created_at) WHERE state IN ('paid', 'dispensing', 'refunding');

-- An order's timeline after its acceptance, which the order's own row records.
CREATE TABLE order_events (
    order_id uuid   NOT NULL,
    id       bigint GENERATED ALWAYS AS IDENTITY,
    at       timestamptz NOT NULL DEFAULT statement_timestamp(),
    type     text   NOT NULL,
    -- The order's state once this had happened.
    state    text   NOT NULL,
    -- The payment, command or refund concerned.
    subject  uuid,
    slot     text   NOT NULL,
    amount   bigint NOT NULL,
    detail   text   NOT NULL,
    actor    text   NOT NULL,
    PRIMARY KEY (order_id, id)
);
