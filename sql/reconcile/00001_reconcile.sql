-- +goose Up

-- This schema can be in a database of its own, so nothing here refers to another table.
CREATE SCHEMA reconcile;

CREATE TABLE reconcile.rules (
    name        text PRIMARY KEY,
    threshold   bigint NOT NULL CHECK (threshold >= 0),
    severity    text   NOT NULL CHECK (severity IN ('info', 'warning', 'critical')),
    action      text   NOT NULL,
    report_only boolean NOT NULL DEFAULT false,
    changed_by  text   NOT NULL DEFAULT ''
);
INSERT INTO reconcile.rules (name, threshold, severity, action) VALUES
    ('order_payment',     2,      'critical', 'repair'),
    ('payment_deduction', 2,      'critical', 'repair'),
    ('order_records',     2,      'warning',  'repair'),
    ('ledger_balance',    0,      'critical', 'repair'),
    ('slot_counters',     0,      'warning',  'repair'),
    ('cache_database',    0,      'warning',  'repair'),
    ('shortage',          100,    'critical', 'repair'),
    ('stuck_hold',        10,     'warning',  'repair'),
    ('stuck_command',     60,     'warning',  'repair'),
    ('stuck_payment',     0,      'warning',  'repair'),
    ('stuck_refund',      604800, 'critical', 'repair'),
    ('stuck_message',     0,      'warning',  'repair'),
    ('failure_rate',      3,      'warning',  'repair'),
    ('stock_change',      3,      'info',     'alert'),
    ('latency',           3,      'info',     'alert'),
    ('backlog',           30,     'critical', 'alert'),
    ('parked_message',    0,      'warning',  'alert'),
    ('slot_fault',        0,      'warning',  'alert'),
    ('low_stock',         3,      'info',     'alert');

CREATE TABLE reconcile.findings (
    id            uuid PRIMARY KEY,
    rule          text NOT NULL,
    -- What it is about: an order, a slot, a message or stray money.
    subject       text NOT NULL,
    machine       text NOT NULL,
    slot          text NOT NULL,
    order_id      uuid,
    severity      text NOT NULL,
    detail        text NOT NULL,
    state         text NOT NULL DEFAULT 'open' CHECK (state IN ('open', 'resolved', 'dismissed')),
    needs_person  boolean NOT NULL DEFAULT false,
    repairs       bigint NOT NULL DEFAULT 0,
    last_repair   text NOT NULL DEFAULT '',
    first_seen_at timestamptz NOT NULL DEFAULT now(),
    last_seen_at  timestamptz NOT NULL DEFAULT now(),
    ended_at      timestamptz,
    dismissed_by  text NOT NULL DEFAULT '',
    note          text NOT NULL DEFAULT ''
);
CREATE UNIQUE INDEX findings_open ON reconcile.findings (rule, subject) WHERE state = 'open';
CREATE INDEX findings_dismissed ON reconcile.findings (rule, subject) WHERE state = 'dismissed';
CREATE INDEX findings_by_age ON reconcile.findings (first_seen_at, id);

CREATE TABLE reconcile.tasks (
    id          uuid PRIMARY KEY,
    finding_id  uuid NOT NULL REFERENCES reconcile.findings,
    order_id    uuid NOT NULL,
    -- close records an unpaid order's end, which never waits; compensate is for a paid one.
    kind        text NOT NULL CHECK (kind IN ('close', 'compensate')),
    state       text NOT NULL CHECK (state IN ('pending', 'review', 'running', 'done', 'failed')),
    units       bigint NOT NULL,
    amount      bigint NOT NULL,
    ordered_at  timestamptz NOT NULL,
    -- Pending: its second look. Running: when its worker counts as dead.
    due_at      timestamptz NOT NULL,
    approved_by text NOT NULL DEFAULT '',
    requeued_by text NOT NULL DEFAULT '',
    outcome     text NOT NULL DEFAULT '',
    created_at  timestamptz NOT NULL DEFAULT now(),
    changed_at  timestamptz NOT NULL DEFAULT now()
);
CREATE UNIQUE INDEX tasks_one_per_order_and_kind ON reconcile.tasks (order_id, kind) WHERE state <> 'done';
CREATE INDEX tasks_of_order ON reconcile.tasks (order_id);
CREATE INDEX tasks_of_finding ON reconcile.tasks (finding_id);
CREATE INDEX tasks_by_age ON reconcile.tasks (created_at, id);
CREATE INDEX tasks_live ON reconcile.tasks (state, due_at) WHERE state <> 'done';

-- +goose StatementBegin
CREATE FUNCTION reconcile.check_task_step() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    IF NOT (CASE OLD.state || '>' || NEW.state
        WHEN 'pending>running' THEN true
        WHEN 'pending>review'  THEN NEW.approved_by = ''
        WHEN 'review>pending'  THEN NEW.approved_by <> ''
        WHEN 'running>done'    THEN true
        WHEN 'running>failed'  THEN NEW.requeued_by = ''
        -- Its worker died, or met an outage.
        WHEN 'running>pending' THEN true
        WHEN 'failed>pending'  THEN NEW.requeued_by <> ''
        WHEN 'pending>done'    THEN NEW.outcome = 'unneeded'
        WHEN 'review>done'     THEN NEW.outcome = 'unneeded'
        WHEN 'failed>done'     THEN NEW.outcome = 'unneeded'
        ELSE false
    END) THEN
        RAISE EXCEPTION 'a task cannot go from % to % like this', OLD.state, NEW.state;
    END IF;
    NEW.changed_at = now();
    RETURN NEW;
END $$;
-- +goose StatementEnd
CREATE TRIGGER tasks_step BEFORE UPDATE OF state ON reconcile.tasks FOR EACH ROW EXECUTE FUNCTION reconcile.check_task_step();

CREATE TABLE reconcile.passes (
    id          uuid PRIMARY KEY,
    scope       text NOT NULL CHECK (scope IN ('recent', 'full')),
    started_at  timestamptz NOT NULL DEFAULT now(),
    finished_at timestamptz,
    -- Where a full pass goes on, or the next recent pass if this one had too many orders.
    after_slot  bigint NOT NULL DEFAULT 0,
    after_order uuid,
    slots       bigint NOT NULL DEFAULT 0,
    orders      bigint NOT NULL DEFAULT 0,
    -- How many of those had something wrong.
    deviations  bigint NOT NULL DEFAULT 0,
    -- Whether Redis has been given a mark, whose absence then shows that it lost its data.
    marked      boolean NOT NULL DEFAULT false,
    error       text NOT NULL DEFAULT ''
);
CREATE INDEX passes_by_age ON reconcile.passes (scope, started_at, id);
CREATE UNIQUE INDEX passes_one_full ON reconcile.passes (scope) WHERE scope = 'full' AND finished_at IS NULL;

-- The slots that the latest recent pass saw orders for.
CREATE UNLOGGED TABLE reconcile.figures (
    name     text COLLATE "C" PRIMARY KEY,
    ordered  bigint NOT NULL,
    paid     bigint NOT NULL,
    deducted bigint NOT NULL,
    balance  bigint NOT NULL
);

-- What was last sent out, so that any replica can tell what has changed.
CREATE TABLE reconcile.demand (
    product text PRIMARY KEY,
    units   bigint NOT NULL,
    orders  bigint NOT NULL
);
CREATE TABLE reconcile.alerts (
    labels    jsonb PRIMARY KEY,
    summary   text NOT NULL,
    starts_at timestamptz NOT NULL DEFAULT now(),
    firing    boolean NOT NULL DEFAULT true
);
