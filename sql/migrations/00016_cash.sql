-- +goose Up

-- What a machine sold by itself. It is a fact, and is stored even if its slot is unknown.
-- Sales and bags are written under their machine's lock.
CREATE TABLE cash_sales (
    id          uuid PRIMARY KEY,
    machine_id  text COLLATE "C" NOT NULL,
    slot_code   text COLLATE "C" NOT NULL,
    amount      bigint NOT NULL CHECK (amount >= 0),
    -- The machine's lifetime count of vends, if it gave one.
    counter     bigint,
    -- The machine's word if that is plausible, or else when the sale arrived.
    occurred_at timestamptz NOT NULL,
    -- Not now(): the reports need a time from after the transaction's first lock.
    created_at  timestamptz NOT NULL DEFAULT clock_timestamp(),
    -- The machine's word, plausible or not.
    reported_at timestamptz,
    -- The machine's id for it, made printable, and a hash of the machine and that id as sent.
    event_id    text NOT NULL DEFAULT '',
    event_key   uuid,
    -- The machine's board_swapped_at when it arrived.
    board       timestamptz NOT NULL DEFAULT 'epoch',
    -- The board had used that id for another sale.
    id_reused   boolean NOT NULL DEFAULT false
);
CREATE INDEX cash_sales_of_machine ON cash_sales (machine_id, occurred_at, id) INCLUDE (amount);
CREATE INDEX cash_sales_by_arrival ON cash_sales (created_at);
CREATE INDEX cash_sales_of_event ON cash_sales (event_key, created_at);
CREATE INDEX cash_sales_by_counter ON cash_sales (machine_id, board, counter) WHERE counter IS NOT NULL;

-- What an earlier count must allow for.
CREATE INDEX ledger_cash ON ledger (slot_id, occurred_at) WHERE kind = 'cash_sale';

-- Cash sales that the books had no unit for.
CREATE TABLE cash_shortfalls (
    machine_id text COLLATE "C" NOT NULL,
    slot_code  text COLLATE "C" NOT NULL,
    -- How many there were after the slot's latest count, as of the last of them, that nothing accounts for.
    units      bigint NOT NULL,
    last_at    timestamptz NOT NULL,
    -- How many ever had no slot, and so have no ledger row.
    slotless   bigint NOT NULL,
    PRIMARY KEY (machine_id, slot_code)
);

-- Those of them that had a slot, until a refill or count that is dated before them accounts for their units.
CREATE TABLE uncovered_cash_sales (
    slot_id     bigint NOT NULL,
    occurred_at timestamptz NOT NULL,
    sale_id     uuid NOT NULL,
    PRIMARY KEY (slot_id, occurred_at, sale_id)
);

-- One collection of cash. Its id derives from the idempotency key, so a repeat finds it.
CREATE TABLE cash_bags (
    id           uuid PRIMARY KEY,
    fingerprint  uuid NOT NULL,
    machine_id   text COLLATE "C" NOT NULL REFERENCES machines,
    taken_at     timestamptz NOT NULL,
    counted      bigint NOT NULL CHECK (counted >= 0),
    -- What the coin tubes held, if anyone looked, and what was then put in them.
    change       bigint CHECK (change >= 0),
    change_added bigint NOT NULL CHECK (change_added >= 0),
    note         text NOT NULL,
    void         boolean NOT NULL DEFAULT false,
    actor        text NOT NULL,
    created_at   timestamptz NOT NULL DEFAULT now(),
    -- As cash_bag_sums has them.
    since        timestamptz,
    sales        bigint NOT NULL DEFAULT 0,
    sold         bigint NOT NULL DEFAULT 0,
    expected     bigint NOT NULL DEFAULT 0,
    changed_at   timestamptz NOT NULL DEFAULT now()
);
CREATE UNIQUE INDEX cash_bags_one_at_a_time ON cash_bags (machine_id, taken_at) WHERE NOT void;
CREATE INDEX cash_bags_of_machine ON cash_bags (machine_id, taken_at, id);
CREATE INDEX cash_bags_by_age ON cash_bags (taken_at, id);
CREATE INDEX cash_bags_differing ON cash_bags (changed_at) WHERE counted <> expected AND since IS NOT NULL AND NOT void;

-- What each bag should hold: the cash sold since the bag before, less what the coin tubes have gained.
CREATE VIEW cash_bag_sums AS
SELECT b.id, b.machine_id, b.taken_at, before.taken_at AS since, period.sales, period.sold,
    (period.sold + coalesce(before.change + before.change_added - b.change, 0))::bigint AS expected
FROM cash_bags b
LEFT JOIN LATERAL (SELECT p.taken_at, p.change, p.change_added FROM cash_bags p
    WHERE p.machine_id = b.machine_id AND p.taken_at < b.taken_at AND NOT p.void ORDER BY p.taken_at DESC LIMIT 1) before ON true
CROSS JOIN LATERAL (SELECT count(*) AS sales, coalesce(sum(s.amount), 0)::bigint AS sold FROM cash_sales s
    WHERE s.machine_id = b.machine_id AND s.occurred_at > coalesce(before.taken_at, '-infinity') AND s.occurred_at <= b.taken_at) period
WHERE NOT b.void;

-- A bag as it stood before each correction.
CREATE TABLE cash_bag_corrections (
    id           uuid PRIMARY KEY,
    fingerprint  uuid NOT NULL,
    bag_id       uuid NOT NULL REFERENCES cash_bags,
    taken_at     timestamptz NOT NULL,
    counted      bigint NOT NULL,
    change       bigint,
    change_added bigint NOT NULL,
    note         text NOT NULL,
    void         boolean NOT NULL,
    reason       text NOT NULL,
    actor        text NOT NULL,
    created_at   timestamptz NOT NULL DEFAULT clock_timestamp()
);
CREATE INDEX cash_bag_corrections_of_bag ON cash_bag_corrections (bag_id, created_at);
CREATE TRIGGER cash_bag_corrections_append_only BEFORE UPDATE OR DELETE OR TRUNCATE ON cash_bag_corrections
    FOR EACH STATEMENT EXECUTE FUNCTION refuse_change();

-- What a slot held until its product changed, so that a cash sale keeps its product however late it arrives.
CREATE TABLE former_products (
    slot_id    bigint NOT NULL,
    until      timestamptz NOT NULL DEFAULT clock_timestamp(),
    product_id text COLLATE "C" NOT NULL
);
CREATE INDEX former_products_of_slot ON former_products (slot_id, until);

-- +goose StatementBegin
CREATE FUNCTION keep_former_product() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    INSERT INTO former_products (slot_id, product_id) VALUES (OLD.id, OLD.product_id);
    RETURN NULL;
END $$;
-- +goose StatementEnd
CREATE TRIGGER slots_former_product AFTER UPDATE OF product_id ON slots
    FOR EACH ROW WHEN (OLD.product_id <> NEW.product_id) EXECUTE FUNCTION keep_former_product();
