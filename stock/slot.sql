-- name: Clock :one
SELECT clock_timestamp()::timestamptz;

-- name: GetSlot :one
SELECT * FROM slots WHERE machine_id = @machine_id AND code = @code;

-- name: SlotsOfMachine :many
SELECT * FROM slots WHERE machine_id = @machine_id AND code > @after AND NOT removed ORDER BY code LIMIT @page::bigint;

-- name: SlotsWithProductNames :many
SELECT sqlc.embed(slots), products.name, products.category, coalesce(pictures.name, '') AS picture
FROM slots JOIN products ON products.id = slots.product_id LEFT JOIN product_pictures pictures ON pictures.product_id = products.id
WHERE slots.machine_id = @machine_id AND NOT slots.removed ORDER BY slots.code LIMIT @page::bigint;

-- name: SlotsOfHeldProducts :many
-- Every slot of each product that has a slot with all of its units held.
SELECT * FROM slots s WHERE s.machine_id = ANY(@machines::text[]) AND (s.machine_id, s.product_id) IN (
    SELECT h.machine_id, h.product_id FROM slots h WHERE h.machine_id = ANY(@machines::text[]) AND h.on_hand > 0 AND h.held >= h.on_hand);

-- name: Remainders :many
SELECT code AS slot, product_id AS product, (on_hand + undispensed - short)::bigint AS units
FROM slots WHERE machine_id = @machine AND on_hand + undispensed - short > 0 ORDER BY code;

-- name: LockSlotsOfHolds :many
SELECT * FROM slots WHERE id = ANY(@also_ids::bigint[] || ARRAY(
    SELECT slot_id FROM reservations WHERE order_id = ANY(@order_ids::uuid[]) AND status || '' = 'held'))
ORDER BY id FOR NO KEY UPDATE;

-- name: LockSlotsOfUnits :many
SELECT * FROM slots WHERE id = ANY(ARRAY(SELECT slot_id FROM units WHERE units.id = ANY(@unit_ids::uuid[]))) ORDER BY id FOR NO KEY UPDATE;

-- name: LockSlotsByRef :many
-- Sorted, so that two batches sharing slots cannot deadlock.
SELECT * FROM slots
WHERE (machine_id, code) IN (SELECT unnest(@machines::text[]), unnest(@codes::text[]))
ORDER BY id FOR NO KEY UPDATE;

-- name: LockSlots :many
SELECT * FROM slots WHERE id = ANY(@ids::bigint[]) ORDER BY id FOR NO KEY UPDATE;

-- name: UpdateSlots :execrows
UPDATE slots SET
    on_hand = slots.on_hand + new.delta, held = new.held, undispensed = new.undispensed, short = new.short,
    product_id = new.product_id, price = new.price, capacity = new.capacity,
    disabled_reason = new.disabled_reason, faults_in_a_row = new.faults_in_a_row,
    doubted_at = new.doubted_at, counted_at = new.counted_at, ledger_seq = new.ledger_seq, version = new.version,
    protected_at = new.protected_at, reopened_at = new.reopened_at, unsure_from = new.unsure_from, unsure_until = new.unsure_until,
    reservations_held = new.reservations_held, reservations_deducted = new.reservations_deducted,
    reservations_released = new.reservations_released, reservations_failed = new.reservations_failed
