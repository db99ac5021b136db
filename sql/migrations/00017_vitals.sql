-- +goose Up

-- These tables are apart from machines, and have no foreign key to it, so that writing them takes no lock that commands need.

-- For how long, in all, some replica has been able to hear machines. Silence is measured on this clock, which stops in an outage.
CREATE TABLE listening (
    singleton boolean PRIMARY KEY DEFAULT true CHECK (singleton),
    total     interval    NOT NULL DEFAULT '0',
    noted_at  timestamptz NOT NULL DEFAULT now()
);
INSERT INTO listening DEFAULT VALUES;

-- Each machine's latest.
CREATE TABLE heartbeats (
    machine_id     text COLLATE "C" PRIMARY KEY,
    heard_at       timestamptz NOT NULL,
    -- listening.total at that moment.
    listened       interval NOT NULL,
    every_seconds  bigint NOT NULL,
    firmware       text   NOT NULL,
    skew_seconds   bigint,
    -- The skew of the heartbeat before, since one that was held up on its way looks like a slow clock.
    skew_before    bigint,
    -- The last plausible temperature, when it came, and for how long the door had then been open.
    celsius        float8,
    celsius_at     timestamptz,
    aired_for      interval,
    door           text NOT NULL,
    door_opened_at timestamptz
) WITH (fillfactor = 50);

-- Machines that do not go by the rule's limit. NULL is no limit at all.
CREATE TABLE temperature_limits (
    machine_id text COLLATE "C" PRIMARY KEY,
    celsius    float8
);

CREATE TABLE bad_messages (
    machine_id text COLLATE "C" PRIMARY KEY,
    malformed  bigint NOT NULL,
    oversized  bigint NOT NULL,
    excess     bigint NOT NULL,
    last_at    timestamptz NOT NULL,
    last_kind  text NOT NULL,
    last_topic text NOT NULL,
    sample     text NOT NULL
) WITH (fillfactor = 50);

-- The same by five minutes, for about an hour.
CREATE TABLE bad_message_periods (
    machine_id text COLLATE "C" NOT NULL,
    began_at   timestamptz NOT NULL,
    messages   bigint NOT NULL,
    PRIMARY KEY (machine_id, began_at)
) WITH (fillfactor = 50);

-- What the broker should retain for each machine. The digest is the payload's SHA-256.
CREATE TABLE planograms (
    machine_id text COLLATE "C" PRIMARY KEY,
    version    bigint NOT NULL DEFAULT 0,
    digest     bytea  NOT NULL DEFAULT ''
);
-- No payload has an empty digest, so these are found missing and published.
INSERT INTO planograms (machine_id) SELECT DISTINCT machine_id FROM slots;

CREATE INDEX commands_unknown ON commands (machine_id, turn) WHERE state = 'unknown';
