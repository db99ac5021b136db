-- name: Remainders :many
SELECT code AS slot, product_id AS product, (on_hand + undispensed - short)::bigint AS units
FROM slots WHERE machine_id = @machine AND on_hand + undispensed - short > 0 ORDER BY code;
