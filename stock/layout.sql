-- name: SetLevels :exec
UPDATE slots SET par = @par, safety_level = @safety_level WHERE machine_id = @machine_id AND code = @code;

-- name: ProductsByID :many
SELECT id, name FROM products WHERE id = ANY(@ids::text[]);
