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
	('44a8c717-f5f3-73e8-9910-860df3b93548', 'app', 'app', '\xd670aa69c6a9c81a0ab6d57864d1c872591e1d1ed6ce97a561d10e853aed905f', '2026-12-29 11:16:41.772561+00', NULL);
INSERT INTO public.cash_bag_corrections VALUES
	('b6a9287a-932b-abda-933c-6648e0a7cbdc', '2a5642ab-c90e-68f9-9e29-3e9d6a31b236', '21bb14c2-3784-01f4-7d0b-d8a93194bfbc', '2026-12-29 11:16:41.56353+00', 300, NULL, 0, '', false, 'a slip', 'bootstrap', '2026-12-29 11:16:41.6063+00');
INSERT INTO public.cash_bags VALUES
	('21bb14c2-3784-01f4-7d0b-d8a93194bfbc', '7f93f0f8-dee4-1715-2207-91e4f0d298a6', 't1', '2026-12-29 11:16:41.56353+00', 350, NULL, 0, '', false, 'bootstrap', '2026-12-29 11:16:41.564073+00', NULL, 1, 350, 350, '2026-12-29 11:16:41.598908+00');
INSERT INTO public.cash_sales VALUES
	('4394f7a0-3c90-3070-2c2d-60b7e35ada30', 't1', '01', 350, 1, '2026-12-29 11:16:41.508957+00', '2026-12-29 11:16:41.515444+00', NULL, 'coins', '87946ac4-d9b7-6fa9-2bbc-af293690b03b', '1970-01-01 00:00:00+00', false);
INSERT INTO public.changes OVERRIDING SYSTEM VALUE VALUES
	(1, '2026-12-29 11:16:35.844078+00', 'bootstrap', 'patch-settings', '/settings', '{"limits_enabled":false}', true),
	(2, '2026-12-29 11:16:35.855353+00', 'bootstrap', 'put-product', '/products/cola', '{"name":"Cola"}', true),
	(3, '2026-12-29 11:16:35.871779+00', 'bootstrap', 'put-machine', '/machines/m1', '{"name":"Machine","site":"","route":"","test":false}', true),
	(4, '2026-12-29 11:16:35.900609+00', 'bootstrap', 'put-machine', '/machines/m2', '{"name":"Machine","site":"","route":"","test":false}', true),
	(5, '2026-12-29 11:16:35.918932+00', 'bootstrap', 'put-machine', '/machines/m3', '{"name":"Machine","site":"","route":"","test":false}', true),
	(6, '2026-12-29 11:16:38.545417+00', 'bootstrap', 'put-machine', '/machines/m1', '{"name":"大堂 Lobby","site":"O''Hare","route":"north","test":false}', true),
	(7, '2026-12-29 11:16:38.559589+00', 'bootstrap', 'put-slot', '/machines/m1/slots/A1', '{"product":"cola","price":350,"capacity":100}', true),
	(8, '2026-12-29 11:16:38.600598+00', 'bootstrap', 'restock-slot', '/machines/m1/slots/A1/restocks', '{"quantity":20}', true),
	(9, '2026-12-29 11:16:38.659077+00', 'bootstrap', 'put-slot', '/machines/m2/slots/010', '{"product":"cola","price":350,"capacity":100}', true),
	(10, '2026-12-29 11:16:38.732371+00', 'bootstrap', 'restock-slot', '/machines/m2/slots/010/restocks', '{"quantity":1}', true),
	(11, '2026-12-29 11:16:38.774733+00', 'bootstrap', 'put-slot', '/machines/m3/slots/A1', '{"product":"cola","price":350,"capacity":100}', true),
	(12, '2026-12-29 11:16:38.839071+00', 'bootstrap', 'restock-slot', '/machines/m3/slots/A1/restocks', '{"quantity":5}', true),
	(13, '2026-12-29 11:16:38.873446+00', 'bootstrap', 'add-webhook', '/webhooks', '{"url":"http://127.0.0.1:44919/…","events":["backorder"]}', true),
	(14, '2026-12-29 11:16:39.121798+00', 'bootstrap', 'refund-order', '/orders/577aca198d366e41c27d9f024ccad94b/refunds', '{"amount":50,"reason":"flat"}', true),
	(15, '2026-12-29 11:16:39.981946+00', 'bootstrap', 'count-slot', '/machines/m2/slots/010/counts', '{"quantity":0,"counted_at":"0001-01-01T00:00:00Z"}', true),
	(16, '2026-12-29 11:16:41.080667+00', 'bootstrap', 'create-promotion', '/promotions', '{"name":"Happy \u003chour\u003e","price":200,"cap_per_buyer":2,"starts_at":"2026-12-29T11:16:41.079648113Z","ends_at":"2026-12-29T12:16:41.079648113Z","product":"cola","machines":["m3"]}', true),
	(17, '2026-12-29 11:16:41.299962+00', 'bootstrap', 'refill-machine', '/machines/m1/refills', '{"at":"0001-01-01T00:00:00Z","lines":[{"slot":"A1","found":15,"added":6,"spoiled":1}]}', true),
	(18, '2026-12-29 11:16:41.321915+00', 'bootstrap', 'start-test-vend', '/machines/m1/slots/A1/test-vends', '{"put_back":true}', true),
	(19, '2026-12-29 11:16:41.401316+00', 'bootstrap', 'move-machine', '/machines/m1/move', '{"site":"Gym"}', true),
	(20, '2026-12-29 11:16:41.41555+00', 'bootstrap', 'put-machine', '/machines/t1', '{"name":"Bare","site":"","route":"","test":false}', true),
	(21, '2026-12-29 11:16:41.431584+00', 'bootstrap', 'put-slot', '/machines/t1/slots/01', '{"product":"cola","price":350,"capacity":100}', true),
	(22, '2026-12-29 11:16:41.463478+00', 'bootstrap', 'restock-slot', '/machines/t1/slots/01/restocks', '{"quantity":9}', true),
	(23, '2026-12-29 11:16:41.47824+00', 'bootstrap', 'upload-audit', '/machines/t1/audits?read_at=2026-12-29T09%3A16%3A41Z', '', true),
	(24, '2026-12-29 11:16:41.561899+00', 'bootstrap', 'collect-cash', '/machines/t1/cash-bags', '{"counted":300,"taken_at":"0001-01-01T00:00:00Z"}', true),
	(25, '2026-12-29 11:16:41.593946+00', 'bootstrap', 'correct-cash-bag', '/cash-bags/21bb14c2378401f47d0bd8a93194bfbc/corrections', '{"reason":"a slip","counted":350}', true),
	(26, '2026-12-29 11:16:41.68295+00', 'bootstrap', 'put-temperature-limit', '/machines/t1/temperature-limit', '{"celsius":8}', true),
	(27, '2026-12-29 11:16:41.692069+00', 'bootstrap', 'upload-statement', '/statements/wechat', '', true),
	(28, '2026-12-29 11:16:41.771263+00', 'bootstrap', 'issue-key', '/keys', '{"client":"app","role":"app"}', true),
	(29, '2026-12-29 11:16:41.831524+00', 'bootstrap', 'add-user', '/users', '{"name":"ada@example.org","role":"operator"}', true),
	(30, '2026-12-29 11:16:41.862196+00', 'user:ada@example.org', 'set-password', '/welcome', '', true),
	(31, '2026-12-29 11:16:43.701924+00', 'bootstrap', 'start-full-pass', '/reconciliation/full-pass', '', true);
