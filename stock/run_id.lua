-- Names this run of this server. A restart or a failover, either of which can lose writes, changes it.
local run_id = string.match(redis.call('INFO', 'server'), 'run_id:(%x+)')

