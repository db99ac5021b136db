-- Holds stock for a batch of orders, each on every line or none, and appends them to the stream.
--
-- KEYS: ready, stream; slot and holds for each distinct slot; order and holder for each order.
-- ARGV: slots, holds per buyer, stream cap (0: append nothing), and in ms: retry window, now,
--       hold time, quiet time; then for each order: id, fingerprint, note, hold's end, retry only, lines,
--       and for each line its slot's index and its quantity.
-- Answers false if Redis is cold. Otherwise one string per order: a verdict letter, then the quote
-- (accepted), the earlier fingerprint (known), the wait in ms (early) or the index of the line at fault.
if redis.call('GET', KEYS[1]) ~= run_id then
  return false
end

local stream = KEYS[2]
local slot_count, buyer_cap = tonumber(ARGV[1]), tonumber(ARGV[2])
local streaming = ARGV[3] ~= '0'
local room = streaming and ARGV[3] - redis.call('XLEN', stream) or math.huge
local window, now, hold_time, quiet_time = ARGV[4], ARGV[5], ARGV[6], tonumber(ARGV[7])

local slots = {}
for i = 1, slot_count do
  local key = KEYS[1 + 2 * i]
  local row = redis.call('HMGET', key, 'on_hand', 'held', 'status', 'price', 'product', 'quiet')
  slots[i] = row[1] and row[2] and row[4] and row[5] and {
    key = key, holds = KEYS[2 + 2 * i], on_hand = tonumber(row[1]), held = tonumber(row[2]), wait = (row[6] or 0) - clock,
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
    if slot.on_hand - slot.held < tonumber(ARGV[at + 1]) then return 'S' .. (at - first) / 2 end
  end
  if buyer_cap > 0 then
    redis.call('ZREMRANGEBYSCORE', holder, '-inf', now)
    if redis.call('ZCARD', holder) >= buyer_cap then return 'B' end
  end
  if room <= 0 then return 'F' end
  -- A replica that answers from memory would refuse this order's retry. A longer wait than any
  -- quiet time only means that the clock was set back.
  for at = first, last, 2 do
    local wait = slots[tonumber(ARGV[at])].wait
    if wait > 0 and wait <= quiet_time then return 'E' .. wait end
  end
end

local answers, at = {}, 8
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
    local entry = streaming and redis.call('XADD', stream, '*', 'o', quote .. '\n' .. ARGV[at + 2]) or '0-0'
    for line = first, last, 2 do
      local slot, quantity = slots[tonumber(ARGV[line])], ARGV[line + 1]
      -- The hold can outlive the order's key, and must not count twice.
      slot.held = slot.held + quantity * redis.call('HSETNX', slot.holds, id, quantity .. ' ' .. entry)
      slot.won = true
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
  if slot and slot.won then
    redis.call('HSET', slot.key, 'held', slot.held, 'won', stamp)
  end
end
return answers
