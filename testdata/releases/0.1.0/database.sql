SET statement_timeout = 0;
SET lock_timeout = 0;
SET idle_in_transaction_session_timeout = 0;
SET client_encoding = 'UTF8';
SET standard_conforming_strings = on;
SELECT pg_catalog.set_config('search_path', '', false);
SET check_function_bodies = false;
SET xmloption = content;
SET client_min_messages = warning;
SET row_security = off;
CREATE SCHEMA reconcile;
CREATE FUNCTION public.keep_former_product() RETURNS trigger
    LANGUAGE plpgsql
    AS $$
BEGIN
    INSERT INTO former_products (slot_id, product_id) VALUES (OLD.id, OLD.product_id);
    RETURN NULL;
END $$;
CREATE FUNCTION public.keep_former_site() RETURNS trigger
    LANGUAGE plpgsql
    AS $$
BEGIN
    INSERT INTO former_sites (machine_id, site) VALUES (OLD.id, OLD.site);
    RETURN NULL;
END $$;
CREATE FUNCTION public.refuse_change() RETURNS trigger
    LANGUAGE plpgsql
    AS $$
BEGIN
    RAISE EXCEPTION '% is append-only', TG_TABLE_NAME;
END $$;
CREATE FUNCTION reconcile.check_task_step() RETURNS trigger
    LANGUAGE plpgsql
    AS $$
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
SET default_tablespace = '';
SET default_table_access_method = heap;
CREATE TABLE public.api_keys (
    id uuid NOT NULL,
    client text NOT NULL,
    role text NOT NULL,
    hash bytea NOT NULL,
    created_at timestamp with time zone DEFAULT now() NOT NULL,
    revoked_at timestamp with time zone
);
CREATE TABLE public.bad_message_periods (
    machine_id text NOT NULL COLLATE pg_catalog."C",
    began_at timestamp with time zone NOT NULL,
    messages bigint NOT NULL
)
WITH (fillfactor='50');
CREATE TABLE public.bad_messages (
    machine_id text NOT NULL COLLATE pg_catalog."C",
    malformed bigint NOT NULL,
    oversized bigint NOT NULL,
    excess bigint NOT NULL,
    last_at timestamp with time zone NOT NULL,
    last_kind text NOT NULL,
    last_topic text NOT NULL,
    sample text NOT NULL
)
WITH (fillfactor='50');
CREATE TABLE public.cash_bag_corrections (
    id uuid NOT NULL,
    fingerprint uuid NOT NULL,
    bag_id uuid NOT NULL,
    taken_at timestamp with time zone NOT NULL,
    counted bigint NOT NULL,
    change bigint,
    change_added bigint NOT NULL,
    note text NOT NULL,
    void boolean NOT NULL,
    reason text NOT NULL,
    actor text NOT NULL,
    created_at timestamp with time zone DEFAULT clock_timestamp() NOT NULL
);
CREATE TABLE public.cash_bags (
    id uuid NOT NULL,
    fingerprint uuid NOT NULL,
    machine_id text NOT NULL COLLATE pg_catalog."C",
    taken_at timestamp with time zone NOT NULL,
    counted bigint NOT NULL,
    change bigint,
    change_added bigint NOT NULL,
    note text NOT NULL,
    void boolean DEFAULT false NOT NULL,
    actor text NOT NULL,
    created_at timestamp with time zone DEFAULT now() NOT NULL,
    since timestamp with time zone,
    sales bigint DEFAULT 0 NOT NULL,
    sold bigint DEFAULT 0 NOT NULL,
    expected bigint DEFAULT 0 NOT NULL,
    changed_at timestamp with time zone DEFAULT now() NOT NULL,
    CONSTRAINT cash_bags_change_added_check CHECK ((change_added >= 0)),
    CONSTRAINT cash_bags_change_check CHECK ((change >= 0)),
    CONSTRAINT cash_bags_counted_check CHECK ((counted >= 0))
);
CREATE TABLE public.cash_sales (
    id uuid NOT NULL,
    machine_id text NOT NULL COLLATE pg_catalog."C",
    slot_code text NOT NULL COLLATE pg_catalog."C",
    amount bigint NOT NULL,
    counter bigint,
    occurred_at timestamp with time zone NOT NULL,
    created_at timestamp with time zone DEFAULT clock_timestamp() NOT NULL,
    reported_at timestamp with time zone,
    event_id text DEFAULT ''::text NOT NULL,
    event_key uuid,
    board timestamp with time zone DEFAULT '1970-01-01 00:00:00+00'::timestamp with time zone NOT NULL,
    id_reused boolean DEFAULT false NOT NULL,
    CONSTRAINT cash_sales_amount_check CHECK ((amount >= 0))
);
CREATE VIEW public.cash_bag_sums AS
 SELECT b.id,
    b.machine_id,
    b.taken_at,
    before.taken_at AS since,
    period.sales,
    period.sold,
    (period.sold + COALESCE(((before.change + before.change_added) - b.change), (0)::bigint)) AS expected
   FROM ((public.cash_bags b
     LEFT JOIN LATERAL ( SELECT p.taken_at,
            p.change,
            p.change_added
           FROM public.cash_bags p
          WHERE ((p.machine_id = b.machine_id) AND (p.taken_at < b.taken_at) AND (NOT p.void))
          ORDER BY p.taken_at DESC
         LIMIT 1) before ON (true))
     CROSS JOIN LATERAL ( SELECT count(*) AS sales,
            (COALESCE(sum(s.amount), (0)::numeric))::bigint AS sold
           FROM public.cash_sales s
          WHERE ((s.machine_id = b.machine_id) AND (s.occurred_at > COALESCE(before.taken_at, '-infinity'::timestamp with time zone)) AND (s.occurred_at <= b.taken_at))) period)
  WHERE (NOT b.void);
