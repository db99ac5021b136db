-- name: Endpoints :many
SELECT * FROM webhooks ORDER BY created_at, id;

-- name: AddEndpoint :many
INSERT INTO webhooks (id, url, client, families, secret)
SELECT @id, @url, @client, @families, @secret WHERE (SELECT count(*) FROM webhooks) < @most::bigint
RETURNING *;

-- name: RemoveEndpoint :execrows
DELETE FROM webhooks WHERE id = @id;

-- name: Endpoint :many
SELECT * FROM webhooks WHERE id = @id;
