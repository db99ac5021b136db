-- name: LockProductName :many
SELECT name FROM products WHERE id = @id FOR NO KEY UPDATE;

-- name: MachinesSelling :many
SELECT DISTINCT machine_id FROM slots WHERE product_id = ANY(@products::text[]);

-- name: LabelsOfMachines :many
SELECT s.machine_id, s.code, s.product_id, (SELECT name FROM products WHERE id = s.product_id)::text AS name,
    s.price, s.capacity, (s.disabled_reason = '')::boolean AS enabled
FROM slots s WHERE s.machine_id = ANY(@machines::text[]) ORDER BY s.machine_id, s.code;