CREATE TABLE public.cash_shortfalls (
    machine_id text NOT NULL COLLATE pg_catalog."C",
    slot_code text NOT NULL COLLATE pg_catalog."C",
    units bigint NOT NULL,
    last_at timestamp with time zone NOT NULL,
    slotless bigint NOT NULL
);
CREATE TABLE public.changes (
    id bigint NOT NULL,
    at timestamp with time zone DEFAULT now() NOT NULL,
    actor text NOT NULL,
    action text NOT NULL,
    target text NOT NULL,
    detail text NOT NULL,
    confirmed boolean DEFAULT false NOT NULL
);
ALTER TABLE public.changes ALTER COLUMN id ADD GENERATED ALWAYS AS IDENTITY (
    SEQUENCE NAME public.changes_id_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1
);
CREATE TABLE public.commands (
    id uuid NOT NULL,
    turn bigint NOT NULL,
    order_id uuid,
    machine_id text NOT NULL COLLATE pg_catalog."C",
    slot_code text NOT NULL COLLATE pg_catalog."C",
    state text DEFAULT 'queued'::text NOT NULL,
    fault text DEFAULT ''::text NOT NULL,
    queued_at timestamp with time zone DEFAULT now() NOT NULL,
    deadline timestamp with time zone NOT NULL,
    sent_at timestamp with time zone,
    expires_at timestamp with time zone,
    resend_at timestamp with time zone,
    settled_at timestamp with time zone,
    code text DEFAULT ''::text NOT NULL,
    blocked text DEFAULT ''::text NOT NULL,
    doubted boolean DEFAULT false NOT NULL,
    CONSTRAINT commands_blocked_check CHECK ((blocked = ANY (ARRAY[''::text, 'shortage'::text, 'locked'::text]))),
    CONSTRAINT commands_check CHECK (((state <> 'sent'::text) OR (expires_at < deadline))),
    CONSTRAINT commands_state_check CHECK ((state = ANY (ARRAY['waiting'::text, 'queued'::text, 'sent'::text, 'succeeded'::text, 'failed'::text, 'unknown'::text, 'withdrawn'::text])))
)
WITH (autovacuum_vacuum_scale_factor='0.01');
ALTER TABLE public.commands ALTER COLUMN turn ADD GENERATED ALWAYS AS IDENTITY (
    SEQUENCE NAME public.commands_turn_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1
);
CREATE TABLE public.deployment (
    singleton boolean DEFAULT true NOT NULL,
    id uuid NOT NULL,
    secret bytea NOT NULL,
    currency text NOT NULL,
    CONSTRAINT deployment_singleton_check CHECK (singleton)
);
CREATE TABLE public.dex_audits (
    id uuid NOT NULL,
    machine_id text NOT NULL COLLATE pg_catalog."C",
    read_at timestamp with time zone NOT NULL,
    timing text NOT NULL,
    slack interval NOT NULL,
    received_at timestamp with time zone NOT NULL,
    actor text NOT NULL,
    serial text NOT NULL COLLATE pg_catalog."C",
    serial_of text NOT NULL,
    clock timestamp with time zone,
    complete boolean NOT NULL,
    currency text NOT NULL,
    paid_count bigint,
    paid_amount bigint,
    warnings jsonb NOT NULL,
    previous_id uuid,
    baseline text DEFAULT ''::text NOT NULL,
    verdict text DEFAULT 'pending'::text NOT NULL,
    compared_at timestamp with time zone,
    due_at timestamp with time zone,
    reading jsonb NOT NULL,
    CONSTRAINT dex_audits_timing_check CHECK ((timing = ANY (ARRAY['given'::text, 'arrival'::text, 'estimated'::text])))
);
CREATE TABLE public.dex_files (
    audit_id uuid NOT NULL,
    file_key uuid NOT NULL,
    content bytea NOT NULL,
    stored_at timestamp with time zone DEFAULT now() NOT NULL
);
CREATE TABLE public.former_products (
    slot_id bigint NOT NULL,
    until timestamp with time zone DEFAULT clock_timestamp() NOT NULL,
    product_id text NOT NULL COLLATE pg_catalog."C"
);
CREATE TABLE public.former_sites (
    machine_id text NOT NULL COLLATE pg_catalog."C",
    until timestamp with time zone DEFAULT clock_timestamp() NOT NULL,
    site text NOT NULL
);
CREATE TABLE public.goose_db_version (
    id integer NOT NULL,
    version_id bigint NOT NULL,
    is_applied boolean NOT NULL,
    tstamp timestamp without time zone DEFAULT now() NOT NULL
);
ALTER TABLE public.goose_db_version ALTER COLUMN id ADD GENERATED BY DEFAULT AS IDENTITY (
    SEQUENCE NAME public.goose_db_version_id_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1
);
CREATE TABLE public.goose_reconcile_version (
    id integer NOT NULL,
    version_id bigint NOT NULL,
    is_applied boolean NOT NULL,
    tstamp timestamp without time zone DEFAULT now() NOT NULL
);
ALTER TABLE public.goose_reconcile_version ALTER COLUMN id ADD GENERATED BY DEFAULT AS IDENTITY (
    SEQUENCE NAME public.goose_reconcile_version_id_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1
);
CREATE TABLE public.heartbeats (
    machine_id text NOT NULL COLLATE pg_catalog."C",
    heard_at timestamp with time zone NOT NULL,
    listened interval NOT NULL,
    every_seconds bigint NOT NULL,
    firmware text NOT NULL,
    skew_seconds bigint,
    skew_before bigint,
    celsius double precision,
    celsius_at timestamp with time zone,
    aired_for interval,
    door text NOT NULL,
    door_opened_at timestamp with time zone
)
WITH (fillfactor='50');
CREATE TABLE public.invitations (
    user_id uuid NOT NULL,
    hash bytea NOT NULL,
    expires_at timestamp with time zone NOT NULL
);
CREATE TABLE public.ledger (
    slot_id bigint NOT NULL,
    seq bigint NOT NULL,
    kind text NOT NULL,
    cause uuid NOT NULL,
    quantity bigint NOT NULL,
    delta bigint NOT NULL,
    balance bigint NOT NULL,
    order_id uuid,
    actor text DEFAULT ''::text NOT NULL,
    fingerprint uuid,
    occurred_at timestamp with time zone NOT NULL,
    created_at timestamp with time zone DEFAULT now() NOT NULL,
    CONSTRAINT ledger_balance_check CHECK ((balance >= 0))
);
CREATE TABLE public.listening (
    singleton boolean DEFAULT true NOT NULL,
    total interval DEFAULT '00:00:00'::interval NOT NULL,
    noted_at timestamp with time zone DEFAULT now() NOT NULL,
    CONSTRAINT listening_singleton_check CHECK (singleton)
);
CREATE TABLE public.login_debts (
    debtor uuid NOT NULL,
    paid_until timestamp with time zone NOT NULL
);
CREATE TABLE public.machine_credentials (
    machine_id text NOT NULL COLLATE pg_catalog."C",
    nonce text NOT NULL,
    fingerprint text NOT NULL,
    issued_at timestamp with time zone DEFAULT statement_timestamp() NOT NULL,
    revoked_at timestamp with time zone,
    version bigint DEFAULT 1 NOT NULL,
    synced bigint DEFAULT 0 NOT NULL,
    trouble text DEFAULT ''::text NOT NULL,
    state text GENERATED ALWAYS AS (
CASE
    WHEN (trouble <> ''::text) THEN trouble
    WHEN (revoked_at IS NULL) THEN
    CASE
        WHEN (synced = version) THEN 'active'::text
        ELSE 'pending'::text
    END
    ELSE
    CASE
        WHEN (synced = version) THEN 'revoked'::text
        ELSE 'revoking'::text
    END
END) STORED NOT NULL,
    doubted_version bigint DEFAULT 0 NOT NULL,
    disputed boolean DEFAULT false NOT NULL,
    CONSTRAINT machine_credentials_trouble_check CHECK ((trouble = ANY (ARRAY[''::text, 'name_taken'::text, 'key_changed'::text])))
);
CREATE TABLE public.machine_history (
    id bigint NOT NULL,
    machine_id text NOT NULL COLLATE pg_catalog."C",
    at timestamp with time zone DEFAULT statement_timestamp() NOT NULL,
    kind text NOT NULL,
    actor text DEFAULT ''::text NOT NULL,
    note text DEFAULT ''::text NOT NULL,
    site text NOT NULL,
    route text NOT NULL,
    from_site text DEFAULT ''::text NOT NULL,
    from_route text DEFAULT ''::text NOT NULL,
    CONSTRAINT machine_history_kind_check CHECK ((kind = ANY (ARRAY['installed'::text, 'moved'::text, 'board_swapped'::text, 'retired'::text, 'reinstated'::text, 'credentials_issued'::text, 'credentials_rotated'::text, 'credentials_revoked'::text])))
);
ALTER TABLE public.machine_history ALTER COLUMN id ADD GENERATED ALWAYS AS IDENTITY (
    SEQUENCE NAME public.machine_history_id_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1
);
CREATE TABLE public.machine_notes (
    machine_id text NOT NULL COLLATE pg_catalog."C",
    last_sale_at timestamp with time zone,
    usual bigint DEFAULT 0 NOT NULL,
    low boolean DEFAULT false NOT NULL
)
WITH (fillfactor='50');
CREATE TABLE public.machines (
    id text NOT NULL COLLATE pg_catalog."C",
    name text NOT NULL,
    site text DEFAULT ''::text NOT NULL,
    route text DEFAULT ''::text NOT NULL,
    online boolean DEFAULT false NOT NULL,
    presence_at timestamp with time zone,
    paused_until timestamp with time zone,
    created_at timestamp with time zone DEFAULT now() NOT NULL,
    guessed_until timestamp with time zone DEFAULT '1970-01-01 00:00:00+00'::timestamp with time zone NOT NULL,
    test boolean DEFAULT false NOT NULL,
    retired_at timestamp with time zone,
    board_swapped_at timestamp with time zone
)
WITH (fillfactor='70');
CREATE TABLE public.order_events (
    order_id uuid NOT NULL,
    id bigint NOT NULL,
    at timestamp with time zone DEFAULT statement_timestamp() NOT NULL,
    type text NOT NULL,
    state text NOT NULL,
    subject uuid,
    slot text NOT NULL,
    amount bigint NOT NULL,
    detail text NOT NULL,
    actor text NOT NULL
);
ALTER TABLE public.order_events ALTER COLUMN id ADD GENERATED ALWAYS AS IDENTITY (
    SEQUENCE NAME public.order_events_id_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1
);
CREATE TABLE public.orders (
    id uuid NOT NULL,
    fingerprint uuid NOT NULL,
    client text NOT NULL COLLATE pg_catalog."C",
    buyer text NOT NULL COLLATE pg_catalog."C",
    machine_id text NOT NULL COLLATE pg_catalog."C",
    lines jsonb NOT NULL,
    amount bigint NOT NULL,
    state text NOT NULL,
    payment_id uuid,
    units_open bigint DEFAULT 0 NOT NULL,
    units_delivered bigint DEFAULT 0 NOT NULL,
    refunded_amount bigint DEFAULT 0 NOT NULL,
    created_at timestamp with time zone NOT NULL,
    expires_at timestamp with time zone NOT NULL,
    due_at timestamp with time zone NOT NULL,
    pickup boolean DEFAULT false NOT NULL,
    waits boolean DEFAULT false NOT NULL,
    discount bigint DEFAULT 0 NOT NULL,
    pickup_code text DEFAULT ''::text NOT NULL,
    locked_reason text DEFAULT ''::text NOT NULL,
    placed jsonb,
    promoted boolean DEFAULT false NOT NULL,
    CONSTRAINT orders_amount_check CHECK ((amount > 0)),
    CONSTRAINT orders_discount_check CHECK ((discount >= 0)),
    CONSTRAINT orders_units_open_check CHECK ((units_open >= 0))
)
WITH (autovacuum_vacuum_scale_factor='0.02');
CREATE TABLE public.outbox (
    id bigint NOT NULL,
    topic text NOT NULL,
    key text NOT NULL,
    payload jsonb NOT NULL,
    created_at timestamp with time zone DEFAULT now() NOT NULL,
    run_at timestamp with time zone DEFAULT now() NOT NULL,
    retries integer DEFAULT 0 NOT NULL,
    failures integer DEFAULT 0 NOT NULL,
    last_error text DEFAULT ''::text NOT NULL,
    parked_at timestamp with time zone
)
WITH (autovacuum_vacuum_scale_factor='0', autovacuum_vacuum_threshold='2000', vacuum_truncate='false');
ALTER TABLE public.outbox ALTER COLUMN id ADD GENERATED ALWAYS AS IDENTITY (
    SEQUENCE NAME public.outbox_id_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1
);
CREATE TABLE public.payments (
    id uuid NOT NULL,
    order_id uuid NOT NULL,
    provider text NOT NULL,
    amount bigint NOT NULL,
    currency text NOT NULL,
    state text DEFAULT 'open'::text NOT NULL,
    closing boolean DEFAULT false NOT NULL,
    paid bigint DEFAULT 0 NOT NULL,
    paid_currency text DEFAULT ''::text NOT NULL,
    reference text DEFAULT ''::text NOT NULL,
    promised bigint DEFAULT 0 NOT NULL,
    refunded bigint DEFAULT 0 NOT NULL,
    created_at timestamp with time zone DEFAULT now() NOT NULL,
    expires_at timestamp with time zone NOT NULL,
    settled_at timestamp with time zone,
    handle text DEFAULT ''::text NOT NULL,
    opening_until timestamp with time zone,
    trial boolean DEFAULT false NOT NULL,
    doubted boolean DEFAULT false NOT NULL,
    CONSTRAINT payments_amount_check CHECK ((amount > 0)),
    CONSTRAINT payments_check CHECK (((state = 'captured'::text) = (paid > 0))),
    CONSTRAINT payments_refund_cap CHECK (((0 <= refunded) AND (refunded <= promised) AND (promised <= paid))),
    CONSTRAINT payments_state_check CHECK ((state = ANY (ARRAY['open'::text, 'captured'::text, 'closed'::text])))
)
WITH (fillfactor='90');
CREATE TABLE public.pickup_attempts (
    machine_id text NOT NULL COLLATE pg_catalog."C",
    event_id bytea NOT NULL,
    refusal text NOT NULL,
    at timestamp with time zone DEFAULT now() NOT NULL
);
CREATE TABLE public.planograms (
    machine_id text NOT NULL COLLATE pg_catalog."C",
    version bigint DEFAULT 0 NOT NULL,
    digest bytea DEFAULT '\x'::bytea NOT NULL
);
CREATE TABLE public.products (
    id text NOT NULL COLLATE pg_catalog."C",
    name text NOT NULL,
    created_at timestamp with time zone DEFAULT now() NOT NULL
);
CREATE TABLE public.promotion_slots (
    promotion_id uuid NOT NULL,
    slot_id bigint NOT NULL,
    product_id text NOT NULL COLLATE pg_catalog."C"
);
CREATE TABLE public.promotion_uses (
    order_id uuid NOT NULL,
    promotion_id uuid NOT NULL,
    holder uuid NOT NULL,
    quantity bigint NOT NULL,
    status text DEFAULT 'held'::text NOT NULL,
    CONSTRAINT promotion_uses_quantity_check CHECK ((quantity > 0)),
    CONSTRAINT promotion_uses_status_check CHECK ((status = ANY (ARRAY['held'::text, 'sold'::text, 'returned'::text])))
);
CREATE TABLE public.promotions (
    id uuid NOT NULL,
    fingerprint uuid NOT NULL,
    name text NOT NULL,
    price bigint NOT NULL,
    cap bigint NOT NULL,
    starts_at timestamp with time zone NOT NULL,
    ends_at timestamp with time zone NOT NULL,
    slots bigint NOT NULL,
    units_sold bigint DEFAULT 0 NOT NULL,
    retired boolean DEFAULT false NOT NULL,
    created_by text NOT NULL,
    ended_by text DEFAULT ''::text NOT NULL,
    created_at timestamp with time zone DEFAULT now() NOT NULL,
    CONSTRAINT promotions_cap_check CHECK ((cap >= 0)),
    CONSTRAINT promotions_check CHECK ((ends_at >= starts_at)),
    CONSTRAINT promotions_price_check CHECK ((price > 0))
)
WITH (fillfactor='50');
CREATE TABLE public.pulse (
    singleton boolean DEFAULT true NOT NULL,
    alive_at timestamp with time zone NOT NULL,
    written_by text DEFAULT ''::text NOT NULL,
    missing_from timestamp with time zone,
    CONSTRAINT pulse_singleton_check CHECK (singleton)
)
WITH (fillfactor='10');
CREATE TABLE public.refills (
    id uuid NOT NULL,
    machine_id text NOT NULL COLLATE pg_catalog."C",
    actor text NOT NULL,
    fingerprint uuid NOT NULL,
    created_at timestamp with time zone DEFAULT now() NOT NULL
);
CREATE TABLE public.refund_attempts (
    number uuid NOT NULL,
    refund_id uuid NOT NULL,
    attempt bigint NOT NULL,
    created_at timestamp with time zone DEFAULT now() NOT NULL,
    CONSTRAINT refund_attempts_attempt_check CHECK ((attempt > 1))
);
CREATE TABLE public.refund_turns (
    payment_id uuid NOT NULL,
    refund_id uuid NOT NULL,
    ends_at timestamp with time zone NOT NULL
);
CREATE TABLE public.refunds (
    id uuid NOT NULL,
    payment_id uuid NOT NULL,
    order_id uuid NOT NULL,
    amount bigint NOT NULL,
    cause text NOT NULL,
    reason text DEFAULT ''::text NOT NULL,
    actor text DEFAULT ''::text NOT NULL,
    state text DEFAULT 'pending'::text NOT NULL,
    attempt bigint DEFAULT 1 NOT NULL,
    created_at timestamp with time zone DEFAULT now() NOT NULL,
    settled_at timestamp with time zone,
    trouble text DEFAULT ''::text NOT NULL,
    CONSTRAINT refunds_amount_check CHECK ((amount > 0)),
    CONSTRAINT refunds_state_check CHECK ((state = ANY (ARRAY['pending'::text, 'succeeded'::text, 'failed'::text])))
);
CREATE UNLOGGED TABLE public.replicas (
    id uuid NOT NULL,
    seen_at timestamp with time zone DEFAULT now() NOT NULL
);
CREATE TABLE public.reservations (
    order_id uuid NOT NULL,
    slot_id bigint NOT NULL,
    quantity bigint NOT NULL,
    price bigint NOT NULL,
    status text NOT NULL,
    holder uuid NOT NULL,
    created_at timestamp with time zone NOT NULL,
    ended_at timestamp with time zone,
    CONSTRAINT reservations_quantity_check CHECK ((quantity > 0)),
    CONSTRAINT reservations_status_check CHECK ((status = ANY (ARRAY['held'::text, 'deducted'::text, 'released'::text, 'failed'::text])))
)
WITH (autovacuum_vacuum_scale_factor='0.02');
CREATE TABLE public.restores (
    id uuid NOT NULL,
    missing_from timestamp with time zone NOT NULL,
    noticed_at timestamp with time zone DEFAULT statement_timestamp() NOT NULL,
    reviewed_at timestamp with time zone
);
CREATE TABLE public.sales (
    units bigint NOT NULL,
    revenue bigint NOT NULL,
    refunds bigint NOT NULL,
    undelivered bigint NOT NULL,
    undelivered_amount bigint NOT NULL,
    span integer NOT NULL,
    day integer NOT NULL,
    product_id text NOT NULL COLLATE pg_catalog."C",
    machine_id text NOT NULL COLLATE pg_catalog."C",
    site text NOT NULL COLLATE pg_catalog."C",
    tender text NOT NULL COLLATE pg_catalog."C"
)
WITH (fillfactor='90');
CREATE TABLE public.sales_by_minute (
    minute timestamp with time zone NOT NULL,
    units bigint NOT NULL,
    revenue bigint NOT NULL
);
CREATE TABLE public.sales_progress (
    singleton boolean DEFAULT true NOT NULL,
    time_zone text DEFAULT ''::text NOT NULL,
    counted_to timestamp with time zone DEFAULT '1970-01-01 00:00:00+00'::timestamp with time zone NOT NULL,
    surveyed_at timestamp with time zone DEFAULT '1970-01-01 00:00:00+00'::timestamp with time zone NOT NULL,
    CONSTRAINT sales_progress_singleton_check CHECK (singleton)
);
CREATE TABLE public.sessions (
    id uuid NOT NULL,
    user_id uuid NOT NULL,
    hash bytea NOT NULL,
    address text NOT NULL,
    browser text NOT NULL,
    created_at timestamp with time zone DEFAULT now() NOT NULL,
    seen_at timestamp with time zone DEFAULT now() NOT NULL
);
CREATE TABLE public.settings (
    singleton boolean DEFAULT true NOT NULL,
    overrides jsonb DEFAULT '{}'::jsonb NOT NULL,
    sync_switches bigint DEFAULT 0 NOT NULL,
    CONSTRAINT settings_singleton_check CHECK (singleton)
);
CREATE TABLE public.slots (
    id bigint NOT NULL,
    machine_id text NOT NULL COLLATE pg_catalog."C",
    code text NOT NULL COLLATE pg_catalog."C",
    product_id text NOT NULL COLLATE pg_catalog."C",
    price bigint NOT NULL,
    capacity bigint NOT NULL,
    on_hand bigint DEFAULT 0 NOT NULL,
    held bigint DEFAULT 0 NOT NULL,
    undispensed bigint DEFAULT 0 NOT NULL,
    short bigint DEFAULT 0 NOT NULL,
    disabled_reason text DEFAULT ''::text NOT NULL,
    faults_in_a_row bigint DEFAULT 0 NOT NULL,
    doubted_at timestamp with time zone DEFAULT '1970-01-01 00:00:00+00'::timestamp with time zone NOT NULL,
    counted_at timestamp with time zone DEFAULT '1970-01-01 00:00:00+00'::timestamp with time zone NOT NULL,
    ledger_seq bigint DEFAULT 0 NOT NULL,
    version bigint DEFAULT 1 NOT NULL,
    reservations_held bigint DEFAULT 0 NOT NULL,
    reservations_deducted bigint DEFAULT 0 NOT NULL,
    reservations_released bigint DEFAULT 0 NOT NULL,
    reservations_failed bigint DEFAULT 0 NOT NULL,
    protected_at timestamp with time zone DEFAULT '1970-01-01 00:00:00+00'::timestamp with time zone NOT NULL,
    reopened_at timestamp with time zone DEFAULT '1970-01-01 00:00:00+00'::timestamp with time zone NOT NULL,
    safety_level bigint,
    par bigint,
    offers text DEFAULT ''::text NOT NULL,
    CONSTRAINT slots_capacity_check CHECK ((capacity > 0)),
    CONSTRAINT slots_check CHECK (((short >= 0) AND (short <= undispensed))),
    CONSTRAINT slots_held_check CHECK ((held >= 0)),
    CONSTRAINT slots_on_hand_check CHECK ((on_hand >= 0)),
    CONSTRAINT slots_par_check CHECK ((par >= 0)),
    CONSTRAINT slots_price_check CHECK ((price > 0)),
    CONSTRAINT slots_safety_level_check CHECK ((safety_level >= 0)),
    CONSTRAINT slots_undispensed_check CHECK ((undispensed >= 0))
)
WITH (fillfactor='50');
ALTER TABLE public.slots ALTER COLUMN id ADD GENERATED ALWAYS AS IDENTITY (
    SEQUENCE NAME public.slots_id_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1
);
CREATE TABLE public.statement_days (
    provider text NOT NULL,
    starts_at timestamp with time zone NOT NULL,
    statement_id uuid,
    tried_at timestamp with time zone,
    error text DEFAULT ''::text NOT NULL
);
CREATE TABLE public.statement_differences (
    id uuid DEFAULT gen_random_uuid() NOT NULL,
    subject uuid NOT NULL,
    provider text NOT NULL COLLATE pg_catalog."C",
    kind text NOT NULL COLLATE pg_catalog."C",
    copy integer NOT NULL,
    number text NOT NULL,
    cause text NOT NULL,
    order_id uuid,
    ours bigint NOT NULL,
    theirs bigint NOT NULL,
    currency text NOT NULL,
    at timestamp with time zone NOT NULL,
    created_at timestamp with time zone DEFAULT now() NOT NULL,
    explained_at timestamp with time zone,
    explained_by text DEFAULT ''::text NOT NULL,
    note text DEFAULT ''::text NOT NULL
);
CREATE TABLE public.statement_lines (
    subject uuid NOT NULL,
    at timestamp with time zone NOT NULL,
    amount bigint NOT NULL,
    gross bigint NOT NULL,
    fee bigint NOT NULL,
    copy integer NOT NULL,
    statement integer NOT NULL,
    final boolean NOT NULL,
    provider text NOT NULL COLLATE pg_catalog."C",
    kind text NOT NULL COLLATE pg_catalog."C",
    number text NOT NULL,
    currency text NOT NULL,
    settled_in text NOT NULL
);
CREATE TABLE public.statement_totals (
    quarter timestamp with time zone NOT NULL,
    provider text NOT NULL,
    currency text NOT NULL,
    payments bigint NOT NULL,
    gross bigint NOT NULL,
    refunds bigint NOT NULL,
    refunded bigint NOT NULL,
    fees bigint NOT NULL,
    adjustments bigint NOT NULL
);
CREATE VIEW public.statement_verdicts AS
 SELECT l.subject,
    l.provider,
    l.kind,
    l.copy,
    l.number,
    l.at,
    l.amount,
    l.currency,
    COALESCE(p.order_id, r.order_id) AS order_id,
    COALESCE(p.paid, r.amount, (0)::bigint) AS ours,
        CASE
            WHEN (l.kind = 'fee'::text) THEN ''::text
            WHEN (l.kind = 'adjustment'::text) THEN 'adjustment'::text
            WHEN ((p.id IS NULL) AND (r.id IS NULL)) THEN 'unknown'::text
            WHEN ((l.copy > 1) AND (l.copy > ( SELECT min(same.copy) AS min
               FROM public.statement_lines same
              WHERE ((same.subject = l.subject) AND (same.provider = l.provider) AND (same.kind = l.kind))))) THEN 'duplicate'::text
            WHEN (p.state <> 'captured'::text) THEN 'missed'::text
            WHEN ((l.amount <> COALESCE(p.paid, r.amount)) OR (l.currency <> COALESCE(p.paid_currency, r.currency))) THEN 'amount'::text
            WHEN (l.kind = 'payment'::text) THEN ''::text
            WHEN ((r.state <> 'failed'::text) AND (r.attempt = COALESCE(later.attempt, (1)::bigint))) THEN
            CASE l.kind
                WHEN 'reversal'::text THEN 'missed'::text
                ELSE ''::text
            END
            WHEN l.final THEN 'refund_failed'::text
            ELSE ''::text
        END AS cause
   FROM (((public.statement_lines l
     LEFT JOIN public.payments p ON (((l.kind = 'payment'::text) AND (p.id = l.subject) AND (p.provider = l.provider))))
     LEFT JOIN public.refund_attempts later ON ((later.number = l.subject)))
     LEFT JOIN ( SELECT refunds.id,
            refunds.order_id,
            refunds.amount,
            refunds.state,
            refunds.attempt,
            paid.provider,
            paid.paid_currency AS currency
           FROM (public.refunds
             JOIN public.payments paid ON ((paid.id = refunds.payment_id)))) r ON (((l.kind = ANY (ARRAY['refund'::text, 'reversal'::text])) AND (r.id = COALESCE(later.refund_id, l.subject)) AND (r.provider = l.provider))));
