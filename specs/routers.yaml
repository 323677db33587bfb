# BGP sessions of Cisco IOS XR routers: rules made of rules, a throttle and subnets. Run it on their syslog:
#   chronoc recognize specs/routers.yaml router.log
version: 1
log: {pattern: cisco}
chronicles:
  session_flap:
    description: A session goes down and is back within two minutes.
    internal: true
    events: {down: ROUTING-BGP-5-ADJCHANGE+Down, up: ROUTING-BGP-5-ADJCHANGE+Up}
    same: [neighbor]
    constraints:
      - down -> up in (0s, 2min]

  unstable_session:
    description: One session flaps three times in half an hour. If that goes on, it is reported each hour.
    events: {last: {chronicle: session_flap}}
    same: [neighbor]
    count:
      - {chronicle: session_flap, from: last - 30min, to: last, min: 3, own: true}
    throttle: 1h
    severity: critical
    summary: "{sequence}: the session with {last.neighbor} flapped three times in half an hour"
    labels: {team: backbone}
    examples:
      match:
        - ROUTING-BGP-5-ADJCHANGE+Down@0s neighbor=10.0.0.1  ROUTING-BGP-5-ADJCHANGE+Up@20s neighbor=10.0.0.1
          ROUTING-BGP-5-ADJCHANGE+Down@60s neighbor=10.0.0.1  ROUTING-BGP-5-ADJCHANGE+Up@80s neighbor=10.0.0.1
          ROUTING-BGP-5-ADJCHANGE+Down@200s neighbor=10.0.0.1  ROUTING-BGP-5-ADJCHANGE+Up@220s neighbor=10.0.0.1
      reject:
        # The third flap is another neighbour's.
        - ROUTING-BGP-5-ADJCHANGE+Down@0s neighbor=10.0.0.1  ROUTING-BGP-5-ADJCHANGE+Up@20s neighbor=10.0.0.1
          ROUTING-BGP-5-ADJCHANGE+Down@60s neighbor=10.0.0.1  ROUTING-BGP-5-ADJCHANGE+Up@80s neighbor=10.0.0.1
          ROUTING-BGP-5-ADJCHANGE+Down@200s neighbor=10.0.0.2  ROUTING-BGP-5-ADJCHANGE+Up@220s neighbor=10.0.0.2

  sessions_lost:
    description: Three neighbours are lost within five seconds, which points to this router.
    events: {down: ROUTING-BGP-5-ADJCHANGE+Down}
    count:
      - {type: ROUTING-BGP-5-ADJCHANGE+Down, from: down - 5s, to: down, distinct: neighbor, min: 3, own: true}
    throttle: 10min
    severity: warning
    summary: "{sequence} lost three sessions at once"
    examples:
      match:
        - ROUTING-BGP-5-ADJCHANGE+Down@0s neighbor=10.0.0.1  ROUTING-BGP-5-ADJCHANGE+Down@1s neighbor=10.0.0.2
          ROUTING-BGP-5-ADJCHANGE+Down@2s neighbor=10.0.0.3
      reject:
        - ROUTING-BGP-5-ADJCHANGE+Down@0s neighbor=10.0.0.1  ROUTING-BGP-5-ADJCHANGE+Down@1s neighbor=10.0.0.2
          ROUTING-BGP-5-ADJCHANGE+Down@2s neighbor=10.0.0.1

  external_session_lost:
    description: A session that was not cleared by hand goes down, with a neighbour outside the private ranges.
    events:
      down:
        type: ROUTING-BGP-5-ADJCHANGE+Down
        where:
          neighbor: {not: {subnet: [10.0.0.0/8, 172.16.0.0/12, 192.168.0.0/16, "fc00::/7"]}}
          message: {not: {matches: User clear requested}}
    same: [neighbor]
    throttle: 1h
    severity: warning
    summary: "{sequence} lost the external neighbour {down.neighbor}"
    labels: {team: peering}
    examples:
      match:
        - ROUTING-BGP-5-ADJCHANGE+Down@0s neighbor=2001:db8::1 message=expired
      reject:
        - ROUTING-BGP-5-ADJCHANGE+Down@0s neighbor=10.0.0.1 message=expired

  down_after_command:
    description: The next thing that a router logs after a remote command, logouts aside, is a lost session.
    events: {command: SECURITY-SSHD-6-INFO_SUCCESS_COMMAND, down: ROUTING-BGP-5-ADJCHANGE+Down}
    constraints:
      - command -> down in (0s, 30s]
    absent:
      - {except: [SECURITY-SSHD-6-INFO_USER_LOGOUT], after: command, before: down}
    severity: info
    examples:
      match:
        - SECURITY-SSHD-6-INFO_SUCCESS_COMMAND@0s  SECURITY-SSHD-6-INFO_USER_LOGOUT@1s  ROUTING-BGP-5-ADJCHANGE+Down@2s
      reject:
        - SECURITY-SSHD-6-INFO_SUCCESS_COMMAND@0s  ROUTING-BGP-5-ADJCHANGE+Up@1s  ROUTING-BGP-5-ADJCHANGE+Down@2s

expect:
  - implies: [unstable_session, session_flap]
