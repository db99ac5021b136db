-- name: HasUnits :one
SELECT EXISTS (SELECT FROM units WHERE order_id = @order_id);