CREATE TABLE public.statements (
    id uuid NOT NULL,
    serial integer NOT NULL,
    provider text NOT NULL,
    covers_from timestamp with time zone,
    covers_until timestamp with time zone,
    first_at timestamp with time zone,
    last_at timestamp with time zone,
    payments bigint NOT NULL,
    payment_amount bigint NOT NULL,
    refunds bigint NOT NULL,
    refund_amount bigint NOT NULL,
    unmatched bigint DEFAULT 0 NOT NULL,
    loaded_by text NOT NULL,
    created_at timestamp with time zone DEFAULT now() NOT NULL
);
ALTER TABLE public.statements ALTER COLUMN serial ADD GENERATED ALWAYS AS IDENTITY (
    SEQUENCE NAME public.statements_serial_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1
);
CREATE TABLE public.stray_payments (
    id uuid NOT NULL,
    provider text NOT NULL,
    payment text NOT NULL,
    reference text NOT NULL,
    amount bigint NOT NULL,
    currency text NOT NULL,
    created_at timestamp with time zone DEFAULT now() NOT NULL,
    resolved_at timestamp with time zone,
    resolved_by text DEFAULT ''::text NOT NULL,
    note text DEFAULT ''::text NOT NULL
);
CREATE TABLE public.stray_vends (
    machine_id text NOT NULL COLLATE pg_catalog."C",
    command_id uuid NOT NULL,
    heard_at timestamp with time zone DEFAULT now() NOT NULL
);
CREATE TABLE public.temperature_limits (
    machine_id text NOT NULL COLLATE pg_catalog."C",
    celsius double precision
);
CREATE TABLE public.test_vends (
    id uuid NOT NULL,
    fingerprint uuid NOT NULL,
    slot_id bigint NOT NULL,
    put_back boolean NOT NULL,
    actor text NOT NULL,
    created_at timestamp with time zone DEFAULT now() NOT NULL
);
CREATE TABLE public.uncovered_cash_sales (
    slot_id bigint NOT NULL,
    occurred_at timestamp with time zone NOT NULL,
    sale_id uuid NOT NULL
);
CREATE TABLE public.units (
    id uuid NOT NULL,
    order_id uuid,
    slot_id bigint NOT NULL,
    price bigint NOT NULL,
    fate text DEFAULT 'sold'::text NOT NULL,
    left_at timestamp with time zone
);
CREATE TABLE public.users (
    id uuid NOT NULL,
    name text NOT NULL COLLATE pg_catalog."C",
    role text NOT NULL,
    password_hash text DEFAULT ''::text NOT NULL,
    disabled boolean DEFAULT false NOT NULL,
    created_at timestamp with time zone DEFAULT now() NOT NULL,
    logged_in_at timestamp with time zone
);
CREATE TABLE public.vouchers (
    code text NOT NULL,
    issued_for uuid NOT NULL,
    client text NOT NULL,
    amount bigint NOT NULL,
    created_at timestamp with time zone DEFAULT now() NOT NULL,
    expires_at timestamp with time zone NOT NULL,
    redeemed_by uuid,
    test boolean DEFAULT false NOT NULL,
    CONSTRAINT vouchers_amount_check CHECK ((amount > 0))
);
CREATE TABLE public.webhooks (
    id uuid NOT NULL,
    url text NOT NULL,
    client text NOT NULL,
    families text[] NOT NULL,
    secret text NOT NULL,
    created_at timestamp with time zone DEFAULT now() NOT NULL
);
CREATE TABLE reconcile.alerts (
    labels jsonb NOT NULL,
    summary text NOT NULL,
    starts_at timestamp with time zone DEFAULT now() NOT NULL,
    firing boolean DEFAULT true NOT NULL
);
CREATE TABLE reconcile.demand (
    product text NOT NULL,
    units bigint NOT NULL,
    orders bigint NOT NULL
);
CREATE UNLOGGED TABLE reconcile.figures (
    name text NOT NULL COLLATE pg_catalog."C",
    ordered bigint NOT NULL,
    paid bigint NOT NULL,
    deducted bigint NOT NULL,
    balance bigint NOT NULL
);
CREATE TABLE reconcile.findings (
    id uuid NOT NULL,
    rule text NOT NULL,
    subject text NOT NULL,
    machine text NOT NULL,
    slot text NOT NULL,
    order_id uuid,
    severity text NOT NULL,
    detail text NOT NULL,
    state text DEFAULT 'open'::text NOT NULL,
    needs_person boolean DEFAULT false NOT NULL,
    repairs bigint DEFAULT 0 NOT NULL,
    last_repair text DEFAULT ''::text NOT NULL,
    first_seen_at timestamp with time zone DEFAULT now() NOT NULL,
    last_seen_at timestamp with time zone DEFAULT now() NOT NULL,
    ended_at timestamp with time zone,
    dismissed_by text DEFAULT ''::text NOT NULL,
    note text DEFAULT ''::text NOT NULL,
    CONSTRAINT findings_state_check CHECK ((state = ANY (ARRAY['open'::text, 'resolved'::text, 'dismissed'::text])))
);
CREATE TABLE reconcile.passes (
    id uuid NOT NULL,
    scope text NOT NULL,
    started_at timestamp with time zone DEFAULT now() NOT NULL,
    finished_at timestamp with time zone,
    after_slot bigint DEFAULT 0 NOT NULL,
    after_order uuid,
    slots bigint DEFAULT 0 NOT NULL,
    orders bigint DEFAULT 0 NOT NULL,
    deviations bigint DEFAULT 0 NOT NULL,
    marked boolean DEFAULT false NOT NULL,
    error text DEFAULT ''::text NOT NULL,
    oldest_xid bigint DEFAULT 0 NOT NULL,
    CONSTRAINT passes_scope_check CHECK ((scope = ANY (ARRAY['recent'::text, 'full'::text])))
);
CREATE TABLE reconcile.rules (
    name text NOT NULL,
    threshold bigint NOT NULL,
    severity text NOT NULL,
    action text NOT NULL,
    report_only boolean DEFAULT false NOT NULL,
    changed_by text DEFAULT ''::text NOT NULL,
    CONSTRAINT rules_severity_check CHECK ((severity = ANY (ARRAY['info'::text, 'warning'::text, 'critical'::text]))),
    CONSTRAINT rules_threshold_check CHECK ((threshold >= 0))
);
CREATE TABLE reconcile.tasks (
    id uuid NOT NULL,
    finding_id uuid NOT NULL,
    order_id uuid NOT NULL,
    kind text NOT NULL,
    state text NOT NULL,
    units bigint NOT NULL,
    amount bigint NOT NULL,
    ordered_at timestamp with time zone NOT NULL,
    due_at timestamp with time zone NOT NULL,
    approved_by text DEFAULT ''::text NOT NULL,
    requeued_by text DEFAULT ''::text NOT NULL,
    outcome text DEFAULT ''::text NOT NULL,
    created_at timestamp with time zone DEFAULT now() NOT NULL,
    changed_at timestamp with time zone DEFAULT now() NOT NULL,
    CONSTRAINT tasks_kind_check CHECK ((kind = ANY (ARRAY['close'::text, 'compensate'::text]))),
    CONSTRAINT tasks_state_check CHECK ((state = ANY (ARRAY['pending'::text, 'review'::text, 'running'::text, 'done'::text, 'failed'::text])))
);
INSERT INTO public.api_keys VALUES
	('f98e5f71-2e5e-e6fe-aa4b-a49ff16bc252', 'app', 'app', '\x3e65bf3b9e306388e4d063e6b66cfdd36cf6989ee2038cdf301cf5b4948b5864', '2026-12-29 12:03:59.754363+00', NULL);
INSERT INTO public.cash_bag_corrections VALUES
	('07ef1a7b-c269-ce68-15e4-73fdceffc289', '2845a575-b05b-9117-4c05-ffff6a3601e9', 'd1e3d75e-31f6-2c21-45aa-a628b20b2d73', '2026-12-29 12:03:59.275418+00', 300, NULL, 0, '', false, 'a slip', 'bootstrap', '2026-12-29 12:03:59.299631+00');
INSERT INTO public.cash_bags VALUES
	('d1e3d75e-31f6-2c21-45aa-a628b20b2d73', '7f93f0f8-dee4-1715-2207-91e4f0d298a6', 't1', '2026-12-29 12:03:59.275418+00', 350, NULL, 0, '', false, 'bootstrap', '2026-12-29 12:03:59.276143+00', NULL, 1, 350, 350, '2026-12-29 12:03:59.296366+00');
INSERT INTO public.cash_sales VALUES
	('4394f7a0-3c90-3070-2c2d-60b7e35ada30', 't1', '01', 350, 1, '2026-12-29 12:03:59.262976+00', '2026-12-29 12:03:59.263888+00', NULL, 'coins', '87946ac4-d9b7-6fa9-2bbc-af293690b03b', '1970-01-01 00:00:00+00', false);
INSERT INTO public.changes OVERRIDING SYSTEM VALUE VALUES
	(1, '2026-12-29 12:03:54.815407+00', 'bootstrap', 'patch-settings', '/settings', '{"limits_enabled":false}', true),
	(2, '2026-12-29 12:03:54.820752+00', 'bootstrap', 'put-product', '/products/cola', '{"name":"Cola"}', true),
	(3, '2026-12-29 12:03:54.829569+00', 'bootstrap', 'put-machine', '/machines/m1', '{"name":"Machine","site":"","route":"","test":false}', true),
	(4, '2026-12-29 12:03:54.849704+00', 'bootstrap', 'put-machine', '/machines/m2', '{"name":"Machine","site":"","route":"","test":false}', true),
	(5, '2026-12-29 12:03:54.871743+00', 'bootstrap', 'put-machine', '/machines/m3', '{"name":"Machine","site":"","route":"","test":false}', true),
	(6, '2026-12-29 12:03:56.509298+00', 'bootstrap', 'put-machine', '/machines/m1', '{"name":"大堂 Lobby","site":"O''Hare","route":"north","test":false}', true),
	(7, '2026-12-29 12:03:56.51437+00', 'bootstrap', 'put-slot', '/machines/m1/slots/A1', '{"product":"cola","price":350,"capacity":100}', true),
	(8, '2026-12-29 12:03:56.551009+00', 'bootstrap', 'restock-slot', '/machines/m1/slots/A1/restocks', '{"quantity":20}', true),
	(9, '2026-12-29 12:03:56.570034+00', 'bootstrap', 'put-slot', '/machines/m2/slots/010', '{"product":"cola","price":350,"capacity":100}', true),
	(10, '2026-12-29 12:03:56.588984+00', 'bootstrap', 'restock-slot', '/machines/m2/slots/010/restocks', '{"quantity":1}', true),
	(11, '2026-12-29 12:03:56.599269+00', 'bootstrap', 'put-slot', '/machines/m3/slots/A1', '{"product":"cola","price":350,"capacity":100}', true),
	(12, '2026-12-29 12:03:56.618035+00', 'bootstrap', 'restock-slot', '/machines/m3/slots/A1/restocks', '{"quantity":5}', true),
	(13, '2026-12-29 12:03:56.629475+00', 'bootstrap', 'add-webhook', '/webhooks', '{"url":"http://127.0.0.1:33405/…","events":["backorder"]}', true),
	(14, '2026-12-29 12:03:56.786488+00', 'bootstrap', 'refund-order', '/orders/0d909aab180cc45bacc0c769a02c8908/refunds', '{"amount":50,"reason":"flat"}', true),
	(15, '2026-12-29 12:03:57.170951+00', 'bootstrap', 'count-slot', '/machines/m2/slots/010/counts', '{"quantity":0,"counted_at":"0001-01-01T00:00:00Z"}', true),
	(16, '2026-12-29 12:03:59.031087+00', 'bootstrap', 'create-promotion', '/promotions', '{"name":"Happy \u003chour\u003e","price":200,"cap_per_buyer":2,"starts_at":"2026-12-29T12:03:59.028988789Z","ends_at":"2026-12-29T13:03:59.028988789Z","product":"cola","machines":["m3"]}', true),
	(17, '2026-12-29 12:03:59.135724+00', 'bootstrap', 'refill-machine', '/machines/m1/refills', '{"at":"0001-01-01T00:00:00Z","lines":[{"slot":"A1","found":15,"added":6,"spoiled":1}]}', true),
	(18, '2026-12-29 12:03:59.150089+00', 'bootstrap', 'start-test-vend', '/machines/m1/slots/A1/test-vends', '{"put_back":true}', true),
	(19, '2026-12-29 12:03:59.200459+00', 'bootstrap', 'move-machine', '/machines/m1/move', '{"site":"Gym"}', true),
	(20, '2026-12-29 12:03:59.213762+00', 'bootstrap', 'put-machine', '/machines/t1', '{"name":"Bare","site":"","route":"","test":false}', true),
	(21, '2026-12-29 12:03:59.2254+00', 'bootstrap', 'put-slot', '/machines/t1/slots/01', '{"product":"cola","price":350,"capacity":100}', true),
	(22, '2026-12-29 12:03:59.241857+00', 'bootstrap', 'restock-slot', '/machines/t1/slots/01/restocks', '{"quantity":9}', true),
	(23, '2026-12-29 12:03:59.252229+00', 'bootstrap', 'upload-audit', '/machines/t1/audits?read_at=2026-12-29T10%3A03%3A59Z', '', true),
	(24, '2026-12-29 12:03:59.272648+00', 'bootstrap', 'collect-cash', '/machines/t1/cash-bags', '{"counted":300,"taken_at":"0001-01-01T00:00:00Z"}', true),
	(25, '2026-12-29 12:03:59.295401+00', 'bootstrap', 'correct-cash-bag', '/cash-bags/d1e3d75e31f62c2145aaa628b20b2d73/corrections', '{"reason":"a slip","counted":350}', true),
	(26, '2026-12-29 12:03:59.708671+00', 'bootstrap', 'put-temperature-limit', '/machines/t1/temperature-limit', '{"celsius":8}', true),
	(27, '2026-12-29 12:03:59.717059+00', 'bootstrap', 'upload-statement', '/statements/wechat', '', true),
	(28, '2026-12-29 12:03:59.754011+00', 'bootstrap', 'issue-key', '/keys', '{"client":"app","role":"app"}', true),
	(29, '2026-12-29 12:03:59.772057+00', 'bootstrap', 'add-user', '/users', '{"name":"ada@example.org","role":"operator"}', true),
	(30, '2026-12-29 12:03:59.79313+00', 'user:ada@example.org', 'set-password', '/welcome', '', true),
	(31, '2026-12-29 12:04:01.724832+00', 'bootstrap', 'start-full-pass', '/reconciliation/full-pass', '', true);
