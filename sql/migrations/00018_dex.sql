-- +goose Up

-- One per reading. Only a file that shows no clock can be that of several.
CREATE TABLE dex_audits (
    id            uuid PRIMARY KEY,
    machine_id    text COLLATE "C" NOT NULL,
    read_at       timestamptz NOT NULL,
    timing        text NOT NULL CHECK (timing IN ('given', 'arrival', 'estimated')),
    -- How far from read_at an estimated reading may have been.
    slack         interval NOT NULL,
    received_at   timestamptz NOT NULL,
    -- Empty if the machine sent it.
    actor         text NOT NULL,
    serial        text COLLATE "C" NOT NULL,
    -- The machine whose latest audit had this serial when this one came, if another's did.
    serial_of     text NOT NULL,
    clock         timestamptz,
    complete      boolean NOT NULL,
    currency      text NOT NULL,
    -- An audit with no count has no place in its machine's chain.
    paid_count    bigint,
    paid_amount   bigint,
    warnings      jsonb NOT NULL,
    -- The audit before it in the chain, and why the two are not compared, if they are not.
    previous_id   uuid,
    baseline      text NOT NULL DEFAULT '',
    verdict       text NOT NULL DEFAULT 'pending',
    compared_at   timestamptz,
    -- Set while it waits for a comparison.
    due_at        timestamptz,
    reading       jsonb NOT NULL
);
CREATE INDEX dex_audits_of_machine ON dex_audits (machine_id, read_at, id);
CREATE INDEX dex_audits_sent ON dex_audits (machine_id, received_at) WHERE actor = '';
CREATE INDEX dex_audits_by_serial ON dex_audits (serial, read_at);
CREATE INDEX dex_audits_unreported ON dex_audits (machine_id) WHERE verdict = 'unreported_cash';
CREATE INDEX dex_audits_due ON dex_audits (due_at) WHERE due_at IS NOT NULL;

CREATE TABLE dex_files (
    audit_id uuid PRIMARY KEY REFERENCES dex_audits ON DELETE CASCADE,
    -- Derives from the machine and the content.
    file_key uuid NOT NULL,
    content  bytea NOT NULL
);
CREATE INDEX dex_files_by_key ON dex_files (file_key);

-- A test vend whose unit was put back is found no other way.
CREATE INDEX test_vends_of_slot ON test_vends (slot_id, created_at);
