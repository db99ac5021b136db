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
CREATE FUNCTION public.add_warm_time() RETURNS trigger
    LANGUAGE plpgsql
    AS $$
DECLARE
    warm_above float8;
    allowed    interval;
    elapsed    interval := NEW.celsius_at - OLD.celsius_at;
BEGIN
    SELECT CASE WHEN own.machine_id IS NULL THEN r.celsius ELSE own.celsius END, r.lasting INTO warm_above, allowed
    FROM warmth_rule r LEFT JOIN temperature_limits own ON own.machine_id = NEW.machine_id;
    IF greatest(OLD.celsius, NEW.celsius, NEW.highest_celsius) > warm_above THEN
        NEW.warm_for := least(OLD.warm_for + elapsed, allowed);
        IF NEW.warm_for = allowed THEN
            NEW.too_warm_at := NEW.celsius_at;
        END IF;
    ELSE
        NEW.warm_for := greatest(OLD.warm_for - elapsed, '0');
    END IF;
    RETURN NEW;
END $$;
CREATE FUNCTION public.chosen_source(machine text, of_tender text, moment timestamp with time zone) RETURNS text
    LANGUAGE sql STABLE
    AS $$
    SELECT coalesce((
        SELECT c.source FROM sale_sources c WHERE c.machine_id = machine COLLATE "C" AND c.tender = of_tender COLLATE "C" AND c.since <= moment
        ORDER BY c.id DESC LIMIT 1), 'automatic')
$$;
CREATE FUNCTION public.fact_in_scope(routes text[], sites text[], machine text, site text) RETURNS boolean
    LANGUAGE sql STABLE PARALLEL SAFE
    AS $$ SELECT whole_fleet(routes, sites) OR coalesce(site = ANY(sites) OR cardinality(routes) > 0 AND route_serves(routes, machine, site), false) $$;
CREATE FUNCTION public.heartbeat_overdue_after(every_seconds bigint) RETURNS interval
    LANGUAGE sql IMMUTABLE
    RETURN ((LEAST(((3 * every_seconds) + 15), (every_seconds + 135)))::double precision * '00:00:01'::interval);
CREATE FUNCTION public.in_scope(routes text[], sites text[], route text, site text) RETURNS boolean
    LANGUAGE sql IMMUTABLE PARALLEL SAFE
    AS $$ SELECT whole_fleet(routes, sites) OR coalesce(route = ANY(routes) OR site = ANY(sites), false) $$;
CREATE FUNCTION public.in_scope_at(routes text[], sites text[], machine text, moment timestamp with time zone) RETURNS boolean
    LANGUAGE sql STABLE PARALLEL SAFE
    AS $$ SELECT whole_fleet(routes, sites) OR stood_in_scope(routes, sites, machine, moment) $$;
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
CREATE FUNCTION public.keep_former_test_flag() RETURNS trigger
    LANGUAGE plpgsql
    AS $$
BEGIN
    INSERT INTO former_test_flags (machine_id, test) VALUES (OLD.id, OLD.test);
    RETURN NULL;
END $$;
CREATE FUNCTION public.machines_of_scope(routes text[], sites text[]) RETURNS text[]
    LANGUAGE sql STABLE PARALLEL SAFE
    AS $$
    SELECT ARRAY(SELECT m.id FROM machines m WHERE m.route = ANY(routes) OR m.site = ANY(sites) UNION SELECT f.machine_id FROM former_sites f WHERE f.site = ANY(sites))
$$;
CREATE FUNCTION public.order_in_scope(routes text[], sites text[], order_id uuid) RETURNS boolean
    LANGUAGE sql STABLE PARALLEL SAFE
    AS $$ SELECT whole_fleet(routes, sites) OR placed_in_scope(routes, sites, order_id) $$;
CREATE FUNCTION public.placed_in_scope(routes text[], sites text[], order_id uuid) RETURNS boolean
    LANGUAGE sql STABLE PARALLEL SAFE
    AS $$
    SELECT EXISTS (SELECT FROM orders o WHERE o.id = order_id AND (stood_in_scope(routes, sites, o.machine_id, o.created_at)
        OR o.placed IS NOT NULL AND stood_in_scope(routes, sites, o.placed ->> 'machine', o.created_at)))
$$;
CREATE FUNCTION public.product_in_slot(machine text, slot text, moment timestamp with time zone) RETURNS text
    LANGUAGE sql STABLE
    AS $$
    SELECT coalesce((
        SELECT coalesce((SELECT f.product_id FROM former_products f WHERE f.slot_id = s.id AND f.until > moment ORDER BY f.until LIMIT 1), s.product_id)
        FROM slots s WHERE s.machine_id = machine COLLATE "C" AND s.code = slot COLLATE "C"), '?')
$$;
CREATE FUNCTION public.recount_backdated_cash() RETURNS trigger
    LANGUAGE plpgsql
    AS $$
BEGIN
    INSERT INTO sales_recounts SELECT DISTINCT date_trunc('minute', least(occurred_at, created_at)), 'cash' FROM added
    WHERE created_at <= (SELECT counted_to FROM sales_progress);
    RETURN NULL;
END $$;
CREATE FUNCTION public.recount_backdated_events() RETURNS trigger
    LANGUAGE plpgsql
    AS $$
BEGIN
    INSERT INTO sales_recounts SELECT DISTINCT date_trunc('minute', at), 'online' FROM added
    WHERE at <= (SELECT counted_to FROM sales_progress);
    RETURN NULL;
END $$;
CREATE FUNCTION public.refund_shares(of_order uuid, at_event bigint, part bigint) RETURNS TABLE(slot text, amount bigint)
    LANGUAGE plpgsql STABLE ROWS 2
    AS $$
DECLARE
    total_after  numeric;
    total_before numeric;
    price        numeric;
    prices_left  numeric;
    share_after  numeric;
    share_before numeric;
BEGIN
    SELECT sum(e.amount), sum(e.amount) - part INTO total_after, total_before FROM order_events e
    WHERE e.order_id = of_order AND e.id <= at_event
      AND (e.type = 'written_off' OR e.type = 'refund_requested' AND (SELECT r.cause FROM refunds r WHERE r.id = e.subject) = 'manual');
    FOR slot, price, prices_left IN
        SELECT u.slot, sum(u.amount), sum(sum(u.amount)) OVER (ORDER BY u.slot COLLATE "C" DESC) FROM order_events u
        WHERE u.order_id = of_order AND u.amount > 0 AND (u.type = 'unit_delivered' OR u.type IN ('unit_returned', 'unit_missing') AND NOT EXISTS (
            SELECT FROM order_events other WHERE other.order_id = of_order AND other.amount > 0
              AND (other.type = 'unit_delivered' OR other.type = 'unit_missing' AND other.subject = u.subject AND other.id < u.id)))
        GROUP BY u.slot ORDER BY u.slot COLLATE "C"
    LOOP
        share_after := round(total_after * price / prices_left);
        share_before := round(total_before * price / prices_left);
        total_after := total_after - share_after;
        total_before := total_before - share_before;
        amount := share_after - share_before;
        RETURN NEXT;
    END LOOP;
END $$;
CREATE FUNCTION public.refuse_change() RETURNS trigger
    LANGUAGE plpgsql
    AS $$
BEGIN
    RAISE EXCEPTION '% is append-only', TG_TABLE_NAME;
END $$;
CREATE FUNCTION public.refuse_old_replica() RETURNS trigger
    LANGUAGE plpgsql
    AS $$
BEGIN
    RAISE 'a later release has upgraded this database, and vendloop 0.1.0 would lose its orders and events; start the later release, or see "Going back" in its docs/upgrades.md';
END
$$;
CREATE FUNCTION public.route_serves(routes text[], machine text, at_site text) RETURNS boolean
    LANGUAGE sql STABLE STRICT PARALLEL SAFE
    AS $$ SELECT EXISTS (SELECT FROM machines m WHERE m.id = machine COLLATE "C" AND m.route = ANY(routes) AND at_site IN ('', m.site)) $$;
CREATE FUNCTION public.share_of(amount numeric, part numeric, whole numeric) RETURNS bigint
    LANGUAGE sql IMMUTABLE
    AS $$
    SELECT div(2 * amount * part + sign(amount * part) * whole, 2 * whole)::bigint
$$;
CREATE FUNCTION public.stood_in_scope(routes text[], sites text[], machine text, moment timestamp with time zone) RETURNS boolean
    LANGUAGE sql STABLE PARALLEL SAFE
    AS $$
    SELECT EXISTS (
        SELECT FROM machines m, coalesce((SELECT f.site FROM former_sites f WHERE f.machine_id = m.id AND f.until > moment ORDER BY f.until LIMIT 1), m.site) stood
        WHERE m.id = machine COLLATE "C" AND (stood = ANY(sites) OR m.route = ANY(routes) AND stood IN ('', m.site)))
$$;
CREATE FUNCTION public.tax_in(amount bigint, rate bigint) RETURNS bigint
    LANGUAGE sql IMMUTABLE
    AS $$
    SELECT CASE WHEN rate > 0 THEN share_of(amount, rate, 1000000 + rate) ELSE 0 END
$$;
CREATE FUNCTION public.warm_time_after(warm_for interval, warm boolean, elapsed interval, lasting interval) RETURNS interval
    LANGUAGE sql IMMUTABLE
    RETURN CASE WHEN (elapsed = '00:00:00'::interval) THEN warm_for WHEN warm THEN LEAST((warm_for + elapsed), lasting) ELSE GREATEST((warm_for - elapsed), '00:00:00'::interval) END;
CREATE FUNCTION public.whole_fleet(routes text[], sites text[]) RETURNS boolean
    LANGUAGE sql IMMUTABLE PARALLEL SAFE
    AS $$ SELECT coalesce(cardinality(routes), 0) = 0 AND coalesce(cardinality(sites), 0) = 0 $$;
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
CREATE TABLE public.account_names (
    account text NOT NULL,
    name text NOT NULL
);
CREATE TABLE public.announced_troubles (
    id uuid DEFAULT gen_random_uuid() NOT NULL,
    machine_id text NOT NULL COLLATE pg_catalog."C",
    kind text NOT NULL,
    slot text NOT NULL COLLATE pg_catalog."C",
    since timestamp with time zone NOT NULL
);
CREATE TABLE public.api_keys (
    id uuid NOT NULL,
    client text NOT NULL,
    role text NOT NULL,
    hash bytea NOT NULL,
    created_at timestamp with time zone DEFAULT now() NOT NULL,
    revoked_at timestamp with time zone,
    unconfirmed boolean DEFAULT false NOT NULL,
    routes text[] DEFAULT '{}'::text[] NOT NULL,
    sites text[] DEFAULT '{}'::text[] NOT NULL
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
CREATE TABLE public.books_progress (
    singleton boolean DEFAULT true NOT NULL,
    closed_until timestamp with time zone DEFAULT '1970-01-01 00:00:00+00'::timestamp with time zone NOT NULL,
    started_at timestamp with time zone,
    started_by text DEFAULT ''::text NOT NULL,
    next_check_at timestamp with time zone DEFAULT '1970-01-01 00:00:00+00'::timestamp with time zone NOT NULL,
    CONSTRAINT books_progress_singleton_check CHECK (singleton)
);
CREATE TABLE public.campaigns (
    id uuid NOT NULL,
    fingerprint uuid NOT NULL,
    name text NOT NULL,
    amount bigint NOT NULL,
    total bigint NOT NULL,
    claimed bigint DEFAULT 0 NOT NULL,
    per_buyer bigint NOT NULL,
    per_address bigint NOT NULL,
    min_spend bigint NOT NULL,
    products text[] NOT NULL,
    sites text[] NOT NULL,
    starts_at timestamp with time zone NOT NULL,
    ends_at timestamp with time zone NOT NULL,
    valid_until timestamp with time zone NOT NULL,
    created_by text NOT NULL,
    created_at timestamp with time zone DEFAULT now() NOT NULL,
    ended_by text DEFAULT ''::text NOT NULL,
    CONSTRAINT campaigns_amount_check CHECK ((amount > 0)),
    CONSTRAINT campaigns_check CHECK ((claimed <= total))
);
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
    skew_seconds bigint DEFAULT 0 NOT NULL,
    tender text DEFAULT 'cash'::text NOT NULL COLLATE pg_catalog."C",
    source text DEFAULT 'event'::text NOT NULL COLLATE pg_catalog."C",
    product_id text COLLATE pg_catalog."C",
    batch_id uuid,
    earliest_at timestamp with time zone,
    latest_at timestamp with time zone,
    effect bigint DEFAULT 1 NOT NULL,
    corrects uuid,
    first_id uuid,
    withdrawn boolean DEFAULT false NOT NULL,
    command_id uuid,
    item bigint,
    CONSTRAINT cash_sales_amount_check CHECK ((amount >= 0))
);
CREATE VIEW public.machine_sales AS
 SELECT cash_sales.id,
    cash_sales.machine_id,
    cash_sales.slot_code,
    cash_sales.tender,
    cash_sales.source,
    cash_sales.occurred_at,
    cash_sales.created_at,
    cash_sales.effect AS units,
    (cash_sales.effect * cash_sales.amount) AS amount,
    (COALESCE(cash_sales.product_id, public.product_in_slot(cash_sales.machine_id, cash_sales.slot_code, cash_sales.occurred_at)) COLLATE "C") AS product_id
   FROM public.cash_sales
  WHERE (cash_sales.effect <> 0);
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
     CROSS JOIN LATERAL ( SELECT (COALESCE(sum(s.units), (0)::numeric))::bigint AS sales,
            (COALESCE(sum(s.amount), (0)::numeric))::bigint AS sold
           FROM public.machine_sales s
          WHERE ((s.machine_id = b.machine_id) AND (s.tender = 'cash'::text) AND (s.occurred_at > COALESCE(before.taken_at, '-infinity'::timestamp with time zone)) AND (s.occurred_at <= b.taken_at))) period)
  WHERE (NOT b.void);
CREATE TABLE public.former_sites (
    machine_id text NOT NULL COLLATE pg_catalog."C",
    until timestamp with time zone DEFAULT clock_timestamp() NOT NULL,
    site text NOT NULL
);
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
    board_swapped_at timestamp with time zone,
    away_from timestamp with time zone DEFAULT '1970-01-01 00:00:00+00'::timestamp with time zone NOT NULL,
    unanswered_at timestamp with time zone,
    queue_renewed_at timestamp with time zone DEFAULT '1970-01-01 00:00:00+00'::timestamp with time zone NOT NULL,
    lead_seconds bigint DEFAULT 0 NOT NULL,
    lead_set_at timestamp with time zone DEFAULT '1970-01-01 00:00:00+00'::timestamp with time zone NOT NULL,
    selection_only boolean DEFAULT false NOT NULL,
    installed boolean DEFAULT false NOT NULL
)
WITH (fillfactor='70');
CREATE VIEW public.cash_loss_entries AS
 SELECT 'cash_shortfall'::text AS kind,
    (b.id)::text AS ref,
    b.taken_at AS occurred_at,
    GREATEST(b.created_at, b.taken_at) AS created_at,
    (b.machine_id COLLATE "C") AS machine_id,
    (COALESCE(( SELECT f.site
           FROM public.former_sites f
          WHERE ((f.machine_id = b.machine_id) AND (f.until > b.taken_at))
          ORDER BY f.until
         LIMIT 1), ( SELECT m.site
           FROM public.machines m
          WHERE (m.id = b.machine_id)), ''::text) COLLATE "C") AS site,
    (''::text COLLATE "C") AS slot,
    (''::text COLLATE "C") AS product_id,
    (b.actor COLLATE "C") AS driver,
    (0)::bigint AS units,
    (b.expected - b.counted) AS amount
   FROM public.cash_bags b
  WHERE ((b.counted <> b.expected) AND (b.since IS NOT NULL) AND (NOT b.void));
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
    confirmed boolean DEFAULT false NOT NULL,
    subject text DEFAULT ''::text NOT NULL,
    fields jsonb
);
ALTER TABLE public.changes ALTER COLUMN id ADD GENERATED ALWAYS AS IDENTITY (
    SEQUENCE NAME public.changes_id_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1
);
CREATE TABLE public.closed_day_checks (
    day date NOT NULL,
    checked_at timestamp with time zone NOT NULL,
    differing text[] DEFAULT '{}'::text[] NOT NULL,
    found text DEFAULT ''::text NOT NULL
);
CREATE TABLE public.closed_days (
    day date NOT NULL,
    time_zone text NOT NULL,
    starts_at timestamp with time zone NOT NULL,
    ends_at timestamp with time zone NOT NULL,
    recorded_from timestamp with time zone NOT NULL,
    recorded_until timestamp with time zone NOT NULL,
    closed_at timestamp with time zone NOT NULL,
    uncosted bigint NOT NULL,
    tables text[] NOT NULL,
    table_digests bytea[] NOT NULL,
    digest bytea NOT NULL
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
    asking boolean DEFAULT false NOT NULL,
    ended_at timestamp with time zone,
    wanted_until timestamp with time zone,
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
CREATE TABLE public.complaints (
    order_id uuid NOT NULL,
    id uuid NOT NULL,
    reason text NOT NULL,
    slots text[] NOT NULL,
    amount bigint NOT NULL,
    state text DEFAULT 'open'::text NOT NULL,
    note text DEFAULT ''::text NOT NULL,
    created_at timestamp with time zone DEFAULT now() NOT NULL,
    CONSTRAINT complaints_state_check CHECK ((state = ANY (ARRAY['open'::text, 'refunded'::text, 'dismissed'::text])))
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
CREATE TABLE public.former_test_flags (
    machine_id text NOT NULL COLLATE pg_catalog."C",
    until timestamp with time zone DEFAULT clock_timestamp() NOT NULL,
    test boolean NOT NULL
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
    told_next boolean DEFAULT false NOT NULL,
    CONSTRAINT orders_discount_check CHECK ((discount >= 0)),
    CONSTRAINT orders_units_open_check CHECK ((units_open >= 0))
)
WITH (autovacuum_vacuum_scale_factor='0.02');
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
    unapplied bigint DEFAULT 0 NOT NULL,
    excess bigint DEFAULT 0 NOT NULL,
    written_off bigint DEFAULT 0 NOT NULL,
    payer uuid,
    CONSTRAINT payments_amount_check CHECK ((amount > 0)),
    CONSTRAINT payments_check CHECK (((state = 'captured'::text) = (paid > 0))),
    CONSTRAINT payments_refund_cap CHECK (((0 <= refunded) AND (refunded <= promised) AND (promised <= paid))),
    CONSTRAINT payments_state_check CHECK ((state = ANY (ARRAY['open'::text, 'captured'::text, 'closed'::text])))
)
WITH (fillfactor='90');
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
    covered bigint DEFAULT 0 NOT NULL,
    prior bigint DEFAULT 0 NOT NULL,
    sent boolean DEFAULT true NOT NULL,
    reference text DEFAULT ''::text NOT NULL,
    settled_by text DEFAULT ''::text NOT NULL,
    note text DEFAULT ''::text NOT NULL,
    reason_message jsonb,
    trouble_message jsonb,
    CONSTRAINT refunds_state_check CHECK ((state = ANY (ARRAY['pending'::text, 'succeeded'::text, 'failed'::text])))
);
CREATE VIEW public.reported_orders AS
 SELECT o.id,
    o.machine_id,
    o.lines,
    COALESCE(( SELECT f.site
           FROM public.former_sites f
          WHERE ((f.machine_id = o.machine_id) AND (f.until > o.created_at))
          ORDER BY f.until
         LIMIT 1), m.site, ''::text) AS site,
    COALESCE(( SELECT ('online/'::text || p.provider)
           FROM public.payments p
          WHERE (p.id = o.payment_id)), 'online'::text) AS tender
   FROM (public.orders o
     LEFT JOIN public.machines m ON ((m.id = o.machine_id)))
  WHERE (((m.test IS NOT TRUE) AND (NOT (o.machine_id IN ( SELECT former_test_flags.machine_id
           FROM public.former_test_flags)))) OR (NOT (EXISTS ( SELECT
           FROM public.payments p
          WHERE ((p.id = o.payment_id) AND p.trial AND COALESCE(( SELECT f.test
                   FROM public.former_test_flags f
                  WHERE ((f.machine_id = o.machine_id) AND (f.until > p.created_at))
                  ORDER BY f.until
                 LIMIT 1), m.test))
         OFFSET 0
         LIMIT 1))));
CREATE VIEW public.dispute_loss_entries AS
 SELECT 'dispute'::text AS kind,
    ((r.id || '/'::text) || l.n) AS ref,
    r.created_at AS occurred_at,
    r.created_at,
    (o.machine_id COLLATE "C") AS machine_id,
    (o.site COLLATE "C") AS site,
    (l.slot COLLATE "C") AS slot,
    (l.product_id COLLATE "C") AS product_id,
    (''::text COLLATE "C") AS driver,
    (0)::bigint AS units,
    (public.share_of((r.amount)::numeric, l.so_far, l.total) - public.share_of((r.amount)::numeric, (l.so_far - (l.price)::numeric), l.total)) AS amount
   FROM ((public.refunds r
     CROSS JOIN LATERAL ( SELECT one.machine_id,
            one.site,
            one.lines
           FROM public.reported_orders one
          WHERE (one.id = r.order_id)
         LIMIT 1) o)
     CROSS JOIN LATERAL ( SELECT p.n,
            p.slot,
            p.product_id,
            p.price,
            sum(p.price) OVER (ORDER BY p.n) AS so_far,
            sum(p.price) OVER () AS total
           FROM ( SELECT row_number() OVER () AS n,
                    (line.value ->> 'slot'::text) AS slot,
                    (line.value ->> 'product'::text) AS product_id,
                    (((line.value ->> 'price'::text))::bigint * ((line.value ->> 'quantity'::text))::bigint) AS price
                   FROM jsonb_array_elements(o.lines) line(value)) p
          WHERE (p.price > 0)) l)
  WHERE ((r.cause = 'dispute'::text) OR ((r.cause = 'reinstated'::text) AND (EXISTS ( SELECT
           FROM public.refunds d
          WHERE ((d.order_id = r.order_id) AND (d.cause = 'dispute'::text) AND (d.reference = r.reference))
         OFFSET 0))));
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
    actor text NOT NULL,
    detail_message jsonb
);
CREATE VIEW public.dropped_units AS
 SELECT e.order_id,
    e.amount AS paid,
    (( SELECT max(((line.value ->> 'price'::text))::bigint) AS max
           FROM public.orders o,
            LATERAL jsonb_array_elements(o.lines) line(value)
          WHERE ((o.id = e.order_id) AND ((line.value ->> 'slot'::text) = e.slot))) - e.amount) AS discount
   FROM public.order_events e
  WHERE (e.type = 'unit_delivered'::text);
