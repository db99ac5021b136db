-- Makes Redis know orders that Postgres has, unless it does already.
--
-- KEYS: for each order, its own key, then slot and ended for each of its lines.
-- ARGV: the retry window (ms); then for each order: id, record, time left (ms), window's end, lines.
local key = 1
for at = 2, #ARGV, 5 do
  local lines = tonumber(ARGV[at + 4])
  if redis.call('SET', KEYS[key], ARGV[at + 1], 'NX', 'PX', ARGV[at + 2]) then
    for line = key + 1, key + 2 * lines, 2 do
      redis.call('ZADD', KEYS[line + 1], ARGV[at + 3], ARGV[at])
      redis.call('PEXPIRE', KEYS[line + 1], ARGV[1])
      if redis.call('EXISTS', KEYS[line]) == 1 then
        redis.call('HSET', KEYS[line], 'won', stamp)
      end
    end
  end
  key = key + 1 + 2 * lines
end
return 0
