-- For wrk. Arguments: METHOD BODY EXPECTED_BODY TOKENS_FILE; all but the first may be empty. Ends with one line of JSON.

local threads = {}

function setup(thread)
  table.insert(threads, thread)
end

function init(args)
  local method, body, expected = args[1], args[2], args[3]
  wrk.method = method
  wrk.body = body ~= "" and body or nil
  wrong = 0
  -- Once the tokens run out the requests have none, and fail.
  if args[4] ~= "" then
    local tokens = assert(io.open(args[4]))
    wrk.headers["Authorization"] = "Bearer TOKEN"
    local before, after = wrk.format():match("^(.-)TOKEN(.*)$")
    request = function() return before .. (tokens:read() or "") .. after end
  end
  -- wrk hands answers to Lua only if `response` exists.
  if expected ~= "" then
    response = function(status, _, answer)
      if status ~= 200 or answer ~= expected then wrong = wrong + 1 end
    end
  end
end

function done(summary, latency)
  local errors, wrong = summary.errors, 0
  for _, thread in ipairs(threads) do wrong = wrong + thread:get("wrong") end
  print(string.format(
    '{"requests":%d,"duration_us":%d,"p50_us":%d,"p99_us":%d,"errors":'
      .. '{"connect":%d,"read":%d,"write":%d,"timeout":%d,"status":%d,"wrong answer":%d}}',
    summary.requests, summary.duration, latency:percentile(50), latency:percentile(99),
    errors.connect, errors.read, errors.write, errors.timeout, errors.status, wrong))
end
