# A spec as the first release wrote them. Never edit it: every later release must read it, and mean the same.
version: 1
resolution: 1s
log: {time: at, event: [kind, state], sequence: router, unit: s}
default_state: healthy
priors: {healthy: 1.5}
chronicles:
  flap:
    description: A link goes down and comes back, with retries and no operator.
    signals: unstable
    weights: {unstable: 2, healthy: -1}
    events:
      down: {type: LINK+down, where: {load: {min: 1, below: 9, not: 5}, port: {matches: '^Gi'}}}
      up: [LINK+up, LINK+back]
    same: [port]
    compare: [up.load < down.load]
    constraints:
      - down -> up in (0s, 1min]
    within: <50
    absent:
      - {type: COMMIT, from: down - 1s, to: up, same: []}
    count:
      - {type: RETRY, after: down, before: up, min: 2, distinct: load, compare: [it.load <= down.load]}
    cooldown: 2min
    examples:
      reject:
        - LINK+down@0s port=Gi1 load=3
  down:
    events: {down: LINK+down}
expect:
  - implies: [flap, down]
