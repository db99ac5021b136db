-- Holds stock for a batch of orders, each on every line or none, and appends them to the stream.
--
-- KEYS: ready, stream; slot and holds for each distinct slot; order and holder for each order.
-- ARGV: slots, holds per buyer, stream cap, retry window, now, hold time (the last three in ms);
--       then for each order: id, fingerprint, note, hold's end, retry only, lines,
--       and for each line its slot's index and its quantity.
-- Answers false if Redis is cold. Otherwise one string per order: a verdict letter, then the quote
-- (accepted), the earlier fingerprint (known) or the index of the line at fault.
if redis.call('GET', KEYS[1]) ~= run_id then
  return false
end

local stream = KEYS[2]
local slot_count, buyer_cap = tonumber(ARGV[1]), tonumber(ARGV[2])
local room = tonumber(ARGV[3]) - redis.call('XLEN', stream)
local window, now, hold_time = ARGV[4], ARGV[5], ARGV[6]

local slots = {}
for i = 1, slot_count do
  local key = KEYS[1 + 2 * i]
  local row = redis.call('HMGET', key, 'on_hand', 'held', 'status', 'price', 'product')
  slots[i] = row[1] and row[2] and row[4] and row[5] and {
    key = key, holds = KEYS[2 + 2 * i], available = row[1] - row[2], taken = 0,
    active = row[3] == 'active', quote = row[4] .. ':' .. row[5] .. ' ',
  }
end

local function refusal(holder, retry_only, first, last)
  for at = first, last, 2 do
    if not slots[tonumber(ARGV[at])] then return 'M' end
  end
  if retry_only then return 'N' end
  for at = first, last, 2 do
    local slot = slots[tonumber(ARGV[at])]
    if not slot.active then return 'U' .. (at - first) / 2 end
    if slot.available - slot.taken < tonumber(ARGV[at + 1]) then return 'S' .. (at - first) / 2 end
  end
  if buyer_cap > 0 then
    redis.call('ZREMRANGEBYSCORE', holder, '-inf', now)
    if redis.call('ZCARD', holder) >= buyer_cap then return 'B' end
  end
  if room <= 0 then return 'F' end
end

local answers, at = {}, 7
for key = 3 + 2 * slot_count, #KEYS, 2 do
  local order, holder, id = KEYS[key], KEYS[key + 1], ARGV[at]
  local first = at + 6
  local last = first + 2 * tonumber(ARGV[at + 5]) - 1
  -- A retry comes first: it gets its order whatever has happened to the slot since.
  local known = redis.call('GET', order)
  local answer = known and 'K' .. string.match(known, ' (.*)') or refusal(holder, ARGV[at + 4] == '1', first, last)
  if not answer then
    local quote = ''
    for line = first, last, 2 do
      quote = quote .. slots[tonumber(ARGV[line])].quote
    end
    local entry = redis.call('XADD', stream, '*', 'o', quote .. '\n' .. ARGV[at + 2])
    for line = first, last, 2 do
      local slot, quantity = slots[tonumber(ARGV[line])], ARGV[line + 1]
      -- The hold can outlive the order's key, and must not count twice.
      slot.taken = slot.taken + quantity * redis.call('HSETNX', slot.holds, id, quantity .. ' ' .. entry)
    end
    redis.call('SET', order, entry .. ' ' .. ARGV[at + 1], 'PX', window)
    redis.call('ZADD', holder, ARGV[at + 3], id)
    redis.call('PEXPIRE', holder, hold_time)
    room = room - 1
    answer = 'A' .. quote
  end
  answers[#answers + 1] = answer
  at = last + 1
end

for i = 1, slot_count do
  local slot = slots[i]
  if slot and slot.taken > 0 then
    redis.call('HINCRBY', slot.key, 'held', slot.taken)
  end
end
return answers