INSERT INTO public.commands OVERRIDING SYSTEM VALUE VALUES
	('d2187622-68d2-fb8c-e39d-1b0a74293a2e', 1, '577aca19-8d36-6e41-c27d-9f024ccad94b', 'm1', 'A1', 'succeeded', '', '2026-12-29 11:16:38.963725+00', '2026-12-29 12:16:39.02467+00', '2026-12-29 11:16:39.02467+00', '2026-12-29 12:16:09.02467+00', '2026-12-29 11:16:44.02467+00', '2026-12-29 11:16:39.061848+00', '', '', false),
	('bfb28568-f4d6-9939-67d2-bbe5192f4fbf', 2, '3cd08c37-e880-4f41-8879-d97ea58a29d4', 'm1', 'A1', 'succeeded', '', '2026-12-29 11:16:39.326413+00', '2026-12-29 12:16:39.36222+00', '2026-12-29 11:16:39.36222+00', '2026-12-29 12:16:09.36222+00', '2026-12-29 11:16:44.36222+00', '2026-12-29 11:16:39.37981+00', '', '', false),
	('9ad35447-7bb1-bd56-003c-2dcbf42ebaf1', 3, '3cd08c37-e880-4f41-8879-d97ea58a29d4', 'm1', 'A1', 'failed', 'jam', '2026-12-29 11:16:39.326413+00', '2026-12-29 12:16:39.388895+00', '2026-12-29 11:16:39.388895+00', '2026-12-29 12:16:09.388895+00', '2026-12-29 11:16:44.388895+00', '2026-12-29 11:16:39.40315+00', '', '', false),
	('a51d7d44-c482-e964-335d-f790bcc4cdd8', 4, '54d44cc9-c261-d603-a75b-511cb15051d5', 'm1', 'A1', 'unknown', '', '2026-12-29 11:16:39.537443+00', '2026-12-29 12:16:39.558236+00', '2026-12-29 11:16:39.558236+00', '2026-12-29 12:16:09.558236+00', '2026-12-29 11:16:44.558236+00', '2026-12-29 11:16:39.567941+00', '', '', false),
	('b3f7b847-dcfa-8bb8-acb2-fcf74b528fd0', 5, '814fa2a3-4b5c-393f-7d98-ebf2aed4bec5', 'm2', '010', 'withdrawn', 'shortage', '2026-12-29 11:16:39.946215+00', '2126-12-05 11:16:39.959178+00', NULL, NULL, NULL, '2026-12-29 11:16:40.738661+00', '87115585', 'shortage', false),
	('2d7e21ad-557f-3726-e2d0-6b49acadbadc', 6, '2ebafdcd-c96c-f161-42b5-0c25b0dee66c', 'm3', 'A1', 'succeeded', '', '2026-12-29 11:16:41.185975+00', '2026-12-29 12:16:41.213299+00', '2026-12-29 11:16:41.213299+00', '2026-12-29 12:16:11.213299+00', '2026-12-29 11:16:46.213299+00', '2026-12-29 11:16:41.244193+00', '', '', false),
	('50e2f9d0-bb17-a44a-c867-c0608760eca8', 7, NULL, 'm1', 'A1', 'succeeded', '', '2026-12-29 11:16:41.330984+00', '2026-12-29 12:16:41.349866+00', '2026-12-29 11:16:41.349866+00', '2026-12-29 12:16:11.349866+00', '2026-12-29 11:16:46.349866+00', '2026-12-29 11:16:41.364297+00', '', '', false),
	('87aa3780-2393-5116-6ac3-0f4a28e4ce22', 8, 'f7c69bff-c632-c6cb-d49d-d13dfa5700a5', 'm1', 'A1', 'succeeded', '', '2026-12-29 11:16:41.84261+00', '2026-12-29 12:16:41.888692+00', '2026-12-29 11:16:41.888692+00', '2026-12-29 12:16:11.888692+00', '2026-12-29 11:16:46.888692+00', '2026-12-29 11:16:41.929638+00', '', '', false),
	('fa343950-2a3d-7538-ea90-7a5675050939', 9, 'f8336e12-ef33-6de9-d257-4031636340ea', 'm1', 'A1', 'waiting', '', '2026-12-29 11:16:42.221639+00', '2126-12-05 11:16:42.23979+00', NULL, NULL, NULL, NULL, '99949485', '', false);
INSERT INTO public.deployment VALUES
	(true, 'a4535d04-7b2a-60ba-1e51-68b1e6a324c9', '\x4d5158544b344d4e4a434c574d46505459575154423737334936', 'CNY');
INSERT INTO public.dex_audits VALUES
	('d836f04b-91c3-dbe0-99c9-ad20c0e2ce2e', 't1', '2026-12-29 09:16:41+00', 'given', '00:00:00', '2026-12-29 11:16:41.486627+00', 'bootstrap', 'T1', '', NULL, true, 'CNY', 0, 0, '[{"code": "no_checksum"}]', NULL, 'first', 'not_compared', '2026-12-29 11:16:42.02409+00', NULL, '{"slots": [{"paid": {"count": 0, "value": 0}, "slot": "01", "price": 350}, {"paid": {"count": 0, "value": 0}, "slot": "02", "price": 350}], "serial": "T1", "totals": {"paid": {"count": 0, "value": 0}}, "cash_in": {}, "complete": true, "currency": "CNY", "decimals": 2, "warnings": null, "since_reset": {}}');
INSERT INTO public.dex_files VALUES
	('d836f04b-91c3-dbe0-99c9-ad20c0e2ce2e', 'd836f04b-91c3-dbe0-99c9-ad20c0e2ce2e', '\x4458532a564c502a56412a56302f362a310d0a53542a3030312a303030310d0a4944312a54310d0a4944342a322a3135360d0a5641312a302a300d0a0d0a5041312a30312a3335300d0a5041322a302a300d0a5041312a30322a3335300d0a5041322a302a300d0a53452a392a303030310d0a4458452a312a310d0a', '2026-12-29 11:16:41.48192+00');
INSERT INTO public.former_sites VALUES
	('m1', '2026-12-29 11:16:38.551209+00', ''),
	('m1', '2026-12-29 11:16:41.409146+00', 'O''Hare');
INSERT INTO public.goose_db_version VALUES
	(1, 0, true, '2026-12-29 11:16:34.95942'),
	(2, 1, true, '2026-12-29 11:16:34.969106'),
	(3, 2, true, '2026-12-29 11:16:34.993752'),
	(4, 3, true, '2026-12-29 11:16:35.007871'),
	(5, 4, true, '2026-12-29 11:16:35.046474'),
	(6, 5, true, '2026-12-29 11:16:35.076609'),
	(7, 6, true, '2026-12-29 11:16:35.09972'),
	(8, 7, true, '2026-12-29 11:16:35.149394'),
	(9, 8, true, '2026-12-29 11:16:35.163887'),
	(10, 9, true, '2026-12-29 11:16:35.202826'),
	(11, 10, true, '2026-12-29 11:16:35.207421'),
	(12, 11, true, '2026-12-29 11:16:35.241524'),
	(13, 12, true, '2026-12-29 11:16:35.248959'),
	(14, 13, true, '2026-12-29 11:16:35.272822'),
	(15, 14, true, '2026-12-29 11:16:35.282618'),
	(16, 15, true, '2026-12-29 11:16:35.311778'),
	(17, 16, true, '2026-12-29 11:16:35.336197'),
	(18, 17, true, '2026-12-29 11:16:35.38491'),
	(19, 18, true, '2026-12-29 11:16:35.416345'),
	(20, 19, true, '2026-12-29 11:16:35.437701'),
	(21, 20, true, '2026-12-29 11:16:35.462905');
INSERT INTO public.goose_reconcile_version VALUES
	(1, 0, true, '2026-12-29 11:16:35.534898'),
	(2, 1, true, '2026-12-29 11:16:35.547379'),
	(3, 2, true, '2026-12-29 11:16:35.597221'),
	(4, 3, true, '2026-12-29 11:16:35.598522'),
	(5, 4, true, '2026-12-29 11:16:35.599512'),
	(6, 5, true, '2026-12-29 11:16:35.604144');
INSERT INTO public.heartbeats VALUES
	('t1', '2026-12-29 11:16:41.62389+00', '00:00:00', 3600, '1.4.2', NULL, NULL, 4.5, '2026-12-29 11:16:41.62389+00', NULL, '', NULL);
