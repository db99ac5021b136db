-- name: PurgeTasks :execrows
-- A finding goes only after its tasks, of which it can have thousands.
DELETE FROM reconcile.tasks WHERE id = ANY(ARRAY(
    SELECT t.id FROM reconcile.findings f, LATERAL (SELECT own.id FROM reconcile.tasks own WHERE own.finding_id = f.id OFFSET 0) t
    WHERE f.state = 'resolved' AND f.ended_at < now() - @keep::interval
      AND f.id NOT IN (SELECT live.finding_id FROM reconcile.tasks live WHERE live.state <> 'done')
    ORDER BY f.ended_at LIMIT @page::bigint));

-- name: PurgeFindings :execrows
-- A dismissed one stays, or what it covers would be raised again.
DELETE FROM reconcile.findings WHERE id = ANY(ARRAY(
    SELECT f.id FROM reconcile.findings f
    WHERE f.state = 'resolved' AND f.ended_at < now() - @keep::interval
      AND NOT EXISTS (SELECT FROM reconcile.tasks t WHERE t.finding_id = f.id OFFSET 0)
    ORDER BY f.ended_at LIMIT @page::bigint));

-- name: PurgePasses :execrows
-- The latest stays, since the next goes on from it.
DELETE FROM reconcile.passes WHERE id = ANY(ARRAY(
    SELECT p.id FROM reconcile.passes p
    WHERE p.scope = @scope AND p.started_at < least(now() - @keep::interval, (SELECT max(l.started_at) FROM reconcile.passes l WHERE l.scope = @scope))
    ORDER BY p.started_at LIMIT @page::bigint));