INSERT INTO public.commands OVERRIDING SYSTEM VALUE VALUES
	('60edddb5-51f3-07a4-fbd6-a00403443772', 1, '0d909aab-180c-c45b-acc0-c769a02c8908', 'm1', 'A1', 'succeeded', '', '2026-12-29 12:03:56.688323+00', '2026-12-29 13:03:56.742644+00', '2026-12-29 12:03:56.742644+00', '2026-12-29 13:03:26.742644+00', '2026-12-29 12:04:01.742644+00', '2026-12-29 12:03:56.762496+00', '', '', false),
	('7a5be04f-b139-28b5-602c-be5a9372954d', 2, '03c981be-d580-a358-711d-6d1beab2beb6', 'm1', 'A1', 'succeeded', '', '2026-12-29 12:03:56.875364+00', '2026-12-29 13:03:56.883506+00', '2026-12-29 12:03:56.883506+00', '2026-12-29 13:03:26.883506+00', '2026-12-29 12:04:01.883506+00', '2026-12-29 12:03:56.888988+00', '', '', false),
	('a46f233a-40d6-e138-a169-11edb8c44f53', 3, '03c981be-d580-a358-711d-6d1beab2beb6', 'm1', 'A1', 'failed', 'jam', '2026-12-29 12:03:56.875364+00', '2026-12-29 13:03:56.889843+00', '2026-12-29 12:03:56.889843+00', '2026-12-29 13:03:26.889843+00', '2026-12-29 12:04:01.889843+00', '2026-12-29 12:03:56.900604+00', '', '', false),
	('9385f6b2-27d4-22a2-1758-2920686bccb1', 4, '7bbb302d-161d-e49b-d44a-6a59ff43958b', 'm1', 'A1', 'unknown', '', '2026-12-29 12:03:56.985079+00', '2026-12-29 13:03:57.002875+00', '2026-12-29 12:03:57.002875+00', '2026-12-29 13:03:27.002875+00', '2026-12-29 12:04:02.002875+00', '2026-12-29 12:03:57.012495+00', '', '', false),
	('5f19867a-d2d0-64e7-cb04-9e164a7a3233', 5, 'dd0b2759-e44a-144a-2026-8a735cd17ad3', 'm2', '010', 'withdrawn', 'shortage', '2026-12-29 12:03:57.150935+00', '2126-12-05 12:03:57.159388+00', NULL, NULL, NULL, '2026-12-29 12:03:58.72807+00', '94312200', 'shortage', false),
	('45580d01-332d-9a2a-c040-b9e468cbf505', 6, '39506e57-0659-fbcf-3735-dbc2d000b9d5', 'm3', 'A1', 'succeeded', '', '2026-12-29 12:03:59.097385+00', '2026-12-29 13:03:59.105062+00', '2026-12-29 12:03:59.105062+00', '2026-12-29 13:03:29.105062+00', '2026-12-29 12:04:04.105062+00', '2026-12-29 12:03:59.113669+00', '', '', false),
	('b522f1cb-25a4-7d3f-51a3-e9cc8c4f14bc', 7, NULL, 'm1', 'A1', 'succeeded', '', '2026-12-29 12:03:59.161944+00', '2026-12-29 13:03:59.173463+00', '2026-12-29 12:03:59.173463+00', '2026-12-29 13:03:29.173463+00', '2026-12-29 12:04:04.173463+00', '2026-12-29 12:03:59.177709+00', '', '', false),
	('c8da641b-28b4-ef11-237b-971ff60f5d3a', 8, '941ee601-04e9-5e13-73b9-ddb1b8bb32bf', 'm1', 'A1', 'succeeded', '', '2026-12-29 12:03:59.775981+00', '2026-12-29 13:03:59.795974+00', '2026-12-29 12:03:59.795974+00', '2026-12-29 13:03:29.795974+00', '2026-12-29 12:04:04.795974+00', '2026-12-29 12:03:59.813703+00', '', '', false),
	('1827dc3f-9d07-ab16-2807-bc1bc3a45202', 9, '8f8e057c-3d8e-c52d-7737-ad99d8a268a6', 'm1', 'A1', 'waiting', '', '2026-12-29 12:04:00.310738+00', '2126-12-05 12:04:00.317076+00', NULL, NULL, NULL, NULL, '60917349', '', false);
INSERT INTO public.deployment VALUES
	(true, '04552b8c-0181-2b74-3271-0a184827189a', '\x434158364b4f584d33544853434f485046475847335455413654', 'CNY');
INSERT INTO public.dex_audits VALUES
	('d836f04b-91c3-dbe0-99c9-ad20c0e2ce2e', 't1', '2026-12-29 10:03:59+00', 'given', '00:00:00', '2026-12-29 12:03:59.254516+00', 'bootstrap', 'T1', '', NULL, true, 'CNY', 0, 0, '[{"code": "no_checksum"}]', NULL, 'first', 'not_compared', '2026-12-29 12:04:00.008645+00', NULL, '{"slots": [{"paid": {"count": 0, "value": 0}, "slot": "01", "price": 350}, {"paid": {"count": 0, "value": 0}, "slot": "02", "price": 350}], "serial": "T1", "totals": {"paid": {"count": 0, "value": 0}}, "cash_in": {}, "complete": true, "currency": "CNY", "decimals": 2, "warnings": null, "since_reset": {}}');
INSERT INTO public.dex_files VALUES
	('d836f04b-91c3-dbe0-99c9-ad20c0e2ce2e', 'd836f04b-91c3-dbe0-99c9-ad20c0e2ce2e', '\x4458532a564c502a56412a56302f362a310d0a53542a3030312a303030310d0a4944312a54310d0a4944342a322a3135360d0a5641312a302a300d0a0d0a5041312a30312a3335300d0a5041322a302a300d0a5041312a30322a3335300d0a5041322a302a300d0a53452a392a303030310d0a4458452a312a310d0a', '2026-12-29 12:03:59.25306+00');
INSERT INTO public.former_sites VALUES
	('m1', '2026-12-29 12:03:56.513045+00', ''),
	('m1', '2026-12-29 12:03:59.205475+00', 'O''Hare');
INSERT INTO public.goose_db_version VALUES
	(1, 0, true, '2026-12-29 12:03:54.373454'),
	(2, 1, true, '2026-12-29 12:03:54.382943'),
	(3, 2, true, '2026-12-29 12:03:54.40016'),
	(4, 3, true, '2026-12-29 12:03:54.406226'),
	(5, 4, true, '2026-12-29 12:03:54.419076'),
	(6, 5, true, '2026-12-29 12:03:54.425794'),
	(7, 6, true, '2026-12-29 12:03:54.431029'),
	(8, 7, true, '2026-12-29 12:03:54.449727'),
	(9, 8, true, '2026-12-29 12:03:54.455554'),
	(10, 9, true, '2026-12-29 12:03:54.473251'),
	(11, 10, true, '2026-12-29 12:03:54.474113'),
	(12, 11, true, '2026-12-29 12:03:54.484105'),
	(13, 12, true, '2026-12-29 12:03:54.486577'),
	(14, 13, true, '2026-12-29 12:03:54.493182'),
	(15, 14, true, '2026-12-29 12:03:54.495798'),
	(16, 15, true, '2026-12-29 12:03:54.507408'),
	(17, 16, true, '2026-12-29 12:03:54.513971'),
	(18, 17, true, '2026-12-29 12:03:54.535514'),
	(19, 18, true, '2026-12-29 12:03:54.547152'),
	(20, 19, true, '2026-12-29 12:03:54.559251'),
	(21, 20, true, '2026-12-29 12:03:54.574701'),
	(22, 21, true, '2026-12-29 12:03:54.577683');
INSERT INTO public.goose_reconcile_version VALUES
	(1, 0, true, '2026-12-29 12:03:54.624423'),
	(2, 1, true, '2026-12-29 12:03:54.628115'),
	(3, 2, true, '2026-12-29 12:03:54.648819'),
	(4, 3, true, '2026-12-29 12:03:54.649561'),
	(5, 4, true, '2026-12-29 12:03:54.650111'),
	(6, 5, true, '2026-12-29 12:03:54.652381');
INSERT INTO public.heartbeats VALUES
	('t1', '2026-12-29 12:03:59.306679+00', '00:00:00', 3600, '1.4.2', NULL, NULL, 4.5, '2026-12-29 12:03:59.306679+00', NULL, '', NULL);
INSERT INTO public.ledger VALUES
	(1, 1, 'restock', 'b85b78c7-c4a2-9bc7-c694-30a590b36417', 20, 20, 20, NULL, 'bootstrap', 'e705ed96-ab12-79fa-1c15-22de210c69e4', '2026-12-29 12:03:56.559672+00', '2026-12-29 12:03:56.557768+00'),
	(2, 1, 'restock', '6173570c-9f5e-7d5d-736b-e2bdcdf2d58d', 1, 1, 1, NULL, 'bootstrap', 'f2e989ec-d84a-0024-21bc-2c9c4b72548a', '2026-12-29 12:03:56.590547+00', '2026-12-29 12:03:56.589823+00'),
	(3, 1, 'restock', 'b6b45bb7-d149-8308-f9bd-64babc9916c5', 5, 5, 5, NULL, 'bootstrap', 'c56ee835-f545-9ce1-5c46-4eabbe817e7f', '2026-12-29 12:03:56.619245+00', '2026-12-29 12:03:56.618423+00'),
	(1, 2, 'sale', '448f99ea-071b-fa65-8f93-1e111004040a', 1, -1, 19, '0d909aab-180c-c45b-acc0-c769a02c8908', '', NULL, '2026-12-29 12:03:56.693407+00', '2026-12-29 12:03:56.688323+00'),
	(1, 3, 'sale', '8a68f758-4be7-21e9-b465-c6c7be3db968', 2, -2, 17, '03c981be-d580-a358-711d-6d1beab2beb6', '', NULL, '2026-12-29 12:03:56.87721+00', '2026-12-29 12:03:56.875364+00'),
	(1, 4, 'device_fault', 'a46f233a-40d6-e138-a169-11edb8c44f53', 1, 1, 18, '03c981be-d580-a358-711d-6d1beab2beb6', '', NULL, '2026-12-29 12:03:56.900604+00', '2026-12-29 12:03:56.907087+00'),
	(1, 5, 'sale', 'a1c0c4ab-9994-1375-4a37-11bf04822d1f', 1, -1, 17, '7bbb302d-161d-e49b-d44a-6a59ff43958b', '', NULL, '2026-12-29 12:03:56.997155+00', '2026-12-29 12:03:56.985079+00'),
	(2, 2, 'sale', 'ccfb093c-6e95-1194-afe9-34408ef2c15c', 1, -1, 0, 'dd0b2759-e44a-144a-2026-8a735cd17ad3', '', NULL, '2026-12-29 12:03:57.156155+00', '2026-12-29 12:03:57.150935+00'),
	(2, 3, 'count', 'e9c263e1-ffdb-894b-9b46-e7ac2d423813', 0, 0, 0, NULL, 'bootstrap', '6254a794-1c5f-7526-4043-6bc826f8456a', '2026-12-29 12:03:57.173537+00', '2026-12-29 12:03:57.171312+00'),
	(2, 4, 'unsent', '5f19867a-d2d0-64e7-cb04-9e164a7a3233', 1, 0, 0, 'dd0b2759-e44a-144a-2026-8a735cd17ad3', '', NULL, '2026-12-29 12:03:58.72807+00', '2026-12-29 12:03:58.736756+00'),
	(3, 2, 'sale', 'f60c0dc1-699b-7fbb-50ff-f6bbc133cac9', 1, -1, 4, '39506e57-0659-fbcf-3735-dbc2d000b9d5', '', NULL, '2026-12-29 12:03:59.099983+00', '2026-12-29 12:03:59.097385+00'),
	(1, 6, 'count', '64a24454-089d-a7ae-d6ca-0653c642b0b3', 15, -2, 15, NULL, 'bootstrap', NULL, '2026-12-29 12:03:59.140376+00', '2026-12-29 12:03:59.136516+00'),
	(1, 7, 'spoiled', '64a24454-089d-a7ae-d6ca-0653c642b0b3', 1, -1, 14, NULL, 'bootstrap', NULL, '2026-12-29 12:03:59.140377+00', '2026-12-29 12:03:59.136516+00'),
	(1, 8, 'restock', '64a24454-089d-a7ae-d6ca-0653c642b0b3', 6, 6, 20, NULL, 'bootstrap', NULL, '2026-12-29 12:03:59.140377+00', '2026-12-29 12:03:59.136516+00'),
	(1, 9, 'test_vend', 'b522f1cb-25a4-7d3f-51a3-e9cc8c4f14bc', 1, -1, 19, NULL, 'bootstrap', NULL, '2026-12-29 12:03:59.16718+00', '2026-12-29 12:03:59.161944+00'),
	(1, 10, 'test_return', 'b522f1cb-25a4-7d3f-51a3-e9cc8c4f14bc', 1, 1, 20, NULL, '', NULL, '2026-12-29 12:03:59.177709+00', '2026-12-29 12:03:59.181495+00'),
	(4, 1, 'restock', '687490ef-1eb9-acde-2e4d-7366eb433dd9', 9, 9, 9, NULL, 'bootstrap', 'cbb0e7ca-c5f9-a01d-2c0e-5d08cf16d1c6', '2026-12-29 12:03:59.244036+00', '2026-12-29 12:03:59.242865+00'),
	(4, 2, 'cash_sale', '4394f7a0-3c90-3070-2c2d-60b7e35ada30', 1, -1, 8, NULL, '', NULL, '2026-12-29 12:03:59.262976+00', '2026-12-29 12:03:59.269982+00'),
	(1, 11, 'sale', '22411943-257c-5ce9-dfef-685af5370cfb', 1, -1, 19, '941ee601-04e9-5e13-73b9-ddb1b8bb32bf', '', NULL, '2026-12-29 12:03:59.786252+00', '2026-12-29 12:03:59.775981+00'),
	(1, 12, 'sale', 'aa53cc3d-826f-edae-35a1-1e6a43307df9', 1, -1, 18, '8f8e057c-3d8e-c52d-7737-ad99d8a268a6', '', NULL, '2026-12-29 12:04:00.312472+00', '2026-12-29 12:04:00.310738+00');
INSERT INTO public.listening VALUES
	(true, '00:00:03.999937', '2026-12-29 12:04:01.686041+00');
INSERT INTO public.machine_history OVERRIDING SYSTEM VALUE VALUES
	(1, 'm1', '2026-12-29 12:03:54.832845+00', 'installed', 'bootstrap', '', '', '', '', ''),
	(2, 'm2', '2026-12-29 12:03:54.854626+00', 'installed', 'bootstrap', '', '', '', '', ''),
	(3, 'm3', '2026-12-29 12:03:54.872395+00', 'installed', 'bootstrap', '', '', '', '', ''),
	(4, 'm1', '2026-12-29 12:03:56.511016+00', 'moved', 'bootstrap', '', 'O''Hare', 'north', '', ''),
	(5, 'm1', '2026-12-29 12:03:59.202358+00', 'moved', 'bootstrap', '', 'Gym', 'north', 'O''Hare', 'north'),
	(6, 't1', '2026-12-29 12:03:59.220493+00', 'installed', 'bootstrap', '', '', '', '', '');
INSERT INTO public.machine_notes VALUES
	('m3', '2026-12-29 12:03:59.119599+00', 0, false),
	('t1', '2026-12-29 12:03:59.262976+00', 0, false),
	('m1', '2026-12-29 12:03:59.823435+00', 0, false);
INSERT INTO public.machines VALUES
	('m2', 'Machine', '', '', true, '2026-12-29 12:03:54.856712+00', NULL, '2026-12-29 12:03:54.850324+00', '1970-01-01 00:00:00+00', false, NULL, NULL),
	('m3', 'Machine', '', '', true, '2026-12-29 12:03:54.87499+00', NULL, '2026-12-29 12:03:54.871941+00', '1970-01-01 00:00:00+00', false, NULL, NULL),
	('m1', '大堂 Lobby', 'Gym', 'north', true, '2026-12-29 12:03:54.836606+00', NULL, '2026-12-29 12:03:54.829884+00', '2026-12-29 12:04:27.128929+00', false, NULL, NULL),
	('t1', 'Bare', '', '', true, '2026-12-29 12:03:59.224638+00', NULL, '2026-12-29 12:03:59.214274+00', '1970-01-01 00:00:00+00', false, NULL, NULL);
