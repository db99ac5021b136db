-- +goose Up

-- What a refill brings the slot up to. Without one, that is its capacity.
ALTER TABLE slots ADD par bigint CHECK (par >= 0);
