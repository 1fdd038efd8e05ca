-- Posts each line of a file once, to the sessions in turn. The arguments are the file and the number of sessions.
local bodies, sessions, prefix
local sent = 0

function init(args)
  bodies, sessions, prefix = io.lines(args[1]), tonumber(args[2]), wrk.path
  wrk.headers["Content-Type"] = "application/json"
end

function request()
  local path = prefix .. "/s" .. sent % sessions .. "/samples"
  sent = sent + 1
  return wrk.format("POST", path, nil, assert(bodies(), "The samples ran out."))
end

function done(summary, latency)
  local e = summary.errors
  local errors = e.connect + e.read + e.write + e.status + e.timeout
  print(summary.requests, summary.duration, latency:percentile(50), errors)
end
