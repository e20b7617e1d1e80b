#!lua
-- Applies a batch and its checkpoint, or nothing. Redis does not roll back, so every check comes
-- before the first write. The first line makes a full or read-only server refuse the whole script.
--
-- KEYS[1] is the job's hash. The rest are the batch's keys.
-- ARGV[1..3] are the claim, epoch and batch that must be stored.
-- ARGV[4] has a letter for each key, for the type that it must have if it exists.
-- Commands follow, each as: its number of arguments, its name, its key's index, its arguments.
local job = KEYS[1]
local stored = redis.call('HMGET', job, 'claim', 'epoch', 'batch', 'writing')
if stored[4] or (stored[1] or '') ~= ARGV[1] or (stored[2] or '0') ~= ARGV[2] or (stored[3] or '0') ~= ARGV[3] then
  return {'fenced'}
end

-- While a slot moves, its node refuses any key that it lacks, even one that the script has just
-- removed. So ask for a key that never exists.
local probe = redis.pcall('TYPE', job .. '\0')
if probe.err and string.find(probe.err, 'non local key', 1, true) then
  return {'moving'}
end

local types = {s = 'string', h = 'hash', x = 'stream', l = 'list', e = 'set', z = 'zset'}
local letters = ARGV[4]
for k = 2, #KEYS do
  local want = types[string.sub(letters, k, k)]
  if want then
    local holds = redis.call('TYPE', KEYS[k]).ok
    if holds ~= 'none' and holds ~= want then
      return {'type', KEYS[k], holds, want}
    end
  end
end

local function each(action)
  local i, last = 5, #ARGV
  while i <= last do
    local to = i + 2 + ARGV[i]
    action(ARGV[i + 1], KEYS[ARGV[i + 2] + 0], unpack(ARGV, i + 3, to))
    i = to + 1
  end
end

-- The server has checked the keys' permissions, but not those of the commands.
local checked, denied = {}, nil
local function check(name, ...)
  if not checked[name] then
    checked[name] = true
    if not redis.acl_check_cmd(name, ...) then
      denied = name
    end
  end
end
check('HDEL', job, 'writing')
each(check)
if denied then
  return {'denied', denied}
end

-- Should a write fail all the same, this mark stays and stops the job from repeating the others.
redis.call('HSET', job, 'writing', '1')
each(redis.call)
redis.call('HDEL', job, 'writing')
return {'ok'}
