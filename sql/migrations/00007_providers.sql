-- +goose Up

-- While a real provider is on, the sandbox pays only at these.
ALTER TABLE machines ADD COLUMN test boolean NOT NULL DEFAULT false;
-- Whether it was issued at a test machine, which is then the only kind to take it.
ALTER TABLE vouchers ADD COLUMN test boolean NOT NULL DEFAULT false;

-- What its provider needs to know of its checkout in later calls.
ALTER TABLE payments ADD COLUMN handle text NOT NULL DEFAULT '';
-- The provider's word on why it failed or cannot go on.
ALTER TABLE refunds ADD COLUMN trouble text NOT NULL DEFAULT '';

-- The numbers that providers know later attempts by. A first attempt's is its refund's id.
CREATE TABLE refund_attempts (
    number    uuid PRIMARY KEY,
    refund_id uuid   NOT NULL REFERENCES refunds,
    attempt   bigint NOT NULL CHECK (attempt > 1),
    UNIQUE (refund_id, attempt)
);
