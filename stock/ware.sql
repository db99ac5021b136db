-- name: WaresOfMachine :many
SELECT sqlc.embed(slots), products.name FROM slots JOIN products ON products.id = slots.product_id
WHERE slots.machine_id = @machine_id ORDER BY slots.code LIMIT @page::bigint;