CREATE TABLE public.former_products (
    slot_id bigint NOT NULL,
    until timestamp with time zone DEFAULT clock_timestamp() NOT NULL,
    product_id text NOT NULL COLLATE pg_catalog."C",
    created_at timestamp with time zone DEFAULT now() NOT NULL
);
CREATE TABLE public.going_live (
    singleton boolean DEFAULT true NOT NULL,
    providers text[] DEFAULT '{}'::text[] NOT NULL,
    provider_at timestamp with time zone,
    alert_arrived boolean DEFAULT false NOT NULL,
    hidden boolean NOT NULL,
    CONSTRAINT going_live_singleton_check CHECK (singleton)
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
    door_opened_at timestamp with time zone,
    heard_before timestamp with time zone DEFAULT '1970-01-01 00:00:00+00'::timestamp with time zone NOT NULL,
    excused boolean DEFAULT false NOT NULL,
    highest_celsius double precision,
    warm_for interval DEFAULT '00:00:00'::interval NOT NULL,
    too_warm_at timestamp with time zone,
    steady boolean DEFAULT false NOT NULL,
    warm boolean DEFAULT false NOT NULL
)
WITH (fillfactor='25');
CREATE TABLE public.invitations (
    user_id uuid NOT NULL,
    hash bytea NOT NULL,
    expires_at timestamp with time zone NOT NULL
);
CREATE TABLE public.journal_lines (
    day date NOT NULL,
    concerns date NOT NULL,
    kind text NOT NULL,
    party text NOT NULL,
    tax_rate bigint NOT NULL,
    reference text NOT NULL,
    subject text NOT NULL COLLATE pg_catalog."C",
    currency text NOT NULL,
    account text NOT NULL,
    amount bigint NOT NULL
);
CREATE TABLE public.listening (
    singleton boolean DEFAULT true NOT NULL,
    total interval DEFAULT '00:00:00'::interval NOT NULL,
    noted_at timestamp with time zone DEFAULT now() NOT NULL,
    gap_from timestamp with time zone DEFAULT '1970-01-01 00:00:00+00'::timestamp with time zone NOT NULL,
    gap_until timestamp with time zone DEFAULT '1970-01-01 00:00:00+00'::timestamp with time zone NOT NULL,
    swept_at timestamp with time zone DEFAULT '1970-01-01 00:00:00+00'::timestamp with time zone NOT NULL,
    CONSTRAINT listening_singleton_check CHECK (singleton)
);
CREATE UNLOGGED TABLE public.live_heartbeats (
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
    door_opened_at timestamp with time zone,
    heard_before timestamp with time zone DEFAULT '1970-01-01 00:00:00+00'::timestamp with time zone NOT NULL,
    excused boolean DEFAULT false NOT NULL,
    highest_celsius double precision,
    warm_for interval DEFAULT '00:00:00'::interval NOT NULL,
    too_warm_at timestamp with time zone
)
WITH (fillfactor='50');
CREATE UNLOGGED TABLE public.live_heartbeats_filled (
    singleton boolean DEFAULT true NOT NULL,
    CONSTRAINT live_heartbeats_filled_singleton_check CHECK (singleton)
);
CREATE TABLE public.warmth_rule (
    singleton boolean DEFAULT true NOT NULL,
    celsius double precision DEFAULT 8 NOT NULL,
    lasting interval DEFAULT '01:00:00'::interval NOT NULL,
    CONSTRAINT warmth_rule_singleton_check CHECK (singleton)
);
CREATE VIEW public.lost_heartbeats AS
 SELECT s.machine_id,
    heard.at AS heard_at,
        CASE
            WHEN s.steady THEN l.total
            ELSE s.listened
        END AS listened,
    s.every_seconds,
    s.firmware,
    s.skew_seconds,
    s.skew_before,
    s.celsius,
    measured.at AS celsius_at,
    s.aired_for,
    s.door,
    s.door_opened_at,
        CASE
            WHEN (heard.at > s.heard_at) THEN heard.at
            ELSE s.heard_before
        END AS heard_before,
    s.excused,
    s.highest_celsius,
    warmth.warm_for,
        CASE
            WHEN (s.warm AND (measured.at > s.celsius_at) AND (warmth.warm_for = r.lasting)) THEN measured.at
            ELSE s.too_warm_at
        END AS too_warm_at
   FROM public.heartbeats s,
    ( SELECT listening.total,
            listening.swept_at
           FROM public.listening
          WHERE listening.singleton
         LIMIT 1) l,
    ( SELECT warmth_rule.lasting
           FROM public.warmth_rule
          WHERE warmth_rule.singleton
         LIMIT 1) r,
    LATERAL ( SELECT GREATEST(s.heard_at,
                CASE
                    WHEN s.steady THEN (l.swept_at - public.heartbeat_overdue_after(s.every_seconds))
                    ELSE NULL::timestamp with time zone
                END) AS at) heard,
    LATERAL ( SELECT
                CASE
                    WHEN (s.celsius_at = s.heard_at) THEN heard.at
                    ELSE s.celsius_at
                END AS at) measured,
    LATERAL ( SELECT public.warm_time_after(s.warm_for, s.warm, COALESCE((measured.at - s.celsius_at), '00:00:00'::interval), r.lasting) AS warm_for) warmth
  WHERE (NOT (EXISTS ( SELECT
           FROM public.live_heartbeats_filled
          WHERE live_heartbeats_filled.singleton)));
CREATE VIEW public.latest_heartbeats AS
 SELECT live_heartbeats.machine_id,
    live_heartbeats.heard_at,
    live_heartbeats.listened,
    live_heartbeats.every_seconds,
    live_heartbeats.firmware,
    live_heartbeats.skew_seconds,
    live_heartbeats.skew_before,
    live_heartbeats.celsius,
    live_heartbeats.celsius_at,
    live_heartbeats.aired_for,
    live_heartbeats.door,
    live_heartbeats.door_opened_at,
    live_heartbeats.heard_before,
    live_heartbeats.excused,
    live_heartbeats.highest_celsius,
    live_heartbeats.warm_for,
    live_heartbeats.too_warm_at
   FROM public.live_heartbeats
UNION ALL
 SELECT lost_heartbeats.machine_id,
    lost_heartbeats.heard_at,
    lost_heartbeats.listened,
    lost_heartbeats.every_seconds,
    lost_heartbeats.firmware,
    lost_heartbeats.skew_seconds,
    lost_heartbeats.skew_before,
    lost_heartbeats.celsius,
    lost_heartbeats.celsius_at,
    lost_heartbeats.aired_for,
    lost_heartbeats.door,
    lost_heartbeats.door_opened_at,
    lost_heartbeats.heard_before,
    lost_heartbeats.excused,
    lost_heartbeats.highest_celsius,
    lost_heartbeats.warm_for,
    lost_heartbeats.too_warm_at
   FROM public.lost_heartbeats;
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
CREATE TABLE public.login_debts (
    debtor uuid NOT NULL,
    paid_until timestamp with time zone NOT NULL,
    name_hash uuid
);
CREATE TABLE public.product_costs (
    product_id text NOT NULL COLLATE pg_catalog."C",
    since timestamp with time zone NOT NULL,
    cost bigint NOT NULL,
    CONSTRAINT product_costs_cost_check CHECK ((cost >= 0))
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
    unsure_from timestamp with time zone DEFAULT '1970-01-01 00:00:00+00'::timestamp with time zone NOT NULL,
    unsure_until timestamp with time zone DEFAULT '1970-01-01 00:00:00+00'::timestamp with time zone NOT NULL,
    removed boolean DEFAULT false NOT NULL,
    complained_at timestamp with time zone DEFAULT '1970-01-01 00:00:00+00'::timestamp with time zone NOT NULL,
    enabled_at timestamp with time zone DEFAULT '1970-01-01 00:00:00+00'::timestamp with time zone NOT NULL,
    mdb_item bigint,
    expires_on date,
    dated_at timestamp with time zone DEFAULT '1970-01-01 00:00:00+00'::timestamp with time zone NOT NULL,
    fresh_at timestamp with time zone DEFAULT '1970-01-01 00:00:00+00'::timestamp with time zone NOT NULL,
    pull_reason text DEFAULT ''::text NOT NULL,
    pull_since timestamp with time zone DEFAULT '1970-01-01 00:00:00+00'::timestamp with time zone NOT NULL,
    CONSTRAINT slots_capacity_check CHECK ((capacity > 0)),
    CONSTRAINT slots_check CHECK (((short >= 0) AND (short <= undispensed))),
    CONSTRAINT slots_held_check CHECK ((held >= 0)),
    CONSTRAINT slots_on_hand_check CHECK ((on_hand >= 0)),
    CONSTRAINT slots_par_check CHECK ((par >= 0)),
    CONSTRAINT slots_safety_level_check CHECK ((safety_level >= 0)),
    CONSTRAINT slots_undispensed_check CHECK ((undispensed >= 0)),
    CONSTRAINT slots_unsafe_is_disabled CHECK (((pull_reason = ''::text) OR (disabled_reason <> ''::text)))
)
WITH (fillfactor='50');
CREATE VIEW public.stock_movements AS
 SELECT l.slot_id,
    l.seq,
    l.kind,
    l.quantity,
    l.delta,
    l.balance,
    l.order_id,
    l.actor,
    l.occurred_at,
    l.created_at,
    s.machine_id,
    s.code AS slot,
    (COALESCE(( SELECT f.product_id
           FROM public.former_products f
          WHERE ((f.slot_id = l.slot_id) AND (f.until > l.occurred_at) AND (NOT ((l.kind = 'restock'::text) AND (f.created_at = l.created_at))))
          ORDER BY f.until
         LIMIT 1), s.product_id) COLLATE "C") AS product_id,
    (COALESCE(( SELECT f.site
           FROM public.former_sites f
          WHERE ((f.machine_id = s.machine_id) AND (f.until > l.occurred_at))
          ORDER BY f.until
         LIMIT 1), ( SELECT m.site
           FROM public.machines m
          WHERE (m.id = s.machine_id)), ''::text) COLLATE "C") AS site
   FROM (public.ledger l
     JOIN public.slots s ON ((s.id = l.slot_id)));
CREATE VIEW public.stock_loss_entries AS
 SELECT x.kind,
    x.ref,
    x.occurred_at,
    x.created_at,
    (x.machine_id COLLATE "C") AS machine_id,
    (x.site COLLATE "C") AS site,
    (x.slot COLLATE "C") AS slot,
    (x.product_id COLLATE "C") AS product_id,
    (x.driver COLLATE "C") AS driver,
    x.units,
    (x.units * c.cost) AS amount
   FROM (( SELECT
                CASE l.kind
                    WHEN 'spoiled'::text THEN 'spoilage'::text
                    ELSE 'test_vend'::text
                END AS kind,
            ((l.slot_id || '/'::text) || l.seq) AS ref,
            LEAST(l.occurred_at, l.created_at) AS occurred_at,
            l.created_at,
            l.machine_id,
            l.site,
            l.slot,
            l.product_id,
                CASE l.kind
                    WHEN 'spoiled'::text THEN l.actor
                    ELSE ''::text
                END AS driver,
                CASE
                    WHEN (l.kind = ANY (ARRAY['spoiled'::text, 'test_vend'::text])) THEN l.quantity
                    ELSE (- l.quantity)
                END AS units
           FROM public.stock_movements l
          WHERE ((l.kind = ANY (ARRAY['spoiled'::text, 'test_vend'::text, 'test_return'::text, 'device_fault'::text, 'unsent'::text])) AND (l.order_id IS NULL))
        UNION ALL
         SELECT 'count_difference'::text,
            ((l.slot_id || '/'::text) || l.seq),
            LEAST(COALESCE(later.occurred_at, l.occurred_at), l.created_at) AS "least",
            l.created_at,
            l.machine_id,
            l.site,
            l.slot,
            l.product_id,
            COALESCE(later.actor, l.actor) AS "coalesce",
            (said.units - l.delta)
           FROM ((public.stock_movements l
             CROSS JOIN LATERAL ( SELECT
                        CASE
                            WHEN (l.kind = ANY (ARRAY['count'::text, 'found_empty'::text, 'count_correction'::text])) THEN (0)::bigint
                            WHEN (l.kind = ANY (ARRAY['restock'::text, 'sale_reversed'::text, 'device_fault'::text, 'unsent'::text, 'test_return'::text, 'moved_out'::text])) THEN l.quantity
                            WHEN (l.kind = ANY (ARRAY['sale'::text, 'cash_sale'::text, 'card_sale'::text, 'spoiled'::text, 'taken_back'::text, 'test_vend'::text, 'moved_in'::text])) THEN (- l.quantity)
                            ELSE NULL::bigint
                        END AS units) said)
             LEFT JOIN LATERAL ( SELECT n.occurred_at,
                    n.actor
                   FROM public.ledger n
                  WHERE ((l.kind <> 'count'::text) AND (n.slot_id = l.slot_id) AND (n.kind = 'count'::text) AND (n.occurred_at >= l.occurred_at) AND (n.seq < l.seq))
                  ORDER BY n.occurred_at
                 LIMIT 1) later ON (true))
          WHERE (((l.kind = ANY (ARRAY['count'::text, 'found_empty'::text, 'count_correction'::text])) OR (abs(l.delta) <> l.quantity)) AND (said.units <> l.delta) AND (( SELECT true
                   FROM public.ledger n
                  WHERE ((n.slot_id = l.slot_id) AND (n.kind = 'restock'::text) AND (n.occurred_at <= l.occurred_at) AND (n.seq < l.seq))
                  ORDER BY n.occurred_at
                 LIMIT 1) OR ( SELECT true
                   FROM public.ledger n
                  WHERE ((n.slot_id = l.slot_id) AND (n.kind = 'count'::text) AND (n.occurred_at <= l.occurred_at) AND (n.seq < l.seq))
                  ORDER BY n.occurred_at
                 LIMIT 1)) AND (NOT ((l.kind = 'count'::text) AND (l.delta = l.balance) AND (EXISTS ( SELECT
                   FROM public.former_products f,
                    public.ledger n
                  WHERE ((f.slot_id = l.slot_id) AND (n.slot_id = l.slot_id) AND (n.seq = (l.seq - 1)) AND ((f.until >= n.created_at) AND (f.until <= l.created_at))))))))
        UNION ALL
         SELECT 'lost_goods'::text,
            (e.id)::text AS id,
            e.at,
            e.at,
            o.machine_id,
            o.site,
            e.slot,
            o.product_id,
            ''::text,
                CASE e.type
                    WHEN 'unit_missing'::text THEN 1
                    ELSE '-1'::integer
                END AS "case"
           FROM (public.order_events e
             CROSS JOIN LATERAL ( SELECT one.machine_id,
                    one.site,
                    COALESCE(( SELECT (line.value ->> 'product'::text)
                           FROM jsonb_array_elements(one.lines) line(value)
                          WHERE ((line.value ->> 'slot'::text) = e.slot)
                         LIMIT 1), '?'::text) AS product_id
                   FROM public.reported_orders one
                  WHERE (one.id = e.order_id)
                 LIMIT 1) o)
          WHERE ((e.type = ANY (ARRAY['unit_missing'::text, 'unit_returned'::text])) AND ((e.type = 'unit_missing'::text) OR (EXISTS ( SELECT
                   FROM public.order_events earlier
                  WHERE ((earlier.order_id = e.order_id) AND (earlier.subject = e.subject) AND (earlier.type = 'unit_missing'::text))
                 OFFSET 0))))) x
     LEFT JOIN LATERAL ( SELECT p.cost
           FROM public.product_costs p
          WHERE ((p.product_id = (x.product_id COLLATE "C")) AND (p.since <= x.occurred_at))
          ORDER BY p.since DESC
         LIMIT 1) c ON (true));
CREATE VIEW public.loss_entries AS
 SELECT stock_loss_entries.kind,
    stock_loss_entries.ref,
    stock_loss_entries.occurred_at,
    stock_loss_entries.created_at,
    stock_loss_entries.machine_id,
    stock_loss_entries.site,
    stock_loss_entries.slot,
    stock_loss_entries.product_id,
    stock_loss_entries.driver,
    stock_loss_entries.units,
    stock_loss_entries.amount
   FROM public.stock_loss_entries
UNION ALL
 SELECT cash_loss_entries.kind,
    cash_loss_entries.ref,
    cash_loss_entries.occurred_at,
    cash_loss_entries.created_at,
    cash_loss_entries.machine_id,
    cash_loss_entries.site,
    cash_loss_entries.slot,
    cash_loss_entries.product_id,
    cash_loss_entries.driver,
    cash_loss_entries.units,
    cash_loss_entries.amount
   FROM public.cash_loss_entries
UNION ALL
 SELECT dispute_loss_entries.kind,
    dispute_loss_entries.ref,
    dispute_loss_entries.occurred_at,
    dispute_loss_entries.created_at,
    dispute_loss_entries.machine_id,
    dispute_loss_entries.site,
    dispute_loss_entries.slot,
    dispute_loss_entries.product_id,
    dispute_loss_entries.driver,
    dispute_loss_entries.units,
    dispute_loss_entries.amount
   FROM public.dispute_loss_entries;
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
    reviewed boolean DEFAULT false NOT NULL,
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
CREATE TABLE public.product_taxes (
    product_id text NOT NULL COLLATE pg_catalog."C",
    since timestamp with time zone NOT NULL,
    rate bigint NOT NULL,
    CONSTRAINT product_taxes_rate_check CHECK (((rate >= 0) AND (rate <= 1000000)))
);
CREATE VIEW public.machine_sale_entries AS
 SELECT 'sale'::text AS kind,
    s.id,
    (0)::bigint AS event_id,
    NULL::uuid AS order_id,
    LEAST(s.occurred_at, s.created_at) AS occurred_at,
    s.created_at,
    (s.machine_id COLLATE "C") AS machine_id,
    (COALESCE(( SELECT f.site
           FROM public.former_sites f
          WHERE ((f.machine_id = s.machine_id) AND (f.until > s.occurred_at))
          ORDER BY f.until
         LIMIT 1), ( SELECT m.site
           FROM public.machines m
          WHERE (m.id = s.machine_id)), ''::text) COLLATE "C") AS site,
    (s.slot_code COLLATE "C") AS slot,
    (s.product_id COLLATE "C") AS product_id,
    (s.tender COLLATE "C") AS tender,
    (s.source COLLATE "C") AS source,
    s.units,
    s.amount,
    COALESCE(t.rate, (0)::bigint) AS tax_rate,
    public.tax_in(s.amount, t.rate) AS tax,
    (s.units * c.cost) AS cost,
    (c.cost IS NOT NULL) AS costed
   FROM ((public.machine_sales s
     LEFT JOIN LATERAL ( SELECT p.cost
           FROM public.product_costs p
          WHERE ((p.product_id = s.product_id) AND (p.since <= LEAST(s.occurred_at, s.created_at)))
          ORDER BY p.since DESC
         LIMIT 1) c ON (true))
     LEFT JOIN LATERAL ( SELECT p.rate
           FROM public.product_taxes p
          WHERE ((p.product_id = s.product_id) AND (p.since <= LEAST(s.occurred_at, s.created_at)))
          ORDER BY p.since DESC
         LIMIT 1) t ON (true));
CREATE TABLE public.sale_sources (
    id bigint NOT NULL,
    machine_id text NOT NULL COLLATE pg_catalog."C",
    tender text NOT NULL COLLATE pg_catalog."C",
    source text NOT NULL COLLATE pg_catalog."C",
    since timestamp with time zone NOT NULL,
    actor text NOT NULL,
    created_at timestamp with time zone DEFAULT clock_timestamp() NOT NULL,
    CONSTRAINT sale_sources_source_check CHECK ((source = ANY (ARRAY['automatic'::text, 'event'::text, 'import'::text, 'dex'::text, 'none'::text]))),
    CONSTRAINT sale_sources_tender_check CHECK ((tender = ANY (ARRAY['cash'::text, 'card'::text])))
);
CREATE TABLE public.sale_spans (
    batch_id uuid NOT NULL,
    machine_id text NOT NULL COLLATE pg_catalog."C",
    tender text NOT NULL COLLATE pg_catalog."C",
    source text NOT NULL COLLATE pg_catalog."C",
    since timestamp with time zone NOT NULL,
    until timestamp with time zone NOT NULL,
    audit_id uuid,
    digest uuid,
    withdrawn_at timestamp with time zone,
    due_at timestamp with time zone,
    CONSTRAINT sale_spans_source_check CHECK ((source = ANY (ARRAY['import'::text, 'dex'::text])))
);
CREATE VIEW public.observed_machines AS
 SELECT m.id
   FROM public.machines m
  WHERE ((m.presence_at IS NULL) AND (NOT m.online) AND ((EXISTS ( SELECT
           FROM public.sale_spans p
          WHERE (p.machine_id = m.id))) OR (EXISTS ( SELECT
           FROM public.dex_audits a
          WHERE (a.machine_id = m.id))) OR (EXISTS ( SELECT
           FROM public.sale_sources c
          WHERE ((c.machine_id = m.id) AND (c.source = ANY (ARRAY['import'::text, 'dex'::text])))))));
ALTER TABLE public.order_events ALTER COLUMN id ADD GENERATED ALWAYS AS IDENTITY (
    SEQUENCE NAME public.order_events_id_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1
);
CREATE VIEW public.order_sale_entries AS
 SELECT 'sale'::text AS kind,
    e.subject AS id,
    e.id AS event_id,
    e.order_id,
    e.at AS occurred_at,
    e.at AS created_at,
    (o.machine_id COLLATE "C") AS machine_id,
    (o.site COLLATE "C") AS site,
    (e.slot COLLATE "C") AS slot,
    (o.product_id COLLATE "C") AS product_id,
    (o.tender COLLATE "C") AS tender,
    ('order'::text COLLATE "C") AS source,
    (1)::bigint AS units,
    e.amount,
    COALESCE(t.rate, (0)::bigint) AS tax_rate,
    public.tax_in(e.amount, t.rate) AS tax,
    c.cost,
    (c.cost IS NOT NULL) AS costed
   FROM (((public.order_events e
     CROSS JOIN LATERAL ( SELECT one.machine_id,
            one.site,
            one.tender,
            (COALESCE(( SELECT (line.value ->> 'product'::text)
                   FROM jsonb_array_elements(one.lines) line(value)
                  WHERE ((line.value ->> 'slot'::text) = e.slot)
                 LIMIT 1), '?'::text) COLLATE "C") AS product_id
           FROM public.reported_orders one
          WHERE (one.id = e.order_id)
         LIMIT 1) o)
     LEFT JOIN LATERAL ( SELECT p.cost
           FROM public.product_costs p
          WHERE ((p.product_id = o.product_id) AND (p.since <= e.at))
          ORDER BY p.since DESC
         LIMIT 1) c ON (true))
     LEFT JOIN LATERAL ( SELECT p.rate
           FROM public.product_taxes p
          WHERE ((p.product_id = o.product_id) AND (p.since <= e.at))
          ORDER BY p.since DESC
         LIMIT 1) t ON (true))
  WHERE (e.type = 'unit_delivered'::text)
