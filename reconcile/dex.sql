-- name: CommandedVends :many
-- A vend falls between its command's sending and its result or, if that came late, the command's deadline.
SELECT c.slot_code, (u.order_id IS NULL)::boolean AS test,
    (c.state = 'succeeded' AND c.sent_at > @start_latest::timestamptz AND least(c.settled_at, c.deadline) < @end_earliest::timestamptz)::boolean AS sure,
    count(*) AS count, sum(least(u.price, s.price))::bigint AS least_value, sum(greatest(u.price, s.price))::bigint AS most_value
FROM slots s
CROSS JOIN LATERAL (
    SELECT id, order_id, price FROM units
    WHERE slot_id = s.id AND order_id IS NOT NULL AND left_at BETWEEN @start_earliest::timestamptz AND @horizon::timestamptz
    UNION ALL
    SELECT id, order_id, price FROM units WHERE slot_id = s.id AND order_id IS NOT NULL AND fate = 'sold'
    UNION ALL
    SELECT id, NULL, 0 FROM test_vends WHERE slot_id = s.id AND created_at BETWEEN @dawn::timestamptz AND @end_latest::timestamptz
) u
JOIN commands c ON c.id = u.id
WHERE s.machine_id = @machine AND c.state IN ('sent', 'succeeded', 'unknown')
  AND c.sent_at <= @end_latest::timestamptz AND least(c.settled_at, c.deadline) >= @start_earliest::timestamptz
GROUP BY 1, 2, 3 ORDER BY 1, 2, 3;

-- name: OwnVends :many
-- A sale's time and its counter each place it. Where they disagree, it may be in either period.
SELECT slot_code, (amount = 0)::boolean AS free,
    (occurred_at > @start_latest::timestamptz AND occurred_at < @end_earliest::timestamptz
        AND coalesce(counter > @first_count::bigint AND counter <= @last_count::bigint, true))::boolean AS sure,
    count(*) AS count, sum(amount)::bigint AS value
FROM cash_sales
WHERE machine_id = @machine AND occurred_at BETWEEN @dawn::timestamptz AND @horizon::timestamptz
  AND (occurred_at BETWEEN @start_earliest::timestamptz AND @end_latest::timestamptz OR counter > @first_count::bigint AND counter <= @last_count::bigint)
GROUP BY 1, 2, 3 ORDER BY 1, 2, 3;

-- name: ReportedCashBy :one
SELECT EXISTS (SELECT FROM cash_sales WHERE machine_id = @machine AND occurred_at <= @until);

-- name: AuditsWithNews :many
-- Audits that were compared before something of their period was known. A commit can lag its row's time.
SELECT a.id FROM (
    SELECT machine_id, min(occurred_at) AS happened, max(created_at) AS known FROM cash_sales WHERE created_at > @since::timestamptz GROUP BY 1
    UNION ALL
    SELECT machine_id, min(sent_at), max(settled_at) FROM commands WHERE settled_at > @since::timestamptz GROUP BY 1
) news
CROSS JOIN LATERAL (SELECT id, compared_at FROM dex_audits
    WHERE machine_id = news.machine_id AND read_at >= news.happened + @margin::interval AND baseline = ''
      AND compared_at < news.known + interval '10s' OFFSET 0) a
WHERE EXISTS (SELECT FROM dex_audits)
ORDER BY a.compared_at LIMIT @page::bigint;

-- name: SilentAboutCash :many
SELECT m.id FROM machines m WHERE m.id = ANY(@machines::text[]) AND m.retired_at IS NULL
  AND NOT EXISTS (SELECT FROM cash_sales WHERE machine_id = m.id)
  AND EXISTS (SELECT FROM dex_audits WHERE machine_id = m.id AND verdict = 'unreported_cash');
