-- +goose NO TRANSACTION
-- +goose Up

DROP INDEX CONCURRENTLY IF EXISTS commands_doubted;
CREATE INDEX CONCURRENTLY commands_doubted ON commands (settled_at) WHERE doubted AND state = 'unknown';
