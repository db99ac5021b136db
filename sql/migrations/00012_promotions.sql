-- +goose Up

CREATE TABLE promotions (
    id          uuid PRIMARY KEY,
    fingerprint uuid   NOT NULL,
    name        text   NOT NULL,
    price       bigint NOT NULL CHECK (price > 0),
    -- Units per buyer over all of its slots, or 0 for no cap.
    cap         bigint NOT NULL CHECK (cap >= 0),
    starts_at   timestamptz NOT NULL,
    ends_at     timestamptz NOT NULL CHECK (ends_at >= starts_at),
    slots       bigint NOT NULL,
    -- The sum of its uses that are sold, so that a list does not read them all.
    units_sold  bigint NOT NULL DEFAULT 0,
    -- It has ended, and its slots' offers no longer name it.
    retired     boolean NOT NULL DEFAULT false,
    created_by  text   NOT NULL,
    ended_by    text   NOT NULL DEFAULT '',
    created_at  timestamptz NOT NULL DEFAULT now()
) WITH (fillfactor = 50);
CREATE INDEX promotions_by_start ON promotions (starts_at, id);
CREATE INDEX promotions_live ON promotions (ends_at) WHERE NOT retired;

CREATE TABLE promotion_slots (
    promotion_id uuid   NOT NULL REFERENCES promotions,
    slot_id      bigint NOT NULL REFERENCES slots ON DELETE CASCADE,
    -- What the slot held then. The promotion is for no other product.
    product_id   text COLLATE "C" NOT NULL,
    PRIMARY KEY (promotion_id, slot_id)
);
CREATE INDEX promotion_slots_of_slot ON promotion_slots (slot_id);

-- What one order took under one promotion.
CREATE TABLE promotion_uses (
    order_id     uuid   NOT NULL,
    promotion_id uuid   NOT NULL,
    holder       uuid   NOT NULL,
    quantity     bigint NOT NULL CHECK (quantity > 0),
    status       text   NOT NULL DEFAULT 'held' CHECK (status IN ('held', 'sold', 'returned')),
    PRIMARY KEY (order_id, promotion_id)
);
CREATE INDEX promotion_uses_of_holder ON promotion_uses (promotion_id, holder, order_id);

-- The slot's promotions that are not retired, as JSON, or empty. It is a copy under the slot's
-- lock and version, so that neither Postgres nor Redis looks further to price an order.
ALTER TABLE slots ADD offers text NOT NULL DEFAULT '';

ALTER TABLE orders ADD promoted boolean NOT NULL DEFAULT false;