UNION ALL
 SELECT 'refund'::text AS kind,
    e.subject AS id,
    e.id AS event_id,
    e.order_id,
    e.at AS occurred_at,
    e.at AS created_at,
    (o.machine_id COLLATE "C") AS machine_id,
    (o.site COLLATE "C") AS site,
    (share.slot COLLATE "C") AS slot,
    (o.product_id COLLATE "C") AS product_id,
    (o.tender COLLATE "C") AS tender,
    ('order'::text COLLATE "C") AS source,
    (0)::bigint AS units,
    (- share.amount) AS amount,
    COALESCE(sold.rate, (0)::bigint) AS tax_rate,
    COALESCE((public.share_of(sold.tax, LEAST(((so_far.amount - share.amount))::numeric, sold.amount), sold.amount) - public.share_of(sold.tax, LEAST((so_far.amount)::numeric, sold.amount), sold.amount)), (0)::bigint) AS tax,
    (0)::bigint AS cost,
    (EXISTS ( SELECT
           FROM public.product_costs p
          WHERE ((p.product_id = o.product_id) AND (p.since <= COALESCE(sold.at, e.at))))) AS costed
   FROM ((((public.order_events e
     CROSS JOIN LATERAL ( SELECT s.slot,
            s.amount
           FROM public.refund_shares(e.order_id, e.id, e.amount) s(slot, amount)) share)
     CROSS JOIN LATERAL ( SELECT s.amount
           FROM public.refund_shares(e.order_id, e.id, ( SELECT (sum(x.amount))::bigint AS sum
                   FROM public.order_events x
                  WHERE ((x.order_id = e.order_id) AND (x.id <= e.id) AND ((x.type = 'written_off'::text) OR ((x.type = 'refund_requested'::text) AND (( SELECT r.cause
                           FROM public.refunds r
                          WHERE (r.id = x.subject)) = 'manual'::text)))))) s(slot, amount)
          WHERE (s.slot = share.slot)) so_far)
     CROSS JOIN LATERAL ( SELECT one.machine_id,
            one.site,
            one.tender,
            (COALESCE(( SELECT (line.value ->> 'product'::text)
                   FROM jsonb_array_elements(one.lines) line(value)
                  WHERE ((line.value ->> 'slot'::text) = share.slot)
                 LIMIT 1), '?'::text) COLLATE "C") AS product_id
           FROM public.reported_orders one
          WHERE (one.id = e.order_id)
         LIMIT 1) o)
     CROSS JOIN LATERAL ( SELECT NULLIF(sum(u.amount), (0)::numeric) AS amount,
            sum(public.tax_in(u.amount, t.rate)) AS tax,
            max(t.rate) AS rate,
            min(u.at) AS at
           FROM (public.order_events u
             LEFT JOIN LATERAL ( SELECT p.rate
                   FROM public.product_taxes p
                  WHERE ((p.product_id = o.product_id) AND (p.since <= u.at))
                  ORDER BY p.since DESC
                 LIMIT 1) t ON (true))
          WHERE ((u.order_id = e.order_id) AND (u.id < e.id) AND (u.type = 'unit_delivered'::text) AND (u.slot = share.slot))) sold)
  WHERE ((share.amount <> 0) AND ((e.type = 'written_off'::text) OR ((e.type = 'refund_requested'::text) AND (( SELECT r.cause
           FROM public.refunds r
          WHERE (r.id = e.subject)) = 'manual'::text))));
CREATE VIEW public.orders_using_vouchers AS
 SELECT o.id,
    o.state
   FROM public.orders o
  WHERE ((o.discount > 0) AND (o.state <> ALL (ARRAY['cancelled'::text, 'expired'::text, 'rejected'::text, 'refunded'::text])) AND ((o.units_open > 0) OR (o.state <> ALL (ARRAY['completed'::text, 'refunding'::text])) OR (EXISTS ( SELECT
           FROM public.dropped_units d
          WHERE ((d.order_id = o.id) AND (d.discount > 0) AND ((d.paid = 0) OR (NOT (EXISTS ( SELECT
                   FROM public.payments p
                  WHERE ((p.id = o.payment_id) AND (p.refunded >= o.amount)))))))))));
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
    parked_at timestamp with time zone,
    queue text DEFAULT ''::text NOT NULL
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
    settled_in text NOT NULL,
    payment_id uuid,
    reference text DEFAULT ''::text NOT NULL
);
CREATE VIEW public.outside_verdicts AS
 SELECT l.subject,
    l.provider,
    l.kind,
    l.copy,
    l.payment_id,
    l.reference,
    p.order_id,
    COALESCE(booked.amount, (0)::bigint) AS ours,
        CASE
            WHEN ((l.kind = 'reversal'::text) OR ((l.kind = 'adjustment'::text) AND (l.gross > 0))) THEN
            CASE
                WHEN ((booked.gone - booked.back) > GREATEST((listed.gone - listed.back), (0)::bigint)) THEN 'missed'::text
                ELSE ''::text
            END
            WHEN (booked.gone < (listed.gone - listed.back)) THEN
            CASE l.kind
                WHEN 'refund'::text THEN 'missed'::text
                ELSE 'adjustment'::text
            END
            WHEN ((booked.amount <> l.amount) AND (l.currency = p.paid_currency)) THEN 'amount'::text
            ELSE ''::text
        END AS cause
   FROM (((public.statement_lines l
     JOIN public.payments p ON ((p.id = l.payment_id)))
     CROSS JOIN LATERAL ( SELECT count(*) FILTER (WHERE (r.cause <> 'reinstated'::text)) AS gone,
            count(*) FILTER (WHERE (r.cause = 'reinstated'::text)) AS back,
            max((r.amount + r.covered)) AS amount
           FROM public.refunds r
          WHERE ((r.order_id = p.order_id) AND (r.payment_id = p.id) AND (r.cause = ANY (ARRAY['reinstated'::text,
                CASE l.kind
                    WHEN 'adjustment'::text THEN 'dispute'::text
                    ELSE 'provider'::text
                END])) AND
                CASE l.reference
                    WHEN ''::text THEN (abs((r.amount + r.covered)) = l.amount)
                    ELSE (r.reference = l.reference)
                END)) booked)
     CROSS JOIN LATERAL ( SELECT count(DISTINCT same.subject) FILTER (WHERE ((same.kind = 'refund'::text) OR ((same.kind = 'adjustment'::text) AND (same.gross <= 0)))) AS gone,
            count(DISTINCT same.subject) FILTER (WHERE ((same.kind = 'reversal'::text) OR ((same.kind = 'adjustment'::text) AND (same.gross > 0)))) AS back
           FROM public.statement_lines same
          WHERE ((same.payment_id = p.id) AND ((same.kind = 'adjustment'::text) = (l.kind = 'adjustment'::text)) AND
                CASE l.reference
                    WHEN ''::text THEN (same.amount = l.amount)
                    ELSE (same.reference = l.reference)
                END)) listed)
  WHERE (l.payment_id IS NOT NULL);
