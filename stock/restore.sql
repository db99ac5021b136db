-- name: DoubtAllSlots :exec
UPDATE slots SET doubted_at = statement_timestamp();
