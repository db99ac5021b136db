-- +goose Up

CREATE TABLE statements (
    -- A hash of its lines and its period.
    id             uuid PRIMARY KEY,
    serial         int NOT NULL GENERATED ALWAYS AS IDENTITY,
    provider       text NOT NULL,
    -- It lists every movement of this period.
    covers_from    timestamptz,
    covers_until   timestamptz,
    -- The times of its first and last lines.
    first_at       timestamptz,
    last_at        timestamptz,
    payments       bigint NOT NULL,
    payment_amount bigint NOT NULL,
    refunds        bigint NOT NULL,
    refund_amount  bigint NOT NULL,
    unmatched      bigint NOT NULL DEFAULT 0,
    loaded_by      text NOT NULL,
    created_at     timestamptz NOT NULL DEFAULT now()
);
CREATE INDEX statements_by_age ON statements (created_at, id);

-- A line that several files have is here once.
CREATE TABLE statement_lines (
    -- The payment's id or the refund attempt's number. Of any other number, a hash.
    subject    uuid NOT NULL,
    at         timestamptz NOT NULL,
    -- As the buyer paid or got it.
    amount     bigint NOT NULL,
    -- What the merchant's balance gained, and then lost, in the currency that it is settled in.
    gross      bigint NOT NULL,
    fee        bigint NOT NULL,
    -- Above 1 if the number is listed again.
    copy       int NOT NULL,
    -- The serial of the statement that last wrote it.
    statement  int NOT NULL,
    -- Of a refund: whether the money has gone for good.
    final      boolean NOT NULL,
    provider   text COLLATE "C" NOT NULL,
    kind       text COLLATE "C" NOT NULL,
    -- Empty if it is the subject.
    number     text NOT NULL,
    currency   text NOT NULL,
    settled_in text NOT NULL,
    PRIMARY KEY (subject, provider, kind, copy)
);
CREATE INDEX statement_lines_by_time ON statement_lines (provider, at);

-- Each line beside what it names. The cause is empty where they agree.
CREATE VIEW statement_verdicts AS
SELECT l.subject, l.provider, l.kind, l.copy, l.number, l.at, l.amount, l.currency,
    coalesce(p.order_id, r.order_id) AS order_id, coalesce(p.paid, r.amount, 0)::bigint AS ours,
    CASE
        WHEN l.kind = 'fee' THEN ''
        WHEN l.kind = 'adjustment' THEN 'adjustment'
        WHEN p.id IS NULL AND r.id IS NULL THEN 'unknown'
        WHEN l.copy > 1 AND l.copy > (SELECT min(same.copy) FROM statement_lines same
            WHERE (same.subject, same.provider, same.kind) = (l.subject, l.provider, l.kind)) THEN 'duplicate'
        WHEN p.state <> 'captured' THEN 'missed'
        WHEN (l.amount, l.currency) <> (coalesce(p.paid, r.amount), coalesce(p.paid_currency, r.currency)) THEN 'amount'
        WHEN l.kind = 'payment' THEN ''
        WHEN r.state <> 'failed' AND r.attempt = coalesce(later.attempt, 1) THEN CASE l.kind WHEN 'reversal' THEN 'missed' ELSE '' END
        WHEN l.final THEN 'refund_failed'
        ELSE ''
    END::text AS cause
FROM statement_lines l
LEFT JOIN payments p ON l.kind = 'payment' AND p.id = l.subject AND p.provider = l.provider
LEFT JOIN refund_attempts later ON later.number = l.subject
LEFT JOIN (
    SELECT refunds.id, refunds.order_id, refunds.amount, refunds.state, refunds.attempt, paid.provider, paid.paid_currency AS currency
    FROM refunds JOIN payments paid ON paid.id = refunds.payment_id
) r ON l.kind IN ('refund', 'reversal') AND r.id = coalesce(later.refund_id, l.subject) AND r.provider = l.provider;

CREATE TABLE statement_differences (
    id           uuid PRIMARY KEY DEFAULT gen_random_uuid(),
    -- The line that it is about, or that is missing.
    subject      uuid NOT NULL,
    provider     text COLLATE "C" NOT NULL,
    kind         text COLLATE "C" NOT NULL,
    copy         int  NOT NULL,
    number       text NOT NULL,
    -- Empty once the two sides agree.
    cause        text NOT NULL,
    order_id     uuid,
    ours         bigint NOT NULL,
    theirs       bigint NOT NULL,
    currency     text NOT NULL,
    at           timestamptz NOT NULL,
    created_at   timestamptz NOT NULL DEFAULT now(),
    explained_at timestamptz,
    explained_by text NOT NULL DEFAULT '',
    note         text NOT NULL DEFAULT '',
    UNIQUE (subject, provider, kind, copy)
);
CREATE INDEX statement_differences_open ON statement_differences (cause, created_at, id) WHERE explained_at IS NULL;

-- The lines, added up by the quarter hour.
CREATE TABLE statement_totals (
    quarter     timestamptz NOT NULL,
    provider    text   NOT NULL,
    currency    text   NOT NULL,
    payments    bigint NOT NULL,
    gross       bigint NOT NULL,
    refunds     bigint NOT NULL,
    refunded    bigint NOT NULL,
    fees        bigint NOT NULL,
    adjustments bigint NOT NULL,
    PRIMARY KEY (quarter, provider, currency)
);

-- A provider's days, from the first on which it was turned on.
CREATE TABLE statement_days (
    provider  text NOT NULL,
    starts_at timestamptz NOT NULL,
    -- Set only by a fetch: an upload may be anybody's file.
    statement_id uuid REFERENCES statements ON DELETE SET NULL,
    tried_at  timestamptz,
    error     text NOT NULL DEFAULT '',
    PRIMARY KEY (provider, starts_at)
);
