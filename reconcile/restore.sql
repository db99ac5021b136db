-- name: UnreviewedRestores :many
SELECT id, missing_from, noticed_at FROM restores WHERE reviewed_at IS NULL;

-- name: Doubts :many
(SELECT 'unanswered'::text AS kind, c.machine_id, c.slot_code, c.order_id, c.id AS command_id FROM commands c
 WHERE c.doubted AND c.state = 'unknown' AND c.settled_at > @since::timestamptz AND c.order_id IS NOT NULL LIMIT @page::bigint)
UNION ALL
(SELECT 'credentials', m.machine_id, '', NULL, NULL FROM machine_credentials m WHERE m.disputed AND m.doubted_version = m.version LIMIT @page::bigint)
UNION ALL
(SELECT 'stray', v.machine_id, '', NULL, v.command_id FROM stray_vends v WHERE v.heard_at > @since ORDER BY v.heard_at DESC LIMIT @page::bigint);
