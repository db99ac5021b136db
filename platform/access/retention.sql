-- name: PurgeChanges :execrows
-- Ids rise with time, so the oldest are the first.
DELETE FROM changes WHERE id = ANY(ARRAY(SELECT oldest.id FROM changes oldest ORDER BY oldest.id LIMIT @page::bigint))
  AND changes.at < now() - @keep::interval;

-- name: PurgeSessions :execrows
DELETE FROM sessions WHERE id = ANY(ARRAY(
    SELECT ended.id FROM sessions ended WHERE ended.seen_at <= now() - @idle::interval OR ended.created_at <= now() - @lifetime::interval
    LIMIT @page::bigint FOR UPDATE SKIP LOCKED));
