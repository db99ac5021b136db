-- +goose Up

ALTER TABLE machines
    ADD retired_at timestamptz,
    -- A new board has counters and event ids of its own.
    ADD board_swapped_at timestamptz;