INSERT INTO public.ledger VALUES
	(1, 1, 'restock', '14c6b013-68b3-427b-2dbe-7a8565ce8cce', 20, 20, 20, NULL, 'bootstrap', 'e705ed96-ab12-79fa-1c15-22de210c69e4', '2026-12-29 11:16:38.611695+00', '2026-12-29 11:16:38.601438+00'),
	(2, 1, 'restock', 'bec88aa3-1917-b295-28c7-da0d9745dcad', 1, 1, 1, NULL, 'bootstrap', 'f2e989ec-d84a-0024-21bc-2c9c4b72548a', '2026-12-29 11:16:38.737399+00', '2026-12-29 11:16:38.734798+00'),
	(3, 1, 'restock', '95068394-5589-ba26-2e47-51c632688034', 5, 5, 5, NULL, 'bootstrap', 'c56ee835-f545-9ce1-5c46-4eabbe817e7f', '2026-12-29 11:16:38.852157+00', '2026-12-29 11:16:38.848419+00'),
	(1, 2, 'sale', '4ce6901a-20dc-1b65-9100-1c97e75132de', 1, -1, 19, '577aca19-8d36-6e41-c27d-9f024ccad94b', '', NULL, '2026-12-29 11:16:38.977012+00', '2026-12-29 11:16:38.963725+00'),
	(1, 3, 'sale', 'a5ffb25a-c494-783f-7d62-92b58acb427a', 2, -2, 17, '3cd08c37-e880-4f41-8879-d97ea58a29d4', '', NULL, '2026-12-29 11:16:39.345176+00', '2026-12-29 11:16:39.326413+00'),
	(1, 4, 'device_fault', '9ad35447-7bb1-bd56-003c-2dcbf42ebaf1', 1, 1, 18, '3cd08c37-e880-4f41-8879-d97ea58a29d4', '', NULL, '2026-12-29 11:16:39.40315+00', '2026-12-29 11:16:39.422478+00'),
	(1, 5, 'sale', 'ae90b4c0-f41b-72ec-075c-1174856e6433', 1, -1, 17, '54d44cc9-c261-d603-a75b-511cb15051d5', '', NULL, '2026-12-29 11:16:39.546908+00', '2026-12-29 11:16:39.537443+00'),
	(2, 2, 'sale', '7099a85b-d2c1-9b14-b849-d23f087b7647', 1, -1, 0, '814fa2a3-4b5c-393f-7d98-ebf2aed4bec5', '', NULL, '2026-12-29 11:16:39.94836+00', '2026-12-29 11:16:39.946215+00'),
	(2, 3, 'count', '03d6090d-4d38-1448-87f7-fe10f277cce6', 0, 0, 0, NULL, 'bootstrap', '6254a794-1c5f-7526-4043-6bc826f8456a', '2026-12-29 11:16:39.984852+00', '2026-12-29 11:16:39.982488+00'),
	(2, 4, 'unsent', 'b3f7b847-dcfa-8bb8-acb2-fcf74b528fd0', 1, 0, 0, '814fa2a3-4b5c-393f-7d98-ebf2aed4bec5', '', NULL, '2026-12-29 11:16:40.738661+00', '2026-12-29 11:16:40.757328+00'),
	(3, 2, 'sale', 'e7c5b113-cdc7-feda-446e-a6cd3f2aac64', 1, -1, 4, '2ebafdcd-c96c-f161-42b5-0c25b0dee66c', '', NULL, '2026-12-29 11:16:41.198353+00', '2026-12-29 11:16:41.185975+00'),
	(1, 6, 'count', 'af538154-baf9-3caa-7be4-d941e30d2cd5', 15, -2, 15, NULL, 'bootstrap', NULL, '2026-12-29 11:16:41.307523+00', '2026-12-29 11:16:41.304403+00'),
	(1, 7, 'spoiled', 'af538154-baf9-3caa-7be4-d941e30d2cd5', 1, -1, 14, NULL, 'bootstrap', NULL, '2026-12-29 11:16:41.307524+00', '2026-12-29 11:16:41.304403+00'),
	(1, 8, 'restock', 'af538154-baf9-3caa-7be4-d941e30d2cd5', 6, 6, 20, NULL, 'bootstrap', NULL, '2026-12-29 11:16:41.307524+00', '2026-12-29 11:16:41.304403+00'),
	(1, 9, 'test_vend', '50e2f9d0-bb17-a44a-c867-c0608760eca8', 1, -1, 19, NULL, 'bootstrap', NULL, '2026-12-29 11:16:41.334729+00', '2026-12-29 11:16:41.330984+00'),
	(1, 10, 'test_return', '50e2f9d0-bb17-a44a-c867-c0608760eca8', 1, 1, 20, NULL, '', NULL, '2026-12-29 11:16:41.364297+00', '2026-12-29 11:16:41.372267+00'),
	(4, 1, 'restock', '0c221322-f776-b071-f463-6e2e325167dd', 9, 9, 9, NULL, 'bootstrap', 'cbb0e7ca-c5f9-a01d-2c0e-5d08cf16d1c6', '2026-12-29 11:16:41.468781+00', '2026-12-29 11:16:41.468063+00'),
	(4, 2, 'cash_sale', '4394f7a0-3c90-3070-2c2d-60b7e35ada30', 1, -1, 8, NULL, '', NULL, '2026-12-29 11:16:41.508957+00', '2026-12-29 11:16:41.530056+00'),
	(1, 11, 'sale', '4fd8f2fe-cdef-ff1d-7d54-cdee95f0a4cb', 1, -1, 19, 'f7c69bff-c632-c6cb-d49d-d13dfa5700a5', '', NULL, '2026-12-29 11:16:41.856638+00', '2026-12-29 11:16:41.84261+00'),
	(1, 12, 'sale', '19b0062e-951d-8451-17bd-448a490842b7', 1, -1, 18, 'f8336e12-ef33-6de9-d257-4031636340ea', '', NULL, '2026-12-29 11:16:42.231074+00', '2026-12-29 11:16:42.221639+00');
INSERT INTO public.listening VALUES
	(true, '00:00:03.999534', '2026-12-29 11:16:43.65323+00');
INSERT INTO public.machine_history OVERRIDING SYSTEM VALUE VALUES
	(1, 'm1', '2026-12-29 11:16:35.881095+00', 'installed', 'bootstrap', '', '', '', '', ''),
	(2, 'm2', '2026-12-29 11:16:35.907112+00', 'installed', 'bootstrap', '', '', '', '', ''),
	(3, 'm3', '2026-12-29 11:16:35.929893+00', 'installed', 'bootstrap', '', '', '', '', ''),
	(4, 'm1', '2026-12-29 11:16:38.547427+00', 'moved', 'bootstrap', '', 'O''Hare', 'north', '', ''),
	(5, 'm1', '2026-12-29 11:16:41.404001+00', 'moved', 'bootstrap', '', 'Gym', 'north', 'O''Hare', 'north'),
	(6, 't1', '2026-12-29 11:16:41.418677+00', 'installed', 'bootstrap', '', '', '', '', '');
INSERT INTO public.machine_notes VALUES
	('m3', '2026-12-29 11:16:41.276416+00', 0, false),
	('t1', '2026-12-29 11:16:41.508957+00', 0, false),
	('m1', '2026-12-29 11:16:41.985567+00', 0, false);
INSERT INTO public.machines VALUES
	('m2', 'Machine', '', '', true, '2026-12-29 11:16:35.909058+00', NULL, '2026-12-29 11:16:35.904207+00', '1970-01-01 00:00:00+00', false, NULL, NULL),
	('m3', 'Machine', '', '', true, '2026-12-29 11:16:35.931883+00', NULL, '2026-12-29 11:16:35.927362+00', '1970-01-01 00:00:00+00', false, NULL, NULL),
	('m1', '大堂 Lobby', 'Gym', 'north', true, '2026-12-29 11:16:35.893763+00', NULL, '2026-12-29 11:16:35.872107+00', '2026-12-29 11:17:09.898626+00', false, NULL, NULL),
	('t1', 'Bare', '', '', true, '2026-12-29 11:16:41.426001+00', NULL, '2026-12-29 11:16:41.415768+00', '1970-01-01 00:00:00+00', false, NULL, NULL);
