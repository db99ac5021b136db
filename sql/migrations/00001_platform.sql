-- +goose Up

-- What must never change once an order is stored.
CREATE TABLE deployment (
    singleton boolean PRIMARY KEY DEFAULT true CHECK (singleton),
    id        uuid  NOT NULL,
    secret    bytea NOT NULL,
    currency  text  NOT NULL
);

CREATE TABLE settings (
    singleton boolean PRIMARY KEY DEFAULT true CHECK (singleton),
    -- Only what an operator has set; the binary holds the defaults.
    overrides jsonb NOT NULL DEFAULT '{}',
    sync_switches bigint NOT NULL DEFAULT 0
);
INSERT INTO settings DEFAULT VALUES;

-- The replicas that are running, which share some rates between them.
CREATE UNLOGGED TABLE replicas (
    id      uuid PRIMARY KEY,
    seen_at timestamptz NOT NULL DEFAULT now()
);

CREATE TABLE api_keys (
    id         uuid PRIMARY KEY,
    client     text  NOT NULL,
    role       text  NOT NULL,
    hash       bytea NOT NULL UNIQUE,
    created_at timestamptz NOT NULL DEFAULT now(),
    revoked_at timestamptz
);

CREATE TABLE outbox (
    id         bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    topic      text  NOT NULL,
    key        text  NOT NULL,
    payload    jsonb NOT NULL,
    created_at timestamptz NOT NULL DEFAULT now(),
    -- When it is next due. A lease moves this forward.
    run_at     timestamptz NOT NULL DEFAULT now(),
    -- Retries sets the back-off. Failures leaves out outages, and parks the message.
    retries    integer NOT NULL DEFAULT 0,
    failures   integer NOT NULL DEFAULT 0,
    last_error text NOT NULL DEFAULT '',
    parked_at  timestamptz,
    UNIQUE (topic, key)
) WITH (autovacuum_vacuum_scale_factor = 0, autovacuum_vacuum_threshold = 2000, vacuum_truncate = false);
CREATE INDEX outbox_due ON outbox (topic, run_at) WHERE parked_at IS NULL;
CREATE INDEX outbox_parked ON outbox (id) WHERE parked_at IS NOT NULL;
