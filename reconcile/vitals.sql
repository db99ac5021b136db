-- name: MachineTroubles :many
-- The worst of each kind. A heartbeat from before a board was swapped says nothing of the new one.
-- Each LIMIT 1 keeps a join a look-up by key: a plan made while the tables were empty would pair every row with every other.
WITH beats AS (
    SELECT h.*, h.celsius_at > coalesce(m.board_swapped_at, 'epoch') AS measured_by_board,
        CASE WHEN l.machine_id IS NULL THEN sqlc.arg(celsius)::float8 ELSE l.celsius END AS warm_above
    FROM heartbeats h CROSS JOIN LATERAL (SELECT board_swapped_at FROM machines WHERE id = h.machine_id LIMIT 1) m
    LEFT JOIN LATERAL (SELECT own.machine_id, own.celsius FROM temperature_limits own WHERE own.machine_id = h.machine_id LIMIT 1) l ON true
    WHERE h.heard_at > coalesce(m.board_swapped_at, 'epoch')
), troubles AS (
    SELECT 'machine_silent' AS rule, machine_id, extract(epoch FROM now() - heard_at)::float8 AS reading,
        (every_seconds * sqlc.arg(missed)::bigint)::float8 AS allowed, heard_at AS at
    FROM beats WHERE extract(epoch FROM (SELECT total FROM listening WHERE singleton) - listened) > every_seconds * sqlc.arg(missed)::bigint + sqlc.arg(slack_seconds)::bigint
    UNION ALL
    SELECT 'clock_skew', machine_id, skew_seconds, sqlc.arg(skew_seconds)::bigint, heard_at
    FROM beats WHERE abs(skew_seconds) > sqlc.arg(skew_seconds)::bigint AND abs(coalesce(skew_before, skew_seconds)) > sqlc.arg(skew_seconds)::bigint
    UNION ALL
    SELECT 'machine_warm', machine_id, celsius, warm_above, celsius_at
    FROM beats WHERE celsius > warm_above AND measured_by_board AND (aired_for IS NULL OR aired_for > sqlc.arg(door_grace)::interval)
    UNION ALL
    SELECT 'bad_messages', p.machine_id, sum(p.messages), sqlc.arg(bad_messages)::bigint, (SELECT last_at FROM bad_messages b WHERE b.machine_id = p.machine_id)
    FROM bad_message_periods p WHERE p.began_at > now() - interval '1 hour'
    GROUP BY p.machine_id HAVING sum(p.messages) > sqlc.arg(bad_messages)::bigint
), ranked AS (
    SELECT t.*, m.name, m.site, count(*) OVER (PARTITION BY t.rule) AS of_kind,
        row_number() OVER (PARTITION BY t.rule ORDER BY CASE WHEN t.rule = 'clock_skew' THEN abs(t.reading) ELSE t.reading END - t.allowed DESC, m.id) AS place
    FROM troubles t, LATERAL (SELECT id, name, site, retired_at FROM machines WHERE id = t.machine_id LIMIT 1) m
    WHERE m.retired_at IS NULL AND sqlc.arg(machine)::text IN ('', m.id)
)
SELECT rule::text, machine_id::text, name::text, site::text, reading::float8, allowed::float8, at::timestamptz, of_kind::bigint
FROM ranked WHERE place <= sqlc.arg(per_kind)::bigint ORDER BY rule DESC, place;

-- name: StuckCredentials :many
SELECT machine_id, state FROM machine_credentials
WHERE trouble <> '' OR synced <> version AND greatest(issued_at, revoked_at) < now() - @patience::interval
ORDER BY revoked_at IS NULL, machine_id LIMIT @page::bigint;
