-- +goose NO TRANSACTION
-- +goose Up

-- A purged file keeps its key and has no content. Those that are here already count from now.
ALTER TABLE dex_files ADD IF NOT EXISTS stored_at timestamptz NOT NULL DEFAULT now();

-- A build that was cut short leaves an index that is not valid.
DROP INDEX CONCURRENTLY IF EXISTS dex_files_by_age;
CREATE INDEX CONCURRENTLY dex_files_by_age ON dex_files (stored_at, audit_id) WHERE content <> '';