INSERT INTO public.order_events OVERRIDING SYSTEM VALUE VALUES
	('577aca19-8d36-6e41-c27d-9f024ccad94b', 1, '2026-12-29 11:16:38.920752+00', 'payment_opened', 'held', '2cb8cd09-ef69-d240-f071-6d481caa31ee', '', 350, 'sandbox', 'bootstrap'),
	('577aca19-8d36-6e41-c27d-9f024ccad94b', 2, '2026-12-29 11:16:39.036763+00', 'payment_captured', 'paid', '2cb8cd09-ef69-d240-f071-6d481caa31ee', '', 350, 'sandbox', ''),
	('577aca19-8d36-6e41-c27d-9f024ccad94b', 3, '2026-12-29 11:16:39.036763+00', 'stock_deducted', 'dispensing', NULL, '', 0, '', ''),
	('577aca19-8d36-6e41-c27d-9f024ccad94b', 4, '2026-12-29 11:16:39.110419+00', 'unit_delivered', 'dispensing', 'd2187622-68d2-fb8c-e39d-1b0a74293a2e', 'A1', 350, '', ''),
	('577aca19-8d36-6e41-c27d-9f024ccad94b', 5, '2026-12-29 11:16:39.110419+00', 'completed', 'completed', NULL, '', 0, '', ''),
	('577aca19-8d36-6e41-c27d-9f024ccad94b', 6, '2026-12-29 11:16:39.158372+00', 'refund_requested', 'completed', 'f0f8f2dc-db75-0da2-a6e1-dd34218658ac', '', 50, 'flat', 'bootstrap'),
	('577aca19-8d36-6e41-c27d-9f024ccad94b', 7, '2026-12-29 11:16:39.158372+00', 'refunding', 'refunding', NULL, '', 50, '', ''),
	('577aca19-8d36-6e41-c27d-9f024ccad94b', 8, '2026-12-29 11:16:39.235012+00', 'refund_succeeded', 'refunding', 'f0f8f2dc-db75-0da2-a6e1-dd34218658ac', '', 50, '', ''),
	('577aca19-8d36-6e41-c27d-9f024ccad94b', 9, '2026-12-29 11:16:39.235012+00', 'completed', 'completed', NULL, '', 0, '', ''),
	('3cd08c37-e880-4f41-8879-d97ea58a29d4', 10, '2026-12-29 11:16:39.28384+00', 'payment_opened', 'held', '7ce0269e-de19-4572-46c1-a7ed97a26d8c', '', 700, 'sandbox', 'bootstrap'),
	('3cd08c37-e880-4f41-8879-d97ea58a29d4', 11, '2026-12-29 11:16:39.364597+00', 'payment_captured', 'paid', '7ce0269e-de19-4572-46c1-a7ed97a26d8c', '', 700, 'sandbox', ''),
	('3cd08c37-e880-4f41-8879-d97ea58a29d4', 12, '2026-12-29 11:16:39.364597+00', 'stock_deducted', 'dispensing', NULL, '', 0, '', ''),
	('3cd08c37-e880-4f41-8879-d97ea58a29d4', 13, '2026-12-29 11:16:39.42156+00', 'unit_delivered', 'dispensing', 'bfb28568-f4d6-9939-67d2-bbe5192f4fbf', 'A1', 350, '', ''),
	('3cd08c37-e880-4f41-8879-d97ea58a29d4', 14, '2026-12-29 11:16:39.440804+00', 'unit_returned', 'dispensing', '9ad35447-7bb1-bd56-003c-2dcbf42ebaf1', 'A1', 350, 'jam', ''),
	('3cd08c37-e880-4f41-8879-d97ea58a29d4', 15, '2026-12-29 11:16:39.440804+00', 'refund_requested', 'dispensing', 'e718ce52-0c86-3477-4214-78871328768a', '', 350, 'jam', ''),
	('3cd08c37-e880-4f41-8879-d97ea58a29d4', 16, '2026-12-29 11:16:39.440804+00', 'refunding', 'refunding', NULL, '', 350, '', ''),
	('3cd08c37-e880-4f41-8879-d97ea58a29d4', 17, '2026-12-29 11:16:39.493466+00', 'refund_succeeded', 'refunding', 'e718ce52-0c86-3477-4214-78871328768a', '', 350, '', ''),
	('3cd08c37-e880-4f41-8879-d97ea58a29d4', 18, '2026-12-29 11:16:39.493466+00', 'completed', 'completed', NULL, '', 0, '', ''),
	('54d44cc9-c261-d603-a75b-511cb15051d5', 19, '2026-12-29 11:16:39.524426+00', 'payment_opened', 'held', '61961c86-6491-5e56-34fa-6692a77a222d', '', 350, 'sandbox', 'bootstrap'),
	('54d44cc9-c261-d603-a75b-511cb15051d5', 20, '2026-12-29 11:16:39.559385+00', 'payment_captured', 'paid', '61961c86-6491-5e56-34fa-6692a77a222d', '', 350, 'sandbox', ''),
	('54d44cc9-c261-d603-a75b-511cb15051d5', 21, '2026-12-29 11:16:39.559385+00', 'stock_deducted', 'dispensing', NULL, '', 0, '', ''),
	('54d44cc9-c261-d603-a75b-511cb15051d5', 22, '2026-12-29 11:16:39.588074+00', 'unit_missing', 'dispensing', 'a51d7d44-c482-e964-335d-f790bcc4cdd8', 'A1', 350, '', ''),
	('54d44cc9-c261-d603-a75b-511cb15051d5', 23, '2026-12-29 11:16:39.588074+00', 'refund_requested', 'dispensing', '126407c9-2306-d820-33c1-3c9e5f21a7fb', '', 350, 'unknown', ''),
	('54d44cc9-c261-d603-a75b-511cb15051d5', 24, '2026-12-29 11:16:39.588074+00', 'refunding', 'refunding', NULL, '', 350, '', ''),
	('54d44cc9-c261-d603-a75b-511cb15051d5', 25, '2026-12-29 11:16:39.608516+00', 'refund_succeeded', 'refunding', '126407c9-2306-d820-33c1-3c9e5f21a7fb', '', 350, '', ''),
	('54d44cc9-c261-d603-a75b-511cb15051d5', 26, '2026-12-29 11:16:39.608516+00', 'refunded', 'refunded', NULL, '', 0, '', ''),
	('535d4302-d60d-2d5e-c632-62636ecad60f', 27, '2026-12-29 11:16:39.629972+00', 'cancelled', 'cancelled', NULL, '', 0, '', 'bootstrap'),
	('43277fde-a12a-0ad5-786a-0280e9b10e0d', 28, '2026-12-29 11:16:39.875095+00', 'expired', 'expired', NULL, '', 0, '', ''),
	('814fa2a3-4b5c-393f-7d98-ebf2aed4bec5', 29, '2026-12-29 11:16:39.925961+00', 'payment_opened', 'held', '8aaa699e-0b31-8038-d785-82a8f4ee72c6', '', 350, 'sandbox', 'bootstrap'),
	('814fa2a3-4b5c-393f-7d98-ebf2aed4bec5', 30, '2026-12-29 11:16:39.965204+00', 'payment_captured', 'paid', '8aaa699e-0b31-8038-d785-82a8f4ee72c6', '', 350, 'sandbox', ''),
	('814fa2a3-4b5c-393f-7d98-ebf2aed4bec5', 31, '2026-12-29 11:16:39.965204+00', 'stock_deducted', 'paid', NULL, '', 0, '', ''),
	('814fa2a3-4b5c-393f-7d98-ebf2aed4bec5', 32, '2026-12-29 11:16:39.965204+00', 'ready', 'ready', NULL, '', 0, '', ''),
	('814fa2a3-4b5c-393f-7d98-ebf2aed4bec5', 33, '2026-12-29 11:16:40.754264+00', 'voucher_issued', 'ready', NULL, '', 70, '', ''),
	('814fa2a3-4b5c-393f-7d98-ebf2aed4bec5', 34, '2026-12-29 11:16:40.754264+00', 'notice', 'ready', NULL, '', 0, 'The machine ran short. What you paid for 1 of your items is being refunded. There is also a voucher for your next order.', ''),
	('814fa2a3-4b5c-393f-7d98-ebf2aed4bec5', 35, '2026-12-29 11:16:40.79933+00', 'unit_returned', 'ready', 'b3f7b847-dcfa-8bb8-acb2-fcf74b528fd0', '010', 350, 'shortage', ''),
	('814fa2a3-4b5c-393f-7d98-ebf2aed4bec5', 36, '2026-12-29 11:16:40.79933+00', 'refund_requested', 'ready', '8b0d837c-da6f-f5cb-84d8-154a8df3fd60', '', 350, 'shortage', ''),
	('814fa2a3-4b5c-393f-7d98-ebf2aed4bec5', 37, '2026-12-29 11:16:40.79933+00', 'refunding', 'refunding', NULL, '', 350, '', ''),
	('814fa2a3-4b5c-393f-7d98-ebf2aed4bec5', 38, '2026-12-29 11:16:40.84358+00', 'refund_succeeded', 'refunding', '8b0d837c-da6f-f5cb-84d8-154a8df3fd60', '', 350, '', ''),
	('814fa2a3-4b5c-393f-7d98-ebf2aed4bec5', 39, '2026-12-29 11:16:40.84358+00', 'refunded', 'refunded', NULL, '', 0, '', ''),
	('2ebafdcd-c96c-f161-42b5-0c25b0dee66c', 40, '2026-12-29 11:16:41.159113+00', 'payment_opened', 'held', 'b5ac0759-3538-db94-8140-affb38caaf9a', '', 200, 'sandbox', 'bootstrap'),
	('2ebafdcd-c96c-f161-42b5-0c25b0dee66c', 41, '2026-12-29 11:16:41.214608+00', 'payment_captured', 'paid', 'b5ac0759-3538-db94-8140-affb38caaf9a', '', 200, 'sandbox', ''),
	('2ebafdcd-c96c-f161-42b5-0c25b0dee66c', 42, '2026-12-29 11:16:41.214608+00', 'stock_deducted', 'dispensing', NULL, '', 0, '', ''),
	('2ebafdcd-c96c-f161-42b5-0c25b0dee66c', 43, '2026-12-29 11:16:41.276416+00', 'unit_delivered', 'dispensing', '2d7e21ad-557f-3726-e2d0-6b49acadbadc', 'A1', 200, '', ''),
	('2ebafdcd-c96c-f161-42b5-0c25b0dee66c', 44, '2026-12-29 11:16:41.276416+00', 'completed', 'completed', NULL, '', 0, '', ''),
	('f7c69bff-c632-c6cb-d49d-d13dfa5700a5', 45, '2026-12-29 11:16:41.811607+00', 'payment_opened', 'held', '2b9102eb-3916-6b79-4839-56c2e22ede28', '', 350, 'sandbox', 'app'),
	('f7c69bff-c632-c6cb-d49d-d13dfa5700a5', 46, '2026-12-29 11:16:41.896798+00', 'payment_captured', 'paid', '2b9102eb-3916-6b79-4839-56c2e22ede28', '', 350, 'sandbox', ''),
	('f7c69bff-c632-c6cb-d49d-d13dfa5700a5', 47, '2026-12-29 11:16:41.896798+00', 'stock_deducted', 'dispensing', NULL, '', 0, '', ''),
	('f7c69bff-c632-c6cb-d49d-d13dfa5700a5', 48, '2026-12-29 11:16:41.985567+00', 'unit_delivered', 'dispensing', '87aa3780-2393-5116-6ac3-0f4a28e4ce22', 'A1', 350, '', ''),
	('f7c69bff-c632-c6cb-d49d-d13dfa5700a5', 49, '2026-12-29 11:16:41.985567+00', 'completed', 'completed', NULL, '', 0, '', ''),
	('f8336e12-ef33-6de9-d257-4031636340ea', 50, '2026-12-29 11:16:42.202389+00', 'payment_opened', 'held', '65f2ef3e-0276-74d3-8019-36cf542864d7', '', 350, 'sandbox', 'app'),
	('f8336e12-ef33-6de9-d257-4031636340ea', 51, '2026-12-29 11:16:42.244783+00', 'payment_captured', 'paid', '65f2ef3e-0276-74d3-8019-36cf542864d7', '', 350, 'sandbox', ''),
	('f8336e12-ef33-6de9-d257-4031636340ea', 52, '2026-12-29 11:16:42.244783+00', 'stock_deducted', 'paid', NULL, '', 0, '', ''),
	('f8336e12-ef33-6de9-d257-4031636340ea', 53, '2026-12-29 11:16:42.244783+00', 'ready', 'ready', NULL, '', 0, '', ''),
	('e9e24034-72e1-e125-b150-92d73d641266', 54, '2026-12-29 11:16:44.419846+00', 'payment_opened', 'held', '2e73c20a-d2c8-c4cd-3398-163ce112f5e5', '', 350, 'sandbox', 'bootstrap');
