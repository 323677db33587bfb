version: 1
resolution: 1ms
log: {event: [mnemonic, state], sequence: router, skip_bad_rows: true}
default_state: healthy
chronicles:
  congestion:
    description: A queue fills, packets drop, and it does not recover.
    signals: [data_loss, congestion]
    events:
      full: QUEUE_FULL
      drop:
        type: PKT_DROP
        where: {severity: {min: 3, below: 9.5, not: [4, 5]}, role: [core, edge], text: {matches: '^tail \d+'}}
      reset: [TCP_RESET, TCP_TIMEOUT]
    same: [interface]
    compare: [reset.queue depth > full.queue depth, drop.org:group != reset.org:group]
    constraints:
      - full -> drop in [0s, 5s]
      - drop -> reset in (0s, 1min]
      - full -> reset
    within: <2min
    absent:
      - {type: QUEUE_OK, from: full, to: reset + 30s}
      - {type: CONFIG_COMMIT, from: full - 1s, same: []}
    count:
      - {type: RETRANSMIT, after: drop, before: reset, min: 3, distinct: flow, compare: [it.size <= drop.size]}
    cooldown: 1min
    examples:
      match:
        - QUEUE_FULL@0s interface=1 PKT_DROP@2s interface=1
      reject:
        - [{type: QUEUE_FULL, time: 0s, note: two words}]
  outage:
    events: {down: LINK_DOWN}
expect:
  - implies: [congestion, outage]
  - exclusive: [congestion, outage]
  - compatible: [congestion, outage]
