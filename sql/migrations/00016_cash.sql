-- +goose Up

-- What a machine sold by itself. It is a fact, and is stored even if its slot is unknown.
CREATE TABLE cash_sales (
    id          uuid PRIMARY KEY,
    machine_id  text COLLATE "C" NOT NULL,
    slot_code   text COLLATE "C" NOT NULL,
    amount      bigint NOT NULL CHECK (amount >= 0),
    -- The machine's lifetime count of vends, if it gave one.
    counter     bigint,
    occurred_at timestamptz NOT NULL,
    created_at  timestamptz NOT NULL DEFAULT now()
);
CREATE INDEX cash_sales_of_machine ON cash_sales (machine_id, occurred_at);