INSERT INTO public.orders VALUES
	('577aca19-8d36-6e41-c27d-9f024ccad94b', '36b6761f-5827-5771-7671-6161002ae77f', 'bootstrap', 'RWZSVMW3UHWMGEGASSF4GT6ILU', 'm1', '[{"slot": "A1", "price": 350, "product": "cola", "quantity": 1}]', 350, 'completed', '2cb8cd09-ef69-d240-f071-6d481caa31ee', 0, 1, 50, '2026-12-29 11:16:38.88848+00', '2126-12-05 11:16:38.88848+00', '2126-12-05 11:16:38.88848+00', false, false, 0, '', '', NULL, false),
	('3cd08c37-e880-4f41-8879-d97ea58a29d4', 'e0407594-8c00-d5e0-af60-f25630675158', 'bootstrap', '5AN7BQIHNQJYTSHDRWQ5GOEJET', 'm1', '[{"slot": "A1", "price": 350, "product": "cola", "quantity": 2}]', 700, 'completed', '7ce0269e-de19-4572-46c1-a7ed97a26d8c', 0, 1, 350, '2026-12-29 11:16:39.252916+00', '2126-12-05 11:16:39.252916+00', '2126-12-05 11:16:39.252916+00', false, false, 0, '', '', NULL, false),
	('54d44cc9-c261-d603-a75b-511cb15051d5', 'e9fdb6cb-9f85-f79b-a3dc-c3fa1a05893e', 'bootstrap', 'UQBENIMRUP5MA2ID2B2JWU2SYG', 'm1', '[{"slot": "A1", "price": 350, "product": "cola", "quantity": 1}]', 350, 'refunded', '61961c86-6491-5e56-34fa-6692a77a222d', 0, 0, 350, '2026-12-29 11:16:39.508856+00', '2126-12-05 11:16:39.508856+00', '2126-12-05 11:16:39.508856+00', false, false, 0, '', '', NULL, false),
	('535d4302-d60d-2d5e-c632-62636ecad60f', '54ca0d29-0c6f-86dd-0281-c9290bb8dada', 'bootstrap', 'FOCV5AE4WJZOOXMZCWVTY7C3OW', 'm1', '[{"slot": "A1", "price": 350, "product": "cola", "quantity": 1}]', 350, 'cancelled', NULL, 0, 0, 0, '2026-12-29 11:16:39.612506+00', '2126-12-05 11:16:39.612506+00', '2126-12-05 11:16:39.612506+00', false, false, 0, '', '', NULL, false),
	('43277fde-a12a-0ad5-786a-0280e9b10e0d', '318a6102-d000-d49a-4d35-18c8df57122e', 'bootstrap', 'XE74PEWYOHY5YMIMZIA7CEVHCW', 'm1', '[{"slot": "A1", "price": 350, "product": "cola", "quantity": 1}]', 350, 'expired', NULL, 0, 0, 0, '2026-12-29 11:16:39.636517+00', '2026-12-29 11:16:39.680944+00', '2026-12-29 11:16:39.680944+00', false, false, 0, '', '', NULL, false),
	('814fa2a3-4b5c-393f-7d98-ebf2aed4bec5', 'f9db4925-f575-b069-6989-5a36c0a1d5a7', 'bootstrap', '3DEXDNFRVVPCZPTJHIMM5JGNOY', 'm2', '[{"slot": "010", "price": 350, "product": "cola", "quantity": 1}]', 350, 'refunded', '8aaa699e-0b31-8038-d785-82a8f4ee72c6', 0, 0, 350, '2026-12-29 11:16:39.907181+00', '2126-12-05 11:16:39.907181+00', '2126-12-05 11:16:39.94706+00', true, false, 0, '', '', NULL, false),
	('2ebafdcd-c96c-f161-42b5-0c25b0dee66c', 'c064b566-84d6-88fb-b561-3e988a5d7b57', 'bootstrap', '76HKETSVLJI76VI5KHCHQSTG5C', 'm3', '[{"slot": "A1", "price": 200, "product": "cola", "quantity": 1, "promotion": "0376310414116fe8ec518e35df7bf258"}]', 200, 'completed', 'b5ac0759-3538-db94-8140-affb38caaf9a', 0, 1, 0, '2026-12-29 11:16:41.117441+00', '2126-12-05 11:16:41.117441+00', '2126-12-05 11:16:41.117441+00', false, false, 0, '', '', NULL, true),
	('f7c69bff-c632-c6cb-d49d-d13dfa5700a5', '1f7e5a26-ffc7-ddca-e10c-982d0c77c9c8', 'app', 'sold', 'm1', '[{"slot": "A1", "price": 350, "product": "cola", "quantity": 1}]', 350, 'completed', '2b9102eb-3916-6b79-4839-56c2e22ede28', 0, 1, 0, '2026-12-29 11:16:41.774241+00', '2126-12-05 11:16:41.774241+00', '2126-12-05 11:16:41.774241+00', false, false, 0, '', '', NULL, false),
	('1912302b-0069-0baa-5cc9-7fc0870afee0', '0514170a-6b4a-4a03-20bb-8f19f758c178', 'app', 'O2FCVU5TQLUG3CPPY5GDTLVQ5I', 'm1', '[{"slot": "A1", "price": 350, "product": "cola", "quantity": 1}]', 350, 'held', NULL, 0, 0, 0, '2026-12-29 11:16:42.168558+00', '2126-12-05 11:16:42.168558+00', '2126-12-05 11:16:42.168558+00', false, false, 0, '', '', NULL, false),
	('f8336e12-ef33-6de9-d257-4031636340ea', '4369faec-04b2-ab2a-74b2-06546d6a7e07', 'app', '73BWZGND3N6N2ZFPMME6J5DRFA', 'm1', '[{"slot": "A1", "price": 350, "product": "cola", "quantity": 1}]', 350, 'ready', '65f2ef3e-0276-74d3-8019-36cf542864d7', 1, 0, 0, '2026-12-29 11:16:42.170481+00', '2126-12-05 11:16:42.170481+00', '2126-12-05 11:16:42.222858+00', true, false, 0, '99949485', '', NULL, false),
	('e9e24034-72e1-e125-b150-92d73d641266', '7ec33689-6b62-0836-32dd-ece15c4c9daa', 'bootstrap', 'V3UX24BBUDXXVU5YQNFSQY34CS', 'm1', '[{"slot": "A1", "price": 350, "product": "cola", "quantity": 1}]', 350, 'held', NULL, 0, 0, 0, '2026-12-29 11:16:44.387516+00', '2126-12-05 11:16:44.387516+00', '2126-12-05 11:16:44.387516+00', false, false, 0, '', '', NULL, false);
