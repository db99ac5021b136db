-- name: Insert :exec
INSERT INTO outbox (topic, key, payload, queue, run_at)
SELECT @topic::text, unnest(@keys::text[]), unnest(@payloads::jsonb[]), unnest(@queues::text[]), now() + @delay::interval
ON CONFLICT (topic, key) DO NOTHING;

-- name: DeleteByKey :exec
DELETE FROM outbox WHERE topic = @topic AND key = ANY(@keys::text[]);

-- name: Heads :many
-- How long until each queue's first message is due.
-- A skip scan from each queue's first message to the next queue's, so the size of a backlog does not matter.
WITH RECURSIVE heads (topic, queue, run_at) AS (
    (SELECT o.topic, o.queue, o.run_at FROM outbox o WHERE o.parked_at IS NULL ORDER BY o.topic, o.queue, o.run_at LIMIT 1)
    UNION ALL
    SELECT next.topic, next.queue, next.run_at FROM heads, LATERAL (
        SELECT o.topic, o.queue, o.run_at FROM outbox o WHERE o.parked_at IS NULL AND (o.topic, o.queue) > (heads.topic, heads.queue)
        ORDER BY o.topic, o.queue, o.run_at LIMIT 1) next)
SELECT heads.topic::text AS topic, heads.queue::text AS queue, (heads.run_at - now())::interval AS due_in FROM heads;

-- name: Take :many
-- Deletes at once: if the handler fails, its rollback puts the messages back.
DELETE FROM outbox WHERE id = ANY(ARRAY(
    SELECT id FROM outbox due
    WHERE due.topic = @topic AND due.queue = @queue AND due.run_at <= now() AND due.parked_at IS NULL
    ORDER BY due.run_at LIMIT @batch::bigint FOR UPDATE SKIP LOCKED))
RETURNING id, payload, retries, failures;

-- name: TakeByID :many
DELETE FROM outbox WHERE id = ANY(ARRAY(
    SELECT id FROM outbox again WHERE again.id = ANY(@ids::bigint[]) AND again.parked_at IS NULL FOR UPDATE SKIP LOCKED))
RETURNING id, payload, retries, failures;

-- name: Lease :many
-- This and Finish do not wait for the disk. If a crash undoes either, a handler runs again, which it must allow anyway.
UPDATE outbox SET run_at = now() + @duration::interval WHERE id = ANY(ARRAY(
    SELECT id FROM outbox due
    WHERE due.topic = @topic AND due.queue = @queue AND due.run_at <= now() AND due.parked_at IS NULL
    ORDER BY due.run_at LIMIT @batch::bigint FOR UPDATE SKIP LOCKED))
  AND (SELECT set_config('synchronous_commit', 'off', true)) = 'off'
RETURNING id, payload, retries, failures;

-- name: RenewLease :exec
UPDATE outbox SET run_at = now() + @duration::interval WHERE id = ANY(@ids::bigint[]);

-- name: Finish :exec
DELETE FROM outbox WHERE id = ANY((SELECT @ids::bigint[])::bigint[]) AND (SELECT set_config('synchronous_commit', 'off', true)) = 'off';

-- name: Postpone :exec
UPDATE outbox SET run_at = now() + @delay::interval, retries = 0, last_error = '',
    queue = CASE queue WHEN 'retry' THEN '' ELSE queue END
WHERE id = ANY(@ids::bigint[]);

-- name: Retry :exec
UPDATE outbox SET
    run_at = now() + @delay::interval, retries = retries + 1, last_error = @last_error,
    queue = CASE queue WHEN '' THEN 'retry' ELSE queue END,
    failures = failures + CASE WHEN @failed::boolean THEN 1 ELSE 0 END,
    parked_at = CASE WHEN @park::boolean THEN now() END
WHERE id = ANY(@ids::bigint[]);

-- name: Parked :many
SELECT id, topic, key, payload, created_at, parked_at, last_error FROM outbox
WHERE parked_at IS NOT NULL AND id > @after ORDER BY id LIMIT @page::bigint;

-- name: Unpark :execrows
UPDATE outbox SET parked_at = NULL, run_at = now(), retries = 0, failures = 0
WHERE id = @id AND parked_at IS NOT NULL;

-- name: HasAny :one
SELECT EXISTS (SELECT FROM outbox WHERE topic = @topic);

-- name: Backlog :many
SELECT topic,
    count(*) FILTER (WHERE parked_at IS NULL AND (run_at <= now() OR retries > 0)) AS waiting,
    count(*) FILTER (WHERE parked_at IS NOT NULL) AS parked,
    -- A delayed message's age counts from when it fell due.
    coalesce(extract(epoch FROM now() - min(CASE WHEN retries > 0 THEN created_at ELSE run_at END)
        FILTER (WHERE parked_at IS NULL AND (run_at <= now() OR retries > 0))), 0)::float8 AS oldest_seconds
FROM outbox GROUP BY topic ORDER BY topic;
