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
