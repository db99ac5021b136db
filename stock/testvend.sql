-- name: InsertTestVend :execrows
INSERT INTO test_vends (id, fingerprint, slot_id, put_back, actor) VALUES (@id, @fingerprint, @slot_id, @put_back, @actor)
ON CONFLICT (id) DO NOTHING;

-- name: TestVends :many
SELECT t.id, t.fingerprint, t.put_back, t.actor, t.created_at, s.machine_id, s.code, sqlc.embed(u)
FROM test_vends t JOIN units u ON u.id = t.id JOIN slots s ON s.id = t.slot_id WHERE t.id = ANY(@ids::uuid[]);
