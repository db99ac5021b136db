-- name: PutMachine :one
INSERT INTO machines (id, name, site, route) VALUES (@id, @name, @site, @route)
ON CONFLICT (id) DO UPDATE SET name = excluded.name, site = excluded.site, route = excluded.route
RETURNING *;

-- name: GetMachine :one
SELECT * FROM machines WHERE id = @id;

-- name: ListMachines :many
SELECT * FROM machines
WHERE id > @after AND @site::text IN ('', site) AND @route::text IN ('', route)
ORDER BY id LIMIT @page::bigint;

-- name: OnlineMachines :many
SELECT id FROM machines WHERE online;

-- name: LockMachines :exec
-- A machine's lock covers all of its commands.
SELECT FROM machines WHERE id = ANY(@ids::text[]) ORDER BY id FOR NO KEY UPDATE;

-- name: SetPresence :exec
UPDATE machines SET online = @online, presence_at = now() WHERE id = ANY(@ids::text[]) AND online <> @online;

-- name: Pause :exec
UPDATE machines SET paused_until = statement_timestamp() + @duration::interval WHERE id = ANY(@ids::text[]);

-- name: Unpause :exec
UPDATE machines SET paused_until = NULL WHERE id = ANY(@ids::text[]);

-- name: InsertCommands :exec
INSERT INTO commands (id, order_id, machine_id, slot_code, deadline)
SELECT unnest(@ids::uuid[]), unnest(@orders::uuid[]), unnest(@machines::text[]), unnest(@slots::text[]),
    statement_timestamp() + @patience::interval;

-- name: SendNext :many
UPDATE commands SET state = 'sent', sent_at = statement_timestamp(),
    deadline = statement_timestamp() + @timeout::interval,
    expires_at = statement_timestamp() + @validity::interval,
    resend_at = statement_timestamp() + @resend_after::interval
WHERE id = ANY(ARRAY(
    SELECT next.id FROM machines m, LATERAL (
        SELECT waiting.id, waiting.turn FROM commands waiting
        WHERE waiting.machine_id = m.id AND waiting.state = 'queued' AND waiting.deadline > statement_timestamp()
        ORDER BY waiting.turn LIMIT 1) next
    WHERE m.id = ANY(@machines::text[]) AND m.online AND (m.paused_until IS NULL OR m.paused_until <= statement_timestamp())
      AND NOT EXISTS (SELECT FROM commands sent WHERE sent.machine_id = m.id AND sent.state = 'sent')
    ORDER BY next.turn LIMIT @allowance::bigint))
RETURNING *;

-- name: Resend :many
UPDATE commands SET resend_at = statement_timestamp() + @resend_after::interval
WHERE id = ANY(ARRAY(
    SELECT due.id FROM commands due
    WHERE due.machine_id = ANY(@machines::text[]) AND due.state = 'sent' AND (due.resend_at <= statement_timestamp() OR @at_once::boolean)
    ORDER BY due.resend_at LIMIT @allowance::bigint))
RETURNING *;

-- name: MachinesDue :many
-- Longest waiting first, in case there are more than a page.
SELECT machine_id FROM (
    SELECT machine_id, turn FROM commands
    WHERE state = 'sent' AND (deadline <= now() OR @linked::boolean AND resend_at <= now())
    UNION ALL
    SELECT waiting.machine_id, waiting.turn
    FROM (SELECT machine_id, min(turn) AS turn, min(deadline) AS deadline FROM commands WHERE state = 'queued' GROUP BY machine_id) waiting
    JOIN machines m ON m.id = waiting.machine_id
    WHERE waiting.deadline <= now() OR @linked::boolean AND m.online AND (m.paused_until IS NULL OR m.paused_until <= now())
      AND NOT EXISTS (SELECT FROM commands sent WHERE sent.machine_id = m.id AND sent.state = 'sent')
) due ORDER BY turn LIMIT @page::bigint;

-- name: TimeOut :many
UPDATE commands SET state = 'unknown', fault = 'silence', settled_at = statement_timestamp()
WHERE machine_id = ANY(@machines::text[]) AND state = 'sent' AND deadline + @patience::interval <= statement_timestamp()
RETURNING *;

-- name: WithdrawOverdue :many
UPDATE commands SET state = 'withdrawn', fault = 'never_sent', settled_at = statement_timestamp()
WHERE machine_id = ANY(@machines::text[]) AND state = 'queued' AND deadline <= statement_timestamp()
RETURNING *;

-- name: WithdrawBeyond :many
-- The command that is out comes first in turn, and so counts against the allowance.
UPDATE commands SET state = 'withdrawn', fault = 'slot_unavailable', settled_at = statement_timestamp()
WHERE state = 'queued' AND id = ANY(ARRAY(
    SELECT open.id FROM commands open
    WHERE open.machine_id = @machine AND open.slot_code = @slot AND (open.state = 'queued' OR open.state = 'sent')
    ORDER BY open.turn OFFSET @allowance::bigint))
RETURNING *;

-- name: CommandsByID :many
SELECT * FROM commands WHERE id = ANY(@ids::uuid[]);

-- name: StoreResults :exec
UPDATE commands SET state = new.state, fault = new.fault, settled_at = statement_timestamp()
FROM (SELECT unnest(@ids::uuid[]) AS id, unnest(@states::text[]) AS state, unnest(@faults::text[]) AS fault) new
WHERE commands.id = new.id AND commands.id = ANY(@ids::uuid[]);

-- name: CountOpenCommands :one
SELECT (SELECT count(*) FROM commands WHERE state = 'queued') AS queued, (SELECT count(*) FROM commands WHERE state = 'sent') AS sent;
