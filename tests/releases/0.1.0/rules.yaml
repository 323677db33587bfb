version: 1
chronicles:
  flap:
    events: {down: DOWN, up: UP}
    same: [port]
    constraints: ["down -> up in (0s, 30s]"]
    absent: [{type: REBOOT, from: up, to: up + 5s, same: []}]
    cooldown: 30s
  loaded:
    events: {down: DOWN, load: {type: LOAD, where: {load: {min: 0.7}}}}
    constraints: ["down -> load in [1s, 40s]"]
