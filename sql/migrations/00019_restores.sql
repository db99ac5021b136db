-- +goose Up

-- How far this database's history reaches. Redis keeps a copy, which a restore leaves ahead.
CREATE TABLE pulse (
    singleton    boolean PRIMARY KEY DEFAULT true CHECK (singleton),
    alive_at     timestamptz NOT NULL,
    -- The transaction that last wrote this row. Once loaded from a dump, the row has another xmin.
    written_by   text NOT NULL DEFAULT '',
    -- Set from an operator's word that history is missing, until serve has acted on it.
    missing_from timestamptz
) WITH (fillfactor = 10);
INSERT INTO pulse (alive_at) SELECT coalesce(max(at), now()) FROM order_events;

CREATE TABLE restores (
    id           uuid PRIMARY KEY,
    missing_from timestamptz NOT NULL,
    noticed_at   timestamptz NOT NULL DEFAULT statement_timestamp(),
    reviewed_at  timestamptz
);

-- More may have become of these than a restored database knows.
ALTER TABLE payments ADD doubted boolean NOT NULL DEFAULT false;
ALTER TABLE commands ADD doubted boolean NOT NULL DEFAULT false;
ALTER TABLE machine_credentials
    -- They are in doubt while this is their version.
    ADD doubted_version bigint NOT NULL DEFAULT 0,
    -- Whether the broker then differs.
    ADD disputed        boolean NOT NULL DEFAULT false;

-- Each machine's latest word that it dropped a unit for a command that it was never sent.
CREATE TABLE stray_vends (
    machine_id text COLLATE "C" PRIMARY KEY,
    command_id uuid NOT NULL,
    heard_at   timestamptz NOT NULL DEFAULT now()
);