INSERT INTO public.outbox OVERRIDING SYSTEM VALUE VALUES
	(68, 'payment.settled', '2e73c20ad2c8c4cd3398163ce112f5e5:captured', '{"order": "e9e2403472e1e125b15092d73d641266", "state": "captured", "payment": "2e73c20ad2c8c4cd3398163ce112f5e5"}', '2026-12-29 11:16:44.435093+00', '2026-12-29 11:16:44.5541+00', 0, 0, '', NULL);
INSERT INTO public.payments VALUES
	('2cb8cd09-ef69-d240-f071-6d481caa31ee', '577aca19-8d36-6e41-c27d-9f024ccad94b', 'sandbox', 350, 'CNY', 'captured', false, 350, 'CNY', 'sbx_2cb8cd09ef69d240f0716d481caa31ee', 50, 50, '2026-12-29 11:16:38.914768+00', '2126-12-05 11:16:38.88848+00', '2026-12-29 11:16:38.949621+00', '', NULL, true, false),
	('7ce0269e-de19-4572-46c1-a7ed97a26d8c', '3cd08c37-e880-4f41-8879-d97ea58a29d4', 'sandbox', 700, 'CNY', 'captured', false, 700, 'CNY', 'sbx_7ce0269ede19457246c1a7ed97a26d8c', 350, 350, '2026-12-29 11:16:39.284491+00', '2126-12-05 11:16:39.252916+00', '2026-12-29 11:16:39.317691+00', '', NULL, true, false),
	('61961c86-6491-5e56-34fa-6692a77a222d', '54d44cc9-c261-d603-a75b-511cb15051d5', 'sandbox', 350, 'CNY', 'captured', false, 350, 'CNY', 'sbx_61961c8664915e5634fa6692a77a222d', 350, 350, '2026-12-29 11:16:39.525033+00', '2126-12-05 11:16:39.508856+00', '2026-12-29 11:16:39.533108+00', '', NULL, true, false),
	('8aaa699e-0b31-8038-d785-82a8f4ee72c6', '814fa2a3-4b5c-393f-7d98-ebf2aed4bec5', 'sandbox', 350, 'CNY', 'captured', false, 350, 'CNY', 'sbx_8aaa699e0b318038d78582a8f4ee72c6', 350, 350, '2026-12-29 11:16:39.925549+00', '2126-12-05 11:16:39.907181+00', '2026-12-29 11:16:39.941083+00', '', NULL, true, false),
	('b5ac0759-3538-db94-8140-affb38caaf9a', '2ebafdcd-c96c-f161-42b5-0c25b0dee66c', 'sandbox', 200, 'CNY', 'captured', false, 200, 'CNY', 'sbx_b5ac07593538db948140affb38caaf9a', 0, 0, '2026-12-29 11:16:41.15904+00', '2126-12-05 11:16:41.117441+00', '2026-12-29 11:16:41.175325+00', '', NULL, true, false),
	('2b9102eb-3916-6b79-4839-56c2e22ede28', 'f7c69bff-c632-c6cb-d49d-d13dfa5700a5', 'sandbox', 350, 'CNY', 'captured', false, 350, 'CNY', 'sbx_2b9102eb39166b79483956c2e22ede28', 0, 0, '2026-12-29 11:16:41.809297+00', '2126-12-05 11:16:41.774241+00', '2026-12-29 11:16:41.84071+00', '', NULL, true, false),
	('65f2ef3e-0276-74d3-8019-36cf542864d7', 'f8336e12-ef33-6de9-d257-4031636340ea', 'sandbox', 350, 'CNY', 'captured', false, 350, 'CNY', 'sbx_65f2ef3e027674d3801936cf542864d7', 0, 0, '2026-12-29 11:16:42.196947+00', '2126-12-05 11:16:42.170481+00', '2026-12-29 11:16:42.215682+00', '', NULL, true, false),
	('2e73c20a-d2c8-c4cd-3398-163ce112f5e5', 'e9e24034-72e1-e125-b150-92d73d641266', 'sandbox', 350, 'CNY', 'captured', false, 350, 'CNY', 'sbx_2e73c20ad2c8c4cd3398163ce112f5e5', 0, 0, '2026-12-29 11:16:44.417192+00', '2126-12-05 11:16:44.387516+00', '2026-12-29 11:16:44.436195+00', '', NULL, true, false);
INSERT INTO public.pickup_attempts VALUES
	('m1', '\x373758564d344556544f5653343534544335545153554d375235', 'wrong_code', '2026-12-29 11:16:39.886768+00');
INSERT INTO public.planograms VALUES
	('m1', 1798542998, '\xd9e65006d45d8b1f1a11cb8cc2f34c1abb8ec230ea9b1a3ac0e5807d84695c72'),
	('m2', 1798542998, '\x4188746475b34ce9faac67e2befbb1e7537abe9c2d4f4555a77820d648baee1d'),
	('m3', 1798542998, '\xd9e65006d45d8b1f1a11cb8cc2f34c1abb8ec230ea9b1a3ac0e5807d84695c72'),
	('t1', 1798543001, '\x7f995c88b4bbc14b4b279452f66353ad96dfab97e7b7cda653c644bae1b30256');
INSERT INTO public.products VALUES
	('cola', 'Cola', '2026-12-29 11:16:35.856219+00');
INSERT INTO public.promotion_slots VALUES
	('03763104-1411-6fe8-ec51-8e35df7bf258', 3, 'cola');
INSERT INTO public.promotion_uses VALUES
	('2ebafdcd-c96c-f161-42b5-0c25b0dee66c', '03763104-1411-6fe8-ec51-8e35df7bf258', '05642c78-8def-2cfa-2b47-b7fee7f250c7', 1, 'sold');
INSERT INTO public.promotions VALUES
	('03763104-1411-6fe8-ec51-8e35df7bf258', '5498d4d4-86aa-6c97-52fd-4b98cc71c057', 'Happy <hour>', 200, 2, '2026-12-29 11:16:41.088+00', '2026-12-29 12:16:41.079+00', 1, 1, false, 'bootstrap', '', '2026-12-29 11:16:41.085995+00');
INSERT INTO public.pulse VALUES
	(true, '2026-12-29 11:16:43.670259+00', '1060', NULL);
