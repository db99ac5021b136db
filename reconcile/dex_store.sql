-- name: ResolveUnseenAmong :many
UPDATE reconcile.findings SET state = 'resolved', needs_person = false, ended_at = now()
WHERE state = 'open' AND rule = @rule AND subject = ANY(@subjects::text[]) AND last_seen_at < @since RETURNING *;
