-- name: OldFiles :many
SELECT stored_at, audit_id FROM dex_files
WHERE content <> '' AND stored_at < now() - @keep::interval AND (stored_at, audit_id) > (@after::timestamptz, @after_id::uuid)
ORDER BY stored_at, audit_id LIMIT @page::bigint;

-- name: ThinAudits :execrows
-- An audit stays whole until it has been compared, and so has the next in its chain, which is old too.
WITH thinned AS (
    UPDATE dex_audits SET reading = reading || '{"slots": []}', warnings = @warning::jsonb || coalesce(nullif(warnings, 'null'), '[]')
    WHERE id = ANY(ARRAY(
        SELECT a.id FROM dex_audits a
        WHERE a.id = ANY(@ids::uuid[]) AND a.due_at IS NULL AND a.machine_id NOT IN (SELECT unnest(@spared::text[]))
          AND (a.paid_count IS NULL OR (
            SELECT next.due_at IS NULL AND next.received_at < now() - @keep::interval FROM dex_audits next
            WHERE next.machine_id = a.machine_id AND next.read_at >= a.read_at AND next.previous_id = a.id ORDER BY next.read_at LIMIT 1))
        FOR NO KEY UPDATE SKIP LOCKED))
    RETURNING id)
UPDATE dex_files SET content = '' WHERE audit_id = ANY(ARRAY(SELECT id FROM thinned));