INSERT INTO public.refills VALUES
	('5a5da63b-8757-2900-03fa-d51dfd0094d1', 'm1', 'bootstrap', '3d4edcd1-5d94-c42d-c450-272747517aab', '2026-12-29 11:16:41.304403+00');
INSERT INTO public.refunds VALUES
	('f0f8f2dc-db75-0da2-a6e1-dd34218658ac', '2cb8cd09-ef69-d240-f071-6d481caa31ee', '577aca19-8d36-6e41-c27d-9f024ccad94b', 50, 'manual', 'flat', 'bootstrap', 'succeeded', 1, '2026-12-29 11:16:39.136063+00', '2026-12-29 11:16:39.226261+00', ''),
	('e718ce52-0c86-3477-4214-78871328768a', '7ce0269e-de19-4572-46c1-a7ed97a26d8c', '3cd08c37-e880-4f41-8879-d97ea58a29d4', 350, 'undelivered', 'jam', '', 'succeeded', 1, '2026-12-29 11:16:39.422478+00', '2026-12-29 11:16:39.47354+00', ''),
	('126407c9-2306-d820-33c1-3c9e5f21a7fb', '61961c86-6491-5e56-34fa-6692a77a222d', '54d44cc9-c261-d603-a75b-511cb15051d5', 350, 'undelivered', 'unknown', '', 'succeeded', 1, '2026-12-29 11:16:39.571744+00', '2026-12-29 11:16:39.603312+00', ''),
	('8b0d837c-da6f-f5cb-84d8-154a8df3fd60', '8aaa699e-0b31-8038-d785-82a8f4ee72c6', '814fa2a3-4b5c-393f-7d98-ebf2aed4bec5', 350, 'undelivered', 'shortage', '', 'succeeded', 1, '2026-12-29 11:16:40.757328+00', '2026-12-29 11:16:40.819787+00', '');
INSERT INTO public.replicas VALUES
	('24e1a90e-2d20-521d-e802-fe54e99c58ef', '2026-12-29 11:16:44.14848+00');
INSERT INTO public.reservations VALUES
	('577aca19-8d36-6e41-c27d-9f024ccad94b', 1, 1, 350, 'deducted', '65e2acb8-47b8-b4a0-0fe5-769e4aa4716c', '2026-12-29 11:16:38.88848+00', '2026-12-29 11:16:38.980554+00'),
	('3cd08c37-e880-4f41-8879-d97ea58a29d4', 1, 2, 350, 'deducted', 'b99ba476-17f3-6094-352f-7ed3a6aeff25', '2026-12-29 11:16:39.252916+00', '2026-12-29 11:16:39.345055+00'),
	('54d44cc9-c261-d603-a75b-511cb15051d5', 1, 1, 350, 'deducted', '83154280-cc75-bcef-9332-affba60332b7', '2026-12-29 11:16:39.508856+00', '2026-12-29 11:16:39.546528+00'),
	('535d4302-d60d-2d5e-c632-62636ecad60f', 1, 1, 350, 'released', '9053c977-1c71-413d-4d6b-589b58e6a23f', '2026-12-29 11:16:39.612506+00', '2026-12-29 11:16:39.627065+00'),
	('43277fde-a12a-0ad5-786a-0280e9b10e0d', 1, 1, 350, 'released', '08494d64-b549-1684-1996-768b0633204e', '2026-12-29 11:16:39.636517+00', '2026-12-29 11:16:39.871167+00'),
	('814fa2a3-4b5c-393f-7d98-ebf2aed4bec5', 2, 1, 350, 'failed', '90d6e941-4daa-81c3-206e-1ba8c7d9c54c', '2026-12-29 11:16:39.907181+00', '2026-12-29 11:16:39.949196+00'),
	('2ebafdcd-c96c-f161-42b5-0c25b0dee66c', 3, 1, 200, 'deducted', '05642c78-8def-2cfa-2b47-b7fee7f250c7', '2026-12-29 11:16:41.117441+00', '2026-12-29 11:16:41.200663+00'),
	('f7c69bff-c632-c6cb-d49d-d13dfa5700a5', 1, 1, 350, 'deducted', '713d7ad8-3752-93b0-f8dc-452e4af1d6f4', '2026-12-29 11:16:41.774241+00', '2026-12-29 11:16:41.860717+00'),
	('1912302b-0069-0baa-5cc9-7fc0870afee0', 1, 1, 350, 'held', '752c3402-949e-df8c-2d50-1cda2d3d1046', '2026-12-29 11:16:42.168558+00', NULL),
	('f8336e12-ef33-6de9-d257-4031636340ea', 1, 1, 350, 'deducted', 'b6c54685-46e6-8528-8a1f-72fded72c283', '2026-12-29 11:16:42.170481+00', '2026-12-29 11:16:42.233219+00'),
	('e9e24034-72e1-e125-b150-92d73d641266', 1, 1, 350, 'held', '573ca9e0-9815-6226-c88b-d4c72cbba7e5', '2026-12-29 11:16:44.387516+00', NULL);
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
	('2026-12-29 11:16:00+00', 5, 1600);
INSERT INTO public.sales_progress VALUES
	(true, 'UTC', '2026-12-29 11:16:42.653702+00', '2026-12-29 11:16:35.754892+00');
INSERT INTO public.sessions VALUES
	('a54638a6-eddf-541e-e7a5-a6641830d4d1', '1e1954ff-d50e-bd39-910a-a9c2fdddf26a', '\x5533f2a313ea3246f54d93c995be2aecfd68481be85f6c06da39c333c78eeebd', '127.0.0.1', 'Go-http-client/1.1', '2026-12-29 11:16:42.144111+00', '2026-12-29 11:16:42.144111+00');
INSERT INTO public.settings VALUES
	(true, '{"limits_enabled": false}', 0);
INSERT INTO public.slots OVERRIDING SYSTEM VALUE VALUES
	(3, 'm3', 'A1', 'cola', 350, 100, 4, 0, 0, 0, '', 0, '1970-01-01 00:00:00+00', '1970-01-01 00:00:00+00', 2, 6, 0, 1, 0, 0, '1970-01-01 00:00:00+00', '1970-01-01 00:00:00+00', NULL, NULL, '[{"promotion" : "0376310414116fe8ec518e35df7bf258", "product" : "cola", "price" : 200, "cap" : 2, "starts" : 0, "ends" : 1798546601079}]'),
	(1, 'm1', 'A1', 'cola', 350, 100, 18, 2, 1, 0, '', 0, '2026-12-29 11:16:39.567941+00', '2026-12-29 11:16:41.307523+00', 12, 14, 2, 5, 2, 0, '1970-01-01 00:00:00+00', '1970-01-01 00:00:00+00', NULL, NULL, ''),
	(2, 'm2', '010', 'cola', 350, 100, 0, 0, 0, 0, '', 0, '1970-01-01 00:00:00+00', '2026-12-29 11:16:39.984852+00', 4, 5, 0, 0, 0, 1, '1970-01-01 00:00:00+00', '1970-01-01 00:00:00+00', NULL, NULL, ''),
	(4, 't1', '01', 'cola', 350, 100, 8, 0, 0, 0, '', 0, '1970-01-01 00:00:00+00', '1970-01-01 00:00:00+00', 2, 4, 0, 0, 0, 0, '1970-01-01 00:00:00+00', '1970-01-01 00:00:00+00', NULL, NULL, '');
INSERT INTO public.statement_differences VALUES
	('cfb82765-1f2f-49f5-84c4-7094647f2043', '2f1df68a-fdce-55d7-77b0-bd5560229135', 'wechat', 'payment', 1, 'not-ours', 'unknown', NULL, 0, 1234, 'CNY', '2025-03-13 17:00:00+00', '2026-12-29 11:16:41.700091+00', NULL, '', '');
INSERT INTO public.statement_lines VALUES
	('2f1df68a-fdce-55d7-77b0-bd5560229135', '2025-03-13 17:00:00+00', 1234, 1234, 12, 1, 1, false, 'wechat', 'payment', 'not-ours', 'CNY', 'CNY');
INSERT INTO public.statement_totals VALUES
	('2025-03-13 17:00:00+00', 'wechat', 'CNY', 1, 1234, 0, 0, 12, 0);
