-- name: CredentialsOf :many
SELECT * FROM machine_credentials WHERE machine_id = ANY(@machines::text[]);

-- name: PutCredentials :many
INSERT INTO machine_credentials (machine_id, nonce, fingerprint)
SELECT unnest(@machines::text[]), unnest(@nonces::text[]), unnest(@fingerprints::text[])
ON CONFLICT (machine_id) DO UPDATE SET nonce = excluded.nonce, fingerprint = excluded.fingerprint, issued_at = excluded.issued_at,
    revoked_at = NULL, trouble = '', version = machine_credentials.version + 1
RETURNING *;

-- name: RevokeCredentials :many
-- After a restore, the broker may have a newer password than the one that is revoked here, so revoke again.
UPDATE machine_credentials SET revoked_at = statement_timestamp(), nonce = '', trouble = '', version = version + 1
WHERE machine_id = @machine AND (revoked_at IS NULL OR doubted_version = version) RETURNING fingerprint;

-- name: UnsyncedCredentials :many
-- Revocations first and then the newest, so that neither waits behind a bulk issue.
SELECT * FROM machine_credentials WHERE synced <> version ORDER BY revoked_at IS NULL, issued_at DESC LIMIT @page::bigint;

-- name: AllCredentials :many
SELECT * FROM machine_credentials;

-- name: MarkSynced :exec
UPDATE machine_credentials SET synced = version, trouble = @trouble WHERE machine_id = @machine AND version = @version;

-- name: MarkUnsynced :exec
UPDATE machine_credentials SET version = version + 1 WHERE machine_id = ANY(@machines::text[]);

-- name: ListCredentials :many
SELECT m.id, coalesce(c.state, 'none')::text AS state, c.issued_at, c.revoked_at
FROM machines m LEFT JOIN machine_credentials c ON c.machine_id = m.id
WHERE m.id > @after AND (m.retired_at IS NULL OR c.machine_id IS NOT NULL) AND @state::text IN ('', coalesce(c.state, 'none'))
ORDER BY m.id LIMIT @page::bigint;

-- name: CountCredentials :many
SELECT coalesce(c.state, 'none')::text AS state, count(*) AS machines
FROM machines m LEFT JOIN machine_credentials c ON c.machine_id = m.id
WHERE m.retired_at IS NULL OR c.machine_id IS NOT NULL GROUP BY 1 ORDER BY 1;

-- name: DoubtCredentials :exec
UPDATE machine_credentials SET doubted_version = version, disputed = false, reviewed = false, synced = CASE WHEN revoked_at IS NULL THEN version ELSE synced END;

-- name: TrustCredentials :exec
UPDATE machine_credentials SET reviewed = true WHERE doubted_version <> 0;

-- name: ApplyRestoreReview :exec
-- Revokes the disputed passwords: the broker lacked them because they were revoked or rotated after the backup.
UPDATE machine_credentials SET doubted_version = 0, disputed = false, reviewed = false,
    revoked_at = CASE WHEN disputed AND doubted_version = version THEN coalesce(revoked_at, statement_timestamp()) ELSE revoked_at END,
    nonce = CASE WHEN disputed AND doubted_version = version THEN '' ELSE nonce END,
    version = version + (disputed AND doubted_version = version)::int
WHERE reviewed;

-- name: RepeatRevocations :exec
-- The version stays, so that the broker keeps a newer password until the restore is reviewed.
UPDATE machine_credentials SET revoked_at = statement_timestamp(), nonce = ''
WHERE revoked_at IS NULL AND @prefix::text || fingerprint IN (SELECT r.id FROM revocations r);

-- name: RevokedAmong :many
SELECT id FROM revocations WHERE id = ANY(@ids::text[]);

-- name: MarkDisputed :exec
UPDATE machine_credentials SET disputed = NOT disputed WHERE doubted_version = version AND disputed <> (machine_id = ANY(@machines::text[]));

-- name: MarkAllSynced :exec
UPDATE machine_credentials c SET synced = c.version, trouble = ''
FROM (SELECT unnest(@machines::text[]) AS machine, unnest(@versions::bigint[]) AS version) seen
WHERE c.machine_id = seen.machine AND c.version = seen.version;

-- name: AnyInDoubt :one
SELECT EXISTS (SELECT FROM machine_credentials WHERE doubted_version <> 0);

-- name: OnlineMachines :many
SELECT id FROM machines WHERE online;

-- name: MachinesWithDots :many
SELECT machine_id FROM machine_credentials WHERE revoked_at IS NULL AND machine_id LIKE '%.%' ORDER BY machine_id LIMIT 100;
