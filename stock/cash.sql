-- name: NoteCashShortfalls :exec
-- The tally starts over once a count has seen the shelf.
INSERT INTO cash_shortfalls AS old (machine_id, slot_code, units, last_at, slotless)
SELECT machine_id, slot_code, count(*), max(at), count(*) FILTER (WHERE slotless)
FROM (SELECT unnest(@machines::text[]) AS machine_id, unnest(@codes::text[]) AS slot_code,
    unnest(@moments::timestamptz[]) AS at, unnest(@slotless::boolean[]) AS slotless) sale
GROUP BY 1, 2 ORDER BY 1, 2
ON CONFLICT (machine_id, slot_code) DO UPDATE SET
    units = excluded.units + CASE WHEN EXISTS (
        SELECT FROM slots s WHERE s.machine_id = old.machine_id AND s.code = old.slot_code AND s.counted_at >= old.last_at) THEN 0 ELSE old.units END,
    last_at = greatest(old.last_at, excluded.last_at), slotless = old.slotless + excluded.slotless;

-- name: NoteUncoveredSales :exec
INSERT INTO uncovered_cash_sales (slot_id, occurred_at, sale_id)
SELECT unnest(@slot_ids::bigint[]), unnest(@moments::timestamptz[]), unnest(@sale_ids::uuid[]);

-- name: UncoveredSalesSince :many
-- For each slot and moment, in the order asked.
SELECT (SELECT count(*) FROM uncovered_cash_sales u WHERE u.slot_id = asked.slot_id AND u.occurred_at > asked.since)::bigint
FROM (SELECT unnest(@slot_ids::bigint[]) AS slot_id, unnest(@moments::timestamptz[]) AS since,
    generate_subscripts(@slot_ids::bigint[], 1) AS place) asked
ORDER BY asked.place;

-- name: CoverSales :exec
-- The first few after a moment, and those that a count has seen.
DELETE FROM uncovered_cash_sales u WHERE u.slot_id = @slot_id AND (u.occurred_at <= @counted_at OR u.sale_id = ANY(ARRAY(
    SELECT later.sale_id FROM uncovered_cash_sales later WHERE later.slot_id = @slot_id AND later.occurred_at > @since
    ORDER BY later.occurred_at LIMIT @sales::bigint)));

-- name: RetallyCashShortfall :exec
UPDATE cash_shortfalls c SET units = rest.units, last_at = coalesce(rest.last_at, c.last_at)
FROM (SELECT count(*) AS units, max(u.occurred_at) AS last_at FROM uncovered_cash_sales u WHERE u.slot_id = @slot_id) rest
WHERE c.machine_id = @machine_id AND c.slot_code = @slot_code;
