version: 1
resolution: 1ms
log: {event: [mnemonic, state], sequence: router, skip_bad_rows: true}
default_state: healthy
chronicles:
  overheating:
    description: A fan stalls, its card gets hot, and the card is taken out of service.
    signals: [lost_capacity, overheating]
    events:
      stall: FAN_STALL
      hot:
        type: TEMP_HIGH
        where: {level: {min: 3, below: 9.5, not: [4, 5]}, sensor: [inlet, asic], text: {matches: '^slot \d+'}}
      halt: [CARD_HALT, CARD_RELOAD]
    same: [slot]
    compare: [halt.inlet heat > stall.inlet heat, hot.org:group != halt.org:group]
    constraints:
      - stall -> hot in [0s, 8s]
      - hot -> halt in (0s, 1min]
      - stall -> halt
    within: <2min
    absent:
      - {type: FAN_OK, from: stall, to: halt + 45s}
      - {type: TRAY_PULLED, from: stall - 1s, same: []}
    count:
      - {type: THROTTLE, after: hot, before: halt, min: 3, distinct: core, compare: [it.level <= hot.level]}
    cooldown: 5min
    examples:
      match:
        - FAN_STALL@0s slot=1 TEMP_HIGH@2s slot=1
      reject:
        - [{type: FAN_STALL, time: 0s, note: two words}]
  outage:
    events: {down: LINK_DOWN}
    trigger: down
  exfiltration:
    internal: true
    events:
      login: {type: LOGIN, where: {address: {not: {subnet: [192.0.2.0/25, "2001:db8::/32"]}}, date:hour: {min: 9}}}
      other: {except: [PING], at: neighbour}
      part: {chronicle: outage}
    trigger: login
    same: [lower:user]
    compare: [other.lower:size >= 2.5 * login.rx-bytes - 400, 'other."net + tax" == login.net + 0']
    count:
      - {except: [], from: login, to: login + 1min, sum: bytes, min: 0.5, own: true}
    throttle: 1h
    severity: critical
    summary: "{sequence}: {login.lower:user} sent {{too much}}"
    labels: {team: security}
expect:
  - implies: [overheating, outage]
  - exclusive: [overheating, outage]
  - compatible: [overheating, outage]
  - covers: [exfiltration, outage]
  - partition: [exfiltration, outage]
  - may_overlap: [overheating, outage]
