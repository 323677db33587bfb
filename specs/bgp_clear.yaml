# An operator clears a router's BGP sessions, as Cisco IOS XR logs it. Follow a router's log with:
#   tail -F router.log | chronoc watch specs/bgp_clear.yaml --wall-clock
version: 1
log: {pattern: cisco}
chronicles:
  bgp_clear:
    description: A session is cleared on this router, and comes back. One clear resets every neighbour.
    signals: bgp_reset
    events:
      cleared: {type: ROUTING-BGP-5-ADJCHANGE+Down, where: {message: {matches: User clear requested}}}
      restored: ROUTING-BGP-5-ADJCHANGE+Up
    compare: [restored.neighbor == cleared.neighbor]
    constraints:
      - cleared -> restored in (0s, 2min]
    cooldown: 2min
