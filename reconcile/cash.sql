-- Each list gives first what is a finding already, so that its limit ends none.

-- name: CashShortfalls :many
SELECT c.machine_id, c.slot_code, c.units, c.last_at, (s.id IS NULL)::boolean AS slotless
FROM cash_shortfalls c LEFT JOIN slots s ON s.machine_id = c.machine_id AND s.code = c.slot_code
WHERE c.last_at > coalesce(s.counted_at, 'epoch') AND c.units > @let_pass::bigint
ORDER BY c.machine_id || '/' || c.slot_code IN (SELECT unnest(@known::text[])) DESC, c.last_at DESC LIMIT @page::bigint;

-- name: ReusedSaleIDs :many
-- One to a machine at a time.
SELECT id, machine_id, event_id FROM (
    SELECT DISTINCT ON (s.machine_id) s.id, s.machine_id, s.event_id, s.id = ANY(@known::uuid[]) AS known
    FROM cash_sales s WHERE s.id_reused AND (s.created_at > @since::timestamptz OR s.id = ANY(@known::uuid[]))
    ORDER BY s.machine_id, known DESC, s.created_at DESC) reused
ORDER BY known DESC, machine_id LIMIT @page::bigint;

-- name: CounterGaps :many
-- Where a board's counter rose between two cash sales by more than the units that left for orders
-- in between. A counter that was reset has no sale before it. One to a machine at a time.
SELECT id, machine_id, low::bigint AS low, high::bigint AS high, unreported::bigint AS unreported FROM (
    SELECT DISTINCT ON (s.machine_id) s.id, s.machine_id, before.counter AS low, s.counter AS high,
        s.counter - before.counter - 1 - commanded.units AS unreported, s.id = ANY(@known::uuid[]) AS known
    FROM cash_sales s
    JOIN LATERAL (SELECT p.counter, p.occurred_at FROM cash_sales p
        WHERE p.machine_id = s.machine_id AND p.board = s.board AND p.counter < s.counter ORDER BY p.counter DESC, p.occurred_at DESC LIMIT 1) before
        ON s.counter - before.counter > 1 AND before.occurred_at <= s.occurred_at + @margin::interval
    CROSS JOIN LATERAL (SELECT count(*) AS units FROM slots JOIN units u ON u.slot_id = slots.id
        WHERE slots.machine_id = s.machine_id AND u.left_at > before.occurred_at - @margin::interval AND u.left_at < s.occurred_at + @margin::interval) commanded
    WHERE (s.created_at > @since::timestamptz AND s.created_at <= @until::timestamptz OR s.id = ANY(@known::uuid[]))
      AND s.counter - before.counter - 1 - commanded.units > @let_pass::bigint
      -- The counters of a board that staff have since said was swapped may be of two boards.
      AND s.board = (SELECT coalesce(m.board_swapped_at, 'epoch') FROM machines m WHERE m.id = s.machine_id)
    ORDER BY s.machine_id, known DESC, s.counter DESC) gaps
ORDER BY known DESC, machine_id LIMIT @page::bigint;

-- name: DifferingCashBags :many
-- Nothing can be expected of a machine that had never reported a sale.
SELECT id, machine_id, taken_at, counted, expected FROM cash_bags b
WHERE counted <> expected AND since IS NOT NULL AND NOT void AND abs(counted - expected) > @let_pass::bigint
  AND (changed_at > @since::timestamptz OR id = ANY(@known::uuid[]))
  AND EXISTS (SELECT FROM cash_sales s WHERE s.machine_id = b.machine_id AND s.occurred_at <= b.taken_at)
ORDER BY id IN (SELECT unnest(@known::uuid[])) DESC, changed_at DESC LIMIT @page::bigint;
