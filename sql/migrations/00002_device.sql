-- +goose Up

CREATE TABLE machines (
    id           text COLLATE "C" PRIMARY KEY,
    name         text NOT NULL,
    site         text NOT NULL DEFAULT '',
    route        text NOT NULL DEFAULT '',
    online       boolean NOT NULL DEFAULT false,
    presence_at  timestamptz,
    -- After a fault, the next command waits until the fault has been booked against its slot.
    paused_until timestamptz,
    created_at   timestamptz NOT NULL DEFAULT now()
) WITH (fillfactor = 70);

-- One per sold unit, under that unit's id.
CREATE TABLE commands (
    id         uuid PRIMARY KEY,
    turn       bigint GENERATED ALWAYS AS IDENTITY,
    order_id   uuid NOT NULL,
    machine_id text COLLATE "C" NOT NULL,
    slot_code  text COLLATE "C" NOT NULL,
    state      text NOT NULL DEFAULT 'queued'
        CHECK (state IN ('queued', 'sent', 'succeeded', 'failed', 'unknown', 'withdrawn')),
    fault      text NOT NULL DEFAULT '',
    queued_at  timestamptz NOT NULL DEFAULT now(),
    -- Queued: when it is withdrawn. Sent: when silence counts as unknown.
    deadline   timestamptz NOT NULL,
    sent_at    timestamptz,
    expires_at timestamptz,
    resend_at  timestamptz,
    settled_at timestamptz,
    CHECK (state <> 'sent' OR expires_at < deadline)
) WITH (autovacuum_vacuum_scale_factor = 0.01);
CREATE UNIQUE INDEX commands_one_out_per_machine ON commands (machine_id) WHERE state = 'sent';
CREATE INDEX commands_queue ON commands (machine_id, turn) WHERE state = 'queued';