INSERT INTO public.statements OVERRIDING SYSTEM VALUE VALUES
	('aaed9363-3fc4-fd32-e6c3-90e1e1687bdf', 1, 'wechat', '2025-03-13 16:00:00+00', '2025-03-14 16:00:00+00', '2025-03-13 17:00:00+00', '2025-03-13 17:00:00+00', 1, 1234, 0, 0, 1, 'bootstrap', '2026-12-29 11:16:41.700091+00');
INSERT INTO public.temperature_limits VALUES
	('t1', 8);
INSERT INTO public.test_vends VALUES
	('50e2f9d0-bb17-a44a-c867-c0608760eca8', '8c63d74c-8a4c-d5e7-c7dc-dc2ce5690f0a', 1, true, 'bootstrap', '2026-12-29 11:16:41.330984+00');
INSERT INTO public.units VALUES
	('d2187622-68d2-fb8c-e39d-1b0a74293a2e', '577aca19-8d36-6e41-c27d-9f024ccad94b', 1, 350, 'delivered', '2026-12-29 11:16:39.061848+00'),
	('bfb28568-f4d6-9939-67d2-bbe5192f4fbf', '3cd08c37-e880-4f41-8879-d97ea58a29d4', 1, 350, 'delivered', '2026-12-29 11:16:39.37981+00'),
	('9ad35447-7bb1-bd56-003c-2dcbf42ebaf1', '3cd08c37-e880-4f41-8879-d97ea58a29d4', 1, 350, 'returned', NULL),
	('a51d7d44-c482-e964-335d-f790bcc4cdd8', '54d44cc9-c261-d603-a75b-511cb15051d5', 1, 350, 'missing', '2026-12-29 11:16:39.567941+00'),
	('b3f7b847-dcfa-8bb8-acb2-fcf74b528fd0', '814fa2a3-4b5c-393f-7d98-ebf2aed4bec5', 2, 350, 'returned', NULL),
	('2d7e21ad-557f-3726-e2d0-6b49acadbadc', '2ebafdcd-c96c-f161-42b5-0c25b0dee66c', 3, 200, 'delivered', '2026-12-29 11:16:41.244193+00'),
	('50e2f9d0-bb17-a44a-c867-c0608760eca8', NULL, 1, 0, 'returned', NULL),
	('87aa3780-2393-5116-6ac3-0f4a28e4ce22', 'f7c69bff-c632-c6cb-d49d-d13dfa5700a5', 1, 350, 'delivered', '2026-12-29 11:16:41.929638+00'),
	('fa343950-2a3d-7538-ea90-7a5675050939', 'f8336e12-ef33-6de9-d257-4031636340ea', 1, 350, 'sold', NULL);
INSERT INTO public.users VALUES
	('1e1954ff-d50e-bd39-910a-a9c2fdddf26a', 'ada@example.org', 'operator', '$argon2id$v=19$m=19456,t=2,p=1$NiZIKvf1C2ozYdPM3YmZhw$BACS08ArOAJg9/WhMajN8gSYeY06Ant/b7ClNa/3N7s', false, '2026-12-29 11:16:41.833536+00', '2026-12-29 11:16:42.144111+00');
INSERT INTO public.vouchers VALUES
	('46IUEZL65GY5ZNFXI6IL', '814fa2a3-4b5c-393f-7d98-ebf2aed4bec5', 'bootstrap', 70, '2026-12-29 11:16:40.67688+00', '2027-01-28 11:16:40.679782+00', NULL, false);
INSERT INTO public.webhooks VALUES
	('02d50a03-65f1-973b-b26b-c8376a4e05fe', 'http://127.0.0.1:44919/hook?token=hush', '', '{backorder}', 'whsec_EK9yArnCi+6m2Hb3DxHvteOoDrEaCAtVIhFUX2+6qVs=', '2026-12-29 11:16:38.877553+00');
INSERT INTO reconcile.figures VALUES
	('m1/A1', 9, 6, 6, 18),
	('m2/010', 1, 1, 1, 0),
	('m3/A1', 1, 1, 1, 4);
INSERT INTO reconcile.findings VALUES
	('fee3f270-5581-fe55-92a0-4e0ecd126a4a', 'shortage', 'm2/010', 'm2', '010', NULL, 'critical', 'the shelf has 0 units, fewer than it promised; 1 paid orders wait for compensation', 'resolved', false, 0, '', '2026-12-29 11:16:40.063081+00', '2026-12-29 11:16:40.063081+00', '2026-12-29 11:16:41.051686+00', '', ''),
	('61df2651-bee9-f5e5-1a6b-145ee6e93a05', 'statement', 'cfb827651f2f49f584c47094647f2043', '', '', NULL, 'critical', 'wechat lists payment not-ours of 1234 CNY, which is not ours', 'open', true, 0, '', '2026-12-29 11:16:42.15398+00', '2026-12-29 11:16:44.090637+00', NULL, '', '');
INSERT INTO reconcile.passes VALUES
	('b3cb26f9-6011-8b40-7360-9644304fe764', 'recent', '2026-12-29 11:16:36.080391+00', '2026-12-29 11:16:36.232917+00', 0, NULL, 0, 0, 0, true, '', 786),
	('c1cee48e-35a8-8017-017e-999b63946c80', 'full', '2026-12-29 11:16:36.240616+00', '2026-12-29 11:16:36.243833+00', 0, 'ffffffff-ffff-ffff-ffff-ffffffffffff', 0, 0, 0, false, '', 0),
	('87c6cb6c-9ebe-4c13-1dfb-c509ab8f4b78', 'recent', '2026-12-29 11:16:37.016202+00', '2026-12-29 11:16:37.24625+00', 0, NULL, 0, 0, 0, true, '', 793),
	('83e63705-96a3-5fc3-4bda-ea54459980de', 'recent', '2026-12-29 11:16:38.006673+00', '2026-12-29 11:16:38.168908+00', 0, NULL, 0, 0, 0, true, '', 798),
	('f13f2e5c-1d40-4fd8-c1ba-3287f9699972', 'recent', '2026-12-29 11:16:39.004142+00', '2026-12-29 11:16:39.204086+00', 0, NULL, 3, 1, 0, true, '', 856),
	('78883d43-269c-5556-52fe-b41681f3e55d', 'recent', '2026-12-29 11:16:40.003694+00', '2026-12-29 11:16:40.157846+00', 0, NULL, 3, 6, 0, true, '', 919),
	('243094c9-fe62-6b5d-6b7c-bd82fb1bc749', 'recent', '2026-12-29 11:16:41.006902+00', '2026-12-29 11:16:41.442563+00', 0, NULL, 3, 6, 0, true, '', 939),
	('d0c23542-e316-7ca1-8283-058e536f1053', 'recent', '2026-12-29 11:16:42.01852+00', '2026-12-29 11:16:42.492348+00', 0, NULL, 4, 8, 0, true, '', 1034),
	('053cdf0a-324d-37c4-2225-c324fe34862f', 'recent', '2026-12-29 11:16:43.011588+00', '2026-12-29 11:16:43.088898+00', 0, NULL, 4, 10, 0, true, '', 1053),
	('7ca8b3d6-ed27-cc94-1bb9-34b05cec9574', 'recent', '2026-12-29 11:16:44.008415+00', '2026-12-29 11:16:44.128102+00', 0, NULL, 4, 10, 0, true, '', 1064),
	('94d9f3cc-d431-f6d3-9e8a-a94e0c70937e', 'full', '2026-12-29 11:16:43.707788+00', '2026-12-29 11:16:44.160401+00', 4, 'ffffffff-ffff-ffff-ffff-ffffffffffff', 4, 10, 0, false, '', 0);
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
	('95b1df93-b746-1383-7dcb-397220783822', 'fee3f270-5581-fe55-92a0-4e0ecd126a4a', '814fa2a3-4b5c-393f-7d98-ebf2aed4bec5', 'compensate', 'done', 1, 350, '2026-12-29 11:16:39.907181+00', '2026-12-29 11:17:10.666546+00', '', '', 'refunded', '2026-12-29 11:16:40.066483+00', '2026-12-29 11:16:40.764781+00');
SELECT pg_catalog.setval('public.changes_id_seq', 31, true);
SELECT pg_catalog.setval('public.commands_turn_seq', 9, true);
SELECT pg_catalog.setval('public.goose_db_version_id_seq', 21, true);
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
