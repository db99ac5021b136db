-- name: PurgeRefundTurns :execrows
-- The table holds only the turns since the last purge, so it needs no index.
DELETE FROM refund_turns WHERE payment_id = ANY(ARRAY(
    SELECT ended.payment_id FROM refund_turns ended WHERE ended.ends_at <= now() LIMIT @page::bigint FOR UPDATE SKIP LOCKED));
