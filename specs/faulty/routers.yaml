# Faulty on purpose: docs/checking.md walks through what `chronoc check specs/faulty` finds here.
version: 1
chronicles:
  handover:
    events: {probe: PROBE, attach: ATTACH, ready: READY}
    constraints:
      - probe -> attach in [2s, 5s]
      - attach -> ready in [1s, 4s]
      - probe -> ready in [10s, 20s]

  flap:
    signals: unstable_link
    events: {down: LINK_DOWN, up: LINK_UP}
    constraints:
      - down -> up in (0s, 1min]

  bounce:
    events: {up: LINK_UP, down: LINK_DOWN}
    constraints:
      - down -> up
    within: 60s

  outage:
    signals: link_failure
    events: {down: LINK_DOWN, up: LINK_UP}
    constraints:
      - down -> up in [45s, 1h]
    examples:
      match: [LINK_DOWN@0s LINK_UP@2h]

  overload:
    events: {full: QUEUE_FULL, drop: PKT_DROP}
    constraints:
      - full -> drop in [0s, 5s]
    within: 1min

  lasting_overload:
    events: {full: QUEUE_FULL, drop: PKT_DROP}
    constraints:
      - full -> drop in [0s, 10s]
    absent:
      - {type: QUEUE_OK, from: full, to: drop + 30s}

expect:
  - implies: [lasting_overload, overload]
