-- name: LockPlanograms :many
INSERT INTO planograms AS old (machine_id) SELECT id FROM machines WHERE id = ANY(@machines::text[]) ORDER BY id
ON CONFLICT (machine_id) DO UPDATE SET version = old.version
RETURNING *;

-- name: RetiredAmong :many
SELECT id FROM machines WHERE id = ANY(@machines::text[]) AND retired_at IS NOT NULL;

-- name: StorePlanograms :exec
UPDATE planograms SET version = new.version, digest = new.digest
FROM (SELECT unnest(@machines::text[]) AS id, unnest(@versions::bigint[]) AS version, unnest(@digests::bytea[]) AS digest) new
WHERE planograms.machine_id = new.id AND planograms.machine_id = ANY(@machines::text[]);

-- name: PlanogramsOf :many
SELECT * FROM planograms WHERE machine_id = ANY(@machines::text[]);

-- name: PlanogramsAfter :many
SELECT * FROM planograms WHERE machine_id > @after ORDER BY machine_id LIMIT @page::bigint;
