-- Names this run of this server. A restart or a failover, either of which can lose writes, changes it.
local run_id = string.match(redis.call('INFO', 'server'), 'run_id:(%x+)')
local time = redis.call('TIME')
local clock = time[1] * 1000 + math.floor(time[2] / 1000)
-- Differs from call to call. A slot's 'won' field takes it whenever the slot gains a winner.
local stamp = time[1] .. '.' .. time[2]
