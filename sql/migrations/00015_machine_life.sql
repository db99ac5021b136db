-- +goose Up

ALTER TABLE machines
    ADD retired_at timestamptz,
    -- A new board has counters and event ids of its own.
    ADD board_swapped_at timestamptz;
CREATE INDEX machines_retired ON machines (id) WHERE retired_at IS NOT NULL;

CREATE TABLE machine_history (
    id         bigint GENERATED ALWAYS AS IDENTITY,
    machine_id text COLLATE "C" NOT NULL REFERENCES machines,
    at         timestamptz NOT NULL DEFAULT statement_timestamp(),
    kind       text NOT NULL CHECK (kind IN ('installed', 'moved', 'board_swapped', 'retired', 'reinstated',
                                             'credentials_issued', 'credentials_rotated', 'credentials_revoked')),
    actor      text NOT NULL DEFAULT '',
    note       text NOT NULL DEFAULT '',
    -- Where it stood afterwards and, for a move, before.
    site       text NOT NULL,
    route      text NOT NULL,
    from_site  text NOT NULL DEFAULT '',
    from_route text NOT NULL DEFAULT '',
    PRIMARY KEY (machine_id, id)
);
INSERT INTO machine_history (machine_id, at, kind, site, route) SELECT id, created_at, 'installed', site, route FROM machines;

-- What the broker should hold. A password follows from its nonce and a key that is not in the database.
CREATE TABLE machine_credentials (
    machine_id  text COLLATE "C" PRIMARY KEY REFERENCES machines,
    nonce       text NOT NULL,
    fingerprint text NOT NULL,
    issued_at   timestamptz NOT NULL DEFAULT statement_timestamp(),
    revoked_at  timestamptz,
    -- The broker has yet to hear while these differ.
    version     bigint NOT NULL DEFAULT 1,
    synced      bigint NOT NULL DEFAULT 0,
    trouble     text NOT NULL DEFAULT '' CHECK (trouble IN ('', 'name_taken', 'key_changed')),
    state       text NOT NULL GENERATED ALWAYS AS (CASE
        WHEN trouble <> '' THEN trouble
        WHEN revoked_at IS NULL THEN CASE WHEN synced = version THEN 'active' ELSE 'pending' END
        ELSE CASE WHEN synced = version THEN 'revoked' ELSE 'revoking' END END) STORED
);
CREATE INDEX machine_credentials_unsynced ON machine_credentials ((revoked_at IS NULL), issued_at DESC) WHERE synced <> version;