INSERT INTO public.order_events OVERRIDING SYSTEM VALUE VALUES
	('0d909aab-180c-c45b-acc0-c769a02c8908', 1, '2026-12-29 12:03:56.665136+00', 'payment_opened', 'held', '9c5fffa9-0a6d-56ce-fe58-5d7f24ce519b', '', 350, 'sandbox', 'bootstrap'),
	('0d909aab-180c-c45b-acc0-c769a02c8908', 2, '2026-12-29 12:03:56.747576+00', 'payment_captured', 'paid', '9c5fffa9-0a6d-56ce-fe58-5d7f24ce519b', '', 350, 'sandbox', ''),
	('0d909aab-180c-c45b-acc0-c769a02c8908', 3, '2026-12-29 12:03:56.747576+00', 'stock_deducted', 'dispensing', NULL, '', 0, '', ''),
	('0d909aab-180c-c45b-acc0-c769a02c8908', 4, '2026-12-29 12:03:56.776233+00', 'unit_delivered', 'dispensing', '60edddb5-51f3-07a4-fbd6-a00403443772', 'A1', 350, '', ''),
	('0d909aab-180c-c45b-acc0-c769a02c8908', 5, '2026-12-29 12:03:56.776233+00', 'completed', 'completed', NULL, '', 0, '', ''),
	('0d909aab-180c-c45b-acc0-c769a02c8908', 6, '2026-12-29 12:03:56.795068+00', 'refund_requested', 'completed', '547f2673-bbf0-d4f2-8699-775388ee8051', '', 50, 'flat', 'bootstrap'),
	('0d909aab-180c-c45b-acc0-c769a02c8908', 7, '2026-12-29 12:03:56.795068+00', 'refunding', 'refunding', NULL, '', 50, '', ''),
	('0d909aab-180c-c45b-acc0-c769a02c8908', 8, '2026-12-29 12:03:56.84011+00', 'refund_succeeded', 'refunding', '547f2673-bbf0-d4f2-8699-775388ee8051', '', 50, '', ''),
	('0d909aab-180c-c45b-acc0-c769a02c8908', 9, '2026-12-29 12:03:56.84011+00', 'completed', 'completed', NULL, '', 0, '', ''),
	('03c981be-d580-a358-711d-6d1beab2beb6', 10, '2026-12-29 12:03:56.869803+00', 'payment_opened', 'held', '83792d65-0ad3-41d5-ec93-c10bad588221', '', 700, 'sandbox', 'bootstrap'),
	('03c981be-d580-a358-711d-6d1beab2beb6', 11, '2026-12-29 12:03:56.885164+00', 'payment_captured', 'paid', '83792d65-0ad3-41d5-ec93-c10bad588221', '', 700, 'sandbox', ''),
	('03c981be-d580-a358-711d-6d1beab2beb6', 12, '2026-12-29 12:03:56.885164+00', 'stock_deducted', 'dispensing', NULL, '', 0, '', ''),
	('03c981be-d580-a358-711d-6d1beab2beb6', 13, '2026-12-29 12:03:56.904217+00', 'unit_delivered', 'dispensing', '7a5be04f-b139-28b5-602c-be5a9372954d', 'A1', 350, '', ''),
	('03c981be-d580-a358-711d-6d1beab2beb6', 14, '2026-12-29 12:03:56.913839+00', 'unit_returned', 'dispensing', 'a46f233a-40d6-e138-a169-11edb8c44f53', 'A1', 350, 'jam', ''),
	('03c981be-d580-a358-711d-6d1beab2beb6', 15, '2026-12-29 12:03:56.913839+00', 'refund_requested', 'dispensing', '3420a506-2617-dcc2-5ba3-be8091b4624a', '', 350, 'jam', ''),
	('03c981be-d580-a358-711d-6d1beab2beb6', 16, '2026-12-29 12:03:56.913839+00', 'refunding', 'refunding', NULL, '', 350, '', ''),
	('03c981be-d580-a358-711d-6d1beab2beb6', 17, '2026-12-29 12:03:56.936892+00', 'refund_succeeded', 'refunding', '3420a506-2617-dcc2-5ba3-be8091b4624a', '', 350, '', ''),
	('03c981be-d580-a358-711d-6d1beab2beb6', 18, '2026-12-29 12:03:56.936892+00', 'completed', 'completed', NULL, '', 0, '', ''),
	('7bbb302d-161d-e49b-d44a-6a59ff43958b', 19, '2026-12-29 12:03:56.976294+00', 'payment_opened', 'held', 'bfa98287-e627-2791-e268-8f57aedec76f', '', 350, 'sandbox', 'bootstrap'),
	('7bbb302d-161d-e49b-d44a-6a59ff43958b', 20, '2026-12-29 12:03:57.004788+00', 'payment_captured', 'paid', 'bfa98287-e627-2791-e268-8f57aedec76f', '', 350, 'sandbox', ''),
	('7bbb302d-161d-e49b-d44a-6a59ff43958b', 21, '2026-12-29 12:03:57.004788+00', 'stock_deducted', 'dispensing', NULL, '', 0, '', ''),
	('7bbb302d-161d-e49b-d44a-6a59ff43958b', 22, '2026-12-29 12:03:57.022846+00', 'unit_missing', 'dispensing', '9385f6b2-27d4-22a2-1758-2920686bccb1', 'A1', 350, '', ''),
	('7bbb302d-161d-e49b-d44a-6a59ff43958b', 23, '2026-12-29 12:03:57.022846+00', 'refund_requested', 'dispensing', '09484e26-f615-490e-8f08-13984f18a63e', '', 350, 'unknown', ''),
	('7bbb302d-161d-e49b-d44a-6a59ff43958b', 24, '2026-12-29 12:03:57.022846+00', 'refunding', 'refunding', NULL, '', 350, '', ''),
	('7bbb302d-161d-e49b-d44a-6a59ff43958b', 25, '2026-12-29 12:03:57.034108+00', 'refund_succeeded', 'refunding', '09484e26-f615-490e-8f08-13984f18a63e', '', 350, '', ''),
	('7bbb302d-161d-e49b-d44a-6a59ff43958b', 26, '2026-12-29 12:03:57.034108+00', 'refunded', 'refunded', NULL, '', 0, '', ''),
	('3dec9fbd-88da-52d5-7b60-8b1f3f8975ce', 27, '2026-12-29 12:03:57.053981+00', 'cancelled', 'cancelled', NULL, '', 0, '', 'bootstrap'),
	('49005a3d-369c-595c-8ca1-e6158e9a3aaf', 28, '2026-12-29 12:03:57.106417+00', 'expired', 'expired', NULL, '', 0, '', ''),
	('dd0b2759-e44a-144a-2026-8a735cd17ad3', 29, '2026-12-29 12:03:57.145001+00', 'payment_opened', 'held', '5ce06055-b87e-c38d-2aaf-494f95ca15c4', '', 350, 'sandbox', 'bootstrap'),
	('dd0b2759-e44a-144a-2026-8a735cd17ad3', 30, '2026-12-29 12:03:57.163292+00', 'payment_captured', 'paid', '5ce06055-b87e-c38d-2aaf-494f95ca15c4', '', 350, 'sandbox', ''),
	('dd0b2759-e44a-144a-2026-8a735cd17ad3', 31, '2026-12-29 12:03:57.163292+00', 'stock_deducted', 'paid', NULL, '', 0, '', ''),
	('dd0b2759-e44a-144a-2026-8a735cd17ad3', 32, '2026-12-29 12:03:57.163292+00', 'ready', 'ready', NULL, '', 0, '', ''),
	('dd0b2759-e44a-144a-2026-8a735cd17ad3', 33, '2026-12-29 12:03:58.734812+00', 'voucher_issued', 'ready', NULL, '', 70, '', ''),
	('dd0b2759-e44a-144a-2026-8a735cd17ad3', 34, '2026-12-29 12:03:58.734812+00', 'notice', 'ready', NULL, '', 0, 'The machine ran short. What you paid for 1 of your items is being refunded. There is also a voucher for your next order.', ''),
	('dd0b2759-e44a-144a-2026-8a735cd17ad3', 35, '2026-12-29 12:03:58.748014+00', 'unit_returned', 'ready', '5f19867a-d2d0-64e7-cb04-9e164a7a3233', '010', 350, 'shortage', ''),
	('dd0b2759-e44a-144a-2026-8a735cd17ad3', 36, '2026-12-29 12:03:58.748014+00', 'refund_requested', 'ready', '76a50aa6-0ae4-9807-8637-813fc2d806b6', '', 350, 'shortage', ''),
	('dd0b2759-e44a-144a-2026-8a735cd17ad3', 37, '2026-12-29 12:03:58.748014+00', 'refunding', 'refunding', NULL, '', 350, '', ''),
	('dd0b2759-e44a-144a-2026-8a735cd17ad3', 38, '2026-12-29 12:03:58.764705+00', 'refund_succeeded', 'refunding', '76a50aa6-0ae4-9807-8637-813fc2d806b6', '', 350, '', ''),
	('dd0b2759-e44a-144a-2026-8a735cd17ad3', 39, '2026-12-29 12:03:58.764705+00', 'refunded', 'refunded', NULL, '', 0, '', ''),
	('39506e57-0659-fbcf-3735-dbc2d000b9d5', 40, '2026-12-29 12:03:59.091463+00', 'payment_opened', 'held', 'ea9f7199-3dee-09ed-5add-bbc7e8794dcf', '', 200, 'sandbox', 'bootstrap'),
	('39506e57-0659-fbcf-3735-dbc2d000b9d5', 41, '2026-12-29 12:03:59.106009+00', 'payment_captured', 'paid', 'ea9f7199-3dee-09ed-5add-bbc7e8794dcf', '', 200, 'sandbox', ''),
	('39506e57-0659-fbcf-3735-dbc2d000b9d5', 42, '2026-12-29 12:03:59.106009+00', 'stock_deducted', 'dispensing', NULL, '', 0, '', ''),
	('39506e57-0659-fbcf-3735-dbc2d000b9d5', 43, '2026-12-29 12:03:59.119599+00', 'unit_delivered', 'dispensing', '45580d01-332d-9a2a-c040-b9e468cbf505', 'A1', 200, '', ''),
	('39506e57-0659-fbcf-3735-dbc2d000b9d5', 44, '2026-12-29 12:03:59.119599+00', 'completed', 'completed', NULL, '', 0, '', ''),
	('941ee601-04e9-5e13-73b9-ddb1b8bb32bf', 45, '2026-12-29 12:03:59.763658+00', 'payment_opened', 'held', 'fdda8218-ffa1-30fc-92a7-b7eb94ac07a6', '', 350, 'sandbox', 'app'),
	('941ee601-04e9-5e13-73b9-ddb1b8bb32bf', 46, '2026-12-29 12:03:59.800443+00', 'payment_captured', 'paid', 'fdda8218-ffa1-30fc-92a7-b7eb94ac07a6', '', 350, 'sandbox', ''),
	('941ee601-04e9-5e13-73b9-ddb1b8bb32bf', 47, '2026-12-29 12:03:59.800443+00', 'stock_deducted', 'dispensing', NULL, '', 0, '', ''),
	('941ee601-04e9-5e13-73b9-ddb1b8bb32bf', 48, '2026-12-29 12:03:59.823435+00', 'unit_delivered', 'dispensing', 'c8da641b-28b4-ef11-237b-971ff60f5d3a', 'A1', 350, '', ''),
	('941ee601-04e9-5e13-73b9-ddb1b8bb32bf', 49, '2026-12-29 12:03:59.823435+00', 'completed', 'completed', NULL, '', 0, '', ''),
	('8f8e057c-3d8e-c52d-7737-ad99d8a268a6', 50, '2026-12-29 12:04:00.303982+00', 'payment_opened', 'held', '840bf8e0-149c-ac52-6878-4bbe46b24182', '', 350, 'sandbox', 'app'),
	('8f8e057c-3d8e-c52d-7737-ad99d8a268a6', 51, '2026-12-29 12:04:00.321815+00', 'payment_captured', 'paid', '840bf8e0-149c-ac52-6878-4bbe46b24182', '', 350, 'sandbox', ''),
	('8f8e057c-3d8e-c52d-7737-ad99d8a268a6', 52, '2026-12-29 12:04:00.321815+00', 'stock_deducted', 'paid', NULL, '', 0, '', ''),
	('8f8e057c-3d8e-c52d-7737-ad99d8a268a6', 53, '2026-12-29 12:04:00.321815+00', 'ready', 'ready', NULL, '', 0, '', ''),
	('8d797f1f-3b26-2354-7ee3-7f47ae5885ea', 54, '2026-12-29 12:04:02.315325+00', 'payment_opened', 'held', 'bb1644f1-e213-c33c-598c-979ebdac630c', '', 350, 'sandbox', 'bootstrap');
INSERT INTO public.orders VALUES
	('0d909aab-180c-c45b-acc0-c769a02c8908', '916d4f54-6f5e-c151-9c8d-25e771526dd3', 'bootstrap', 'UWDMCP5SHCPZGFLEYC4GGKR6YI', 'm1', '[{"slot": "A1", "price": 350, "product": "cola", "quantity": 1}]', 350, 'completed', '9c5fffa9-0a6d-56ce-fe58-5d7f24ce519b', 0, 1, 50, '2026-12-29 12:03:56.637257+00', '2126-12-05 12:03:56.637257+00', '2126-12-05 12:03:56.637257+00', false, false, 0, '', '', NULL, false),
	('03c981be-d580-a358-711d-6d1beab2beb6', '1a7ca92a-a826-6193-9dbf-942bd418d94a', 'bootstrap', '2HMGSF5ZBDF57KTT3GWXOUBBIP', 'm1', '[{"slot": "A1", "price": 350, "product": "cola", "quantity": 2}]', 700, 'completed', '83792d65-0ad3-41d5-ec93-c10bad588221', 0, 1, 350, '2026-12-29 12:03:56.858227+00', '2126-12-05 12:03:56.858227+00', '2126-12-05 12:03:56.858227+00', false, false, 0, '', '', NULL, false),
	('7bbb302d-161d-e49b-d44a-6a59ff43958b', '081c8cb4-ae90-e792-b726-1f75a64c6381', 'bootstrap', 'VPBGRF6NEQL3AVUYV3LPWHKKSZ', 'm1', '[{"slot": "A1", "price": 350, "product": "cola", "quantity": 1}]', 350, 'refunded', 'bfa98287-e627-2791-e268-8f57aedec76f', 0, 0, 350, '2026-12-29 12:03:56.957287+00', '2126-12-05 12:03:56.957287+00', '2126-12-05 12:03:56.957287+00', false, false, 0, '', '', NULL, false),
	('3dec9fbd-88da-52d5-7b60-8b1f3f8975ce', '37cb6b56-c828-13ff-250f-8dd6661b1ab0', 'bootstrap', 'F7RUXNFVKRRRHUJBJWL5F4YQL3', 'm1', '[{"slot": "A1", "price": 350, "product": "cola", "quantity": 1}]', 350, 'cancelled', NULL, 0, 0, 0, '2026-12-29 12:03:57.042627+00', '2126-12-05 12:03:57.042627+00', '2126-12-05 12:03:57.042627+00', false, false, 0, '', '', NULL, false),
	('49005a3d-369c-595c-8ca1-e6158e9a3aaf', '32a577b9-286d-7bc9-9792-c7fb59ff4306', 'bootstrap', '66PVG2AG4WW5Y5LUWYFITUKBEZ', 'm1', '[{"slot": "A1", "price": 350, "product": "cola", "quantity": 1}]', 350, 'expired', NULL, 0, 0, 0, '2026-12-29 12:03:57.056965+00', '2026-12-29 12:03:57.081438+00', '2026-12-29 12:03:57.081438+00', false, false, 0, '', '', NULL, false),
	('dd0b2759-e44a-144a-2026-8a735cd17ad3', '7f3fbf9a-7cbb-00fa-eabc-72ab77488835', 'bootstrap', '2H4TDD56QGK57WOQSRWPRNMQYB', 'm2', '[{"slot": "010", "price": 350, "product": "cola", "quantity": 1}]', 350, 'refunded', '5ce06055-b87e-c38d-2aaf-494f95ca15c4', 0, 0, 350, '2026-12-29 12:03:57.135441+00', '2126-12-05 12:03:57.135441+00', '2126-12-05 12:03:57.151738+00', true, false, 0, '', '', NULL, false),
	('39506e57-0659-fbcf-3735-dbc2d000b9d5', 'a086cae1-fa68-3dc3-4bce-1c9369ace061', 'bootstrap', '373YG73JO6OI3V4NM7YC7BKPUK', 'm3', '[{"slot": "A1", "price": 200, "product": "cola", "quantity": 1, "promotion": "1532c3522262517a6119b5c1c60576df"}]', 200, 'completed', 'ea9f7199-3dee-09ed-5add-bbc7e8794dcf', 0, 1, 0, '2026-12-29 12:03:59.052848+00', '2126-12-05 12:03:59.052848+00', '2126-12-05 12:03:59.052848+00', false, false, 0, '', '', NULL, true),
	('941ee601-04e9-5e13-73b9-ddb1b8bb32bf', '1f7e5a26-ffc7-ddca-e10c-982d0c77c9c8', 'app', 'sold', 'm1', '[{"slot": "A1", "price": 350, "product": "cola", "quantity": 1}]', 350, 'completed', 'fdda8218-ffa1-30fc-92a7-b7eb94ac07a6', 0, 1, 0, '2026-12-29 12:03:59.756505+00', '2126-12-05 12:03:59.756505+00', '2126-12-05 12:03:59.756505+00', false, false, 0, '', '', NULL, false),
	('9ca92674-8a44-291e-7220-e4ee1e988178', 'ef81b67d-f3b0-dac2-370f-a1f936deec21', 'app', 'GD5B6VGYATZLCPXCYEDJQVBDS6', 'm1', '[{"slot": "A1", "price": 350, "product": "cola", "quantity": 1}]', 350, 'held', NULL, 0, 0, 0, '2026-12-29 12:04:00.251985+00', '2126-12-05 12:04:00.251985+00', '2126-12-05 12:04:00.251985+00', false, false, 0, '', '', NULL, false),
	('8f8e057c-3d8e-c52d-7737-ad99d8a268a6', 'a77cbda7-6689-ce74-98fe-609a8faad397', 'app', 'WJ5WPKNKSDPO2MWVBBNVAOESYP', 'm1', '[{"slot": "A1", "price": 350, "product": "cola", "quantity": 1}]', 350, 'ready', '840bf8e0-149c-ac52-6878-4bbe46b24182', 1, 0, 0, '2026-12-29 12:04:00.257781+00', '2126-12-05 12:04:00.257781+00', '2126-12-05 12:04:00.311346+00', true, false, 0, '60917349', '', NULL, false),
	('8d797f1f-3b26-2354-7ee3-7f47ae5885ea', 'fc0baa31-5ee4-3d89-c4ba-3d03cf30b1fb', 'bootstrap', 'EMTBERVJ5Y2LXB6FFLJN6JNMJ2', 'm1', '[{"slot": "A1", "price": 350, "product": "cola", "quantity": 1}]', 350, 'held', NULL, 0, 0, 0, '2026-12-29 12:04:02.307074+00', '2126-12-05 12:04:02.307074+00', '2126-12-05 12:04:02.307074+00', false, false, 0, '', '', NULL, false);
