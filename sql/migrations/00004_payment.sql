-- +goose Up

CREATE TABLE payments (
    id            uuid PRIMARY KEY,
    order_id      uuid   NOT NULL,
    provider      text   NOT NULL,
    amount        bigint NOT NULL CHECK (amount > 0),
    currency      text   NOT NULL,
    state         text   NOT NULL DEFAULT 'open' CHECK (state IN ('open', 'captured', 'closed')),
    -- Whether its provider has been, or is about to be, asked to close it.
    closing       boolean NOT NULL DEFAULT false,
    -- What the provider took, which need not be what was asked.
    paid          bigint NOT NULL DEFAULT 0,
    paid_currency text   NOT NULL DEFAULT '',
    reference     text   NOT NULL DEFAULT '',
    -- The sum of its refunds, and of those that the provider has confirmed.
    promised      bigint NOT NULL DEFAULT 0,
    refunded      bigint NOT NULL DEFAULT 0,
    created_at    timestamptz NOT NULL DEFAULT now(),
    expires_at    timestamptz NOT NULL,
    settled_at    timestamptz,
    CONSTRAINT payments_refund_cap CHECK (0 <= refunded AND refunded <= promised AND promised <= paid),
    CHECK ((state = 'captured') = (paid > 0))
) WITH (fillfactor = 90);
CREATE INDEX payments_of_order ON payments (order_id);
CREATE INDEX payments_by_age ON payments (created_at);

CREATE TABLE refunds (
    id          uuid PRIMARY KEY,
    payment_id  uuid   NOT NULL REFERENCES payments,
    order_id    uuid   NOT NULL,
    amount      bigint NOT NULL CHECK (amount > 0),
    cause       text   NOT NULL,
    reason      text   NOT NULL DEFAULT '',
    actor       text   NOT NULL DEFAULT '',
    state       text   NOT NULL DEFAULT 'pending' CHECK (state IN ('pending', 'succeeded', 'failed')),
    -- Goes up only once the provider has said that the last attempt failed for good.
    attempt     bigint NOT NULL DEFAULT 1,
    created_at  timestamptz NOT NULL DEFAULT now(),
    settled_at  timestamptz
);
CREATE INDEX refunds_of_order ON refunds (order_id);
CREATE INDEX refunds_by_age ON refunds (created_at, id);
CREATE INDEX refunds_unsettled ON refunds (created_at, id) WHERE state <> 'succeeded';

-- Money that a provider says it took for a payment that vendloop never opened.
CREATE TABLE stray_payments (
    id          uuid PRIMARY KEY,
    provider    text   NOT NULL,
    payment     text   NOT NULL,
    reference   text   NOT NULL,
    amount      bigint NOT NULL,
    currency    text   NOT NULL,
    created_at  timestamptz NOT NULL DEFAULT now(),
    resolved_at timestamptz,
    resolved_by text NOT NULL DEFAULT '',
    note        text NOT NULL DEFAULT ''
);
