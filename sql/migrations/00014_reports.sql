-- +goose Up

-- How far the timelines have been added up. Whoever adds to the sums below locks this row.
CREATE TABLE sales_progress (
    singleton   boolean PRIMARY KEY DEFAULT true CHECK (singleton),
    time_zone   text NOT NULL DEFAULT '',
    counted_to  timestamptz NOT NULL DEFAULT 'epoch',
    surveyed_at timestamptz NOT NULL DEFAULT 'epoch'
);
INSERT INTO sales_progress DEFAULT VALUES;

-- Sums over span local days from day, which counts from 1970-01-01. A span above 1 is written once,
-- when its last day is over. An empty product or machine stands for all of them together.
CREATE TABLE sales (
    units              bigint NOT NULL,
    revenue            bigint NOT NULL,
    refunds            bigint NOT NULL,
    undelivered        bigint NOT NULL,
    undelivered_amount bigint NOT NULL,
    span       integer NOT NULL,
    day        integer NOT NULL,
    product_id text COLLATE "C" NOT NULL,
    machine_id text COLLATE "C" NOT NULL,
    site       text COLLATE "C" NOT NULL,
    -- How it was paid for.
    tender     text COLLATE "C" NOT NULL,
    PRIMARY KEY (span, day, product_id, machine_id, site, tender)
) WITH (fillfactor = 90);
CREATE INDEX sales_of_machine ON sales (span, day, machine_id) WHERE product_id <> '';

-- The last hour only.
CREATE TABLE sales_by_minute (
    minute  timestamptz PRIMARY KEY,
    units   bigint NOT NULL,
    revenue bigint NOT NULL
);

-- What is too slow to work out for a whole fleet while a page waits.
CREATE TABLE machine_notes (
    machine_id   text COLLATE "C" PRIMARY KEY,
    last_sale_at timestamptz,
    -- The orders that it served, in earlier weeks, in the hours since its last sale.
    usual        bigint  NOT NULL DEFAULT 0,
    low          boolean NOT NULL DEFAULT false
) WITH (fillfactor = 50);

-- Where a machine stood until it was moved, so that a sale keeps its site however late it is counted.
CREATE TABLE former_sites (
    machine_id text COLLATE "C" NOT NULL,
    until      timestamptz NOT NULL DEFAULT clock_timestamp(),
    site       text NOT NULL
);
CREATE INDEX former_sites_of_machine ON former_sites (machine_id, until);

-- +goose StatementBegin
CREATE FUNCTION keep_former_site() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    INSERT INTO former_sites (machine_id, site) VALUES (OLD.id, OLD.site);
    RETURN NULL;
END $$;
-- +goose StatementEnd
CREATE TRIGGER machines_former_site AFTER UPDATE OF site ON machines
    FOR EACH ROW WHEN (OLD.site <> NEW.site) EXECUTE FUNCTION keep_former_site();

-- Accepting an order writes to none of these.
CREATE INDEX payments_by_reference ON payments ((upper(reference COLLATE "C"))) WHERE reference <> '';
CREATE INDEX order_events_locked ON order_events (order_id) WHERE type = 'locked';
CREATE INDEX slots_faulty ON slots (machine_id) WHERE disabled_reason IN ('faults', 'empty') OR protected_at > reopened_at;
CREATE INDEX slots_doubted ON slots (doubted_at) WHERE doubted_at > counted_at;
