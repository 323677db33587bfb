version: 1
log: {time: time, event: event, sequence: router}
chronicles:
  pkt_drop-retransmit-ack_timeout:
    events: {PKT_DROP: PKT_DROP, RETRANSMIT: RETRANSMIT, ACK_TIMEOUT: ACK_TIMEOUT}
    constraints:
      - PKT_DROP -> RETRANSMIT in [1s, 4s]
      - RETRANSMIT -> ACK_TIMEOUT in [2.95s, 8s]
  keepalive_missed-to-ack_timeout:
    events:
      KEEPALIVE_MISSED: KEEPALIVE_MISSED
      LINK_DOWN: LINK_DOWN
      PKT_DROP: PKT_DROP
      ROUTE_WITHDRAWN: ROUTE_WITHDRAWN
      RETRANSMIT: RETRANSMIT
      ACK_TIMEOUT: ACK_TIMEOUT
    constraints:
      - KEEPALIVE_MISSED -> LINK_DOWN in [7.9s, 12.1s]
      - LINK_DOWN -> PKT_DROP in [1.12s, 3.02s]
      - LINK_DOWN -> ROUTE_WITHDRAWN in [1s, 6s]
      - PKT_DROP -> RETRANSMIT in [900ms, 4s]
      - RETRANSMIT -> ACK_TIMEOUT in [2.9s, 8s]
  signal_weak-to-ack_timeout:
    events:
      SIGNAL_WEAK: SIGNAL_WEAK
      HANDOVER_START: HANDOVER_START
      PKT_DROP: PKT_DROP
      RETRANSMIT: RETRANSMIT
      HANDOVER_DONE: HANDOVER_DONE
      ACK_TIMEOUT: ACK_TIMEOUT
    constraints:
      - SIGNAL_WEAK -> HANDOVER_START in [4.6s, 20.4s]
      - HANDOVER_START -> PKT_DROP in [940ms, 2.98s]
      - PKT_DROP -> RETRANSMIT in [950ms, 4.05s]
      - HANDOVER_START -> HANDOVER_DONE in [4s, 9.15s]
      - RETRANSMIT -> ACK_TIMEOUT in [2.85s, 8.05s]
  traffic_high-to-ack_timeout:
    events:
      TRAFFIC_HIGH: TRAFFIC_HIGH
      QUEUE_FULL: QUEUE_FULL
      PKT_DROP: PKT_DROP
      RETRANSMIT: RETRANSMIT
      ACK_TIMEOUT: ACK_TIMEOUT
    constraints:
      - TRAFFIC_HIGH -> QUEUE_FULL in [9.6s, 30.2s]
      - QUEUE_FULL -> PKT_DROP in [1s, 5s]
      - TRAFFIC_HIGH -> PKT_DROP in [14.2s, 34.6s]
      - PKT_DROP -> RETRANSMIT in [950ms, 4.05s]
      - RETRANSMIT -> ACK_TIMEOUT in [2.85s, 8.05s]
