-- +goose NO TRANSACTION
-- +goose Up

-- The oldest transaction that was running in the books as a recent pass began, or 0 if that is unknown.
ALTER TABLE reconcile.passes ADD IF NOT EXISTS oldest_xid bigint NOT NULL DEFAULT 0;

-- A build that was cut short leaves an index that is not valid.
DROP INDEX CONCURRENTLY IF EXISTS reconcile.findings_resolved;
CREATE INDEX CONCURRENTLY findings_resolved ON reconcile.findings (ended_at) WHERE state = 'resolved';
