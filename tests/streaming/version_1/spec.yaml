# checkpoint.json and alerts.jsonl were written by the first release, after eight rows of events.csv.
# Never write them again: they stand for the files that users have.
version: 1
chronicles:
  flap:
    events: {down: DOWN, up: UP}
    same: [port]
    constraints: ["down -> up in (0s, 10s]"]
    absent: [{type: REBOOT, from: up, to: up + 5s, same: []}]
    cooldown: 30s
