# An operator clears a router's BGP sessions, as Cisco IOS XR logs it. Follow a router's log with:
#   tail -F router.log | chronoc watch specs/bgp_clear.yaml --wall-clock
version: 1
log: {pattern: cisco}
chronicles:
  bgp_clear:
    description: Sessions are cleared on this router. One command logs a line for every neighbour.
    signals: bgp_cleared
    events:
      cleared: {type: ROUTING-BGP-5-ADJCHANGE+Down, where: {message: {matches: User clear requested}}}
    cooldown: 30s

  bgp_not_restored:
    description: A session that was cleared is still down two minutes later.
    signals: [bgp_cleared, bgp_down]
    events:
      cleared: {type: ROUTING-BGP-5-ADJCHANGE+Down, where: {message: {matches: User clear requested}}}
    same: [neighbor]
    absent:
      - {type: ROUTING-BGP-5-ADJCHANGE+Up, after: cleared, to: cleared + 2min}
