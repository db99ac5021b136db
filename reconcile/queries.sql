-- name: PaidNotDeducted :many
-- The age leaves work that is merely in flight to its own worker.
SELECT o.id FROM orders o JOIN payments p ON p.id = o.payment_id
WHERE o.state = 'paid' AND p.settled_at < now() - @age::interval
UNION
SELECT o.id FROM payments p JOIN orders o ON o.id = p.order_id
WHERE p.created_at > now() - @lookback::interval AND p.settled_at < now() - @age::interval
  AND p.paid > p.promised AND p.id IS DISTINCT FROM o.payment_id
LIMIT @page::bigint;

-- name: HeldPastTime :many
SELECT o.id FROM orders o WHERE o.state = 'held' AND o.expires_at < now() - @age::interval
UNION
SELECT o.id FROM reservations r JOIN orders o ON o.id = r.order_id
WHERE r.status = 'held' AND r.created_at < now() - @hold_ttl::interval AND o.state IN ('cancelled', 'expired', 'rejected')
LIMIT @page::bigint;
