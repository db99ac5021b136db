-- Applies one Postgres snapshot of some slots. A slot's figures and its holds change in one step,
-- or a unit that has just been sold would be on offer again in between.
--
-- ARGV: the slots as JSON (see slotImage), then the hold time in ms. Slots name KEYS by index.
-- Answers, for each slot: 'ok'; 'missing'; or 'stale' if it had holds to restore and could not.
local answers = {}
for i, slot in ipairs(cjson.decode(ARGV[1])) do
  local key, holds = KEYS[slot.key], KEYS[slot.key + 1]
  local version = tonumber(redis.call('HGET', key, 'version'))
  answers[i] = 'ok'
  if slot.gone then
    -- Unless it was created after the snapshot.
    if not slot.whole or version == slot.seen_version then
      redis.call('DEL', key, holds)
    end
  elseif not version and not slot.whole then
    answers[i] = 'missing' -- a slot made here would lack its other holds
  else
    -- A version that was ahead even before the snapshot was read comes from before a restore.
    local fresh = not version or slot.version >= version or version == slot.seen_version
    local change = 0
    if fresh then
      redis.call('HSET', key, 'version', slot.version, 'on_hand', slot.on_hand,
        'product', slot.product, 'price', slot.price, 'status', slot.status)
    end
    for _, hold in ipairs(slot.drop or {}) do
      local value = redis.call('HGET', holds, hold.order)
      if value then
        redis.call('HDEL', holds, hold.order)
        change = change - string.match(value, '%d+')
      end
      if hold.holder then
        redis.call('ZREM', KEYS[hold.holder], hold.order)
      end
    end
    for _, hold in ipairs(slot.restore or {}) do
      if fresh then
        change = change + hold.quantity * redis.call('HSETNX', holds, hold.order, hold.quantity .. ' 0-0')
        redis.call('ZADD', KEYS[hold.holder], hold.ends, hold.order)
        redis.call('PEXPIRE', KEYS[hold.holder], ARGV[2])
      elseif redis.call('HEXISTS', holds, hold.order) == 0 then
        answers[i] = 'stale' -- the order may have ended since
      end
    end
    if slot.whole then
      local held = 0
      for _, value in ipairs(redis.call('HVALS', holds)) do
        held = held + string.match(value, '%d+')
      end
      redis.call('HSET', key, 'held', held)
    elseif change ~= 0 then
      redis.call('HINCRBY', key, 'held', change)
    end
  end
end
return answers