FROM (SELECT
    unnest(@ids::bigint[]) AS id, unnest(@deltas::bigint[]) AS delta, unnest(@helds::bigint[]) AS held,
    unnest(@undispenseds::bigint[]) AS undispensed, unnest(@shorts::bigint[]) AS short,
    unnest(@products::text[]) AS product_id, unnest(@prices::bigint[]) AS price,
    unnest(@capacities::bigint[]) AS capacity, unnest(@disabled_reasons::text[]) AS disabled_reason,
    unnest(@unsure_froms::timestamptz[]) AS unsure_from, unnest(@unsure_untils::timestamptz[]) AS unsure_until,
    unnest(@faults::bigint[]) AS faults_in_a_row, unnest(@doubted_ats::timestamptz[]) AS doubted_at,
    unnest(@counted_ats::timestamptz[]) AS counted_at, unnest(@ledger_seqs::bigint[]) AS ledger_seq,
    unnest(@versions::bigint[]) AS version,
    unnest(@protected_ats::timestamptz[]) AS protected_at, unnest(@reopened_ats::timestamptz[]) AS reopened_at,
    unnest(@reservations_held::bigint[]) AS reservations_held, unnest(@reservations_deducted::bigint[]) AS reservations_deducted,
    unnest(@reservations_released::bigint[]) AS reservations_released, unnest(@reservations_failed::bigint[]) AS reservations_failed) new
WHERE slots.id = new.id AND slots.id = ANY(@ids::bigint[]) AND slots.on_hand + new.delta >= 0;

-- name: RequireCounts :exec
UPDATE slots SET doubted_at = statement_timestamp() WHERE NOT removed;

-- name: TrueSlotCounters :one
SELECT (SELECT coalesce(sum(r.quantity), 0) FROM reservations r WHERE r.slot_id = @slot_id AND r.status = 'held')::bigint AS held,
    (SELECT count(*) FROM units u WHERE u.slot_id = @slot_id AND u.fate = 'sold') AS undispensed;

-- name: InsertLedger :copyfrom
INSERT INTO ledger (slot_id, seq, kind, cause, quantity, delta, balance, order_id, actor, fingerprint, occurred_at)
VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11);

-- name: LedgerFingerprint :many
SELECT fingerprint FROM ledger WHERE cause = @cause AND kind = @kind;

-- name: LedgerPage :many
SELECT seq, kind, quantity, delta, balance, order_id, actor, occurred_at FROM ledger
WHERE slot_id = @slot_id AND seq < @before AND in_scope_at(@routes::text[], @sites::text[], @machine::text, occurred_at)
ORDER BY seq DESC LIMIT @page::bigint;

-- name: LedgerSum :one
SELECT coalesce(sum(delta), 0)::bigint AS total, coalesce(max(seq), 0)::bigint AS last_seq FROM ledger WHERE slot_id = @slot_id;

-- name: ShelfChangeSince :many
-- For each slot and time, in the order asked: the units put on the shelf since, less those that left it.
SELECT (
    (SELECT coalesce(sum(CASE WHEN kind = 'restock' THEN quantity ELSE -quantity END), 0) FROM ledger
     WHERE ledger.slot_id = asked.slot_id AND kind IN ('restock', 'spoiled', 'taken_back') AND occurred_at > asked.since)
  - (SELECT count(*) FROM units WHERE units.slot_id = asked.slot_id AND left_at > asked.since)
  - (SELECT coalesce(sum(CASE WHEN kind = 'sale_reversed' THEN -1 ELSE 1 END), 0) FROM ledger
     WHERE ledger.slot_id = asked.slot_id AND kind IN ('cash_sale', 'card_sale', 'sale_reversed') AND occurred_at > asked.since)
)::bigint
FROM (SELECT unnest(@slot_ids::bigint[]) AS slot_id, unnest(@moments::timestamptz[]) AS since,
    generate_subscripts(@slot_ids::bigint[], 1) AS place) asked
ORDER BY asked.place;

-- name: InsertRefill :execrows
-- Waits for a concurrent insert of the same id.
INSERT INTO refills (id, machine_id, actor, fingerprint) VALUES (@id, @machine_id, @actor, @fingerprint)
ON CONFLICT (id) DO NOTHING;

-- name: RefillFingerprint :one
SELECT fingerprint FROM refills WHERE id = @id;

-- name: MarkComplained :exec
UPDATE slots SET complained_at = @at WHERE id = @id;

-- name: MarkEnabled :exec
UPDATE slots SET enabled_at = @at WHERE id = @id;