INSERT INTO public.outbox OVERRIDING SYSTEM VALUE VALUES
	(68, 'payment.settled', 'bb1644f1e213c33c598c979ebdac630c:captured', '{"order": "8d797f1f3b2623547ee37f47ae5885ea", "state": "captured", "payment": "bb1644f1e213c33c598c979ebdac630c"}', '2026-12-29 12:04:02.320226+00', '2026-12-29 12:04:02.416698+00', 0, 0, '', NULL);
INSERT INTO public.payments VALUES
	('9c5fffa9-0a6d-56ce-fe58-5d7f24ce519b', '0d909aab-180c-c45b-acc0-c769a02c8908', 'sandbox', 350, 'CNY', 'captured', false, 350, 'CNY', 'sbx_9c5fffa90a6d56cefe585d7f24ce519b', 50, 50, '2026-12-29 12:03:56.660698+00', '2126-12-05 12:03:56.637257+00', '2026-12-29 12:03:56.683462+00', '', NULL, true, false),
	('83792d65-0ad3-41d5-ec93-c10bad588221', '03c981be-d580-a358-711d-6d1beab2beb6', 'sandbox', 700, 'CNY', 'captured', false, 700, 'CNY', 'sbx_83792d650ad341d5ec93c10bad588221', 350, 350, '2026-12-29 12:03:56.869811+00', '2126-12-05 12:03:56.858227+00', '2026-12-29 12:03:56.87452+00', '', NULL, true, false),
	('bfa98287-e627-2791-e268-8f57aedec76f', '7bbb302d-161d-e49b-d44a-6a59ff43958b', 'sandbox', 350, 'CNY', 'captured', false, 350, 'CNY', 'sbx_bfa98287e6272791e2688f57aedec76f', 350, 350, '2026-12-29 12:03:56.976259+00', '2126-12-05 12:03:56.957287+00', '2026-12-29 12:03:56.982596+00', '', NULL, true, false),
	('5ce06055-b87e-c38d-2aaf-494f95ca15c4', 'dd0b2759-e44a-144a-2026-8a735cd17ad3', 'sandbox', 350, 'CNY', 'captured', false, 350, 'CNY', 'sbx_5ce06055b87ec38d2aaf494f95ca15c4', 350, 350, '2026-12-29 12:03:57.144846+00', '2126-12-05 12:03:57.135441+00', '2026-12-29 12:03:57.148868+00', '', NULL, true, false),
	('ea9f7199-3dee-09ed-5add-bbc7e8794dcf', '39506e57-0659-fbcf-3735-dbc2d000b9d5', 'sandbox', 200, 'CNY', 'captured', false, 200, 'CNY', 'sbx_ea9f71993dee09ed5addbbc7e8794dcf', 0, 0, '2026-12-29 12:03:59.091485+00', '2126-12-05 12:03:59.052848+00', '2026-12-29 12:03:59.095968+00', '', NULL, true, false),
	('fdda8218-ffa1-30fc-92a7-b7eb94ac07a6', '941ee601-04e9-5e13-73b9-ddb1b8bb32bf', 'sandbox', 350, 'CNY', 'captured', false, 350, 'CNY', 'sbx_fdda8218ffa130fc92a7b7eb94ac07a6', 0, 0, '2026-12-29 12:03:59.763801+00', '2126-12-05 12:03:59.756505+00', '2026-12-29 12:03:59.772731+00', '', NULL, true, false),
	('840bf8e0-149c-ac52-6878-4bbe46b24182', '8f8e057c-3d8e-c52d-7737-ad99d8a268a6', 'sandbox', 350, 'CNY', 'captured', false, 350, 'CNY', 'sbx_840bf8e0149cac5268784bbe46b24182', 0, 0, '2026-12-29 12:04:00.303089+00', '2126-12-05 12:04:00.257781+00', '2026-12-29 12:04:00.309318+00', '', NULL, true, false),
	('bb1644f1-e213-c33c-598c-979ebdac630c', '8d797f1f-3b26-2354-7ee3-7f47ae5885ea', 'sandbox', 350, 'CNY', 'captured', false, 350, 'CNY', 'sbx_bb1644f1e213c33c598c979ebdac630c', 0, 0, '2026-12-29 12:04:02.315268+00', '2126-12-05 12:04:02.307074+00', '2026-12-29 12:04:02.321757+00', '', NULL, true, false);
INSERT INTO public.pickup_attempts VALUES
	('m1', '\x584f44533355324b35504d574f4b454d52434e5952495141464f', 'wrong_code', '2026-12-29 12:03:57.12441+00');
INSERT INTO public.planograms VALUES
	('m1', 1798545836, '\x298ea749d4f95f2b5bedd901659b171a6932ef1c9ca0ef9c591f3a79a143066a'),
	('m2', 1798545836, '\x394776261c1f04200ce6aeefb3dbfa13adcf46cc765982a17e19ec4bd6953904'),
	('m3', 1798545836, '\x298ea749d4f95f2b5bedd901659b171a6932ef1c9ca0ef9c591f3a79a143066a'),
	('t1', 1798545839, '\x96fff454fbfb4e76b29743c5b9a388a79e2648c792a26123b55cf4eed0ed6001');
INSERT INTO public.products VALUES
	('cola', 'Cola', '2026-12-29 12:03:54.821148+00');
INSERT INTO public.promotion_slots VALUES
	('1532c352-2262-517a-6119-b5c1c60576df', 3, 'cola');
INSERT INTO public.promotion_uses VALUES
	('39506e57-0659-fbcf-3735-dbc2d000b9d5', '1532c352-2262-517a-6119-b5c1c60576df', 'b5035a24-d6a5-4ebb-7e9d-52159bf63248', 1, 'sold');
INSERT INTO public.promotions VALUES
	('1532c352-2262-517a-6119-b5c1c60576df', '37afb6ff-faf1-ec13-9425-36e3216bf907', 'Happy <hour>', 200, 2, '2026-12-29 12:03:59.036+00', '2026-12-29 13:03:59.028+00', 1, 1, false, 'bootstrap', '', '2026-12-29 12:03:59.034858+00');
INSERT INTO public.pulse VALUES
	(true, '2026-12-29 12:04:01.70022+00', '1056', NULL);
INSERT INTO public.refills VALUES
	('3e51f208-ee15-3e55-b7c5-5759ab70492d', 'm1', 'bootstrap', '3d4edcd1-5d94-c42d-c450-272747517aab', '2026-12-29 12:03:59.136516+00');
INSERT INTO public.refunds VALUES
	('547f2673-bbf0-d4f2-8699-775388ee8051', '9c5fffa9-0a6d-56ce-fe58-5d7f24ce519b', '0d909aab-180c-c45b-acc0-c769a02c8908', 50, 'manual', 'flat', 'bootstrap', 'succeeded', 1, '2026-12-29 12:03:56.788064+00', '2026-12-29 12:03:56.828145+00', ''),
	('3420a506-2617-dcc2-5ba3-be8091b4624a', '83792d65-0ad3-41d5-ec93-c10bad588221', '03c981be-d580-a358-711d-6d1beab2beb6', 350, 'undelivered', 'jam', '', 'succeeded', 1, '2026-12-29 12:03:56.907087+00', '2026-12-29 12:03:56.923859+00', ''),
	('09484e26-f615-490e-8f08-13984f18a63e', 'bfa98287-e627-2791-e268-8f57aedec76f', '7bbb302d-161d-e49b-d44a-6a59ff43958b', 350, 'undelivered', 'unknown', '', 'succeeded', 1, '2026-12-29 12:03:57.017625+00', '2026-12-29 12:03:57.029856+00', ''),
	('76a50aa6-0ae4-9807-8637-813fc2d806b6', '5ce06055-b87e-c38d-2aaf-494f95ca15c4', 'dd0b2759-e44a-144a-2026-8a735cd17ad3', 350, 'undelivered', 'shortage', '', 'succeeded', 1, '2026-12-29 12:03:58.736756+00', '2026-12-29 12:03:58.755758+00', '');
INSERT INTO public.replicas VALUES
	('e8f2ad13-4b44-0028-2ec3-9c3022c2efc0', '2026-12-29 12:04:02.192524+00');
INSERT INTO public.reservations VALUES
	('0d909aab-180c-c45b-acc0-c769a02c8908', 1, 1, 350, 'deducted', 'a7f43592-a22a-5c38-3c14-8a14173f0bc9', '2026-12-29 12:03:56.637257+00', '2026-12-29 12:03:56.69411+00'),
	('03c981be-d580-a358-711d-6d1beab2beb6', 1, 2, 350, 'deducted', '63e5e2db-5627-7324-b701-89868ed38a76', '2026-12-29 12:03:56.858227+00', '2026-12-29 12:03:56.877224+00'),
	('7bbb302d-161d-e49b-d44a-6a59ff43958b', 1, 1, 350, 'deducted', '1d66e40c-0533-ec35-3708-017af661a3c5', '2026-12-29 12:03:56.957287+00', '2026-12-29 12:03:56.997465+00'),
	('3dec9fbd-88da-52d5-7b60-8b1f3f8975ce', 1, 1, 350, 'released', '70f097b8-a1bc-a1a0-a44d-0a7686d839a8', '2026-12-29 12:03:57.042627+00', '2026-12-29 12:03:57.05276+00'),
	('49005a3d-369c-595c-8ca1-e6158e9a3aaf', 1, 1, 350, 'released', '27235d26-c7a6-33c8-11a8-baff8e9ae4ca', '2026-12-29 12:03:57.056965+00', '2026-12-29 12:03:57.103234+00'),
	('dd0b2759-e44a-144a-2026-8a735cd17ad3', 2, 1, 350, 'failed', 'd3b4636f-e64e-25f1-ac0f-3070500d5acd', '2026-12-29 12:03:57.135441+00', '2026-12-29 12:03:57.156242+00'),
	('39506e57-0659-fbcf-3735-dbc2d000b9d5', 3, 1, 200, 'deducted', 'b5035a24-d6a5-4ebb-7e9d-52159bf63248', '2026-12-29 12:03:59.052848+00', '2026-12-29 12:03:59.100165+00'),
	('941ee601-04e9-5e13-73b9-ddb1b8bb32bf', 1, 1, 350, 'deducted', '713d7ad8-3752-93b0-f8dc-452e4af1d6f4', '2026-12-29 12:03:59.756505+00', '2026-12-29 12:03:59.786345+00'),
	('9ca92674-8a44-291e-7220-e4ee1e988178', 1, 1, 350, 'held', 'b13fc399-2dfc-3112-413d-5d8254602876', '2026-12-29 12:04:00.251985+00', NULL),
	('8f8e057c-3d8e-c52d-7737-ad99d8a268a6', 1, 1, 350, 'deducted', '47481b39-aed9-7e94-bf93-fe6659c33b0f', '2026-12-29 12:04:00.257781+00', '2026-12-29 12:04:00.313041+00'),
	('8d797f1f-3b26-2354-7ee3-7f47ae5885ea', 1, 1, 350, 'held', 'a85c698f-a593-4f0e-a78e-3e38cdf1a3d9', '2026-12-29 12:04:02.307074+00', NULL);
INSERT INTO public.sales VALUES
	(2, 700, 50, 2, 700, 1, 20816, '', 'm1', 'O''Hare', 'online'),
	(2, 700, 50, 2, 700, 1, 20816, 'cola', 'm1', 'O''Hare', 'online'),
	(0, 0, 0, 1, 350, 1, 20816, '', 'm2', '', 'online'),
	(1, 200, 0, 0, 0, 1, 20816, '', 'm3', '', 'online'),
	(0, 0, 0, 1, 350, 1, 20816, 'cola', 'm2', '', 'online'),
	(1, 200, 0, 0, 0, 1, 20816, 'cola', 'm3', '', 'online'),
	(1, 350, 0, 0, 0, 1, 20816, '', '', '', 'cash'),
	(1, 350, 0, 0, 0, 1, 20816, '', 't1', '', 'cash'),
	(1, 350, 0, 0, 0, 1, 20816, 'cola', '', '', 'cash'),
	(1, 350, 0, 0, 0, 1, 20816, 'cola', 't1', '', 'cash'),
	(4, 1250, 50, 3, 1050, 1, 20816, '', '', '', 'online'),
	(1, 350, 0, 0, 0, 1, 20816, '', 'm1', 'Gym', 'online'),
	(4, 1250, 50, 3, 1050, 1, 20816, 'cola', '', '', 'online'),
	(1, 350, 0, 0, 0, 1, 20816, 'cola', 'm1', 'Gym', 'online');
INSERT INTO public.sales_by_minute VALUES
	('2026-12-29 12:03:00+00', 5, 1600);
INSERT INTO public.sales_progress VALUES
	(true, 'UTC', '2026-12-29 12:04:00.697623+00', '2026-12-29 12:03:54.750588+00');
INSERT INTO public.sessions VALUES
	('d9ed3ffd-6fc6-4dde-d349-c09a6cf8b378', '28745095-2517-8f4c-0791-d5a08ae4232c', '\xad4b7ca8fb680a37e94407524eb2d4819e564d0e14ae1c85858c8215597b84e7', '127.0.0.1', 'Go-http-client/1.1', '2026-12-29 12:04:00.207554+00', '2026-12-29 12:04:00.207554+00');
INSERT INTO public.settings VALUES
	(true, '{"limits_enabled": false}', 0);
INSERT INTO public.slots OVERRIDING SYSTEM VALUE VALUES
	(3, 'm3', 'A1', 'cola', 350, 100, 4, 0, 0, 0, '', 0, '1970-01-01 00:00:00+00', '1970-01-01 00:00:00+00', 2, 6, 0, 1, 0, 0, '1970-01-01 00:00:00+00', '1970-01-01 00:00:00+00', NULL, NULL, '[{"promotion" : "1532c3522262517a6119b5c1c60576df", "product" : "cola", "price" : 200, "cap" : 2, "starts" : 0, "ends" : 1798549439028}]'),
	(1, 'm1', 'A1', 'cola', 350, 100, 18, 2, 1, 0, '', 0, '2026-12-29 12:03:57.012495+00', '2026-12-29 12:03:59.140376+00', 12, 14, 2, 5, 2, 0, '1970-01-01 00:00:00+00', '1970-01-01 00:00:00+00', NULL, NULL, ''),
	(2, 'm2', '010', 'cola', 350, 100, 0, 0, 0, 0, '', 0, '1970-01-01 00:00:00+00', '2026-12-29 12:03:57.173537+00', 4, 5, 0, 0, 0, 1, '1970-01-01 00:00:00+00', '1970-01-01 00:00:00+00', NULL, NULL, ''),
	(4, 't1', '01', 'cola', 350, 100, 8, 0, 0, 0, '', 0, '1970-01-01 00:00:00+00', '1970-01-01 00:00:00+00', 2, 4, 0, 0, 0, 0, '1970-01-01 00:00:00+00', '1970-01-01 00:00:00+00', NULL, NULL, '');
INSERT INTO public.statement_differences VALUES
	('f5dcca9b-3ff7-46c5-aef0-9176cae12a0c', '2f1df68a-fdce-55d7-77b0-bd5560229135', 'wechat', 'payment', 1, 'not-ours', 'unknown', NULL, 0, 1234, 'CNY', '2025-03-13 17:00:00+00', '2026-12-29 12:03:59.717402+00', NULL, '', '');
INSERT INTO public.statement_lines VALUES
	('2f1df68a-fdce-55d7-77b0-bd5560229135', '2025-03-13 17:00:00+00', 1234, 1234, 12, 1, 1, false, 'wechat', 'payment', 'not-ours', 'CNY', 'CNY');
