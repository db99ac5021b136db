-- name: Read :one
SELECT * FROM settings WHERE singleton;

-- name: Merge :one
UPDATE settings SET overrides = overrides || @patch::jsonb,
    mode_switches = mode_switches + CASE
        WHEN (overrides || @patch::jsonb) ->> 'stock_mode' <> coalesce(overrides ->> 'stock_mode', 'async') THEN 1 ELSE 0 END
WHERE singleton RETURNING *;
