version: 1
chronicles:
  overheating:
    description: A fan stalls, its card gets hot, and the card is halted.
    signals: [lost_capacity, overheating]
    events:
      stall: FAN_STALL
      hot: {type: TEMP_HIGH, where: {level: {min: 3}, sensor: [inlet, asic]}}
      halt: [CARD_HALT, CARD_RELOAD]
    same: [slot]
    compare: [halt.inlet_heat > stall.inlet_heat, hot.file != halt.file]
    constraints:
      - stall -> hot in [0s, 8s]
      - hot -> halt in (0s, 1min]
      - stall -> halt
    within: 2min
    absent:
      - {type: FAN_OK, from: stall, to: halt + 45s}
      - {type: TRAY_PULLED, from: stall - 1s, to: stall + 1s, same: []}
    count:
      - {type: THROTTLE, after: hot, before: halt, min: 3, distinct: core}
    cooldown: 1min
  ten_events_with_long_names:
    events:
      optical_power_low: PLATFORM-OPTICS-4-RX_POWER_LOW_WARNING_THRESHOLD
      crc_errors_rising: PKT_INFRA-LINK-3-CRC_ERROR_RATE_ABOVE_THRESHOLD
      interface_down: PKT_INFRA-LINEPROTO-5-UPDOWN+Down
      bfd_session_down: L2-BFD-6-SESSION_STATE_DOWN
      isis_adjacency_lost: ROUTING-ISIS-5-ADJCHANGE+Down
      bgp_neighbour_lost: ROUTING-BGP-5-ADJCHANGE_DETAIL+Down
      fast_reroute_active: ROUTING-MPLS_TE-5-FRR_STATE_ACTIVE
      customer_probe_fails: MGBL-IPSLA-3-REACTION_THRESHOLD_EXCEEDED
      ticket_opened: Trouble ticket opened by the network operations centre
      interface_up: PKT_INFRA-LINEPROTO-5-UPDOWN+Up
    constraints:
      - optical_power_low -> crc_errors_rising in [30s, 15min]
      - crc_errors_rising -> interface_down in [1s, 5min]
      - interface_down -> bfd_session_down in [0s, 150ms]
      - bfd_session_down -> isis_adjacency_lost in [0s, 2s]
      - bfd_session_down -> fast_reroute_active in [0s, 50ms]
      - isis_adjacency_lost -> bgp_neighbour_lost in [1s, 3min]
      - bgp_neighbour_lost -> customer_probe_fails in (0s, 1min]
      - customer_probe_fails -> ticket_opened in [1min, 30min]
      - ticket_opened -> interface_up in [10min, inf)
      - interface_down -> interface_up in [0s, 4h]