INSERT INTO public.statement_totals VALUES
	('2025-03-13 17:00:00+00', 'wechat', 'CNY', 1, 1234, 0, 0, 12, 0);
INSERT INTO public.statements OVERRIDING SYSTEM VALUE VALUES
	('aaed9363-3fc4-fd32-e6c3-90e1e1687bdf', 1, 'wechat', '2025-03-13 16:00:00+00', '2025-03-14 16:00:00+00', '2025-03-13 17:00:00+00', '2025-03-13 17:00:00+00', 1, 1234, 0, 0, 1, 'bootstrap', '2026-12-29 12:03:59.717402+00');
INSERT INTO public.temperature_limits VALUES
	('t1', 8);
INSERT INTO public.test_vends VALUES
	('b522f1cb-25a4-7d3f-51a3-e9cc8c4f14bc', '8c63d74c-8a4c-d5e7-c7dc-dc2ce5690f0a', 1, true, 'bootstrap', '2026-12-29 12:03:59.161944+00');
INSERT INTO public.units VALUES
	('60edddb5-51f3-07a4-fbd6-a00403443772', '0d909aab-180c-c45b-acc0-c769a02c8908', 1, 350, 'delivered', '2026-12-29 12:03:56.762496+00'),
	('7a5be04f-b139-28b5-602c-be5a9372954d', '03c981be-d580-a358-711d-6d1beab2beb6', 1, 350, 'delivered', '2026-12-29 12:03:56.888988+00'),
	('a46f233a-40d6-e138-a169-11edb8c44f53', '03c981be-d580-a358-711d-6d1beab2beb6', 1, 350, 'returned', NULL),
	('9385f6b2-27d4-22a2-1758-2920686bccb1', '7bbb302d-161d-e49b-d44a-6a59ff43958b', 1, 350, 'missing', '2026-12-29 12:03:57.012495+00'),
	('5f19867a-d2d0-64e7-cb04-9e164a7a3233', 'dd0b2759-e44a-144a-2026-8a735cd17ad3', 2, 350, 'returned', NULL),
	('45580d01-332d-9a2a-c040-b9e468cbf505', '39506e57-0659-fbcf-3735-dbc2d000b9d5', 3, 200, 'delivered', '2026-12-29 12:03:59.113669+00'),
	('b522f1cb-25a4-7d3f-51a3-e9cc8c4f14bc', NULL, 1, 0, 'returned', NULL),
	('c8da641b-28b4-ef11-237b-971ff60f5d3a', '941ee601-04e9-5e13-73b9-ddb1b8bb32bf', 1, 350, 'delivered', '2026-12-29 12:03:59.813703+00'),
	('1827dc3f-9d07-ab16-2807-bc1bc3a45202', '8f8e057c-3d8e-c52d-7737-ad99d8a268a6', 1, 350, 'sold', NULL);
INSERT INTO public.users VALUES
	('28745095-2517-8f4c-0791-d5a08ae4232c', 'ada@example.org', 'operator', '$argon2id$v=19$m=19456,t=2,p=1$zxynlohSAk65ecrMX5bYmg$0SbtGa948C5leYxpplzo84QfC3G6TXmZY6BGy9gAFOQ', false, '2026-12-29 12:03:59.772506+00', '2026-12-29 12:04:00.207554+00');
INSERT INTO public.vouchers VALUES
	('36GV5KBVQOX2XYMZM4XD', 'dd0b2759-e44a-144a-2026-8a735cd17ad3', 'bootstrap', 70, '2026-12-29 12:03:58.704027+00', '2027-01-28 12:03:58.704269+00', NULL, false);
INSERT INTO public.webhooks VALUES
	('e08dae77-feec-42d7-2fa9-6d7557204542', 'http://127.0.0.1:33405/hook?token=hush', '', '{backorder}', 'whsec_BGiLOWKkrOXM5yLi05XOiu9EglDuF/VfbbQ/ne/QtbE=', '2026-12-29 12:03:56.63019+00');
INSERT INTO reconcile.figures VALUES
	('m1/A1', 9, 6, 6, 18),
	('m2/010', 1, 1, 1, 0),
	('m3/A1', 1, 1, 1, 4);
INSERT INTO reconcile.findings VALUES
	('8d881aff-d86f-8ef1-cb1d-0447290f20df', 'shortage', 'm2/010', 'm2', '010', NULL, 'critical', 'the shelf has 0 units, fewer than it promised; 1 paid orders wait for compensation', 'resolved', false, 0, '', '2026-12-29 12:03:58.034021+00', '2026-12-29 12:03:58.034021+00', '2026-12-29 12:03:59.018062+00', '', ''),
	('5305ae03-aa8f-2beb-ccea-3cd3eee57673', 'statement', 'f5dcca9b3ff746c5aef09176cae12a0c', '', '', NULL, 'critical', 'wechat lists payment not-ours of 1234 CNY, which is not ours', 'open', true, 0, '', '2026-12-29 12:04:00.084565+00', '2026-12-29 12:04:02.025936+00', NULL, '', '');
INSERT INTO reconcile.passes VALUES
	('ee5920c2-fbf5-8f3c-bb42-cdc6c4f54408', 'recent', '2026-12-29 12:03:55.035284+00', '2026-12-29 12:03:55.166217+00', 0, NULL, 0, 0, 0, true, '', 790),
	('234eb6f8-5c56-6c10-c36b-36705054c74d', 'full', '2026-12-29 12:03:55.168262+00', '2026-12-29 12:03:55.169886+00', 0, 'ffffffff-ffff-ffff-ffff-ffffffffffff', 0, 0, 0, false, '', 0),
	('123c1b12-6e2c-5517-6919-1f0d01829532', 'recent', '2026-12-29 12:03:56.016461+00', '2026-12-29 12:03:56.077076+00', 0, NULL, 0, 0, 0, true, '', 797),
	('435fcb0d-982b-2234-c861-41cc8380530c', 'recent', '2026-12-29 12:03:57.006496+00', '2026-12-29 12:03:57.120493+00', 0, NULL, 3, 3, 0, true, '', 886),
	('322e8d45-9a81-0995-b59b-f02dd370fd1a', 'recent', '2026-12-29 12:03:58.006873+00', '2026-12-29 12:03:58.139852+00', 0, NULL, 3, 6, 0, true, '', 920),
	('20c18043-3656-2c3d-487f-ad2538228aa1', 'recent', '2026-12-29 12:03:59.002444+00', '2026-12-29 12:03:59.382511+00', 0, NULL, 3, 6, 0, true, '', 936),
	('637ac0b6-be7d-0290-837a-76d8d8b0a52f', 'recent', '2026-12-29 12:04:00.004909+00', '2026-12-29 12:04:00.135926+00', 0, NULL, 4, 8, 0, true, '', 1030),
	('b52342ee-73ee-9b6e-f8bb-cce63042f2d3', 'recent', '2026-12-29 12:04:01.003658+00', '2026-12-29 12:04:01.119298+00', 0, NULL, 4, 10, 0, true, '', 1049),
	('2abcb0f2-9085-f424-577e-919ec420390a', 'recent', '2026-12-29 12:04:02.002383+00', '2026-12-29 12:04:02.039375+00', 0, NULL, 4, 10, 0, true, '', 1060),
	('b0ed7efd-aa2b-19d3-6195-aa408cbce0c1', 'full', '2026-12-29 12:04:01.725257+00', '2026-12-29 12:04:02.050771+00', 4, 'ffffffff-ffff-ffff-ffff-ffffffffffff', 4, 10, 0, false, '', 0);
INSERT INTO reconcile.rules VALUES
	('order_payment', 2, 'critical', 'repair', false, ''),
	('payment_deduction', 2, 'critical', 'repair', false, ''),
	('order_records', 2, 'warning', 'repair', false, ''),
	('ledger_balance', 0, 'critical', 'repair', false, ''),
	('slot_counters', 0, 'warning', 'repair', false, ''),
	('cache_database', 0, 'warning', 'repair', false, ''),
	('shortage', 100, 'critical', 'repair', false, ''),
	('stuck_hold', 10, 'warning', 'repair', false, ''),
	('stuck_command', 60, 'warning', 'repair', false, ''),
	('stuck_payment', 0, 'warning', 'repair', false, ''),
	('stuck_refund', 604800, 'critical', 'repair', false, ''),
	('stuck_message', 0, 'warning', 'repair', false, ''),
	('failure_rate', 3, 'warning', 'repair', false, ''),
	('stock_change', 3, 'info', 'alert', false, ''),
	('latency', 3, 'info', 'alert', false, ''),
	('backlog', 30, 'critical', 'alert', false, ''),
	('parked_message', 0, 'warning', 'alert', false, ''),
	('slot_fault', 0, 'warning', 'alert', false, ''),
	('low_stock', 3, 'info', 'alert', false, ''),
	('statement', 500, 'critical', 'repair', false, ''),
	('statement_late', 129600, 'warning', 'review', false, ''),
	('cash_shortfall', 0, 'warning', 'review', false, ''),
	('cash_bag', 0, 'warning', 'review', false, ''),
	('dex_audit', 0, 'warning', 'review', false, ''),
	('machine_silent', 3, 'warning', 'alert', false, ''),
	('clock_skew', 15, 'warning', 'alert', false, ''),
	('machine_warm', 8, 'warning', 'alert', false, ''),
	('bad_messages', 10, 'warning', 'alert', false, ''),
	('restore', 500, 'critical', 'review', false, ''),
	('stuck_credentials', 600, 'warning', 'review', false, '');
INSERT INTO reconcile.tasks VALUES
	('db06bb7d-68ec-c3e5-a0a5-f8c3c06e3f8f', '8d881aff-d86f-8ef1-cb1d-0447290f20df', 'dd0b2759-e44a-144a-2026-8a735cd17ad3', 'compensate', 'done', 1, 350, '2026-12-29 12:03:57.135441+00', '2026-12-29 12:04:28.701123+00', '', '', 'refunded', '2026-12-29 12:03:58.035374+00', '2026-12-29 12:03:58.737292+00');
SELECT pg_catalog.setval('public.changes_id_seq', 31, true);
SELECT pg_catalog.setval('public.commands_turn_seq', 9, true);
SELECT pg_catalog.setval('public.goose_db_version_id_seq', 22, true);
SELECT pg_catalog.setval('public.goose_reconcile_version_id_seq', 6, true);
SELECT pg_catalog.setval('public.machine_history_id_seq', 6, true);
SELECT pg_catalog.setval('public.order_events_id_seq', 54, true);
SELECT pg_catalog.setval('public.outbox_id_seq', 68, true);
SELECT pg_catalog.setval('public.slots_id_seq', 4, true);
SELECT pg_catalog.setval('public.statements_serial_seq', 1, true);
ALTER TABLE ONLY public.api_keys
    ADD CONSTRAINT api_keys_hash_key UNIQUE (hash);
ALTER TABLE ONLY public.api_keys
    ADD CONSTRAINT api_keys_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.bad_message_periods
    ADD CONSTRAINT bad_message_periods_pkey PRIMARY KEY (machine_id, began_at);
ALTER TABLE ONLY public.bad_messages
    ADD CONSTRAINT bad_messages_pkey PRIMARY KEY (machine_id);
ALTER TABLE ONLY public.cash_bag_corrections
    ADD CONSTRAINT cash_bag_corrections_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.cash_bags
    ADD CONSTRAINT cash_bags_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.cash_sales
    ADD CONSTRAINT cash_sales_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.cash_shortfalls
    ADD CONSTRAINT cash_shortfalls_pkey PRIMARY KEY (machine_id, slot_code);
ALTER TABLE ONLY public.changes
    ADD CONSTRAINT changes_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.commands
    ADD CONSTRAINT commands_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.deployment
    ADD CONSTRAINT deployment_pkey PRIMARY KEY (singleton);
ALTER TABLE ONLY public.dex_audits
    ADD CONSTRAINT dex_audits_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.dex_files
    ADD CONSTRAINT dex_files_pkey PRIMARY KEY (audit_id);
ALTER TABLE ONLY public.goose_db_version
    ADD CONSTRAINT goose_db_version_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.goose_reconcile_version
    ADD CONSTRAINT goose_reconcile_version_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.heartbeats
    ADD CONSTRAINT heartbeats_pkey PRIMARY KEY (machine_id);
ALTER TABLE ONLY public.invitations
    ADD CONSTRAINT invitations_hash_key UNIQUE (hash);
ALTER TABLE ONLY public.invitations
    ADD CONSTRAINT invitations_pkey PRIMARY KEY (user_id);
ALTER TABLE ONLY public.ledger
    ADD CONSTRAINT ledger_once UNIQUE (cause, kind);
ALTER TABLE ONLY public.ledger
    ADD CONSTRAINT ledger_pkey PRIMARY KEY (slot_id, seq);
ALTER TABLE ONLY public.listening
    ADD CONSTRAINT listening_pkey PRIMARY KEY (singleton);
ALTER TABLE ONLY public.login_debts
    ADD CONSTRAINT login_debts_pkey PRIMARY KEY (debtor);
ALTER TABLE ONLY public.machine_credentials
    ADD CONSTRAINT machine_credentials_pkey PRIMARY KEY (machine_id);
ALTER TABLE ONLY public.machine_history
    ADD CONSTRAINT machine_history_pkey PRIMARY KEY (machine_id, id);
ALTER TABLE ONLY public.machine_notes
    ADD CONSTRAINT machine_notes_pkey PRIMARY KEY (machine_id);
ALTER TABLE ONLY public.machines
    ADD CONSTRAINT machines_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.order_events
    ADD CONSTRAINT order_events_pkey PRIMARY KEY (order_id, id);
ALTER TABLE ONLY public.orders
    ADD CONSTRAINT orders_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.outbox
    ADD CONSTRAINT outbox_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.outbox
    ADD CONSTRAINT outbox_topic_key_key UNIQUE (topic, key);
ALTER TABLE ONLY public.payments
    ADD CONSTRAINT payments_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.pickup_attempts
    ADD CONSTRAINT pickup_attempts_pkey PRIMARY KEY (machine_id, event_id);
ALTER TABLE ONLY public.planograms
    ADD CONSTRAINT planograms_pkey PRIMARY KEY (machine_id);
ALTER TABLE ONLY public.products
    ADD CONSTRAINT products_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.promotion_slots
    ADD CONSTRAINT promotion_slots_pkey PRIMARY KEY (promotion_id, slot_id);
ALTER TABLE ONLY public.promotion_uses
    ADD CONSTRAINT promotion_uses_pkey PRIMARY KEY (order_id, promotion_id);
ALTER TABLE ONLY public.promotions
    ADD CONSTRAINT promotions_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.pulse
    ADD CONSTRAINT pulse_pkey PRIMARY KEY (singleton);
ALTER TABLE ONLY public.refills
    ADD CONSTRAINT refills_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.refund_attempts
    ADD CONSTRAINT refund_attempts_pkey PRIMARY KEY (number);
ALTER TABLE ONLY public.refund_attempts
    ADD CONSTRAINT refund_attempts_refund_id_attempt_key UNIQUE (refund_id, attempt);
ALTER TABLE ONLY public.refund_turns
    ADD CONSTRAINT refund_turns_pkey PRIMARY KEY (payment_id);
ALTER TABLE ONLY public.refunds
    ADD CONSTRAINT refunds_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.replicas
    ADD CONSTRAINT replicas_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.reservations
    ADD CONSTRAINT reservations_pkey PRIMARY KEY (order_id, slot_id);
ALTER TABLE ONLY public.restores
    ADD CONSTRAINT restores_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.sales_by_minute
    ADD CONSTRAINT sales_by_minute_pkey PRIMARY KEY (minute);
ALTER TABLE ONLY public.sales
    ADD CONSTRAINT sales_pkey PRIMARY KEY (span, day, product_id, machine_id, site, tender);
ALTER TABLE ONLY public.sales_progress
    ADD CONSTRAINT sales_progress_pkey PRIMARY KEY (singleton);
ALTER TABLE ONLY public.sessions
    ADD CONSTRAINT sessions_hash_key UNIQUE (hash);
ALTER TABLE ONLY public.sessions
    ADD CONSTRAINT sessions_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.settings
    ADD CONSTRAINT settings_pkey PRIMARY KEY (singleton);
ALTER TABLE ONLY public.slots
    ADD CONSTRAINT slots_machine_id_code_key UNIQUE (machine_id, code);
ALTER TABLE ONLY public.slots
    ADD CONSTRAINT slots_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.statement_days
    ADD CONSTRAINT statement_days_pkey PRIMARY KEY (provider, starts_at);
