-- Sends the requests of a plan in turn and checks every reply. wrk.py writes the plan.

local threads = {}
function setup(thread) threads[#threads + 1] = thread end

local KEY_BYTES = 36
local plan, templates, keys, key_count
local sent = 0
wrong, example = 0, ""  -- global, so that done() can fetch them from the thread

local function contents(path)
  local file = assert(io.open(path, "rb"))
  local text = file:read("*a")
  file:close()
  return text
end

function init(arguments)
  plan = dofile(arguments[1])
  templates = plan.templates
  keys = contents(arguments[2])
  key_count = #keys / KEY_BYTES
  math.randomseed(plan.seed)
end

function request()
  sent = sent + 1
  local template = templates[sent % #templates + 1]
  if template.slot == "key" then
    local at = (math.random(key_count) - 1) * KEY_BYTES
    return template.head .. keys:sub(at + 1, at + KEY_BYTES) .. template.tail
  elseif template.slot == "fresh" then
    return template.head .. plan.run .. sent .. template.tail
  end
  return template.head
end

function response(status, headers, body)
  if not (plan.statuses[status] and body:find(plan.containing, 1, true)) then
    wrong = wrong + 1
    example = status .. " " .. body:sub(1, 300)
  end
end

function done(summary, latency)
  local errors, thread = summary.errors, threads[1]
  print("report")
  print(summary.requests, summary.duration, latency:percentile(99.9))
  print(errors.connect + errors.read + errors.write + errors.timeout, thread:get("wrong"))
  print(thread:get("example"))
end
