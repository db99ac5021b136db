-- name: CommandsOfMachine :many
SELECT * FROM commands WHERE machine_id = @machine AND turn < @before::bigint ORDER BY machine_id DESC, turn DESC LIMIT @page::bigint;
