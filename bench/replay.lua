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

local values = {}

function request()
  sent = sent + 1
  local template = templates[sent % #templates + 1]
  if key_count > 0 then
    local at = (math.random(key_count) - 1) * KEY_BYTES
    values.key = keys:sub(at + 1, at + KEY_BYTES)
  end
  values.number = tostring(plan.first_number + sent)
  values.fresh = plan.run .. values.number
  values.octet = tostring(sent % 251)
  local parts = template.parts
  for place, slot in pairs(template.slots) do parts[place] = values[slot] end
  return table.concat(parts)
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
