-- name: ClaimRefill :execrows
-- Waits for a twin that is still being booked.
INSERT INTO refills (id, machine_id, actor, fingerprint) VALUES (@id, @machine_id, @actor, @fingerprint)
ON CONFLICT (id) DO NOTHING;

-- name: RefillFingerprint :one
SELECT fingerprint FROM refills WHERE id = @id;
