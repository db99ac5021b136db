-- name: AllListings :many
SELECT id, name, site, route FROM machines ORDER BY id;

-- name: AddMachines :many
INSERT INTO machines (id, name, site, route)
SELECT unnest(@ids::text[]), unnest(@names::text[]), unnest(@sites::text[]), unnest(@routes::text[])
ON CONFLICT DO NOTHING RETURNING id;

-- name: LockListings :many
SELECT id, name, site, route FROM machines WHERE id = ANY(@ids::text[]) ORDER BY id FOR NO KEY UPDATE;

-- name: UpdateListings :exec
UPDATE machines SET name = new.name, site = new.site, route = new.route
FROM (SELECT unnest(@ids::text[]) AS id, unnest(@names::text[]) AS name, unnest(@sites::text[]) AS site, unnest(@routes::text[]) AS route) new
WHERE machines.id = new.id;
