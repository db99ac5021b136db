-- +goose Up

-- While a real provider is on, the sandbox pays only at these.
ALTER TABLE machines ADD COLUMN test boolean NOT NULL DEFAULT false;
-- Whether it was issued at a test machine, which is then the only kind to take it.
ALTER TABLE vouchers ADD COLUMN test boolean NOT NULL DEFAULT false;

-- What its provider needs to know of its checkout in later calls.
ALTER TABLE payments ADD COLUMN handle text NOT NULL DEFAULT '';
-- Until then, one call is opening it at its provider, and no other may.
ALTER TABLE payments ADD COLUMN opening_until timestamptz;
-- Whether it moves no money, and so is on no statement.
ALTER TABLE payments ADD COLUMN trial boolean NOT NULL DEFAULT false;
-- The provider's word on why it failed or cannot go on.
ALTER TABLE refunds ADD COLUMN trouble text NOT NULL DEFAULT '';

-- The numbers that providers know later attempts by. A first attempt's is its refund's id.
CREATE TABLE refund_attempts (
    number    uuid PRIMARY KEY,
    refund_id uuid   NOT NULL REFERENCES refunds,
    attempt   bigint NOT NULL CHECK (attempt > 1),
    -- When the attempt before it was known to have failed.
    created_at timestamptz NOT NULL DEFAULT now(),
    UNIQUE (refund_id, attempt)
);

-- The refund that a payment last sent, where its provider wants a gap before another.
CREATE TABLE refund_turns (
    payment_id uuid PRIMARY KEY REFERENCES payments,
    refund_id  uuid NOT NULL,
    ends_at    timestamptz NOT NULL
);