ALTER TABLE ONLY public.statement_differences
    ADD CONSTRAINT statement_differences_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.statement_differences
    ADD CONSTRAINT statement_differences_subject_provider_kind_copy_key UNIQUE (subject, provider, kind, copy);
ALTER TABLE ONLY public.statement_lines
    ADD CONSTRAINT statement_lines_pkey PRIMARY KEY (subject, provider, kind, copy);
ALTER TABLE ONLY public.statement_totals
    ADD CONSTRAINT statement_totals_pkey PRIMARY KEY (quarter, provider, currency);
ALTER TABLE ONLY public.statements
    ADD CONSTRAINT statements_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.stray_payments
    ADD CONSTRAINT stray_payments_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.stray_vends
    ADD CONSTRAINT stray_vends_pkey PRIMARY KEY (machine_id);
ALTER TABLE ONLY public.temperature_limits
    ADD CONSTRAINT temperature_limits_pkey PRIMARY KEY (machine_id);
ALTER TABLE ONLY public.test_vends
    ADD CONSTRAINT test_vends_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.uncovered_cash_sales
    ADD CONSTRAINT uncovered_cash_sales_pkey PRIMARY KEY (slot_id, occurred_at, sale_id);
ALTER TABLE public.units
    ADD CONSTRAINT units_check CHECK (((left_at IS NOT NULL) = (fate = ANY (ARRAY['delivered'::text, 'missing'::text, 'lost'::text, 'tested'::text])))) NOT VALID;
ALTER TABLE public.units
    ADD CONSTRAINT units_fate_check CHECK ((fate = ANY (ARRAY['sold'::text, 'delivered'::text, 'returned'::text, 'missing'::text, 'lost'::text, 'tested'::text]))) NOT VALID;
ALTER TABLE ONLY public.units
    ADD CONSTRAINT units_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.users
    ADD CONSTRAINT users_name UNIQUE (name);
ALTER TABLE ONLY public.users
    ADD CONSTRAINT users_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.vouchers
    ADD CONSTRAINT vouchers_issued_for_key UNIQUE (issued_for);
ALTER TABLE ONLY public.vouchers
    ADD CONSTRAINT vouchers_pkey PRIMARY KEY (code);
ALTER TABLE ONLY public.vouchers
    ADD CONSTRAINT vouchers_redeemed_by_key UNIQUE (redeemed_by);
ALTER TABLE ONLY public.webhooks
    ADD CONSTRAINT webhooks_pkey PRIMARY KEY (id);
ALTER TABLE ONLY reconcile.alerts
    ADD CONSTRAINT alerts_pkey PRIMARY KEY (labels);
ALTER TABLE ONLY reconcile.demand
    ADD CONSTRAINT demand_pkey PRIMARY KEY (product);
ALTER TABLE ONLY reconcile.figures
    ADD CONSTRAINT figures_pkey PRIMARY KEY (name);
ALTER TABLE ONLY reconcile.findings
    ADD CONSTRAINT findings_pkey PRIMARY KEY (id);
ALTER TABLE ONLY reconcile.passes
    ADD CONSTRAINT passes_pkey PRIMARY KEY (id);
ALTER TABLE ONLY reconcile.rules
    ADD CONSTRAINT rules_pkey PRIMARY KEY (name);
ALTER TABLE ONLY reconcile.tasks
    ADD CONSTRAINT tasks_pkey PRIMARY KEY (id);
CREATE INDEX cash_bag_corrections_of_bag ON public.cash_bag_corrections USING btree (bag_id, created_at);
CREATE INDEX cash_bags_by_age ON public.cash_bags USING btree (taken_at, id);
CREATE INDEX cash_bags_differing ON public.cash_bags USING btree (changed_at) WHERE ((counted <> expected) AND (since IS NOT NULL) AND (NOT void));
CREATE INDEX cash_bags_of_machine ON public.cash_bags USING btree (machine_id, taken_at, id);
CREATE UNIQUE INDEX cash_bags_one_at_a_time ON public.cash_bags USING btree (machine_id, taken_at) WHERE (NOT void);
CREATE INDEX cash_sales_by_arrival ON public.cash_sales USING btree (created_at);
CREATE INDEX cash_sales_by_counter ON public.cash_sales USING btree (machine_id, board, counter) WHERE (counter IS NOT NULL);
CREATE INDEX cash_sales_of_event ON public.cash_sales USING btree (event_key, created_at);
CREATE INDEX cash_sales_of_machine ON public.cash_sales USING btree (machine_id, occurred_at, id) INCLUDE (amount);
CREATE INDEX changes_of_action ON public.changes USING btree (action, id);
CREATE INDEX changes_of_actor ON public.changes USING btree (actor, id);
CREATE INDEX commands_by_outcome ON public.commands USING btree (settled_at) WHERE (settled_at IS NOT NULL);
CREATE INDEX commands_doubted ON public.commands USING btree (settled_at) WHERE (doubted AND (state = 'unknown'::text));
CREATE INDEX commands_of_machine ON public.commands USING btree (machine_id, turn);
CREATE UNIQUE INDEX commands_one_out_per_machine ON public.commands USING btree (machine_id) WHERE (state = 'sent'::text);
CREATE INDEX commands_queue ON public.commands USING btree (machine_id, turn) WHERE (state = 'queued'::text);
CREATE INDEX commands_stranded ON public.commands USING btree (order_id) WHERE ((blocked = 'shortage'::text) AND (state = ANY (ARRAY['waiting'::text, 'queued'::text])));
CREATE INDEX commands_unknown ON public.commands USING btree (machine_id, turn) WHERE (state = 'unknown'::text);
CREATE INDEX commands_waiting ON public.commands USING btree (machine_id, code) WHERE (state = 'waiting'::text);
CREATE INDEX commands_waiting_due ON public.commands USING btree (deadline) WHERE (state = 'waiting'::text);
CREATE INDEX dex_audits_by_serial ON public.dex_audits USING btree (serial, read_at);
CREATE INDEX dex_audits_due ON public.dex_audits USING btree (due_at) WHERE (due_at IS NOT NULL);
CREATE INDEX dex_audits_of_machine ON public.dex_audits USING btree (machine_id, read_at, id);
CREATE INDEX dex_audits_sent ON public.dex_audits USING btree (machine_id, received_at) WHERE (actor = ''::text);
CREATE INDEX dex_audits_unreported ON public.dex_audits USING btree (machine_id) WHERE (verdict = 'unreported_cash'::text);
CREATE INDEX dex_files_by_age ON public.dex_files USING btree (stored_at, audit_id) WHERE (content <> '\x'::bytea);
CREATE INDEX dex_files_by_key ON public.dex_files USING btree (file_key);
CREATE INDEX former_products_of_slot ON public.former_products USING btree (slot_id, until);
CREATE INDEX former_sites_of_machine ON public.former_sites USING btree (machine_id, until);
CREATE INDEX ledger_by_age ON public.ledger USING btree (created_at);
CREATE INDEX ledger_cash ON public.ledger USING btree (slot_id, occurred_at) WHERE (kind = 'cash_sale'::text);
CREATE INDEX ledger_handled ON public.ledger USING btree (slot_id, occurred_at) WHERE (kind = ANY (ARRAY['restock'::text, 'spoiled'::text, 'taken_back'::text]));
CREATE INDEX ledger_of_order ON public.ledger USING btree (order_id) WHERE (order_id IS NOT NULL);
CREATE INDEX login_debts_by_end ON public.login_debts USING btree (paid_until);
CREATE INDEX machine_credentials_unsynced ON public.machine_credentials USING btree (((revoked_at IS NULL)), issued_at DESC) WHERE (synced <> version);
CREATE INDEX machines_retired ON public.machines USING btree (id) WHERE (retired_at IS NOT NULL);
CREATE INDEX order_events_by_age ON public.order_events USING btree (at);
CREATE INDEX order_events_locked ON public.order_events USING btree (order_id) WHERE (type = 'locked'::text);
CREATE INDEX orders_by_age ON public.orders USING btree (created_at, id);
CREATE INDEX orders_due ON public.orders USING btree (due_at) WHERE (state = 'held'::text);
CREATE INDEX orders_in_progress ON public.orders USING btree (state, created_at) WHERE (state = ANY (ARRAY['paid'::text, 'backordered'::text, 'ready'::text, 'dispensing'::text, 'refunding'::text]));
CREATE INDEX orders_of_buyer ON public.orders USING btree (buyer, created_at);
CREATE INDEX orders_of_machine ON public.orders USING btree (machine_id, created_at);
CREATE INDEX outbox_due ON public.outbox USING btree (topic, run_at) WHERE (parked_at IS NULL);
CREATE INDEX outbox_parked ON public.outbox USING btree (id) WHERE (parked_at IS NOT NULL);
CREATE INDEX payments_by_age ON public.payments USING btree (created_at);
CREATE INDEX payments_by_capture ON public.payments USING btree (settled_at) WHERE (state = 'captured'::text);
CREATE INDEX payments_by_reference ON public.payments USING btree (upper((reference COLLATE "C"))) WHERE (reference <> ''::text);
CREATE INDEX payments_of_order ON public.payments USING btree (order_id);
CREATE INDEX pickup_attempts_by_age ON public.pickup_attempts USING btree (machine_id, at);
CREATE INDEX promotion_slots_of_slot ON public.promotion_slots USING btree (slot_id);
CREATE INDEX promotion_uses_of_holder ON public.promotion_uses USING btree (promotion_id, holder, order_id);
CREATE INDEX promotions_by_start ON public.promotions USING btree (starts_at, id);
CREATE INDEX promotions_live ON public.promotions USING btree (ends_at) WHERE (NOT retired);
CREATE INDEX refunds_by_age ON public.refunds USING btree (created_at, id);
CREATE INDEX refunds_of_order ON public.refunds USING btree (order_id);
CREATE INDEX refunds_unsettled ON public.refunds USING btree (created_at, id) WHERE (state <> 'succeeded'::text);
CREATE INDEX reservations_held ON public.reservations USING btree (slot_id, created_at) WHERE (status = 'held'::text);
CREATE INDEX sales_of_machine ON public.sales USING btree (span, day, machine_id) WHERE (product_id <> ''::text);
CREATE INDEX sessions_of_user ON public.sessions USING btree (user_id);
CREATE INDEX slots_doubted ON public.slots USING btree (doubted_at) WHERE (doubted_at > counted_at);
CREATE INDEX slots_faulty ON public.slots USING btree (machine_id) WHERE ((disabled_reason = ANY (ARRAY['faults'::text, 'empty'::text])) OR (protected_at > reopened_at));
CREATE INDEX statement_differences_open ON public.statement_differences USING btree (cause, created_at, id) WHERE (explained_at IS NULL);
CREATE INDEX statement_lines_by_time ON public.statement_lines USING btree (provider, at);
CREATE INDEX statements_by_age ON public.statements USING btree (created_at, id);
CREATE INDEX stray_payments_open ON public.stray_payments USING btree (created_at) WHERE (resolved_at IS NULL);
CREATE INDEX test_vends_of_slot ON public.test_vends USING btree (slot_id, created_at);
CREATE INDEX units_left ON public.units USING btree (slot_id, left_at) WHERE (left_at IS NOT NULL);
CREATE INDEX units_of_order ON public.units USING btree (order_id);
CREATE INDEX units_sold ON public.units USING btree (slot_id) WHERE (fate = 'sold'::text);
CREATE INDEX findings_by_age ON reconcile.findings USING btree (first_seen_at, id);
CREATE INDEX findings_dismissed ON reconcile.findings USING btree (rule, subject) WHERE (state = 'dismissed'::text);
CREATE UNIQUE INDEX findings_open ON reconcile.findings USING btree (rule, subject) WHERE (state = 'open'::text);
CREATE INDEX findings_resolved ON reconcile.findings USING btree (ended_at) WHERE (state = 'resolved'::text);
CREATE INDEX passes_by_age ON reconcile.passes USING btree (scope, started_at, id);
CREATE UNIQUE INDEX passes_one_full ON reconcile.passes USING btree (scope) WHERE ((scope = 'full'::text) AND (finished_at IS NULL));
CREATE INDEX tasks_by_age ON reconcile.tasks USING btree (created_at, id);
CREATE INDEX tasks_live ON reconcile.tasks USING btree (state, due_at) WHERE (state <> 'done'::text);
CREATE INDEX tasks_of_finding ON reconcile.tasks USING btree (finding_id);
CREATE INDEX tasks_of_order ON reconcile.tasks USING btree (order_id);
CREATE UNIQUE INDEX tasks_one_per_order_and_kind ON reconcile.tasks USING btree (order_id, kind) WHERE (state <> 'done'::text);
CREATE TRIGGER cash_bag_corrections_append_only BEFORE DELETE OR UPDATE OR TRUNCATE ON public.cash_bag_corrections FOR EACH STATEMENT EXECUTE FUNCTION public.refuse_change();
CREATE TRIGGER ledger_append_only BEFORE DELETE OR UPDATE OR TRUNCATE ON public.ledger FOR EACH STATEMENT EXECUTE FUNCTION public.refuse_change();
CREATE TRIGGER machines_former_site AFTER UPDATE OF site ON public.machines FOR EACH ROW WHEN ((old.site <> new.site)) EXECUTE FUNCTION public.keep_former_site();
CREATE TRIGGER slots_former_product AFTER UPDATE OF product_id ON public.slots FOR EACH ROW WHEN ((old.product_id <> new.product_id)) EXECUTE FUNCTION public.keep_former_product();
CREATE TRIGGER tasks_step BEFORE UPDATE OF state ON reconcile.tasks FOR EACH ROW EXECUTE FUNCTION reconcile.check_task_step();
ALTER TABLE ONLY public.cash_bag_corrections
    ADD CONSTRAINT cash_bag_corrections_bag_id_fkey FOREIGN KEY (bag_id) REFERENCES public.cash_bags(id);
ALTER TABLE ONLY public.cash_bags
    ADD CONSTRAINT cash_bags_machine_id_fkey FOREIGN KEY (machine_id) REFERENCES public.machines(id);
ALTER TABLE ONLY public.dex_files
    ADD CONSTRAINT dex_files_audit_id_fkey FOREIGN KEY (audit_id) REFERENCES public.dex_audits(id) ON DELETE CASCADE;
ALTER TABLE ONLY public.invitations
    ADD CONSTRAINT invitations_user_id_fkey FOREIGN KEY (user_id) REFERENCES public.users(id);
ALTER TABLE ONLY public.machine_credentials
    ADD CONSTRAINT machine_credentials_machine_id_fkey FOREIGN KEY (machine_id) REFERENCES public.machines(id);
ALTER TABLE ONLY public.machine_history
    ADD CONSTRAINT machine_history_machine_id_fkey FOREIGN KEY (machine_id) REFERENCES public.machines(id);
ALTER TABLE ONLY public.promotion_slots
    ADD CONSTRAINT promotion_slots_promotion_id_fkey FOREIGN KEY (promotion_id) REFERENCES public.promotions(id);
ALTER TABLE ONLY public.promotion_slots
    ADD CONSTRAINT promotion_slots_slot_id_fkey FOREIGN KEY (slot_id) REFERENCES public.slots(id) ON DELETE CASCADE;
ALTER TABLE ONLY public.refund_attempts
    ADD CONSTRAINT refund_attempts_refund_id_fkey FOREIGN KEY (refund_id) REFERENCES public.refunds(id);
ALTER TABLE ONLY public.refund_turns
    ADD CONSTRAINT refund_turns_payment_id_fkey FOREIGN KEY (payment_id) REFERENCES public.payments(id);
ALTER TABLE ONLY public.refunds
    ADD CONSTRAINT refunds_payment_id_fkey FOREIGN KEY (payment_id) REFERENCES public.payments(id);
ALTER TABLE ONLY public.sessions
    ADD CONSTRAINT sessions_user_id_fkey FOREIGN KEY (user_id) REFERENCES public.users(id);
ALTER TABLE ONLY public.slots
    ADD CONSTRAINT slots_machine FOREIGN KEY (machine_id) REFERENCES public.machines(id);
ALTER TABLE ONLY public.slots
    ADD CONSTRAINT slots_product FOREIGN KEY (product_id) REFERENCES public.products(id);
ALTER TABLE ONLY public.statement_days
    ADD CONSTRAINT statement_days_statement_id_fkey FOREIGN KEY (statement_id) REFERENCES public.statements(id) ON DELETE SET NULL;
ALTER TABLE ONLY reconcile.tasks
    ADD CONSTRAINT tasks_finding_id_fkey FOREIGN KEY (finding_id) REFERENCES reconcile.findings(id);