CREATE TABLE public.payout_lines (
    provider text NOT NULL COLLATE pg_catalog."C",
    transaction text NOT NULL COLLATE pg_catalog."C",
    role text NOT NULL COLLATE pg_catalog."C",
    payout text NOT NULL COLLATE pg_catalog."C",
    at timestamp with time zone NOT NULL,
    gross bigint NOT NULL,
    fee bigint NOT NULL,
    currency text NOT NULL,
    statements integer[] NOT NULL
);
CREATE TABLE public.payouts (
    id uuid DEFAULT gen_random_uuid() NOT NULL,
    provider text NOT NULL COLLATE pg_catalog."C",
    number text NOT NULL COLLATE pg_catalog."C",
    at timestamp with time zone NOT NULL,
    currency text NOT NULL,
    amount bigint NOT NULL,
    failed boolean NOT NULL,
    lines bigint NOT NULL,
    gross bigint NOT NULL,
    fees bigint NOT NULL,
    whole boolean NOT NULL,
    fetched_lines bigint,
    fetched_gross bigint,
    fetched_fees bigint,
    tried_at timestamp with time zone,
    error text DEFAULT ''::text NOT NULL,
    created_at timestamp with time zone DEFAULT now() NOT NULL
);
CREATE VIEW public.payout_verdicts AS
 SELECT p.id,
    p.provider,
    p.number,
    p.at,
    p.currency,
    p.amount,
    p.lines,
    p.gross,
    p.fees,
        CASE
            WHEN p.failed THEN 'failed'::text
            WHEN (p.lines = 0) THEN 'unitemized'::text
            WHEN ((p.gross - p.fees) = p.amount) THEN 'matched'::text
            WHEN (((p.gross - p.fees) < p.amount) AND (NOT p.whole)) THEN 'incomplete'::text
            ELSE 'differs'::text
        END AS state
   FROM ( SELECT payouts.id,
            payouts.provider,
            payouts.number,
            payouts.at,
            payouts.currency,
            payouts.amount,
            payouts.failed,
            (payouts.whole OR (payouts.fetched_lines IS NOT NULL)) AS whole,
            COALESCE(payouts.fetched_lines, payouts.lines) AS lines,
            COALESCE(payouts.fetched_gross, payouts.gross) AS gross,
            COALESCE(payouts.fetched_fees, payouts.fees) AS fees
           FROM public.payouts) p;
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
CREATE TABLE public.product_pictures (
    product_id text NOT NULL,
    name text NOT NULL,
    jpeg bytea NOT NULL
);
CREATE TABLE public.products (
    id text NOT NULL COLLATE pg_catalog."C",
    name text NOT NULL,
    created_at timestamp with time zone DEFAULT now() NOT NULL,
    removed boolean DEFAULT false NOT NULL,
    category text DEFAULT ''::text NOT NULL,
    perishable boolean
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
    CONSTRAINT promotion_uses_quantity_check CHECK ((quantity > 0))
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
    percent_off bigint DEFAULT 0 NOT NULL,
    usual_over_cap boolean DEFAULT false NOT NULL,
    total bigint DEFAULT 0 NOT NULL,
    units_taken bigint DEFAULT 0 NOT NULL,
    days bigint DEFAULT 0 NOT NULL,
    opens bigint DEFAULT 0 NOT NULL,
    closes bigint DEFAULT 0 NOT NULL,
    CONSTRAINT promotions_cap_check CHECK ((cap >= 0)),
    CONSTRAINT promotions_check CHECK ((ends_at >= starts_at))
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
CREATE TABLE public.redemptions (
    order_id uuid NOT NULL,
    code text NOT NULL,
    campaign_id uuid,
    discount bigint NOT NULL,
    slots text[] NOT NULL
);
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
CREATE UNLOGGED TABLE public.replicas (
    id uuid NOT NULL,
    seen_at timestamp with time zone DEFAULT now() NOT NULL,
    generation integer DEFAULT 1 NOT NULL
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
CREATE TABLE public.revocations (
    id text NOT NULL COLLATE pg_catalog."C"
);
CREATE VIEW public.sale_entries AS
 SELECT order_sale_entries.kind,
    order_sale_entries.id,
    order_sale_entries.event_id,
    order_sale_entries.order_id,
    order_sale_entries.occurred_at,
    order_sale_entries.created_at,
    order_sale_entries.machine_id,
    order_sale_entries.site,
    order_sale_entries.slot,
    order_sale_entries.product_id,
    order_sale_entries.tender,
    order_sale_entries.source,
    order_sale_entries.units,
    order_sale_entries.amount,
    order_sale_entries.tax_rate,
    order_sale_entries.tax,
    order_sale_entries.cost,
    order_sale_entries.costed
   FROM public.order_sale_entries
UNION ALL
 SELECT machine_sale_entries.kind,
    machine_sale_entries.id,
    machine_sale_entries.event_id,
    machine_sale_entries.order_id,
    machine_sale_entries.occurred_at,
    machine_sale_entries.created_at,
    machine_sale_entries.machine_id,
    machine_sale_entries.site,
    machine_sale_entries.slot,
    machine_sale_entries.product_id,
    machine_sale_entries.tender,
    machine_sale_entries.source,
    machine_sale_entries.units,
    machine_sale_entries.amount,
    machine_sale_entries.tax_rate,
    machine_sale_entries.tax,
    machine_sale_entries.cost,
    machine_sale_entries.costed
   FROM public.machine_sale_entries;
ALTER TABLE public.sale_sources ALTER COLUMN id ADD GENERATED ALWAYS AS IDENTITY (
    SEQUENCE NAME public.sale_sources_id_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1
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
    tender text NOT NULL COLLATE pg_catalog."C",
    lost bigint DEFAULT 0 NOT NULL,
    lost_amount bigint DEFAULT 0 NOT NULL,
    tax bigint DEFAULT 0 NOT NULL,
    cost bigint DEFAULT 0 NOT NULL,
    costed bigint DEFAULT 0 NOT NULL,
    margin bigint DEFAULT 0 NOT NULL
)
WITH (fillfactor='90');
CREATE TABLE public.sales_by_minute (
    minute timestamp with time zone NOT NULL,
    units bigint NOT NULL,
    revenue bigint NOT NULL
);
CREATE TABLE public.sales_import_products (
    import_id uuid NOT NULL,
    product_id text NOT NULL COLLATE pg_catalog."C",
    created boolean NOT NULL
);
CREATE TABLE public.sales_import_rows (
    import_id uuid NOT NULL,
    n bigint NOT NULL,
    key uuid NOT NULL,
    machine_id text NOT NULL,
    slot_code text NOT NULL,
    product_id text NOT NULL,
    tender text NOT NULL,
    quantity bigint NOT NULL,
    amount bigint NOT NULL,
    at timestamp with time zone NOT NULL,
    until timestamp with time zone NOT NULL
);
CREATE TABLE public.sales_import_spans (
    import_id uuid NOT NULL,
    label text NOT NULL COLLATE pg_catalog."C",
    machine_id text NOT NULL COLLATE pg_catalog."C",
    tender text NOT NULL COLLATE pg_catalog."C",
    first_at timestamp with time zone NOT NULL,
    last_at timestamp with time zone NOT NULL
);
CREATE TABLE public.sales_imports (
    id uuid NOT NULL,
    file_name text NOT NULL,
    file_digest uuid NOT NULL,
    keys_digest uuid NOT NULL,
    key_style text NOT NULL,
    headings text[] NOT NULL,
    choices jsonb NOT NULL,
    first_at timestamp with time zone NOT NULL,
    last_at timestamp with time zone NOT NULL,
    sales bigint NOT NULL,
    amount bigint NOT NULL,
    booked bigint DEFAULT 0 NOT NULL,
    booked_amount bigint DEFAULT 0 NOT NULL,
    finished boolean DEFAULT false NOT NULL,
    actor text NOT NULL,
    created_at timestamp with time zone DEFAULT clock_timestamp() NOT NULL,
    taken_back_at timestamp with time zone,
    taken_back_by text DEFAULT ''::text NOT NULL
);
CREATE TABLE public.sales_progress (
    singleton boolean DEFAULT true NOT NULL,
    time_zone text DEFAULT ''::text NOT NULL,
    counted_to timestamp with time zone DEFAULT '1970-01-01 00:00:00+00'::timestamp with time zone NOT NULL,
    surveyed_at timestamp with time zone DEFAULT '1970-01-01 00:00:00+00'::timestamp with time zone NOT NULL,
    CONSTRAINT sales_progress_singleton_check CHECK (singleton)
);
CREATE TABLE public.sales_recounts (
    at timestamp with time zone NOT NULL,
    tender text NOT NULL COLLATE pg_catalog."C"
);
CREATE TABLE public.selections (
    id bigint NOT NULL,
    machine_id text NOT NULL COLLATE pg_catalog."C",
    board timestamp with time zone NOT NULL,
    event_id bytea NOT NULL,
    token text NOT NULL,
    slot_code text NOT NULL COLLATE pg_catalog."C",
    item bigint,
    reported_at timestamp with time zone,
    created_at timestamp with time zone DEFAULT statement_timestamp() NOT NULL,
    wanted_until timestamp with time zone,
    ended boolean DEFAULT false NOT NULL,
    deselect_id bytea,
    pending boolean NOT NULL,
    refusal text DEFAULT ''::text NOT NULL,
    order_id uuid,
    amount bigint DEFAULT 0 NOT NULL,
    expires_at timestamp with time zone
);
ALTER TABLE public.selections ALTER COLUMN id ADD GENERATED ALWAYS AS IDENTITY (
    SEQUENCE NAME public.selections_id_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1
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
CREATE TABLE public.site_commissions (
    site text NOT NULL COLLATE pg_catalog."C",
    month text NOT NULL COLLATE pg_catalog."C",
    rate bigint NOT NULL,
    with_tax boolean NOT NULL,
    fixed bigint NOT NULL,
    CONSTRAINT site_commissions_check CHECK (((rate = 0) OR (fixed = 0))),
    CONSTRAINT site_commissions_fixed_check CHECK ((fixed >= 0)),
    CONSTRAINT site_commissions_month_check CHECK ((month ~ '^\d{4}-\d\d$'::text)),
    CONSTRAINT site_commissions_rate_check CHECK (((rate >= 0) AND (rate <= 1000000)))
);
CREATE TABLE public.sites (
    name text NOT NULL COLLATE pg_catalog."C",
    contact text DEFAULT ''::text NOT NULL,
    email text DEFAULT ''::text NOT NULL,
    phone text DEFAULT ''::text NOT NULL,
    address text DEFAULT ''::text NOT NULL
);
ALTER TABLE public.slots ALTER COLUMN id ADD GENERATED ALWAYS AS IDENTITY (
    SEQUENCE NAME public.slots_id_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1
);
CREATE VIEW public.standing_sales AS
 SELECT s.id,
    COALESCE(s.first_id, s.id) AS sale_id,
    s.machine_id,
    s.slot_code,
    s.product_id,
    s.tender,
    s.source,
    s.amount,
    s.counter,
    s.event_key,
    s.batch_id,
    s.command_id,
    s.occurred_at,
    COALESCE(s.earliest_at, s.occurred_at) AS earliest_at,
    COALESCE(s.latest_at, s.occurred_at) AS latest_at,
    (s.effect = 1) AS booked
   FROM public.cash_sales s
  WHERE ((NOT s.withdrawn) AND (NOT (EXISTS ( SELECT
           FROM public.cash_sales later
          WHERE (later.corrects = s.id)))));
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
    COALESCE(o.order_id, p.order_id, r.order_id) AS order_id,
    COALESCE(o.ours, p.paid, r.amount, (0)::bigint) AS ours,
        CASE
            WHEN (l.kind = 'fee'::text) THEN ''::text
            WHEN ((o.cause IS NULL) AND (l.kind = 'adjustment'::text)) THEN 'adjustment'::text
            WHEN ((o.cause IS NULL) AND (p.id IS NULL) AND (r.id IS NULL)) THEN 'unknown'::text
            WHEN ((l.copy > 1) AND (l.copy > ( SELECT min(same.copy) AS min
               FROM public.statement_lines same
              WHERE ((same.subject = l.subject) AND (same.provider = l.provider) AND (same.kind = l.kind))))) THEN 'duplicate'::text
            WHEN (o.cause IS NOT NULL) THEN o.cause
            WHEN (p.state <> 'captured'::text) THEN 'missed'::text
            WHEN (l.kind = 'payment'::text) THEN
            CASE
                WHEN ((l.amount <> p.paid) OR (l.currency <> p.paid_currency)) THEN 'amount'::text
                ELSE ''::text
            END
            WHEN (r.via_provider AND (r.attempt = COALESCE(later.attempt, (1)::bigint))) THEN
            CASE
                WHEN ((l.amount <> r.amount) OR (l.currency <> r.currency)) THEN 'amount'::text
                WHEN (l.kind = 'reversal'::text) THEN 'missed'::text
                ELSE ''::text
            END
            WHEN ((l.currency <> r.currency) OR (l.amount < r.amount) OR (l.amount > (r.amount + GREATEST(r.covered, (0)::bigint)))) THEN 'amount'::text
            WHEN l.final THEN 'refund_failed'::text
            ELSE ''::text
        END AS cause
   FROM ((((public.statement_lines l
     LEFT JOIN public.outside_verdicts o ON (((o.subject = l.subject) AND (o.provider = l.provider) AND (o.kind = l.kind) AND (o.copy = l.copy))))
     LEFT JOIN public.payments p ON (((l.kind = 'payment'::text) AND (p.id = l.subject) AND (p.provider = l.provider))))
     LEFT JOIN public.refund_attempts later ON ((later.number = l.subject)))
     LEFT JOIN ( SELECT refunds.id,
            refunds.order_id,
            refunds.amount,
            refunds.covered,
            refunds.attempt,
            paid.provider,
            paid.paid_currency AS currency,
            ((refunds.state <> 'failed'::text) AND (refunds.amount > 0) AND (refunds.settled_by = ''::text)) AS via_provider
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
CREATE TABLE public.unknown_items (
    machine_id text NOT NULL COLLATE pg_catalog."C",
    item bigint NOT NULL,
    last_at timestamp with time zone DEFAULT statement_timestamp() NOT NULL
);
CREATE VIEW public.unmapped_items AS
 SELECT u.machine_id,
    u.item,
    u.last_at
   FROM public.unknown_items u
  WHERE ((u.last_at > (now() - '7 days'::interval)) AND (NOT (EXISTS ( SELECT
           FROM public.slots s
          WHERE ((s.machine_id = u.machine_id) AND (s.mdb_item = u.item))))));
CREATE VIEW public.unresponsive_machines AS
 SELECT machines.id AS machine_id,
    'no_answer'::text AS cause,
    machines.unanswered_at AS since
   FROM public.machines
  WHERE ((machines.unanswered_at IS NOT NULL) AND machines.online)
UNION ALL
 SELECT h.machine_id,
    'no_heartbeat'::text AS cause,
    h.heard_at AS since
   FROM public.latest_heartbeats h,
    LATERAL ( SELECT machines.online,
            machines.presence_at,
            machines.unanswered_at,
            machines.board_swapped_at
           FROM public.machines
          WHERE (machines.id = h.machine_id)
         LIMIT 1) m
  WHERE (((h.listened + ((((3 * h.every_seconds) + 15))::double precision * '00:00:01'::interval)) < ( SELECT listening.total
           FROM public.listening
          WHERE listening.singleton)) AND (NOT h.excused) AND m.online AND (m.unanswered_at IS NULL) AND (h.heard_at > COALESCE(m.board_swapped_at, '1970-01-01 00:00:00+00'::timestamp with time zone)) AND ((m.presence_at + (((h.every_seconds + 15))::double precision * '00:00:01'::interval)) < now()));
CREATE TABLE public.users (
    id uuid NOT NULL,
    name text NOT NULL COLLATE pg_catalog."C",
    role text NOT NULL,
    password_hash text DEFAULT ''::text NOT NULL,
    disabled boolean DEFAULT false NOT NULL,
    created_at timestamp with time zone DEFAULT now() NOT NULL,
    logged_in_at timestamp with time zone,
    unconfirmed boolean DEFAULT false NOT NULL,
    revision text DEFAULT ''::text NOT NULL,
    routes text[] DEFAULT '{}'::text[] NOT NULL,
    sites text[] DEFAULT '{}'::text[] NOT NULL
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
    campaign_id uuid,
    buyer text DEFAULT ''::text NOT NULL COLLATE pg_catalog."C",
    address text DEFAULT ''::text NOT NULL COLLATE pg_catalog."C",
    CONSTRAINT vouchers_amount_check CHECK ((amount > 0))
);
CREATE TABLE public.webhooks (
    id uuid NOT NULL,
    url text NOT NULL,
    client text NOT NULL,
    families text[] NOT NULL,
    secret text NOT NULL,
    created_at timestamp with time zone DEFAULT now() NOT NULL,
    failing_since timestamp with time zone,
    failure text DEFAULT ''::text NOT NULL,
    last_call_at timestamp with time zone,
    last_type text DEFAULT ''::text NOT NULL,
    last_status bigint DEFAULT 0 NOT NULL,
    last_failure text DEFAULT ''::text NOT NULL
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
    detail_message jsonb,
    last_repair_message jsonb,
    detail_key text,
    offer_message jsonb,
    repair_requested_by text DEFAULT ''::text NOT NULL,
    repaired_by text DEFAULT ''::text NOT NULL,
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
CREATE TABLE reconcile.shared_tasks (
    finding_id uuid NOT NULL,
    task_id uuid NOT NULL,
    units bigint NOT NULL,
    amount bigint NOT NULL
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
    outcome_message jsonb,
    CONSTRAINT tasks_kind_check CHECK ((kind = ANY (ARRAY['close'::text, 'compensate'::text]))),
    CONSTRAINT tasks_state_check CHECK ((state = ANY (ARRAY['pending'::text, 'review'::text, 'running'::text, 'done'::text, 'failed'::text])))
);
INSERT INTO public.api_keys VALUES
	('546a787d-4f5e-78e5-768a-efccac18bfed', 'app', 'app', '\xaaf7cfeda4bcb6a5b36111b26397c17ac8274f570123f26a1860b9ed145f6b92', '2027-01-01 02:01:27.05895+00', NULL, false, '{}', '{}');
INSERT INTO public.books_progress VALUES
	(true, '1970-01-01 00:00:00+00', NULL, '', '1970-01-01 00:00:00+00');
INSERT INTO public.cash_bag_corrections VALUES
	('c2057146-ded6-75c0-e854-ba53e2df30d1', '2927cbcb-6913-2eb7-cf06-262a20bc44be', 'a1f31a6c-5b77-6627-88b6-70f312239d0a', '2027-01-01 02:01:26.174557+00', 300, NULL, 0, '', false, 'a slip', 'bootstrap', '2027-01-01 02:01:26.179849+00');
INSERT INTO public.cash_bags VALUES
	('a1f31a6c-5b77-6627-88b6-70f312239d0a', '7f93f0f8-dee4-1715-2207-91e4f0d298a6', 't1', '2027-01-01 02:01:26.174557+00', 350, NULL, 0, '', false, 'bootstrap', '2027-01-01 02:01:26.174341+00', NULL, 1, 350, 350, '2027-01-01 02:01:26.179373+00');
INSERT INTO public.cash_sales VALUES
	('4394f7a0-3c90-3070-2c2d-60b7e35ada30', 't1', '01', 350, 1, '2027-01-01 02:01:26.149951+00', '2027-01-01 02:01:26.154473+00', NULL, 'coins', '87946ac4-d9b7-6fa9-2bbc-af293690b03b', '1970-01-01 00:00:00+00', false, 0, 'cash', 'event', 'cola', NULL, NULL, NULL, 1, NULL, NULL, false, NULL, NULL);
INSERT INTO public.changes OVERRIDING SYSTEM VALUE VALUES
	(1, '2027-01-01 02:01:23.251862+00', 'bootstrap', 'patch-settings', '/settings', '{"limits_enabled":false}', true, '', '[{"name": "limits_enabled", "after": false, "before": true}]'),
	(2, '2027-01-01 02:01:23.261617+00', 'bootstrap', 'put-product', '/products/cola', '{"name":"Cola"}', true, 'Cola (cola)', '[{"name": "id", "after": "cola"}, {"name": "name", "after": "Cola"}]'),
	(3, '2027-01-01 02:01:23.267766+00', 'bootstrap', 'put-machine', '/machines/m1', '{"name":"Machine","site":"","route":"","test":false}', true, 'Machine (m1)', '[{"name": "name", "after": "Machine"}, {"name": "test", "after": false}]'),
	(4, '2027-01-01 02:01:23.274448+00', 'bootstrap', 'put-machine', '/machines/m2', '{"name":"Machine","site":"","route":"","test":false}', true, 'Machine (m2)', '[{"name": "name", "after": "Machine"}, {"name": "test", "after": false}]'),
	(5, '2027-01-01 02:01:23.278387+00', 'bootstrap', 'put-machine', '/machines/m3', '{"name":"Machine","site":"","route":"","test":false}', true, 'Machine (m3)', '[{"name": "name", "after": "Machine"}, {"name": "test", "after": false}]'),
	(6, '2027-01-01 02:01:23.926039+00', 'bootstrap', 'put-machine', '/machines/m1', '{"name":"大堂 Lobby","site":"O''Hare","route":"north","test":false}', true, '大堂 Lobby (m1)', '[{"name": "name", "after": "大堂 Lobby", "before": "Machine"}, {"name": "route", "after": "north"}, {"name": "site", "after": "O''Hare"}]'),
	(7, '2027-01-01 02:01:23.934313+00', 'bootstrap', 'put-slot', '/machines/m1/slots/A1', '{"product":"cola","price":350,"capacity":100}', true, 'm1/A1', '[{"name": "capacity", "after": 100}, {"name": "price", "after": 350}, {"name": "product", "after": "cola"}]'),
	(8, '2027-01-01 02:01:23.954632+00', 'bootstrap', 'restock-slot', '/machines/m1/slots/A1/restocks', '{"quantity":20}', true, '', 'null'),
	(9, '2027-01-01 02:01:23.964518+00', 'bootstrap', 'put-slot', '/machines/m2/slots/010', '{"product":"cola","price":350,"capacity":100}', true, 'm2/010', '[{"name": "capacity", "after": 100}, {"name": "price", "after": 350}, {"name": "product", "after": "cola"}]'),
	(10, '2027-01-01 02:01:23.975314+00', 'bootstrap', 'restock-slot', '/machines/m2/slots/010/restocks', '{"quantity":1}', true, '', 'null'),
	(11, '2027-01-01 02:01:23.982604+00', 'bootstrap', 'put-slot', '/machines/m3/slots/A1', '{"product":"cola","price":350,"capacity":100}', true, 'm3/A1', '[{"name": "capacity", "after": 100}, {"name": "price", "after": 350}, {"name": "product", "after": "cola"}]'),
	(12, '2027-01-01 02:01:23.992975+00', 'bootstrap', 'restock-slot', '/machines/m3/slots/A1/restocks', '{"quantity":5}', true, '', 'null'),
	(13, '2027-01-01 02:01:24.00147+00', 'bootstrap', 'add-webhook', '/webhooks', '{"url":"http://127.0.0.1:45709/…","events":["backorder"]}', true, '127.0.0.1:45709 (180ed72d)', '[{"name": "events", "after": ["backorder"]}, {"name": "url", "after": "http://127.0.0.1:45709/…"}]'),
	(14, '2027-01-01 02:01:24.095198+00', 'bootstrap', 'refund-order', '/orders/52a0489e25f05e88abeedadd090ac269/refunds', '{"amount":50,"reason":"flat"}', true, '', 'null'),
	(15, '2027-01-01 02:01:24.309334+00', 'bootstrap', 'count-slot', '/machines/m2/slots/010/counts', '{"quantity":0}', true, '', 'null'),
	(16, '2027-01-01 02:01:26.059074+00', 'bootstrap', 'create-promotion', '/promotions', '{"name":"Happy \u003chour\u003e","price":200,"cap_per_buyer":2,"starts_at":"2027-01-01T02:01:26.058472456Z","ends_at":"2027-01-01T03:01:26.058472456Z","product":"cola","machines":["m3"]}', true, '', 'null'),
	(17, '2027-01-01 02:01:26.090606+00', 'bootstrap', 'refill-machine', '/machines/m1/refills', '{"lines":[{"slot":"A1","found":15,"added":6,"spoiled":1}]}', true, 'm1', 'null'),
	(18, '2027-01-01 02:01:26.097161+00', 'bootstrap', 'start-test-vend', '/machines/m1/slots/A1/test-vends', '{"put_back":true}', true, '', 'null'),
	(19, '2027-01-01 02:01:26.117711+00', 'bootstrap', 'move-machine', '/machines/m1/move', '{"site":"Gym"}', true, '大堂 Lobby (m1)', '[{"name": "site", "after": "Gym", "before": "O''Hare"}]'),
	(20, '2027-01-01 02:01:26.120989+00', 'bootstrap', 'put-machine', '/machines/t1', '{"name":"Bare","site":"","route":"","test":false}', true, 'Bare (t1)', '[{"name": "name", "after": "Bare"}, {"name": "test", "after": false}]'),
	(21, '2027-01-01 02:01:26.12811+00', 'bootstrap', 'put-slot', '/machines/t1/slots/01', '{"product":"cola","price":350,"capacity":100}', true, 't1/01', '[{"name": "capacity", "after": 100}, {"name": "price", "after": 350}, {"name": "product", "after": "cola"}]'),
	(22, '2027-01-01 02:01:26.13435+00', 'bootstrap', 'restock-slot', '/machines/t1/slots/01/restocks', '{"quantity":9}', true, '', 'null'),
	(23, '2027-01-01 02:01:26.141179+00', 'bootstrap', 'upload-audit', '/machines/t1/audits?read_at=2027-01-01T00%3A01%3A26Z', '', true, '', 'null'),
	(24, '2027-01-01 02:01:26.173582+00', 'bootstrap', 'collect-cash', '/machines/t1/cash-bags', '{"counted":300,"taken_at":"0001-01-01T00:00:00Z"}', true, '', 'null'),
	(25, '2027-01-01 02:01:26.17898+00', 'bootstrap', 'correct-cash-bag', '/cash-bags/a1f31a6c5b77662788b670f312239d0a/corrections', '{"reason":"a slip","counted":350}', true, '', 'null'),
	(26, '2027-01-01 02:01:27.013664+00', 'bootstrap', 'put-temperature-limit', '/machines/t1/temperature-limit', '{"celsius":8}', true, 'Bare (t1)', '[{"name": "celsius", "after": 8}]'),
	(27, '2027-01-01 02:01:27.016993+00', 'bootstrap', 'upload-statement', '/statements/wechat', '', true, '', 'null'),
	(28, '2027-01-01 02:01:27.058504+00', 'bootstrap', 'issue-key', '/keys', '{"client":"app","role":"app"}', true, 'app (546a787d)', '[{"name": "client", "after": "app"}, {"name": "role", "after": "app"}]'),
	(29, '2027-01-01 02:01:27.065738+00', 'bootstrap', 'add-user', '/users', '{"name":"ada@example.org","role":"operator"}', true, 'ada@example.org', '[{"name": "role", "after": "operator"}]'),
	(30, '2027-01-01 02:01:27.070724+00', 'user:ada@example.org', 'set-password', '/welcome', '', true, 'ada@example.org', 'null'),
	(31, '2027-01-01 02:01:32.529149+00', 'bootstrap', 'start-full-pass', '/reconciliation/full-pass', '', true, '', 'null');
INSERT INTO public.commands OVERRIDING SYSTEM VALUE VALUES
	('e336e986-1a07-daaa-f90d-3a13997ebb0f', 1, '52a0489e-25f0-5e88-abee-dadd090ac269', 'm1', 'A1', 'succeeded', '', '2027-01-01 02:01:24.04816+00', '2027-01-01 03:01:24.050337+00', '2027-01-01 02:01:24.050337+00', '2027-01-01 03:00:54.050337+00', '2027-01-01 02:01:29.050337+00', '2027-01-01 02:01:24.070602+00', '', '', false, false, NULL, NULL),
	('a61e2960-b5f6-152a-542d-6865ba2b362a', 2, '55704e6a-91f7-385d-3379-06ea6deee40d', 'm1', 'A1', 'succeeded', '', '2027-01-01 02:01:24.143275+00', '2027-01-01 03:01:24.143435+00', '2027-01-01 02:01:24.143435+00', '2027-01-01 03:00:54.143435+00', '2027-01-01 02:01:29.143435+00', '2027-01-01 02:01:24.149368+00', '', '', false, false, NULL, NULL),
	('a5cc4974-8b3e-335e-5f7f-94247aaad69e', 3, '55704e6a-91f7-385d-3379-06ea6deee40d', 'm1', 'A1', 'failed', 'jam', '2027-01-01 02:01:24.143275+00', '2027-01-01 03:01:24.150066+00', '2027-01-01 02:01:24.150066+00', '2027-01-01 03:00:54.150066+00', '2027-01-01 02:01:29.150066+00', '2027-01-01 02:01:24.153783+00', '', '', false, false, NULL, NULL),
	('1a9acf63-38cb-e96a-5d45-58de49c5cbb0', 4, '634f29f2-c165-6f5b-0308-eccf59b16d3b', 'm1', 'A1', 'unknown', '', '2027-01-01 02:01:24.172039+00', '2027-01-01 03:01:24.172157+00', '2027-01-01 02:01:24.172157+00', '2027-01-01 03:00:54.172157+00', '2027-01-01 02:01:29.172157+00', '2027-01-01 02:01:24.174845+00', '', '', false, false, NULL, NULL),
	('27f21f80-e6df-641f-81e4-c910e679e206', 5, '91ae63f5-512e-cf90-5a15-4e5998a19064', 'm2', '010', 'withdrawn', 'shortage', '2027-01-01 02:01:24.300945+00', '2126-12-08 02:01:24.300945+00', NULL, NULL, NULL, '2027-01-01 02:01:25.258917+00', '10112688', 'shortage', false, false, NULL, NULL),
	('29021f71-86cc-8fa5-42aa-7b69e1380aa5', 6, '01527f01-2596-35bc-9f2a-0c45a7f7b48c', 'm3', 'A1', 'succeeded', '', '2027-01-01 02:01:26.080041+00', '2027-01-01 03:01:26.080202+00', '2027-01-01 02:01:26.080202+00', '2027-01-01 03:00:56.080202+00', '2027-01-01 02:01:31.080202+00', '2027-01-01 02:01:26.083484+00', '', '', false, false, NULL, NULL),
	('a4aee27e-5af7-5d4e-81c9-0cc63236ef3f', 7, NULL, 'm1', 'A1', 'succeeded', '', '2027-01-01 02:01:26.100535+00', '2027-01-01 03:01:26.101034+00', '2027-01-01 02:01:26.101034+00', '2027-01-01 03:00:56.101034+00', '2027-01-01 02:01:31.101034+00', '2027-01-01 02:01:26.104651+00', '', '', false, false, NULL, NULL),
	('a4ffd820-6a04-322c-ad8b-71f4f2637c8c', 8, '687c0566-3c48-3426-6148-20227069db9b', 'm1', 'A1', 'succeeded', '', '2027-01-01 02:01:27.077022+00', '2027-01-01 03:01:27.077583+00', '2027-01-01 02:01:27.077583+00', '2027-01-01 03:00:57.077583+00', '2027-01-01 02:01:32.077583+00', '2027-01-01 02:01:27.088026+00', '', '', false, false, NULL, NULL),
	('8ebf835d-4814-9472-a810-a3900cd2260d', 9, '54bbc3c3-0b4a-621b-cf1d-39ae3b2f6fd3', 'm1', 'A1', 'waiting', '', '2027-01-01 02:01:27.136545+00', '2126-12-08 02:01:27.136545+00', NULL, NULL, NULL, NULL, '83750030', '', false, false, NULL, NULL);
INSERT INTO public.deployment VALUES
	(true, '3c1f7194-63bc-d818-cee2-1d011c8516de', '\x54334f4d56444a494633374554585a48374d52544f44494e4654', 'CNY');
INSERT INTO public.dex_audits VALUES
	('d836f04b-91c3-dbe0-99c9-ad20c0e2ce2e', 't1', '2027-01-01 00:01:26+00', 'given', '00:00:00', '2027-01-01 02:01:26.143834+00', 'bootstrap', 'T1', '', NULL, true, 'CNY', 0, 0, '[{"code": "no_checksum"}]', NULL, 'first', 'not_compared', '2027-01-01 02:01:27.002275+00', NULL, '{"slots": [{"paid": {"count": 0, "value": 0}, "slot": "01", "price": 350}, {"paid": {"count": 0, "value": 0}, "slot": "02", "price": 350}], "serial": "T1", "totals": {"paid": {"count": 0, "value": 0}}, "cash_in": {}, "complete": true, "currency": "CNY", "decimals": 2, "warnings": null, "since_reset": {}}');
INSERT INTO public.dex_files VALUES
	('d836f04b-91c3-dbe0-99c9-ad20c0e2ce2e', 'd836f04b-91c3-dbe0-99c9-ad20c0e2ce2e', '\x4458532a564c502a56412a56302f362a310d0a53542a3030312a303030310d0a4944312a54310d0a4944342a322a3135360d0a5641312a302a300d0a0d0a5041312a30312a3335300d0a5041322a302a300d0a5041312a30322a3335300d0a5041322a302a300d0a53452a392a303030310d0a4458452a312a310d0a', '2027-01-01 02:01:26.141535+00');
INSERT INTO public.former_sites VALUES
	('m1', '2027-01-01 02:01:23.93046+00', ''),
	('m1', '2027-01-01 02:01:26.11961+00', 'O''Hare');
INSERT INTO public.going_live VALUES
	(true, '{}', NULL, false, false);
INSERT INTO public.goose_db_version VALUES
	(1, 0, true, '2027-01-01 02:01:22.537561'),
	(2, 1, true, '2027-01-01 02:01:22.54855'),
	(3, 2, true, '2027-01-01 02:01:22.561131'),
	(4, 3, true, '2027-01-01 02:01:22.567229'),
	(5, 4, true, '2027-01-01 02:01:22.583403'),
	(6, 5, true, '2027-01-01 02:01:22.590222'),
	(7, 6, true, '2027-01-01 02:01:22.595447'),
	(8, 7, true, '2027-01-01 02:01:22.609447'),
	(9, 8, true, '2027-01-01 02:01:22.613741'),
	(10, 9, true, '2027-01-01 02:01:22.628904'),
	(11, 10, true, '2027-01-01 02:01:22.629746'),
	(12, 11, true, '2027-01-01 02:01:22.638411'),
	(13, 12, true, '2027-01-01 02:01:22.64077'),
	(14, 13, true, '2027-01-01 02:01:22.648806'),
	(15, 14, true, '2027-01-01 02:01:22.651299'),
	(16, 15, true, '2027-01-01 02:01:22.660162'),
	(17, 16, true, '2027-01-01 02:01:22.665861'),
	(18, 17, true, '2027-01-01 02:01:22.67952'),
	(19, 18, true, '2027-01-01 02:01:22.687591'),
	(20, 19, true, '2027-01-01 02:01:22.693279'),
	(21, 20, true, '2027-01-01 02:01:22.699697'),
	(22, 21, true, '2027-01-01 02:01:22.700806'),
	(23, 22, true, '2027-01-01 02:01:22.703187'),
	(24, 23, true, '2027-01-01 02:01:22.703297'),
	(25, 24, true, '2027-01-01 02:01:22.705577'),
	(26, 25, true, '2027-01-01 02:01:22.710555'),
	(27, 26, true, '2027-01-01 02:01:22.717704'),
	(28, 27, true, '2027-01-01 02:01:22.717839'),
	(29, 28, true, '2027-01-01 02:01:22.718736'),
	(30, 29, true, '2027-01-01 02:01:22.724787'),
	(31, 30, true, '2027-01-01 02:01:22.732828'),
	(32, 31, true, '2027-01-01 02:01:22.732956'),
	(33, 32, true, '2027-01-01 02:01:22.738348'),
	(34, 33, true, '2027-01-01 02:01:22.738529'),
	(35, 34, true, '2027-01-01 02:01:22.739507'),
	(36, 35, true, '2027-01-01 02:01:22.747091'),
	(37, 36, true, '2027-01-01 02:01:22.747225'),
	(38, 37, true, '2027-01-01 02:01:22.749165'),
	(39, 38, true, '2027-01-01 02:01:22.750176'),
	(40, 39, true, '2027-01-01 02:01:22.752965'),
	(41, 40, true, '2027-01-01 02:01:22.753089'),
	(42, 41, true, '2027-01-01 02:01:22.756029'),
	(43, 42, true, '2027-01-01 02:01:22.77292'),
	(44, 43, true, '2027-01-01 02:01:22.773042'),
	(45, 44, true, '2027-01-01 02:01:22.782041'),
	(46, 45, true, '2027-01-01 02:01:22.782166'),
	(47, 46, true, '2027-01-01 02:01:22.785988'),
	(48, 47, true, '2027-01-01 02:01:22.788317'),
	(49, 48, true, '2027-01-01 02:01:22.792377'),
	(50, 49, true, '2027-01-01 02:01:22.799862'),
	(51, 50, true, '2027-01-01 02:01:22.804078'),
	(52, 51, true, '2027-01-01 02:01:22.804194'),
	(53, 52, true, '2027-01-01 02:01:22.834304'),
	(54, 53, true, '2027-01-01 02:01:22.834453'),
	(55, 54, true, '2027-01-01 02:01:22.837884'),
	(56, 55, true, '2027-01-01 02:01:22.85744'),
	(57, 56, true, '2027-01-01 02:01:22.857615'),
	(58, 57, true, '2027-01-01 02:01:22.859367'),
	(59, 58, true, '2027-01-01 02:01:22.866954'),
	(60, 59, true, '2027-01-01 02:01:22.867096'),
	(61, 60, true, '2027-01-01 02:01:22.878421'),
	(62, 61, true, '2027-01-01 02:01:22.878533');
INSERT INTO public.goose_reconcile_version VALUES
	(1, 0, true, '2027-01-01 02:01:23.123822'),
	(2, 1, true, '2027-01-01 02:01:23.128495'),
	(3, 2, true, '2027-01-01 02:01:23.14854'),
	(4, 3, true, '2027-01-01 02:01:23.149202'),
	(5, 4, true, '2027-01-01 02:01:23.149648'),
	(6, 5, true, '2027-01-01 02:01:23.151648'),
	(7, 6, true, '2027-01-01 02:01:23.151795'),
	(8, 7, true, '2027-01-01 02:01:23.152178'),
	(9, 8, true, '2027-01-01 02:01:23.152519'),
	(10, 9, true, '2027-01-01 02:01:23.154468'),
	(11, 10, true, '2027-01-01 02:01:23.154572'),
	(12, 11, true, '2027-01-01 02:01:23.156886'),
	(13, 12, true, '2027-01-01 02:01:23.157267'),
	(14, 13, true, '2027-01-01 02:01:23.157706'),
	(15, 14, true, '2027-01-01 02:01:23.158057');
INSERT INTO public.heartbeats VALUES
	('t1', '2027-01-01 02:01:26.183761+00', '00:00:02.821751', 3600, '1.4.2', NULL, NULL, 4.5, '2027-01-01 02:01:26.183761+00', NULL, '', NULL, '1970-01-01 00:00:00+00', false, 4.5, '00:00:00', NULL, false, false);
INSERT INTO public.ledger VALUES
	(1, 1, 'restock', 'a92d406d-88a3-b4d6-e8fb-5faa16f394bd', 20, 20, 20, NULL, 'bootstrap', 'e705ed96-ab12-79fa-1c15-22de210c69e4', '2027-01-01 02:01:23.956817+00', '2027-01-01 02:01:23.956105+00'),
	(2, 1, 'restock', 'c6e490c1-b0d6-4f6f-fbe4-3ecdfe6b8499', 1, 1, 1, NULL, 'bootstrap', 'f2e989ec-d84a-0024-21bc-2c9c4b72548a', '2027-01-01 02:01:23.976872+00', '2027-01-01 02:01:23.976286+00'),
	(3, 1, 'restock', 'f7ea948a-e6c1-b5c8-a79d-721186ea5ab7', 5, 5, 5, NULL, 'bootstrap', 'c56ee835-f545-9ce1-5c46-4eabbe817e7f', '2027-01-01 02:01:23.994076+00', '2027-01-01 02:01:23.993454+00'),
	(1, 2, 'sale', 'e02aafb4-8ad6-e68b-2264-16c21817db26', 1, -1, 19, '52a0489e-25f0-5e88-abee-dadd090ac269', '', NULL, '2027-01-01 02:01:24.046018+00', '2027-01-01 02:01:24.038564+00'),
	(1, 3, 'sale', '1c0ca35b-3bbd-a95a-547f-ab3c867be013', 2, -2, 17, '55704e6a-91f7-385d-3379-06ea6deee40d', '', NULL, '2027-01-01 02:01:24.141413+00', '2027-01-01 02:01:24.139205+00'),
	(1, 4, 'device_fault', 'a5cc4974-8b3e-335e-5f7f-94247aaad69e', 1, 1, 18, '55704e6a-91f7-385d-3379-06ea6deee40d', '', NULL, '2027-01-01 02:01:24.153783+00', '2027-01-01 02:01:24.153254+00'),
	(1, 5, 'sale', 'cf4c9db9-d4e6-8afa-3fb0-094f84d55adc', 1, -1, 17, '634f29f2-c165-6f5b-0308-eccf59b16d3b', '', NULL, '2027-01-01 02:01:24.171387+00', '2027-01-01 02:01:24.17035+00'),
	(2, 2, 'sale', '622ade73-eeab-8f83-4173-43660e4cb55f', 1, -1, 0, '91ae63f5-512e-cf90-5a15-4e5998a19064', '', NULL, '2027-01-01 02:01:24.298347+00', '2027-01-01 02:01:24.295747+00'),
	(2, 3, 'count', 'fe648228-2c2b-504d-3b8c-566419fbe41d', 0, 0, 0, NULL, 'bootstrap', '6254a794-1c5f-7526-4043-6bc826f8456a', '2027-01-01 02:01:24.310319+00', '2027-01-01 02:01:24.309835+00'),
	(2, 4, 'unsent', '27f21f80-e6df-641f-81e4-c910e679e206', 1, 0, 0, '91ae63f5-512e-cf90-5a15-4e5998a19064', '', NULL, '2027-01-01 02:01:25.258917+00', '2027-01-01 02:01:25.260814+00'),
	(3, 2, 'sale', '4c6cb663-98d9-86e8-01aa-98483426f45f', 1, -1, 4, '01527f01-2596-35bc-9f2a-0c45a7f7b48c', '', NULL, '2027-01-01 02:01:26.078859+00', '2027-01-01 02:01:26.076766+00'),
	(1, 6, 'count', 'a397fb26-b5b8-64fc-5f44-c3b1e0aab19c', 15, -2, 15, NULL, 'bootstrap', NULL, '2027-01-01 02:01:26.092017+00', '2027-01-01 02:01:26.091145+00'),
	(1, 7, 'spoiled', 'a397fb26-b5b8-64fc-5f44-c3b1e0aab19c', 1, -1, 14, NULL, 'bootstrap', NULL, '2027-01-01 02:01:26.092018+00', '2027-01-01 02:01:26.091145+00'),
	(1, 8, 'restock', 'a397fb26-b5b8-64fc-5f44-c3b1e0aab19c', 6, 6, 20, NULL, 'bootstrap', NULL, '2027-01-01 02:01:26.092018+00', '2027-01-01 02:01:26.091145+00'),
	(1, 9, 'test_vend', 'a4aee27e-5af7-5d4e-81c9-0cc63236ef3f', 1, -1, 19, NULL, 'bootstrap', NULL, '2027-01-01 02:01:26.099794+00', '2027-01-01 02:01:26.098807+00'),
	(1, 10, 'test_return', 'a4aee27e-5af7-5d4e-81c9-0cc63236ef3f', 1, 1, 20, NULL, '', NULL, '2027-01-01 02:01:26.104651+00', '2027-01-01 02:01:26.103487+00'),
	(4, 1, 'restock', '2eebc328-ba39-7a3b-fe00-c1560a6986c2', 9, 9, 9, NULL, 'bootstrap', 'cbb0e7ca-c5f9-a01d-2c0e-5d08cf16d1c6', '2027-01-01 02:01:26.135522+00', '2027-01-01 02:01:26.134832+00'),
	(4, 2, 'cash_sale', '4394f7a0-3c90-3070-2c2d-60b7e35ada30', 1, -1, 8, NULL, '', NULL, '2027-01-01 02:01:26.149951+00', '2027-01-01 02:01:26.160166+00'),
	(1, 11, 'sale', 'ff56ea8d-8d7a-3f1a-9327-448c9bccc62a', 1, -1, 19, '687c0566-3c48-3426-6148-20227069db9b', '', NULL, '2027-01-01 02:01:27.072872+00', '2027-01-01 02:01:27.066775+00'),
	(1, 12, 'sale', 'fc676d9e-f731-4556-e941-9d5ee004d64d', 1, -1, 18, '54bbc3c3-0b4a-621b-cf1d-39ae3b2f6fd3', '', NULL, '2027-01-01 02:01:27.134837+00', '2027-01-01 02:01:27.133508+00');
INSERT INTO public.listening VALUES
	(true, '00:00:09.821632', '2027-01-01 02:01:33.002118+00', '1970-01-01 00:00:00+00', '1970-01-01 00:00:00+00', '2027-01-01 02:01:32.502797+00');
INSERT INTO public.live_heartbeats VALUES
	('t1', '2027-01-01 02:01:26.183761+00', '00:00:02.821751', 3600, '1.4.2', NULL, NULL, 4.5, '2027-01-01 02:01:26.183761+00', NULL, '', NULL, '1970-01-01 00:00:00+00', false, 4.5, '00:00:00', NULL);
INSERT INTO public.live_heartbeats_filled VALUES
	(true);
INSERT INTO public.machine_history OVERRIDING SYSTEM VALUE VALUES
	(1, 'm1', '2027-01-01 02:01:23.268695+00', 'installed', 'bootstrap', '', '', '', '', ''),
	(2, 'm2', '2027-01-01 02:01:23.274923+00', 'installed', 'bootstrap', '', '', '', '', ''),
	(3, 'm3', '2027-01-01 02:01:23.278802+00', 'installed', 'bootstrap', '', '', '', '', ''),
	(4, 'm1', '2027-01-01 02:01:23.928411+00', 'moved', 'bootstrap', '', 'O''Hare', 'north', '', ''),
	(5, 'm1', '2027-01-01 02:01:26.11894+00', 'moved', 'bootstrap', '', 'Gym', 'north', 'O''Hare', 'north'),
	(6, 't1', '2027-01-01 02:01:26.1216+00', 'installed', 'bootstrap', '', '', '', '', '');
INSERT INTO public.machine_notes VALUES
	('m3', '2027-01-01 02:01:26.084989+00', 0, false),
	('t1', '2027-01-01 02:01:26.149951+00', 0, false),
	('m1', '2027-01-01 02:01:27.090815+00', 0, false);
INSERT INTO public.machines VALUES
	('m2', 'Machine', '', '', true, '2027-01-01 02:01:23.27784+00', NULL, '2027-01-01 02:01:23.274646+00', '1970-01-01 00:00:00+00', false, NULL, NULL, '1970-01-01 00:00:00+00', NULL, '1970-01-01 00:00:00+00', 0, '1970-01-01 00:00:00+00', false, false),
	('m3', 'Machine', '', '', true, '2027-01-01 02:01:23.280186+00', NULL, '2027-01-01 02:01:23.278559+00', '1970-01-01 00:00:00+00', false, NULL, NULL, '1970-01-01 00:00:00+00', NULL, '2027-01-01 02:01:26.083602+00', 0, '1970-01-01 00:00:00+00', false, false),
	('m1', '大堂 Lobby', 'Gym', 'north', true, '2027-01-01 02:01:23.272219+00', NULL, '2027-01-01 02:01:23.268087+00', '2027-01-01 02:01:54.284928+00', false, NULL, NULL, '1970-01-01 00:00:00+00', NULL, '2027-01-01 02:01:24.071196+00', 0, '1970-01-01 00:00:00+00', false, false),
	('t1', 'Bare', '', '', true, '2027-01-01 02:01:26.125979+00', NULL, '2027-01-01 02:01:26.121263+00', '1970-01-01 00:00:00+00', false, NULL, NULL, '1970-01-01 00:00:00+00', NULL, '1970-01-01 00:00:00+00', 0, '1970-01-01 00:00:00+00', false, false);
INSERT INTO public.order_events OVERRIDING SYSTEM VALUE VALUES
	('52a0489e-25f0-5e88-abee-dadd090ac269', 1, '2027-01-01 02:01:24.027869+00', 'payment_opened', 'held', '7d3a98f5-4565-37cf-cbd6-8e38704a1e4e', '', 350, 'sandbox', 'bootstrap', NULL),
	('52a0489e-25f0-5e88-abee-dadd090ac269', 2, '2027-01-01 02:01:24.058692+00', 'payment_captured', 'paid', '7d3a98f5-4565-37cf-cbd6-8e38704a1e4e', '', 350, 'sandbox', '', NULL),
	('52a0489e-25f0-5e88-abee-dadd090ac269', 3, '2027-01-01 02:01:24.058692+00', 'stock_deducted', 'dispensing', NULL, '', 0, '', '', NULL),
	('52a0489e-25f0-5e88-abee-dadd090ac269', 4, '2027-01-01 02:01:24.077389+00', 'unit_delivered', 'dispensing', 'e336e986-1a07-daaa-f90d-3a13997ebb0f', 'A1', 350, '', '', NULL),
	('52a0489e-25f0-5e88-abee-dadd090ac269', 5, '2027-01-01 02:01:24.077389+00', 'completed', 'completed', NULL, '', 0, '', '', NULL),
	('52a0489e-25f0-5e88-abee-dadd090ac269', 6, '2027-01-01 02:01:24.101221+00', 'refund_requested', 'completed', '56faa141-f2b3-b440-1660-2632efb8dee9', '', 50, 'flat', 'bootstrap', NULL),
	('52a0489e-25f0-5e88-abee-dadd090ac269', 7, '2027-01-01 02:01:24.101221+00', 'refunding', 'refunding', NULL, '', 50, '', '', NULL),
	('52a0489e-25f0-5e88-abee-dadd090ac269', 8, '2027-01-01 02:01:24.117029+00', 'refund_succeeded', 'refunding', '56faa141-f2b3-b440-1660-2632efb8dee9', '', 50, '', '', NULL),
	('52a0489e-25f0-5e88-abee-dadd090ac269', 9, '2027-01-01 02:01:24.117029+00', 'completed', 'completed', NULL, '', 0, '', '', NULL),
	('55704e6a-91f7-385d-3379-06ea6deee40d', 10, '2027-01-01 02:01:24.137919+00', 'payment_opened', 'held', 'f3c28b32-5fe6-5fa3-a4dd-aaedbdc7bbac', '', 700, 'sandbox', 'bootstrap', NULL),
	('55704e6a-91f7-385d-3379-06ea6deee40d', 11, '2027-01-01 02:01:24.144046+00', 'payment_captured', 'paid', 'f3c28b32-5fe6-5fa3-a4dd-aaedbdc7bbac', '', 700, 'sandbox', '', NULL),
	('55704e6a-91f7-385d-3379-06ea6deee40d', 12, '2027-01-01 02:01:24.144046+00', 'stock_deducted', 'dispensing', NULL, '', 0, '', '', NULL),
	('55704e6a-91f7-385d-3379-06ea6deee40d', 13, '2027-01-01 02:01:24.152174+00', 'unit_delivered', 'dispensing', 'a61e2960-b5f6-152a-542d-6865ba2b362a', 'A1', 350, '', '', NULL),
	('55704e6a-91f7-385d-3379-06ea6deee40d', 14, '2027-01-01 02:01:24.156589+00', 'unit_returned', 'dispensing', 'a5cc4974-8b3e-335e-5f7f-94247aaad69e', 'A1', 350, 'jam', '', NULL),
	('55704e6a-91f7-385d-3379-06ea6deee40d', 15, '2027-01-01 02:01:24.156589+00', 'refund_requested', 'dispensing', '8c8c0467-27a3-d0b2-591d-46fece1c1758', '', 350, 'jam', '', NULL),
	('55704e6a-91f7-385d-3379-06ea6deee40d', 16, '2027-01-01 02:01:24.156589+00', 'refunding', 'refunding', NULL, '', 350, '', '', NULL),
	('55704e6a-91f7-385d-3379-06ea6deee40d', 17, '2027-01-01 02:01:24.163854+00', 'refund_succeeded', 'refunding', '8c8c0467-27a3-d0b2-591d-46fece1c1758', '', 350, '', '', NULL),
	('55704e6a-91f7-385d-3379-06ea6deee40d', 18, '2027-01-01 02:01:24.163854+00', 'completed', 'completed', NULL, '', 0, '', '', NULL),
	('634f29f2-c165-6f5b-0308-eccf59b16d3b', 19, '2027-01-01 02:01:24.16924+00', 'payment_opened', 'held', '89c6c7ff-2c42-1561-a3db-93c02480db57', '', 350, 'sandbox', 'bootstrap', NULL),
	('634f29f2-c165-6f5b-0308-eccf59b16d3b', 20, '2027-01-01 02:01:24.172743+00', 'payment_captured', 'paid', '89c6c7ff-2c42-1561-a3db-93c02480db57', '', 350, 'sandbox', '', NULL),
	('634f29f2-c165-6f5b-0308-eccf59b16d3b', 21, '2027-01-01 02:01:24.172743+00', 'stock_deducted', 'dispensing', NULL, '', 0, '', '', NULL),
	('634f29f2-c165-6f5b-0308-eccf59b16d3b', 22, '2027-01-01 02:01:24.176888+00', 'unit_missing', 'dispensing', '1a9acf63-38cb-e96a-5d45-58de49c5cbb0', 'A1', 350, '', '', NULL),
	('634f29f2-c165-6f5b-0308-eccf59b16d3b', 23, '2027-01-01 02:01:24.176888+00', 'refund_requested', 'dispensing', 'df3712ca-f634-1999-6b1a-ca4c4bfd2648', '', 350, 'unknown', '', NULL),
	('634f29f2-c165-6f5b-0308-eccf59b16d3b', 24, '2027-01-01 02:01:24.176888+00', 'refunding', 'refunding', NULL, '', 350, '', '', NULL),
	('634f29f2-c165-6f5b-0308-eccf59b16d3b', 25, '2027-01-01 02:01:24.182167+00', 'refund_succeeded', 'refunding', 'df3712ca-f634-1999-6b1a-ca4c4bfd2648', '', 350, '', '', NULL),
	('634f29f2-c165-6f5b-0308-eccf59b16d3b', 26, '2027-01-01 02:01:24.182167+00', 'refunded', 'refunded', NULL, '', 0, '', '', NULL),
	('54165ef1-817c-b5a2-56c3-559f52656b85', 27, '2027-01-01 02:01:24.187633+00', 'cancelled', 'cancelled', NULL, '', 0, '', 'bootstrap', NULL),
	('8a81c7b9-946e-0162-93e3-daf2ee08b515', 28, '2027-01-01 02:01:24.258817+00', 'expired', 'expired', NULL, '', 0, '', '', NULL),
	('91ae63f5-512e-cf90-5a15-4e5998a19064', 29, '2027-01-01 02:01:24.291932+00', 'payment_opened', 'held', 'ea919025-8263-ee5b-33f0-e64f8220d797', '', 350, 'sandbox', 'bootstrap', NULL),
	('91ae63f5-512e-cf90-5a15-4e5998a19064', 30, '2027-01-01 02:01:24.302044+00', 'payment_captured', 'paid', 'ea919025-8263-ee5b-33f0-e64f8220d797', '', 350, 'sandbox', '', NULL),
	('91ae63f5-512e-cf90-5a15-4e5998a19064', 31, '2027-01-01 02:01:24.302044+00', 'stock_deducted', 'paid', NULL, '', 0, '', '', NULL),
	('91ae63f5-512e-cf90-5a15-4e5998a19064', 32, '2027-01-01 02:01:24.302044+00', 'ready', 'ready', NULL, '', 0, '', '', NULL),
	('91ae63f5-512e-cf90-5a15-4e5998a19064', 33, '2027-01-01 02:01:25.260176+00', 'voucher_issued', 'ready', NULL, '', 70, '', '', NULL),
	('91ae63f5-512e-cf90-5a15-4e5998a19064', 34, '2027-01-01 02:01:25.260176+00', 'notice', 'ready', NULL, '', 0, 'The machine ran short. What you paid for 1 of your items is being refunded. There is also a voucher for your next order.', '', '{"kind": "notice.with_voucher", "values": [{"message": {"kind": "notice.refunded", "values": [{"integer": 1}], "english": "The machine ran short. What you paid for %d of your items is being refunded."}}], "english": "%s There is also a voucher for your next order."}'),
	('91ae63f5-512e-cf90-5a15-4e5998a19064', 35, '2027-01-01 02:01:25.262996+00', 'unit_returned', 'ready', '27f21f80-e6df-641f-81e4-c910e679e206', '010', 350, 'shortage', '', NULL),
	('91ae63f5-512e-cf90-5a15-4e5998a19064', 36, '2027-01-01 02:01:25.262996+00', 'refund_requested', 'ready', 'e2f33079-d92d-bfa0-7b4e-2d005ec3ced1', '', 350, 'shortage', '', NULL),
	('91ae63f5-512e-cf90-5a15-4e5998a19064', 37, '2027-01-01 02:01:25.262996+00', 'refunding', 'refunding', NULL, '', 350, '', '', NULL),
	('91ae63f5-512e-cf90-5a15-4e5998a19064', 38, '2027-01-01 02:01:25.268943+00', 'refund_succeeded', 'refunding', 'e2f33079-d92d-bfa0-7b4e-2d005ec3ced1', '', 350, '', '', NULL),
	('91ae63f5-512e-cf90-5a15-4e5998a19064', 39, '2027-01-01 02:01:25.268943+00', 'refunded', 'refunded', NULL, '', 0, '', '', NULL),
	('01527f01-2596-35bc-9f2a-0c45a7f7b48c', 40, '2027-01-01 02:01:26.075489+00', 'payment_opened', 'held', 'e83d45ae-58a3-4fc1-1f53-af6d5e6a79f6', '', 200, 'sandbox', 'bootstrap', NULL),
	('01527f01-2596-35bc-9f2a-0c45a7f7b48c', 41, '2027-01-01 02:01:26.080925+00', 'payment_captured', 'paid', 'e83d45ae-58a3-4fc1-1f53-af6d5e6a79f6', '', 200, 'sandbox', '', NULL),
	('01527f01-2596-35bc-9f2a-0c45a7f7b48c', 42, '2027-01-01 02:01:26.080925+00', 'stock_deducted', 'dispensing', NULL, '', 0, '', '', NULL),
	('01527f01-2596-35bc-9f2a-0c45a7f7b48c', 43, '2027-01-01 02:01:26.084989+00', 'unit_delivered', 'dispensing', '29021f71-86cc-8fa5-42aa-7b69e1380aa5', 'A1', 200, '', '', NULL),
	('01527f01-2596-35bc-9f2a-0c45a7f7b48c', 44, '2027-01-01 02:01:26.084989+00', 'completed', 'completed', NULL, '', 0, '', '', NULL),
	('687c0566-3c48-3426-6148-20227069db9b', 45, '2027-01-01 02:01:27.064022+00', 'payment_opened', 'held', '7efd8b97-5a8a-18ad-c254-7095e80db091', '', 350, 'sandbox', 'app', NULL),
	('687c0566-3c48-3426-6148-20227069db9b', 46, '2027-01-01 02:01:27.080926+00', 'payment_captured', 'paid', '7efd8b97-5a8a-18ad-c254-7095e80db091', '', 350, 'sandbox', '', NULL),
	('687c0566-3c48-3426-6148-20227069db9b', 47, '2027-01-01 02:01:27.080926+00', 'stock_deducted', 'dispensing', NULL, '', 0, '', '', NULL),
	('687c0566-3c48-3426-6148-20227069db9b', 48, '2027-01-01 02:01:27.090815+00', 'unit_delivered', 'dispensing', 'a4ffd820-6a04-322c-ad8b-71f4f2637c8c', 'A1', 350, '', '', NULL),
	('687c0566-3c48-3426-6148-20227069db9b', 49, '2027-01-01 02:01:27.090815+00', 'completed', 'completed', NULL, '', 0, '', '', NULL),
	('54bbc3c3-0b4a-621b-cf1d-39ae3b2f6fd3', 50, '2027-01-01 02:01:27.132133+00', 'payment_opened', 'held', '5a872892-643c-134e-5665-e5b3fce49e85', '', 350, 'sandbox', 'app', NULL),
	('54bbc3c3-0b4a-621b-cf1d-39ae3b2f6fd3', 51, '2027-01-01 02:01:27.137057+00', 'payment_captured', 'paid', '5a872892-643c-134e-5665-e5b3fce49e85', '', 350, 'sandbox', '', NULL),
	('54bbc3c3-0b4a-621b-cf1d-39ae3b2f6fd3', 52, '2027-01-01 02:01:27.137057+00', 'stock_deducted', 'paid', NULL, '', 0, '', '', NULL),
	('54bbc3c3-0b4a-621b-cf1d-39ae3b2f6fd3', 53, '2027-01-01 02:01:27.137057+00', 'ready', 'ready', NULL, '', 0, '', '', NULL),
	('f40973e3-b466-e844-7895-3459b639f3f3', 54, '2027-01-01 02:01:33.194855+00', 'payment_opened', 'held', '6596f9b2-ae00-1e4b-b3a9-31aa40e21cb0', '', 350, 'sandbox', 'bootstrap', NULL);
INSERT INTO public.orders VALUES
	('52a0489e-25f0-5e88-abee-dadd090ac269', '35637eed-051a-98f7-0503-68dc0795c257', 'bootstrap', 'Y6IDN23MWGRSTL64QZAI4REPAI', 'm1', '[{"slot": "A1", "price": 350, "product": "cola", "quantity": 1}]', 350, 'completed', '7d3a98f5-4565-37cf-cbd6-8e38704a1e4e', 0, 1, 50, '2027-01-01 02:01:24.015029+00', '2126-12-08 02:01:24.015029+00', '2126-12-08 02:01:24.015029+00', false, false, 0, '', '', NULL, false, false),
	('55704e6a-91f7-385d-3379-06ea6deee40d', '072203e7-ed12-3e9d-f17d-ec46311c82b4', 'bootstrap', 'VTTZT7YOCMQQJJZDMHLDVV62LT', 'm1', '[{"slot": "A1", "price": 350, "product": "cola", "quantity": 2}]', 700, 'completed', 'f3c28b32-5fe6-5fa3-a4dd-aaedbdc7bbac', 0, 1, 350, '2027-01-01 02:01:24.133256+00', '2126-12-08 02:01:24.133256+00', '2126-12-08 02:01:24.133256+00', false, false, 0, '', '', NULL, false, false),
	('634f29f2-c165-6f5b-0308-eccf59b16d3b', 'c3db80b1-6162-ccbe-7e99-04434e1472ac', 'bootstrap', 'HFINLFOQKGDUTR2Y76UQOW6HSE', 'm1', '[{"slot": "A1", "price": 350, "product": "cola", "quantity": 1}]', 350, 'refunded', '89c6c7ff-2c42-1561-a3db-93c02480db57', 0, 0, 350, '2027-01-01 02:01:24.167351+00', '2126-12-08 02:01:24.167351+00', '2126-12-08 02:01:24.167351+00', false, false, 0, '', '', NULL, false, false),
	('54165ef1-817c-b5a2-56c3-559f52656b85', 'dd54a56b-f070-e8ab-5463-03d7f8140f38', 'bootstrap', '2NKF6A2CPXFRQXB4DDN427QW54', 'm1', '[{"slot": "A1", "price": 350, "product": "cola", "quantity": 1}]', 350, 'cancelled', NULL, 0, 0, 0, '2027-01-01 02:01:24.184931+00', '2126-12-08 02:01:24.184931+00', '2126-12-08 02:01:24.184931+00', false, false, 0, '', '', NULL, false, false),
	('8a81c7b9-946e-0162-93e3-daf2ee08b515', '670abab1-9822-0668-1c27-fd6e46e129f6', 'bootstrap', '7WM6OOKAFM5NB5BIJ6P27LZN72', 'm1', '[{"slot": "A1", "price": 350, "product": "cola", "quantity": 1}]', 350, 'expired', NULL, 0, 0, 0, '2027-01-01 02:01:24.189326+00', '2027-01-01 02:01:24.208+00', '2027-01-01 02:01:24.208+00', false, false, 0, '', '', NULL, false, false),
	('91ae63f5-512e-cf90-5a15-4e5998a19064', '3ee882fc-7fff-8e62-bfe0-2bf851e24447', 'bootstrap', 'MGUIRWY65R5P64XM6A4SUPZFG7', 'm2', '[{"slot": "010", "price": 350, "product": "cola", "quantity": 1}]', 350, 'refunded', 'ea919025-8263-ee5b-33f0-e64f8220d797', 0, 0, 350, '2027-01-01 02:01:24.287207+00', '2126-12-08 02:01:24.287207+00', '2126-12-08 02:01:24.297074+00', true, false, 0, '', '', NULL, false, false),
	('01527f01-2596-35bc-9f2a-0c45a7f7b48c', '4bc6a019-a33a-7bdf-60c2-3de0a766fc24', 'bootstrap', 'MPVQ2XLE57ZQFFQC2TKZIKIGHJ', 'm3', '[{"slot": "A1", "price": 200, "product": "cola", "quantity": 1, "promotion": "2c2c7a461b8b40c8475ac25d52275f52"}]', 200, 'completed', 'e83d45ae-58a3-4fc1-1f53-af6d5e6a79f6', 0, 1, 0, '2027-01-01 02:01:26.072114+00', '2126-12-08 02:01:26.072114+00', '2126-12-08 02:01:26.072114+00', false, false, 0, '', '', NULL, true, false),
	('687c0566-3c48-3426-6148-20227069db9b', '1f7e5a26-ffc7-ddca-e10c-982d0c77c9c8', 'app', 'sold', 'm1', '[{"slot": "A1", "price": 350, "product": "cola", "quantity": 1}]', 350, 'completed', '7efd8b97-5a8a-18ad-c254-7095e80db091', 0, 1, 0, '2027-01-01 02:01:27.060048+00', '2126-12-08 02:01:27.060048+00', '2126-12-08 02:01:27.060048+00', false, false, 0, '', '', NULL, false, false),
	('54bbc3c3-0b4a-621b-cf1d-39ae3b2f6fd3', '29f7bd1a-1336-9353-0a17-32205b4ae133', 'app', 'Q5WEIUKSNVBE5XOJLKHOOL4IV2', 'm1', '[{"slot": "A1", "price": 350, "product": "cola", "quantity": 1}]', 350, 'ready', '5a872892-643c-134e-5665-e5b3fce49e85', 1, 0, 0, '2027-01-01 02:01:27.129604+00', '2126-12-08 02:01:27.129604+00', '2126-12-08 02:01:27.134213+00', true, false, 0, '83750030', '', NULL, false, false),
	('938d974c-4bd3-9f4d-799e-9ce519eda272', '9f12eb92-3315-e656-36cf-654aae8fc5ac', 'app', 'M7TGIX7FJY3B5XH4WOBW7BKZQP', 'm1', '[{"slot": "A1", "price": 350, "product": "cola", "quantity": 1}]', 350, 'held', NULL, 0, 0, 0, '2027-01-01 02:01:27.128946+00', '2126-12-08 02:01:27.128946+00', '2126-12-08 02:01:27.128946+00', false, false, 0, '', '', NULL, false, false),
	('f40973e3-b466-e844-7895-3459b639f3f3', 'd51abf6c-e545-d775-8618-c00cf6430cc5', 'bootstrap', '5WSTM2O5GFZD4GCHOY3JOP6FH7', 'm1', '[{"slot": "A1", "price": 350, "product": "cola", "quantity": 1}]', 350, 'held', NULL, 0, 0, 0, '2027-01-01 02:01:33.190288+00', '2126-12-08 02:01:33.190288+00', '2126-12-08 02:01:33.190288+00', false, false, 0, '', '', NULL, false, false);
INSERT INTO public.outbox OVERRIDING SYSTEM VALUE VALUES
	(52, 'payment.settled', '6596f9b2ae001e4bb3a931aa40e21cb0:captured', '{"order": "f40973e3b466e84478953459b639f3f3", "state": "captured", "payment": "6596f9b2ae001e4bb3a931aa40e21cb0"}', '2027-01-01 02:01:33.199604+00', '2027-01-01 02:01:33.257475+00', 0, 0, '', NULL, '');
INSERT INTO public.payments VALUES
	('7d3a98f5-4565-37cf-cbd6-8e38704a1e4e', '52a0489e-25f0-5e88-abee-dadd090ac269', 'sandbox', 350, 'CNY', 'captured', false, 350, 'CNY', 'sbx_7d3a98f5456537cfcbd68e38704a1e4e', 50, 50, '2027-01-01 02:01:24.026458+00', '2126-12-08 02:01:24.015029+00', '2027-01-01 02:01:24.041011+00', '', NULL, true, false, 0, 0, 0, NULL),
	('f3c28b32-5fe6-5fa3-a4dd-aaedbdc7bbac', '55704e6a-91f7-385d-3379-06ea6deee40d', 'sandbox', 700, 'CNY', 'captured', false, 700, 'CNY', 'sbx_f3c28b325fe65fa3a4ddaaedbdc7bbac', 350, 350, '2027-01-01 02:01:24.137591+00', '2126-12-08 02:01:24.133256+00', '2027-01-01 02:01:24.13997+00', '', NULL, true, false, 0, 0, 0, NULL),
	('89c6c7ff-2c42-1561-a3db-93c02480db57', '634f29f2-c165-6f5b-0308-eccf59b16d3b', 'sandbox', 350, 'CNY', 'captured', false, 350, 'CNY', 'sbx_89c6c7ff2c421561a3db93c02480db57', 350, 350, '2027-01-01 02:01:24.16928+00', '2126-12-08 02:01:24.167351+00', '2027-01-01 02:01:24.170589+00', '', NULL, true, false, 0, 0, 0, NULL),
	('ea919025-8263-ee5b-33f0-e64f8220d797', '91ae63f5-512e-cf90-5a15-4e5998a19064', 'sandbox', 350, 'CNY', 'captured', false, 350, 'CNY', 'sbx_ea9190258263ee5b33f0e64f8220d797', 350, 350, '2027-01-01 02:01:24.291432+00', '2126-12-08 02:01:24.287207+00', '2027-01-01 02:01:24.296778+00', '', NULL, true, false, 0, 0, 0, NULL),
	('e83d45ae-58a3-4fc1-1f53-af6d5e6a79f6', '01527f01-2596-35bc-9f2a-0c45a7f7b48c', 'sandbox', 200, 'CNY', 'captured', false, 200, 'CNY', 'sbx_e83d45ae58a34fc11f53af6d5e6a79f6', 0, 0, '2027-01-01 02:01:26.075644+00', '2126-12-08 02:01:26.072114+00', '2027-01-01 02:01:26.077385+00', '', NULL, true, false, 0, 0, 0, NULL),
	('7efd8b97-5a8a-18ad-c254-7095e80db091', '687c0566-3c48-3426-6148-20227069db9b', 'sandbox', 350, 'CNY', 'captured', false, 350, 'CNY', 'sbx_7efd8b975a8a18adc2547095e80db091', 0, 0, '2027-01-01 02:01:27.063603+00', '2126-12-08 02:01:27.060048+00', '2027-01-01 02:01:27.06946+00', '', NULL, true, false, 0, 0, 0, NULL),
	('5a872892-643c-134e-5665-e5b3fce49e85', '54bbc3c3-0b4a-621b-cf1d-39ae3b2f6fd3', 'sandbox', 350, 'CNY', 'captured', false, 350, 'CNY', 'sbx_5a872892643c134e5665e5b3fce49e85', 0, 0, '2027-01-01 02:01:27.131772+00', '2126-12-08 02:01:27.129604+00', '2027-01-01 02:01:27.133997+00', '', NULL, true, false, 0, 0, 0, NULL),
	('6596f9b2-ae00-1e4b-b3a9-31aa40e21cb0', 'f40973e3-b466-e844-7895-3459b639f3f3', 'sandbox', 350, 'CNY', 'captured', false, 350, 'CNY', 'sbx_6596f9b2ae001e4bb3a931aa40e21cb0', 0, 0, '2027-01-01 02:01:33.194533+00', '2126-12-08 02:01:33.190288+00', '2027-01-01 02:01:33.199949+00', '', NULL, true, false, 0, 0, 0, NULL);
INSERT INTO public.pickup_attempts VALUES
	('m1', '\x5656334c575749324852524d5252595832434d5859444d524a53', 'wrong_code', '2027-01-01 02:01:24.280579+00');
INSERT INTO public.planograms VALUES
	('m1', 1798768883, '\xe117d92a3e62802a639708b030279c2dbbcc5b32b34fdfd0b1e2182bcfbb52c5'),
	('m2', 1798768883, '\x5ae5053f6f0628fb92b8a0db0640106fff3520f10234d425a481e35cf75c1d24'),
	('m3', 1798768883, '\xe117d92a3e62802a639708b030279c2dbbcc5b32b34fdfd0b1e2182bcfbb52c5'),
	('t1', 1798768886, '\x6bf2cfb83ec827ee2c13a4202cefa4c5dacaf3cc066dbca92445468af29b587d');
INSERT INTO public.products VALUES
	('cola', 'Cola', '2027-01-01 02:01:23.2621+00', false, '', NULL);
INSERT INTO public.promotion_slots VALUES
	('2c2c7a46-1b8b-40c8-475a-c25d52275f52', 3, 'cola');
INSERT INTO public.promotion_uses VALUES
	('01527f01-2596-35bc-9f2a-0c45a7f7b48c', '2c2c7a46-1b8b-40c8-475a-c25d52275f52', '0f21c9e4-942b-7f73-0017-6e891924fff3', 1, 'sold');
INSERT INTO public.promotions VALUES
	('2c2c7a46-1b8b-40c8-475a-c25d52275f52', '7adea1a4-0ba4-55fc-0ef4-ca77044533c5', 'Happy <hour>', 200, 2, '2027-01-01 02:01:26.062+00', '2027-01-01 03:01:26.058+00', 1, 1, false, 'bootstrap', '', '2027-01-01 02:01:26.06186+00', 0, false, 0, 0, 0, 0, 0);
INSERT INTO public.pulse VALUES
	(true, '2027-01-01 02:01:32.502111+00', '1232', NULL);
INSERT INTO public.refills VALUES
	('e373ca8c-b72e-4807-0250-27860c14bedd', 'm1', 'bootstrap', '3d4edcd1-5d94-c42d-c450-272747517aab', '2027-01-01 02:01:26.091145+00');
INSERT INTO public.refunds VALUES
	('56faa141-f2b3-b440-1660-2632efb8dee9', '7d3a98f5-4565-37cf-cbd6-8e38704a1e4e', '52a0489e-25f0-5e88-abee-dadd090ac269', 50, 'manual', 'flat', 'bootstrap', 'succeeded', 1, '2027-01-01 02:01:24.097099+00', '2027-01-01 02:01:24.111441+00', '', 0, 0, false, '', '', '', NULL, NULL),
	('8c8c0467-27a3-d0b2-591d-46fece1c1758', 'f3c28b32-5fe6-5fa3-a4dd-aaedbdc7bbac', '55704e6a-91f7-385d-3379-06ea6deee40d', 350, 'undelivered', 'jam', '', 'succeeded', 1, '2027-01-01 02:01:24.153254+00', '2027-01-01 02:01:24.161788+00', '', 0, 0, false, '', '', '', NULL, NULL),
	('df3712ca-f634-1999-6b1a-ca4c4bfd2648', '89c6c7ff-2c42-1561-a3db-93c02480db57', '634f29f2-c165-6f5b-0308-eccf59b16d3b', 350, 'undelivered', 'unknown', '', 'succeeded', 1, '2027-01-01 02:01:24.174043+00', '2027-01-01 02:01:24.18009+00', '', 0, 0, false, '', '', '', NULL, NULL),
	('e2f33079-d92d-bfa0-7b4e-2d005ec3ced1', 'ea919025-8263-ee5b-33f0-e64f8220d797', '91ae63f5-512e-cf90-5a15-4e5998a19064', 350, 'undelivered', 'shortage', '', 'succeeded', 1, '2027-01-01 02:01:25.260814+00', '2027-01-01 02:01:25.266777+00', '', 0, 0, false, '', '', '', NULL, NULL);
INSERT INTO public.replicas VALUES
	('f1e772d2-fa96-7f70-8f96-dcff36f40a8b', '2027-01-01 02:01:33.001526+00', 2);
INSERT INTO public.reservations VALUES
	('52a0489e-25f0-5e88-abee-dadd090ac269', 1, 1, 350, 'deducted', 'e5711f1a-a1d8-c40d-bf43-ece9e108367d', '2027-01-01 02:01:24.015029+00', '2027-01-01 02:01:24.046193+00'),
	('55704e6a-91f7-385d-3379-06ea6deee40d', 1, 2, 350, 'deducted', '1cdd1b30-29ea-77f7-5be6-d2d57fdf54ac', '2027-01-01 02:01:24.133256+00', '2027-01-01 02:01:24.14154+00'),
	('634f29f2-c165-6f5b-0308-eccf59b16d3b', 1, 1, 350, 'deducted', '74ae80e4-ec1a-9e26-c23a-05d582df6de6', '2027-01-01 02:01:24.167351+00', '2027-01-01 02:01:24.171436+00'),
	('54165ef1-817c-b5a2-56c3-559f52656b85', 1, 1, 350, 'released', 'c149f768-2b82-df0f-a1ac-3ed119d4561b', '2027-01-01 02:01:24.184931+00', '2027-01-01 02:01:24.187182+00'),
	('8a81c7b9-946e-0162-93e3-daf2ee08b515', 1, 1, 350, 'released', '37b49ef5-04a9-f326-6dc0-42f17479e14f', '2027-01-01 02:01:24.189326+00', '2027-01-01 02:01:24.257931+00'),
	('91ae63f5-512e-cf90-5a15-4e5998a19064', 2, 1, 350, 'failed', '3df3de04-e78c-9a67-0c7e-eeabdd197b21', '2027-01-01 02:01:24.287207+00', '2027-01-01 02:01:24.298568+00'),
	('01527f01-2596-35bc-9f2a-0c45a7f7b48c', 3, 1, 200, 'deducted', '0f21c9e4-942b-7f73-0017-6e891924fff3', '2027-01-01 02:01:26.072114+00', '2027-01-01 02:01:26.078796+00'),
	('687c0566-3c48-3426-6148-20227069db9b', 1, 1, 350, 'deducted', '713d7ad8-3752-93b0-f8dc-452e4af1d6f4', '2027-01-01 02:01:27.060048+00', '2027-01-01 02:01:27.073796+00'),
	('54bbc3c3-0b4a-621b-cf1d-39ae3b2f6fd3', 1, 1, 350, 'deducted', '5da57b38-325d-f60c-326f-8a8b89cd7df3', '2027-01-01 02:01:27.129604+00', '2027-01-01 02:01:27.13525+00'),
	('938d974c-4bd3-9f4d-799e-9ce519eda272', 1, 1, 350, 'held', '11ab8bf4-5332-1531-2dbc-441b95d67542', '2027-01-01 02:01:27.128946+00', NULL),
	('f40973e3-b466-e844-7895-3459b639f3f3', 1, 1, 350, 'held', 'c6dd5570-6d7e-2eca-eb82-ce289244ea07', '2027-01-01 02:01:33.190288+00', NULL);
INSERT INTO public.revocations VALUES
	('user:88bdf3b8-2719-27d3-dd9a-082c71464640');
INSERT INTO public.sales VALUES
	(2, 700, 50, 2, 700, 1, 20819, '', 'm1', 'O''Hare', 'online/sandbox', 0, 0, 0, 0, 0, 0),
	(0, 0, 0, 1, 350, 1, 20819, '', 'm2', '', 'online/sandbox', 0, 0, 0, 0, 0, 0),
	(1, 200, 0, 0, 0, 1, 20819, '', 'm3', '', 'online/sandbox', 0, 0, 0, 0, 0, 0),
	(2, 700, 50, 2, 700, 1, 20819, 'cola', 'm1', 'O''Hare', 'online/sandbox', 0, 0, 0, 0, 0, 0),
	(0, 0, 0, 1, 350, 1, 20819, 'cola', 'm2', '', 'online/sandbox', 0, 0, 0, 0, 0, 0),
	(1, 200, 0, 0, 0, 1, 20819, 'cola', 'm3', '', 'online/sandbox', 0, 0, 0, 0, 0, 0),
	(1, 350, 0, 0, 0, 1, 20819, '', '', '', 'cash', 0, 0, 0, 0, 0, 0),
	(1, 350, 0, 0, 0, 1, 20819, '', 't1', '', 'cash', 0, 0, 0, 0, 0, 0),
	(1, 350, 0, 0, 0, 1, 20819, 'cola', '', '', 'cash', 0, 0, 0, 0, 0, 0),
	(1, 350, 0, 0, 0, 1, 20819, 'cola', 't1', '', 'cash', 0, 0, 0, 0, 0, 0),
	(4, 1250, 50, 3, 1050, 1, 20819, '', '', '', 'online/sandbox', 0, 0, 0, 0, 0, 0),
	(1, 350, 0, 0, 0, 1, 20819, '', 'm1', 'Gym', 'online/sandbox', 0, 0, 0, 0, 0, 0),
	(4, 1250, 50, 3, 1050, 1, 20819, 'cola', '', '', 'online/sandbox', 0, 0, 0, 0, 0, 0),
	(1, 350, 0, 0, 0, 1, 20819, 'cola', 'm1', 'Gym', 'online/sandbox', 0, 0, 0, 0, 0, 0);
INSERT INTO public.sales_by_minute VALUES
	('2027-01-01 02:01:00+00', 5, 1600);
INSERT INTO public.sales_progress VALUES
	(true, 'UTC', '2027-01-01 02:01:31.50456+00', '2027-01-01 02:01:23.242362+00');
INSERT INTO public.sessions VALUES
	('01a472ce-f4fd-cacf-cd44-78b1e06cc58a', '88bdf3b8-2719-27d3-dd9a-082c71464640', '\xd40e363f757730c96140b60376e525a05a8da901a51e8096ed7ab0f51f82e06b', '127.0.0.1', 'Go-http-client/1.1', '2027-01-01 02:01:27.123363+00', '2027-01-01 02:01:27.123363+00');
INSERT INTO public.settings VALUES
	(true, '{"limits_enabled": false}', 0);
INSERT INTO public.slots OVERRIDING SYSTEM VALUE VALUES
	(4, 't1', '01', 'cola', 350, 100, 8, 0, 0, 0, '', 0, '1970-01-01 00:00:00+00', '1970-01-01 00:00:00+00', 2, 4, 0, 0, 0, 0, '1970-01-01 00:00:00+00', '1970-01-01 00:00:00+00', NULL, NULL, '', '1969-12-31 23:58:30+00', '2027-01-01 02:01:26.149951+00', false, '1970-01-01 00:00:00+00', '1970-01-01 00:00:00+00', NULL, NULL, '1970-01-01 00:00:00+00', '2027-01-01 02:01:26.135522+00', '', '1970-01-01 00:00:00+00'),
	(3, 'm3', 'A1', 'cola', 350, 100, 4, 0, 0, 0, '', 0, '1970-01-01 00:00:00+00', '1970-01-01 00:00:00+00', 2, 5, 0, 1, 0, 0, '1970-01-01 00:00:00+00', '1970-01-01 00:00:00+00', NULL, NULL, '[{"promotion" : "2c2c7a461b8b40c8475ac25d52275f52", "product" : "cola", "price" : 200, "cap" : 2, "percent_off" : 0, "usual_over_cap" : false, "total" : 0, "days" : 0, "opens" : 0, "closes" : 0, "starts" : 0, "ends" : 1798772486058}]', '1970-01-01 00:00:00+00', '1970-01-01 00:00:00+00', false, '1970-01-01 00:00:00+00', '1970-01-01 00:00:00+00', NULL, NULL, '1970-01-01 00:00:00+00', '2027-01-01 02:01:23.994076+00', '', '1970-01-01 00:00:00+00'),
	(2, 'm2', '010', 'cola', 350, 100, 0, 0, 0, 0, '', 0, '1970-01-01 00:00:00+00', '2027-01-01 02:01:24.310319+00', 4, 5, 0, 0, 0, 1, '1970-01-01 00:00:00+00', '1970-01-01 00:00:00+00', NULL, NULL, '', '1970-01-01 00:00:00+00', '1970-01-01 00:00:00+00', false, '1970-01-01 00:00:00+00', '1970-01-01 00:00:00+00', NULL, NULL, '1970-01-01 00:00:00+00', '2027-01-01 02:01:23.976872+00', '', '1970-01-01 00:00:00+00'),
	(1, 'm1', 'A1', 'cola', 350, 100, 18, 2, 1, 0, '', 0, '2027-01-01 02:01:24.174845+00', '2027-01-01 02:01:26.092017+00', 12, 14, 2, 5, 2, 0, '1970-01-01 00:00:00+00', '1970-01-01 00:00:00+00', NULL, NULL, '', '1970-01-01 00:00:00+00', '1970-01-01 00:00:00+00', false, '1970-01-01 00:00:00+00', '1970-01-01 00:00:00+00', NULL, NULL, '1970-01-01 00:00:00+00', '2027-01-01 02:01:23.956817+00', '', '1970-01-01 00:00:00+00');
INSERT INTO public.statement_differences VALUES
	('25d11ebb-65c4-4211-b67d-9dad3fc2c9a7', '2f1df68a-fdce-55d7-77b0-bd5560229135', 'wechat', 'payment', 1, 'not-ours', 'unknown', NULL, 0, 1234, 'CNY', '2025-03-13 17:00:00+00', '2027-01-01 02:01:27.017475+00', NULL, '', '');
INSERT INTO public.statement_lines VALUES
	('2f1df68a-fdce-55d7-77b0-bd5560229135', '2025-03-13 17:00:00+00', 1234, 1234, 12, 1, 1, false, 'wechat', 'payment', 'not-ours', 'CNY', 'CNY', NULL, '');
INSERT INTO public.statement_totals VALUES
	('2025-03-13 17:00:00+00', 'wechat', 'CNY', 1, 1234, 0, 0, 12, 0);
INSERT INTO public.statements OVERRIDING SYSTEM VALUE VALUES
	('aaed9363-3fc4-fd32-e6c3-90e1e1687bdf', 1, 'wechat', '2025-03-13 16:00:00+00', '2025-03-14 16:00:00+00', '2025-03-13 17:00:00+00', '2025-03-13 17:00:00+00', 1, 1234, 0, 0, 1, 'bootstrap', '2027-01-01 02:01:27.017475+00');
INSERT INTO public.temperature_limits VALUES
	('t1', 8);
INSERT INTO public.test_vends VALUES
	('a4aee27e-5af7-5d4e-81c9-0cc63236ef3f', '8c63d74c-8a4c-d5e7-c7dc-dc2ce5690f0a', 1, true, 'bootstrap', '2027-01-01 02:01:26.098807+00');
INSERT INTO public.units VALUES
	('e336e986-1a07-daaa-f90d-3a13997ebb0f', '52a0489e-25f0-5e88-abee-dadd090ac269', 1, 350, 'delivered', '2027-01-01 02:01:24.070602+00'),
	('a61e2960-b5f6-152a-542d-6865ba2b362a', '55704e6a-91f7-385d-3379-06ea6deee40d', 1, 350, 'delivered', '2027-01-01 02:01:24.149368+00'),
	('a5cc4974-8b3e-335e-5f7f-94247aaad69e', '55704e6a-91f7-385d-3379-06ea6deee40d', 1, 350, 'returned', NULL),
	('1a9acf63-38cb-e96a-5d45-58de49c5cbb0', '634f29f2-c165-6f5b-0308-eccf59b16d3b', 1, 350, 'missing', '2027-01-01 02:01:24.174845+00'),
	('27f21f80-e6df-641f-81e4-c910e679e206', '91ae63f5-512e-cf90-5a15-4e5998a19064', 2, 350, 'returned', NULL),
	('29021f71-86cc-8fa5-42aa-7b69e1380aa5', '01527f01-2596-35bc-9f2a-0c45a7f7b48c', 3, 200, 'delivered', '2027-01-01 02:01:26.083484+00'),
	('a4aee27e-5af7-5d4e-81c9-0cc63236ef3f', NULL, 1, 0, 'returned', NULL),
	('a4ffd820-6a04-322c-ad8b-71f4f2637c8c', '687c0566-3c48-3426-6148-20227069db9b', 1, 350, 'delivered', '2027-01-01 02:01:27.088026+00'),
	('8ebf835d-4814-9472-a810-a3900cd2260d', '54bbc3c3-0b4a-621b-cf1d-39ae3b2f6fd3', 1, 350, 'sold', NULL);
INSERT INTO public.users VALUES
	('88bdf3b8-2719-27d3-dd9a-082c71464640', 'ada@example.org', 'operator', '$argon2id$v=19$m=19456,t=2,p=1$vc5gl/8I9vR+26qcR3LFLg$t8pMs+uhUmrA4siRSYUjb5VVxPNTf93lf9m4zvpTLuo', false, '2027-01-01 02:01:27.066813+00', '2027-01-01 02:01:27.123363+00', false, '9c3c6368-3d64-44e2-b93d-889df6ae54ef', '{}', '{}');
INSERT INTO public.vouchers VALUES
	('OSW3J5UOSRO75WVMJSPC', '91ae63f5-512e-cf90-5a15-4e5998a19064', 'bootstrap', 70, '2027-01-01 02:01:25.25319+00', '2027-01-31 02:01:25.253268+00', NULL, false, NULL, '', '');
INSERT INTO public.warmth_rule VALUES
	(true, 8, '01:00:00');
INSERT INTO public.webhooks VALUES
	('180ed72d-2677-94bf-4054-c1bea8f6ae90', 'http://127.0.0.1:45709/hook?token=hush', '', '{backorder}', 'whsec_R6ug3KHSSTG+sU9ZVnLV3l6n0c1k9UUEq37qgOEalx8=', '2027-01-01 02:01:24.002595+00', NULL, '', NULL, '', 0, '');
INSERT INTO reconcile.figures VALUES
	('m3/A1', 1, 1, 1, 4),
	('m1/A1', 9, 6, 6, 18),
	('m2/010', 1, 1, 1, 0);
INSERT INTO reconcile.findings VALUES
	('9befc8a3-62e1-b49d-e721-6e292aca4ff3', 'shortage', 'm2/010', 'm2', '010', NULL, 'critical', 'the slot has 0 units, fewer than were ordered; 1 paid order waits for compensation', 'resolved', false, 0, '', '2027-01-01 02:01:25.015394+00', '2027-01-01 02:01:25.015394+00', '2027-01-01 02:01:26.021232+00', '', '', '{"kind": "finding.shortage_paid", "values": [{"message": {"kind": "finding.too_few_units", "values": [{"integer": 0}], "english": "the slot has %d {unit|units}, fewer than were ordered"}}, {"integer": 1}], "english": "%s; %d paid {order waits|orders wait} for compensation"}', NULL, '{"kind":"finding.shortage_paid","values":[{"message":{"kind":"finding.too_few_units","values":[{"integer":0}]}},{"integer":1}]}', NULL, '', ''),
	('de3cf107-e31c-7694-b2b9-371337f8267e', 'statement', '25d11ebb65c44211b67d9dad3fc2c9a7', '', '', NULL, 'critical', 'wechat lists payment not-ours of 12.34 CNY, which is not ours', 'open', true, 0, '', '2027-01-01 02:01:28.018111+00', '2027-01-01 02:01:33.020399+00', NULL, '', '', '{"kind": "finding.statement_unknown", "values": [{"message": {"kind": "finding.statement_line", "values": [{"term": {"code": "wechat", "family": "provider"}}, {"term": {"code": "payment", "family": "trail"}}, {"text": "not-ours"}, {"money": {"amount": 1234, "currency": "CNY"}}], "english": "%s lists %s %s of %s"}}], "english": "%s, which is not ours"}', NULL, '{"kind":"finding.statement_unknown","values":[{"message":{"kind":"finding.statement_line","values":[{"term":{"family":"provider","code":"wechat"}},{"term":{"family":"trail","code":"payment"}},{"text":"not-ours"},{"money":{"amount":1234,"currency":"CNY"}}]}}]}', NULL, '', '');
INSERT INTO reconcile.passes VALUES
	('7911e1d3-b973-cb3a-8863-f55d2583e356', 'recent', '2027-01-01 02:01:24.019599+00', '2027-01-01 02:01:24.097009+00', 0, NULL, 3, 1, 0, true, '', 1005),
	('d8d6556d-2181-5b41-0b46-54ad95996dd8', 'full', '2027-01-01 02:01:24.126086+00', '2027-01-01 02:01:24.130019+00', 3, 'ffffffff-ffff-ffff-ffff-ffffffffffff', 3, 1, 0, false, '', 0),
	('31d0a8fa-5fdf-f4ac-55aa-de566f2ad7f1', 'recent', '2027-01-01 02:01:25.002337+00', '2027-01-01 02:01:25.045113+00', 0, NULL, 3, 6, 0, true, '', 1072),
	('8a253617-a5d3-1381-f666-1b77994f4968', 'recent', '2027-01-01 02:01:26.003108+00', '2027-01-01 02:01:26.04509+00', 0, NULL, 3, 6, 0, true, '', 1089),
	('0c389ace-fc61-9d78-95f4-6fb5d879c0e1', 'recent', '2027-01-01 02:01:27.002145+00', '2027-01-01 02:01:27.049011+00', 0, NULL, 4, 7, 0, true, '', 1156),
	('e1b02805-9889-2479-95bd-c1603c598ea4', 'recent', '2027-01-01 02:01:28.002549+00', '2027-01-01 02:01:28.024636+00', 0, NULL, 4, 10, 0, true, '', 1193),
	('686c193b-ffad-828b-f4c5-c5d80fae8297', 'recent', '2027-01-01 02:01:29.00279+00', '2027-01-01 02:01:29.037338+00', 0, NULL, 4, 10, 0, true, '', 1203),
	('633e43d4-3162-6cc3-fb84-845050e26c42', 'recent', '2027-01-01 02:01:30.003197+00', '2027-01-01 02:01:30.027213+00', 0, NULL, 4, 10, 0, true, '', 1212),
	('a1ddf9ef-79fc-4e78-6896-7f988345ac84', 'recent', '2027-01-01 02:01:31.003478+00', '2027-01-01 02:01:31.026266+00', 0, NULL, 4, 10, 0, true, '', 1219),
	('87ce045e-b8e2-e0c2-c14f-b2b8f9d29910', 'recent', '2027-01-01 02:01:32.001378+00', '2027-01-01 02:01:32.023929+00', 0, NULL, 4, 10, 0, true, '', 1228),
	('9d238b0d-52dd-41a3-20f0-9e81b81301d5', 'recent', '2027-01-01 02:01:33.002486+00', '2027-01-01 02:01:33.027506+00', 0, NULL, 4, 10, 0, true, '', 1240),
	('dbc68247-f03c-b465-d6b4-a43bc3c800de', 'full', '2027-01-01 02:01:32.52969+00', '2027-01-01 02:01:33.048823+00', 4, 'ffffffff-ffff-ffff-ffff-ffffffffffff', 4, 10, 0, false, '', 0);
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
	('stuck_credentials', 600, 'warning', 'review', false, ''),
	('webhook_failing', 120, 'warning', 'alert', false, ''),
	('sales_totals', 0, 'warning', 'repair', false, ''),
	('complaints', 3, 'warning', 'repair', false, ''),
	('sales_import', 0, 'warning', 'review', false, ''),
	('closed_day', 0, 'critical', 'review', false, ''),
	('unsafe_food', 60, 'critical', 'alert', false, '');
INSERT INTO reconcile.tasks VALUES
	('d2e8935f-81e6-d79e-d0a3-147b2f084032', '9befc8a3-62e1-b49d-e721-6e292aca4ff3', '91ae63f5-512e-cf90-5a15-4e5998a19064', 'compensate', 'done', 1, 350, '2027-01-01 02:01:24.287207+00', '2027-01-01 02:01:55.25217+00', '', '', 'refunded', '2027-01-01 02:01:25.016452+00', '2027-01-01 02:01:25.261035+00', NULL);
SELECT pg_catalog.setval('public.changes_id_seq', 31, true);
SELECT pg_catalog.setval('public.commands_turn_seq', 9, true);
SELECT pg_catalog.setval('public.goose_db_version_id_seq', 62, true);
SELECT pg_catalog.setval('public.goose_reconcile_version_id_seq', 15, true);
SELECT pg_catalog.setval('public.machine_history_id_seq', 6, true);
SELECT pg_catalog.setval('public.order_events_id_seq', 54, true);
SELECT pg_catalog.setval('public.outbox_id_seq', 52, true);
SELECT pg_catalog.setval('public.sale_sources_id_seq', 1, false);
SELECT pg_catalog.setval('public.selections_id_seq', 1, false);
SELECT pg_catalog.setval('public.slots_id_seq', 4, true);
SELECT pg_catalog.setval('public.statements_serial_seq', 1, true);
ALTER TABLE ONLY public.account_names
    ADD CONSTRAINT account_names_pkey PRIMARY KEY (account);
ALTER TABLE ONLY public.announced_troubles
    ADD CONSTRAINT announced_troubles_pkey PRIMARY KEY (machine_id, kind, slot);
ALTER TABLE ONLY public.api_keys
    ADD CONSTRAINT api_keys_hash_key UNIQUE (hash);
ALTER TABLE ONLY public.api_keys
    ADD CONSTRAINT api_keys_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.bad_message_periods
    ADD CONSTRAINT bad_message_periods_pkey PRIMARY KEY (machine_id, began_at);
ALTER TABLE ONLY public.bad_messages
    ADD CONSTRAINT bad_messages_pkey PRIMARY KEY (machine_id);
ALTER TABLE ONLY public.books_progress
    ADD CONSTRAINT books_progress_pkey PRIMARY KEY (singleton);
ALTER TABLE ONLY public.campaigns
    ADD CONSTRAINT campaigns_pkey PRIMARY KEY (id);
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
ALTER TABLE ONLY public.closed_day_checks
    ADD CONSTRAINT closed_day_checks_pkey PRIMARY KEY (day);
ALTER TABLE ONLY public.closed_days
    ADD CONSTRAINT closed_days_pkey PRIMARY KEY (day);
ALTER TABLE ONLY public.commands
    ADD CONSTRAINT commands_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.complaints
    ADD CONSTRAINT complaints_once UNIQUE (id);
ALTER TABLE ONLY public.complaints
    ADD CONSTRAINT complaints_pkey PRIMARY KEY (order_id);
ALTER TABLE ONLY public.deployment
    ADD CONSTRAINT deployment_pkey PRIMARY KEY (singleton);
ALTER TABLE ONLY public.dex_audits
    ADD CONSTRAINT dex_audits_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.dex_files
    ADD CONSTRAINT dex_files_pkey PRIMARY KEY (audit_id);
ALTER TABLE ONLY public.going_live
    ADD CONSTRAINT going_live_pkey PRIMARY KEY (singleton);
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
ALTER TABLE ONLY public.journal_lines
    ADD CONSTRAINT journal_lines_pkey PRIMARY KEY (day, concerns, kind, party, tax_rate, reference, subject, currency, account);
ALTER TABLE ONLY public.ledger
    ADD CONSTRAINT ledger_once UNIQUE (cause, kind);
ALTER TABLE ONLY public.ledger
    ADD CONSTRAINT ledger_pkey PRIMARY KEY (slot_id, seq);
ALTER TABLE ONLY public.listening
    ADD CONSTRAINT listening_pkey PRIMARY KEY (singleton);
ALTER TABLE ONLY public.live_heartbeats_filled
    ADD CONSTRAINT live_heartbeats_filled_pkey PRIMARY KEY (singleton);
ALTER TABLE ONLY public.live_heartbeats
    ADD CONSTRAINT live_heartbeats_pkey PRIMARY KEY (machine_id);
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
ALTER TABLE public.orders
    ADD CONSTRAINT orders_amount_check CHECK ((amount >= 0)) NOT VALID;
ALTER TABLE ONLY public.orders
    ADD CONSTRAINT orders_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.outbox
    ADD CONSTRAINT outbox_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.outbox
    ADD CONSTRAINT outbox_topic_key_key UNIQUE (topic, key);
ALTER TABLE ONLY public.payments
    ADD CONSTRAINT payments_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.payout_lines
    ADD CONSTRAINT payout_lines_pkey PRIMARY KEY (provider, transaction, role);
ALTER TABLE ONLY public.payouts
    ADD CONSTRAINT payouts_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.payouts
    ADD CONSTRAINT payouts_provider_number_key UNIQUE (provider, number);
ALTER TABLE ONLY public.pickup_attempts
    ADD CONSTRAINT pickup_attempts_pkey PRIMARY KEY (machine_id, event_id);
ALTER TABLE ONLY public.planograms
    ADD CONSTRAINT planograms_pkey PRIMARY KEY (machine_id);
ALTER TABLE ONLY public.product_costs
    ADD CONSTRAINT product_costs_pkey PRIMARY KEY (product_id, since);
ALTER TABLE ONLY public.product_pictures
    ADD CONSTRAINT product_pictures_pkey PRIMARY KEY (product_id);
ALTER TABLE ONLY public.product_taxes
    ADD CONSTRAINT product_taxes_pkey PRIMARY KEY (product_id, since);
ALTER TABLE ONLY public.products
    ADD CONSTRAINT products_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.promotion_slots
    ADD CONSTRAINT promotion_slots_pkey PRIMARY KEY (promotion_id, slot_id);
ALTER TABLE ONLY public.promotion_uses
    ADD CONSTRAINT promotion_uses_pkey PRIMARY KEY (order_id, promotion_id);
ALTER TABLE public.promotion_uses
    ADD CONSTRAINT promotion_uses_status_check CHECK ((status = ANY (ARRAY['held'::text, 'sold'::text, 'refunded'::text, 'returned'::text]))) NOT VALID;
ALTER TABLE ONLY public.promotions
    ADD CONSTRAINT promotions_pkey PRIMARY KEY (id);
ALTER TABLE public.promotions
    ADD CONSTRAINT promotions_price_check CHECK ((price >= 0)) NOT VALID;
ALTER TABLE public.promotions
    ADD CONSTRAINT promotions_within_total CHECK ((units_taken <= total)) NOT VALID;
ALTER TABLE ONLY public.pulse
    ADD CONSTRAINT pulse_pkey PRIMARY KEY (singleton);
ALTER TABLE ONLY public.redemptions
    ADD CONSTRAINT redemptions_pkey PRIMARY KEY (order_id);
ALTER TABLE ONLY public.refills
    ADD CONSTRAINT refills_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.refund_attempts
    ADD CONSTRAINT refund_attempts_pkey PRIMARY KEY (number);
ALTER TABLE ONLY public.refund_attempts
    ADD CONSTRAINT refund_attempts_refund_id_attempt_key UNIQUE (refund_id, attempt);
ALTER TABLE ONLY public.refund_turns
    ADD CONSTRAINT refund_turns_pkey PRIMARY KEY (payment_id);
ALTER TABLE public.refunds
    ADD CONSTRAINT refunds_amount_sign CHECK (((amount >= 0) OR (cause = 'reinstated'::text))) NOT VALID;
ALTER TABLE ONLY public.refunds
    ADD CONSTRAINT refunds_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.replicas
    ADD CONSTRAINT replicas_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.reservations
    ADD CONSTRAINT reservations_pkey PRIMARY KEY (order_id, slot_id);
ALTER TABLE ONLY public.restores
    ADD CONSTRAINT restores_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.revocations
    ADD CONSTRAINT revocations_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.sale_sources
    ADD CONSTRAINT sale_sources_pkey PRIMARY KEY (machine_id, id);
ALTER TABLE ONLY public.sale_spans
    ADD CONSTRAINT sale_spans_pkey PRIMARY KEY (batch_id, machine_id, tender);
ALTER TABLE ONLY public.sales_by_minute
    ADD CONSTRAINT sales_by_minute_pkey PRIMARY KEY (minute);
ALTER TABLE ONLY public.sales_import_products
    ADD CONSTRAINT sales_import_products_pkey PRIMARY KEY (import_id, product_id);
ALTER TABLE ONLY public.sales_import_rows
    ADD CONSTRAINT sales_import_rows_pkey PRIMARY KEY (import_id, n);
ALTER TABLE ONLY public.sales_import_spans
    ADD CONSTRAINT sales_import_spans_pkey PRIMARY KEY (import_id, label, tender);
ALTER TABLE ONLY public.sales_imports
    ADD CONSTRAINT sales_imports_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.sales
    ADD CONSTRAINT sales_pkey PRIMARY KEY (span, day, product_id, machine_id, site, tender);
ALTER TABLE ONLY public.sales_progress
    ADD CONSTRAINT sales_progress_pkey PRIMARY KEY (singleton);
ALTER TABLE ONLY public.selections
    ADD CONSTRAINT selections_machine_id_board_event_id_key UNIQUE (machine_id, board, event_id);
ALTER TABLE ONLY public.selections
    ADD CONSTRAINT selections_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.sessions
    ADD CONSTRAINT sessions_hash_key UNIQUE (hash);
ALTER TABLE ONLY public.sessions
    ADD CONSTRAINT sessions_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.settings
    ADD CONSTRAINT settings_pkey PRIMARY KEY (singleton);
ALTER TABLE ONLY public.site_commissions
    ADD CONSTRAINT site_commissions_pkey PRIMARY KEY (site, month);
ALTER TABLE ONLY public.sites
    ADD CONSTRAINT sites_pkey PRIMARY KEY (name);
ALTER TABLE ONLY public.slots
    ADD CONSTRAINT slots_machine_id_code_key UNIQUE (machine_id, code);
ALTER TABLE ONLY public.slots
    ADD CONSTRAINT slots_pkey PRIMARY KEY (id);
ALTER TABLE public.slots
    ADD CONSTRAINT slots_price_check CHECK ((price >= 0)) NOT VALID;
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
ALTER TABLE ONLY public.unknown_items
    ADD CONSTRAINT unknown_items_pkey PRIMARY KEY (machine_id, item);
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
ALTER TABLE ONLY public.warmth_rule
    ADD CONSTRAINT warmth_rule_pkey PRIMARY KEY (singleton);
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
ALTER TABLE ONLY reconcile.shared_tasks
    ADD CONSTRAINT shared_tasks_pkey PRIMARY KEY (finding_id, task_id);
ALTER TABLE ONLY reconcile.tasks
    ADD CONSTRAINT tasks_pkey PRIMARY KEY (id);
CREATE INDEX campaigns_by_start ON public.campaigns USING btree (starts_at, id);
CREATE INDEX cash_bag_corrections_by_arrival ON public.cash_bag_corrections USING btree (created_at);
CREATE INDEX cash_bag_corrections_by_time ON public.cash_bag_corrections USING btree (taken_at);
CREATE INDEX cash_bag_corrections_of_bag ON public.cash_bag_corrections USING btree (bag_id, created_at);
CREATE INDEX cash_bags_by_age ON public.cash_bags USING btree (taken_at, id);
CREATE INDEX cash_bags_by_arrival ON public.cash_bags USING btree (created_at);
CREATE INDEX cash_bags_by_change ON public.cash_bags USING btree (changed_at);
CREATE INDEX cash_bags_differing ON public.cash_bags USING btree (changed_at) WHERE ((counted <> expected) AND (since IS NOT NULL) AND (NOT void));
CREATE INDEX cash_bags_of_machine ON public.cash_bags USING btree (machine_id, taken_at, id);
CREATE UNIQUE INDEX cash_bags_one_at_a_time ON public.cash_bags USING btree (machine_id, taken_at) WHERE (NOT void);
CREATE INDEX cash_sales_by_arrival ON public.cash_sales USING btree (created_at);
CREATE INDEX cash_sales_by_counter ON public.cash_sales USING btree (machine_id, board, counter) WHERE (counter IS NOT NULL);
CREATE INDEX cash_sales_by_time ON public.cash_sales USING btree (LEAST(occurred_at, created_at));
CREATE UNIQUE INDEX cash_sales_corrections ON public.cash_sales USING btree (corrects) WHERE (corrects IS NOT NULL);
CREATE INDEX cash_sales_events ON public.cash_sales USING btree (machine_id, tender, occurred_at) WHERE (source = 'event'::text);
CREATE INDEX cash_sales_events_by_arrival ON public.cash_sales USING btree (created_at) WHERE (source = 'event'::text);
CREATE INDEX cash_sales_of_event ON public.cash_sales USING btree (event_key, created_at);
CREATE INDEX cash_sales_of_machine ON public.cash_sales USING btree (machine_id, occurred_at, id) INCLUDE (amount);
CREATE INDEX changes_of_action ON public.changes USING btree (action, id);
CREATE INDEX changes_of_actor ON public.changes USING btree (actor, id);
CREATE INDEX closed_day_checks_by_age ON public.closed_day_checks USING btree (checked_at, day);
CREATE INDEX closed_day_checks_differing ON public.closed_day_checks USING btree (day) WHERE (found <> ''::text);
CREATE INDEX commands_asking ON public.commands USING btree (machine_id) WHERE asking;
CREATE INDEX commands_by_arrival ON public.commands USING btree (machine_id, queued_at, turn) WHERE (state = 'queued'::text);
CREATE INDEX commands_by_outcome ON public.commands USING btree (settled_at) WHERE (settled_at IS NOT NULL);
CREATE INDEX commands_doubted ON public.commands USING btree (settled_at) WHERE (doubted AND (state = 'unknown'::text));
CREATE INDEX commands_of_machine ON public.commands USING btree (machine_id, turn);
CREATE UNIQUE INDEX commands_one_out_per_machine ON public.commands USING btree (machine_id) WHERE (state = 'sent'::text);
CREATE INDEX commands_stranded ON public.commands USING btree (order_id) WHERE ((blocked = 'shortage'::text) AND (state = ANY (ARRAY['waiting'::text, 'queued'::text])));
CREATE INDEX commands_unknown ON public.commands USING btree (machine_id, turn) WHERE (state = 'unknown'::text);
CREATE INDEX commands_waiting ON public.commands USING btree (machine_id, code) WHERE (state = 'waiting'::text);
CREATE INDEX commands_waiting_due ON public.commands USING btree (deadline) WHERE (state = 'waiting'::text);
CREATE INDEX complaints_by_age ON public.complaints USING btree (created_at);
CREATE INDEX complaints_open ON public.complaints USING btree (created_at) WHERE (state = 'open'::text);
CREATE INDEX dex_audits_by_serial ON public.dex_audits USING btree (serial, read_at);
CREATE INDEX dex_audits_by_time ON public.dex_audits USING btree (read_at);
CREATE INDEX dex_audits_due ON public.dex_audits USING btree (due_at) WHERE (due_at IS NOT NULL);
CREATE INDEX dex_audits_of_machine ON public.dex_audits USING btree (machine_id, read_at, id);
CREATE INDEX dex_audits_sent ON public.dex_audits USING btree (machine_id, received_at) WHERE (actor = ''::text);
CREATE INDEX dex_audits_unreported ON public.dex_audits USING btree (machine_id) WHERE (verdict = 'unreported_cash'::text);
CREATE INDEX dex_files_by_age ON public.dex_files USING btree (stored_at, audit_id) WHERE (content <> '\x'::bytea);
CREATE INDEX dex_files_by_key ON public.dex_files USING btree (file_key);
CREATE INDEX former_products_of_slot ON public.former_products USING btree (slot_id, until);
CREATE INDEX former_sites_of_machine ON public.former_sites USING btree (machine_id, until);
CREATE INDEX former_test_flags_of_machine ON public.former_test_flags USING btree (machine_id, until);
CREATE INDEX journal_lines_late ON public.journal_lines USING btree (concerns) WHERE (concerns <> day);
CREATE INDEX journal_lines_of_subject ON public.journal_lines USING btree (subject) WHERE (subject <> ''::text);
CREATE INDEX ledger_by_age ON public.ledger USING btree (created_at);
CREATE INDEX ledger_counts ON public.ledger USING btree (slot_id, occurred_at) WHERE (kind = 'count'::text);
CREATE INDEX ledger_handled ON public.ledger USING btree (slot_id, occurred_at) WHERE (kind = ANY (ARRAY['restock'::text, 'spoiled'::text, 'taken_back'::text]));
CREATE INDEX ledger_losses ON public.ledger USING btree (created_at) WHERE ((kind = ANY (ARRAY['spoiled'::text, 'test_vend'::text, 'test_return'::text, 'device_fault'::text, 'unsent'::text, 'count'::text, 'found_empty'::text, 'count_correction'::text])) OR (abs(delta) <> quantity));
CREATE INDEX ledger_machine_sales ON public.ledger USING btree (slot_id, occurred_at) WHERE (kind = ANY (ARRAY['cash_sale'::text, 'card_sale'::text, 'sale_reversed'::text]));
CREATE INDEX ledger_of_order ON public.ledger USING btree (order_id) WHERE (order_id IS NOT NULL);
CREATE INDEX login_debts_by_end ON public.login_debts USING btree (paid_until);
CREATE INDEX machine_credentials_unsynced ON public.machine_credentials USING btree (((revoked_at IS NULL)), issued_at DESC) WHERE (synced <> version);
CREATE INDEX machines_retired ON public.machines USING btree (id) WHERE (retired_at IS NOT NULL);
CREATE INDEX machines_unanswered ON public.machines USING btree (id) WHERE (unanswered_at IS NOT NULL);
CREATE INDEX order_events_by_age ON public.order_events USING btree (at);
CREATE INDEX order_events_locked ON public.order_events USING btree (order_id) WHERE (type = 'locked'::text);
CREATE INDEX order_events_lost ON public.order_events USING btree (at) WHERE (type = 'unit_lost'::text);
CREATE INDEX order_events_undelivered ON public.order_events USING btree (at) WHERE (type = ANY (ARRAY['unit_missing'::text, 'unit_returned'::text]));
CREATE INDEX orders_by_age ON public.orders USING btree (created_at, id);
CREATE INDEX orders_due ON public.orders USING btree (due_at) WHERE (state = 'held'::text);
CREATE INDEX orders_in_progress ON public.orders USING btree (state, created_at) WHERE (state = ANY (ARRAY['paid'::text, 'backordered'::text, 'ready'::text, 'dispensing'::text, 'refunding'::text]));
CREATE INDEX orders_moved ON public.orders USING btree (((placed ->> 'machine'::text)), created_at) WHERE (placed IS NOT NULL);
CREATE INDEX orders_of_buyer ON public.orders USING btree (buyer, created_at);
CREATE INDEX orders_of_machine ON public.orders USING btree (machine_id, created_at);
CREATE INDEX outbox_due_by_queue ON public.outbox USING btree (topic, queue, run_at) WHERE (parked_at IS NULL);
CREATE INDEX outbox_parked ON public.outbox USING btree (id) WHERE (parked_at IS NOT NULL);
CREATE INDEX payments_by_age ON public.payments USING btree (created_at);
CREATE INDEX payments_by_capture ON public.payments USING btree (settled_at) WHERE (state = 'captured'::text);
CREATE INDEX payments_by_reference ON public.payments USING btree (upper((reference COLLATE "C"))) WHERE (reference <> ''::text);
CREATE INDEX payments_of_order ON public.payments USING btree (order_id);
CREATE INDEX payout_lines_by_payout ON public.payout_lines USING btree (provider, payout);
CREATE INDEX payouts_by_time ON public.payouts USING btree (at, id);
CREATE INDEX payouts_unfetched ON public.payouts USING btree (at) WHERE (fetched_lines IS NULL);
CREATE INDEX pickup_attempts_by_age ON public.pickup_attempts USING btree (machine_id, at);
CREATE INDEX product_pictures_by_name ON public.product_pictures USING btree (name);
CREATE INDEX promotion_slots_of_slot ON public.promotion_slots USING btree (slot_id);
CREATE INDEX promotion_uses_of_holder ON public.promotion_uses USING btree (promotion_id, holder, order_id);
CREATE INDEX promotions_by_start ON public.promotions USING btree (starts_at, id);
CREATE INDEX promotions_live ON public.promotions USING btree (ends_at) WHERE (NOT retired);
CREATE INDEX redemptions_of_campaign ON public.redemptions USING btree (campaign_id);
CREATE INDEX refunds_by_age ON public.refunds USING btree (created_at, id);
CREATE INDEX refunds_by_outcome ON public.refunds USING btree (settled_at) WHERE (state = 'succeeded'::text);
CREATE INDEX refunds_of_order ON public.refunds USING btree (order_id);
CREATE INDEX refunds_unsettled ON public.refunds USING btree (created_at, id) WHERE (state <> 'succeeded'::text);
CREATE INDEX reservations_held ON public.reservations USING btree (slot_id, created_at) WHERE (status = 'held'::text);
CREATE INDEX sale_spans_by_end ON public.sale_spans USING btree (until);
CREATE INDEX sale_spans_due ON public.sale_spans USING btree (due_at) WHERE (due_at IS NOT NULL);
CREATE INDEX sale_spans_of_machine ON public.sale_spans USING btree (machine_id, source, until);
CREATE INDEX sales_import_products_of_product ON public.sales_import_products USING btree (product_id);
CREATE INDEX sales_import_spans_of_label ON public.sales_import_spans USING btree (label);
CREATE INDEX sales_import_spans_of_machine ON public.sales_import_spans USING btree (machine_id);
CREATE INDEX sales_imports_by_age ON public.sales_imports USING btree (created_at, id);
CREATE INDEX sales_of_machine ON public.sales USING btree (span, day, machine_id) WHERE (product_id <> ''::text);
CREATE INDEX selections_of_machine ON public.selections USING btree (machine_id, created_at);
CREATE UNIQUE INDEX selections_of_order ON public.selections USING btree (order_id);
CREATE INDEX selections_open ON public.selections USING btree (machine_id) WHERE (pending OR (NOT ended));
CREATE INDEX sessions_of_user ON public.sessions USING btree (user_id);
CREATE INDEX slots_by_expiry ON public.slots USING btree (expires_on) WHERE ((expires_on IS NOT NULL) AND (pull_reason = ''::text));
CREATE INDEX slots_doubted ON public.slots USING btree (doubted_at) WHERE (doubted_at > counted_at);
CREATE INDEX slots_faulty ON public.slots USING btree (machine_id) WHERE ((disabled_reason = ANY (ARRAY['faults'::text, 'empty'::text])) OR (protected_at > reopened_at));
CREATE UNIQUE INDEX slots_mdb_item ON public.slots USING btree (machine_id, mdb_item) WHERE (mdb_item IS NOT NULL);
CREATE INDEX slots_unsafe ON public.slots USING btree (machine_id) WHERE (pull_reason <> ''::text);
CREATE INDEX statement_differences_by_time ON public.statement_differences USING btree (at);
CREATE INDEX statement_differences_open ON public.statement_differences USING btree (cause, created_at, id) WHERE (explained_at IS NULL);
CREATE INDEX statement_lines_by_time ON public.statement_lines USING btree (provider, at);
CREATE INDEX statement_lines_discounted ON public.statement_lines USING btree (at) WHERE ((abs(gross) <> amount) AND (currency = settled_in) AND (kind = ANY (ARRAY['payment'::text, 'refund'::text, 'reversal'::text])));
CREATE INDEX statement_lines_of_payment ON public.statement_lines USING btree (payment_id) WHERE (payment_id IS NOT NULL);
CREATE INDEX statements_by_age ON public.statements USING btree (created_at, id);
CREATE INDEX stray_payments_by_payment ON public.stray_payments USING btree (upper((translate(payment, ' -'::text, ''::text) COLLATE "C")));
CREATE INDEX stray_payments_by_reference ON public.stray_payments USING btree (upper((translate(reference, ' -'::text, ''::text) COLLATE "C")));
CREATE INDEX stray_payments_open ON public.stray_payments USING btree (created_at) WHERE (resolved_at IS NULL);
CREATE INDEX test_vends_of_slot ON public.test_vends USING btree (slot_id, created_at);
CREATE INDEX units_left ON public.units USING btree (slot_id, left_at) WHERE (left_at IS NOT NULL);
CREATE INDEX units_of_order ON public.units USING btree (order_id);
CREATE INDEX units_sold ON public.units USING btree (slot_id) WHERE (fate = 'sold'::text);
CREATE INDEX vouchers_of_address ON public.vouchers USING btree (address, campaign_id) WHERE (address <> ''::text);
CREATE INDEX vouchers_of_buyer ON public.vouchers USING btree (buyer, client);
CREATE INDEX vouchers_of_campaign ON public.vouchers USING btree (campaign_id) WHERE (campaign_id IS NOT NULL);
CREATE INDEX findings_by_age ON reconcile.findings USING btree (first_seen_at, id);
CREATE INDEX findings_dismissed ON reconcile.findings USING btree (rule, subject) WHERE (state = 'dismissed'::text);
CREATE INDEX findings_dismissed_without_key ON reconcile.findings USING btree (rule) WHERE ((state = 'dismissed'::text) AND (order_id IS NULL) AND (detail_key IS NULL));
CREATE UNIQUE INDEX findings_open ON reconcile.findings USING btree (rule, subject) WHERE (state = 'open'::text);
CREATE INDEX findings_resolved ON reconcile.findings USING btree (ended_at) WHERE (state = 'resolved'::text);
CREATE INDEX passes_by_age ON reconcile.passes USING btree (scope, started_at, id);
CREATE UNIQUE INDEX passes_one_full ON reconcile.passes USING btree (scope) WHERE ((scope = 'full'::text) AND (finished_at IS NULL));
CREATE INDEX shared_tasks_of_task ON reconcile.shared_tasks USING btree (task_id);
CREATE INDEX tasks_by_age ON reconcile.tasks USING btree (created_at, id);
CREATE INDEX tasks_live ON reconcile.tasks USING btree (state, due_at) WHERE (state <> 'done'::text);
CREATE INDEX tasks_of_finding ON reconcile.tasks USING btree (finding_id);
CREATE INDEX tasks_of_order ON reconcile.tasks USING btree (order_id);
CREATE UNIQUE INDEX tasks_one_per_order_and_kind ON reconcile.tasks USING btree (order_id, kind) WHERE (state <> 'done'::text);
CREATE TRIGGER cash_bag_corrections_append_only BEFORE DELETE OR UPDATE OR TRUNCATE ON public.cash_bag_corrections FOR EACH STATEMENT EXECUTE FUNCTION public.refuse_change();
CREATE TRIGGER cash_sales_backdated AFTER INSERT ON public.cash_sales REFERENCING NEW TABLE AS added FOR EACH STATEMENT EXECUTE FUNCTION public.recount_backdated_cash();
CREATE TRIGGER closed_days_append_only BEFORE DELETE OR UPDATE OR TRUNCATE ON public.closed_days FOR EACH STATEMENT EXECUTE FUNCTION public.refuse_change();
CREATE TRIGGER heartbeats_warm_time BEFORE UPDATE ON public.live_heartbeats FOR EACH ROW WHEN ((new.celsius_at > old.celsius_at)) EXECUTE FUNCTION public.add_warm_time();
CREATE TRIGGER journal_lines_append_only BEFORE DELETE OR UPDATE OR TRUNCATE ON public.journal_lines FOR EACH STATEMENT EXECUTE FUNCTION public.refuse_change();
CREATE TRIGGER ledger_append_only BEFORE DELETE OR UPDATE OR TRUNCATE ON public.ledger FOR EACH STATEMENT EXECUTE FUNCTION public.refuse_change();
CREATE TRIGGER machines_former_site AFTER UPDATE OF site ON public.machines FOR EACH ROW WHEN ((old.site <> new.site)) EXECUTE FUNCTION public.keep_former_site();
CREATE TRIGGER machines_former_test_flag AFTER UPDATE OF test ON public.machines FOR EACH ROW WHEN ((old.test <> new.test)) EXECUTE FUNCTION public.keep_former_test_flag();
CREATE TRIGGER order_events_backdated AFTER INSERT ON public.order_events REFERENCING NEW TABLE AS added FOR EACH STATEMENT EXECUTE FUNCTION public.recount_backdated_events();
CREATE TRIGGER product_costs_append_only BEFORE DELETE OR UPDATE OR TRUNCATE ON public.product_costs FOR EACH STATEMENT EXECUTE FUNCTION public.refuse_change();
CREATE TRIGGER product_taxes_append_only BEFORE DELETE OR UPDATE OR TRUNCATE ON public.product_taxes FOR EACH STATEMENT EXECUTE FUNCTION public.refuse_change();
CREATE TRIGGER refuse_old_replica BEFORE INSERT ON public.replicas FOR EACH ROW WHEN ((new.generation < 2)) EXECUTE FUNCTION public.refuse_old_replica();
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
ALTER TABLE ONLY public.journal_lines
    ADD CONSTRAINT journal_lines_day_fkey FOREIGN KEY (day) REFERENCES public.closed_days(day) DEFERRABLE INITIALLY DEFERRED;
ALTER TABLE ONLY public.machine_credentials
    ADD CONSTRAINT machine_credentials_machine_id_fkey FOREIGN KEY (machine_id) REFERENCES public.machines(id);
ALTER TABLE ONLY public.machine_history
    ADD CONSTRAINT machine_history_machine_id_fkey FOREIGN KEY (machine_id) REFERENCES public.machines(id);
ALTER TABLE ONLY public.product_costs
    ADD CONSTRAINT product_costs_product_id_fkey FOREIGN KEY (product_id) REFERENCES public.products(id);
ALTER TABLE ONLY public.product_pictures
    ADD CONSTRAINT product_pictures_product_id_fkey FOREIGN KEY (product_id) REFERENCES public.products(id);
ALTER TABLE ONLY public.product_taxes
    ADD CONSTRAINT product_taxes_product_id_fkey FOREIGN KEY (product_id) REFERENCES public.products(id);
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
ALTER TABLE ONLY public.sale_sources
    ADD CONSTRAINT sale_sources_machine_id_fkey FOREIGN KEY (machine_id) REFERENCES public.machines(id);
ALTER TABLE ONLY public.sales_import_products
    ADD CONSTRAINT sales_import_products_import_id_fkey FOREIGN KEY (import_id) REFERENCES public.sales_imports(id) ON DELETE CASCADE;
ALTER TABLE ONLY public.sales_import_spans
    ADD CONSTRAINT sales_import_spans_import_id_fkey FOREIGN KEY (import_id) REFERENCES public.sales_imports(id) ON DELETE CASCADE;
ALTER TABLE ONLY public.sessions
    ADD CONSTRAINT sessions_user_id_fkey FOREIGN KEY (user_id) REFERENCES public.users(id);
ALTER TABLE ONLY public.site_commissions
    ADD CONSTRAINT site_commissions_site_fkey FOREIGN KEY (site) REFERENCES public.sites(name);
ALTER TABLE ONLY public.slots
    ADD CONSTRAINT slots_machine FOREIGN KEY (machine_id) REFERENCES public.machines(id);
ALTER TABLE ONLY public.slots
    ADD CONSTRAINT slots_product FOREIGN KEY (product_id) REFERENCES public.products(id);
ALTER TABLE ONLY public.statement_days
    ADD CONSTRAINT statement_days_statement_id_fkey FOREIGN KEY (statement_id) REFERENCES public.statements(id) ON DELETE SET NULL;
ALTER TABLE ONLY reconcile.shared_tasks
    ADD CONSTRAINT shared_tasks_finding_id_fkey FOREIGN KEY (finding_id) REFERENCES reconcile.findings(id) ON DELETE CASCADE;
ALTER TABLE ONLY reconcile.shared_tasks
    ADD CONSTRAINT shared_tasks_task_id_fkey FOREIGN KEY (task_id) REFERENCES reconcile.tasks(id) ON DELETE CASCADE;
ALTER TABLE ONLY reconcile.tasks
    ADD CONSTRAINT tasks_finding_id_fkey FOREIGN KEY (finding_id) REFERENCES reconcile.findings(id);
