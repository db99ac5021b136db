-- +goose Up

CREATE TABLE products (
    id         text COLLATE "C" PRIMARY KEY,
    name       text NOT NULL,
    created_at timestamptz NOT NULL DEFAULT now()
);

-- The shelf physically has on_hand + undispensed - short units.
CREATE TABLE slots (
    id              bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    machine_id      text COLLATE "C" NOT NULL CONSTRAINT slots_machine REFERENCES machines,
    code            text COLLATE "C" NOT NULL,
    product_id      text COLLATE "C" NOT NULL CONSTRAINT slots_product REFERENCES products,
    price           bigint NOT NULL CHECK (price > 0),
    capacity        bigint NOT NULL CHECK (capacity > 0),
    on_hand         bigint NOT NULL DEFAULT 0 CHECK (on_hand >= 0),
    held            bigint NOT NULL DEFAULT 0 CHECK (held >= 0),
    -- Sold, and not yet known to have left or stayed.
    undispensed     bigint NOT NULL DEFAULT 0 CHECK (undispensed >= 0),
    -- How many of those a count did not find.
    short           bigint NOT NULL DEFAULT 0 CHECK (short BETWEEN 0 AND undispensed),
    -- Empty while the slot is enabled.
    disabled_reason text    NOT NULL DEFAULT '',
    faults_in_a_row bigint  NOT NULL DEFAULT 0,
    -- The slot needs a count while the latest doubt is newer than the latest count.
    doubted_at      timestamptz NOT NULL DEFAULT 'epoch',
    counted_at      timestamptz NOT NULL DEFAULT 'epoch',
    ledger_seq      bigint NOT NULL DEFAULT 0,
    version         bigint NOT NULL DEFAULT 1,
    -- Its reservations by status, so that counting them does not read all of history.
    reservations_held     bigint NOT NULL DEFAULT 0,
    reservations_deducted bigint NOT NULL DEFAULT 0,
    reservations_released bigint NOT NULL DEFAULT 0,
    reservations_failed   bigint NOT NULL DEFAULT 0,
    UNIQUE (machine_id, code)
) WITH (fillfactor = 50);

CREATE TABLE ledger (
    slot_id     bigint NOT NULL,
    seq         bigint NOT NULL,
    kind        text   NOT NULL,
    -- The restock, count, sale or unit behind this row, which can move stock this way only once.
    cause       uuid   NOT NULL,
    -- What was added, seen or sold; delta is what that did to on_hand.
    quantity    bigint NOT NULL,
    delta       bigint NOT NULL,
    balance     bigint NOT NULL CHECK (balance >= 0),
    order_id    uuid,
    actor       text NOT NULL DEFAULT '',
    -- A hash of the request, for rows that a request with an idempotency key caused.
    fingerprint uuid,
    occurred_at timestamptz NOT NULL,
    created_at  timestamptz NOT NULL DEFAULT now(),
    PRIMARY KEY (slot_id, seq),
    CONSTRAINT ledger_once UNIQUE (cause, kind)
);
CREATE INDEX ledger_restocks ON ledger (slot_id, occurred_at) WHERE kind = 'restock';

-- +goose StatementBegin
CREATE FUNCTION refuse_change() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    RAISE EXCEPTION '% is append-only', TG_TABLE_NAME;
END $$;
-- +goose StatementEnd
CREATE TRIGGER ledger_append_only BEFORE UPDATE OR DELETE OR TRUNCATE ON ledger
    FOR EACH STATEMENT EXECUTE FUNCTION refuse_change();

-- Tables written once per order have no foreign keys: they would add a row lock to every insert.
-- The audit checks their links.
CREATE TABLE reservations (
    order_id   uuid   NOT NULL,
    slot_id    bigint NOT NULL,
    quantity   bigint NOT NULL CHECK (quantity > 0),
    price      bigint NOT NULL,
    status     text   NOT NULL CHECK (status IN ('held', 'deducted', 'released', 'failed')),
    -- A hash of API client and buyer, for the cap on holds.
    holder     uuid   NOT NULL,
    created_at timestamptz NOT NULL,
    PRIMARY KEY (order_id, slot_id)
) WITH (autovacuum_vacuum_scale_factor = 0.02);
CREATE INDEX reservations_held ON reservations (slot_id, created_at) WHERE status = 'held';

-- One per sold unit: the record that lets its outcome move stock and money once.
CREATE TABLE units (
    id       uuid PRIMARY KEY,
    order_id uuid   NOT NULL,
    slot_id  bigint NOT NULL,
    price    bigint NOT NULL,
    fate     text   NOT NULL DEFAULT 'sold'
        CHECK (fate IN ('sold', 'delivered', 'returned', 'missing', 'lost')),
    -- When it left the shelf, or is taken to have.
    left_at  timestamptz,
    CHECK ((left_at IS NOT NULL) = (fate IN ('delivered', 'missing', 'lost')))
);
CREATE INDEX units_left ON units (slot_id, left_at) WHERE left_at IS NOT NULL;
