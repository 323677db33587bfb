# Data loss in a router network, and its three causes. Run it on the simulated log:
#   chronoc recognize specs/network.yaml examples/network.csv
version: 1
log: {sequence: router}
default_state: healthy
chronicles:
  data_loss:
    description: A packet is dropped, and sending it again gets no answer.
    signals: data_loss
    events: {drop: PKT_DROP, resend: RETRANSMIT, timeout: ACK_TIMEOUT}
    same: [interface]
    constraints:
      - drop -> resend in [1s, 4s]
      - resend -> timeout in [3s, 8s]
    examples:
      match:
        - PKT_DROP@0s interface=eth0  RETRANSMIT@2s interface=eth0  ACK_TIMEOUT@7s interface=eth0
      reject:
        # The time-out is on another interface.
        - PKT_DROP@0s interface=eth0  RETRANSMIT@2s interface=eth0  ACK_TIMEOUT@7s interface=lte0

  congestion:
    description: Heavy traffic fills a queue, which loses data.
    signals: [data_loss, congestion]
    events:
      traffic: TRAFFIC_HIGH
      full: QUEUE_FULL
      drop: PKT_DROP
      resend: RETRANSMIT
      timeout: ACK_TIMEOUT
    same: [interface]
    constraints:
      - traffic -> full in [10s, 30s]
      - full -> drop in [1s, 5s]
      - drop -> resend in [1s, 4s]
      - resend -> timeout in [3s, 8s]
    examples:
      match:
        - TRAFFIC_HIGH@0s interface=eth1  QUEUE_FULL@20s interface=eth1  PKT_DROP@22s interface=eth1
          RETRANSMIT@25s interface=eth1  ACK_TIMEOUT@30s interface=eth1
      reject:
        # The queue fills, but nothing is lost.
        - TRAFFIC_HIGH@0s interface=eth1  QUEUE_FULL@20s interface=eth1

  lost_connectivity:
    description: A neighbour falls silent, the link goes down, and what was on its way is lost.
    signals: [data_loss, lost_connectivity]
    events:
      silence: KEEPALIVE_MISSED
      down: LINK_DOWN
      withdrawal: ROUTE_WITHDRAWN
      drop: PKT_DROP
      resend: RETRANSMIT
      timeout: ACK_TIMEOUT
    same: [interface]
    constraints:
      - silence -> down in [8s, 12s]
      - down -> withdrawal in [1s, 6s]
      - down -> drop in [1s, 3s]
      - drop -> resend in [1s, 4s]
      - resend -> timeout in [3s, 8s]
    examples:
      match:
        - KEEPALIVE_MISSED@0s interface=eth0  LINK_DOWN@10s interface=eth0  PKT_DROP@12s interface=eth0
          RETRANSMIT@14s interface=eth0  ROUTE_WITHDRAWN@15s interface=eth0  ACK_TIMEOUT@20s interface=eth0
      reject:
        # The loss comes before the link goes down.
        - KEEPALIVE_MISSED@0s interface=eth0  PKT_DROP@1s interface=eth0  RETRANSMIT@3s interface=eth0
          ACK_TIMEOUT@8s interface=eth0  LINK_DOWN@10s interface=eth0  ROUTE_WITHDRAWN@15s interface=eth0

  interface_change:
    description: The signal weakens, and data is lost during the handover to another access interface.
    signals: [data_loss, interface_change]
    events:
      weak: SIGNAL_WEAK
      start: HANDOVER_START
      done: HANDOVER_DONE
      drop: PKT_DROP
      resend: RETRANSMIT
      timeout: ACK_TIMEOUT
    same: [interface]
    constraints:
      - weak -> start in [5s, 20s]
      - start -> done in [4s, 9s]
      - start -> drop in [1s, 3s]
      - drop -> resend in [1s, 4s]
      - resend -> timeout in [3s, 8s]
    examples:
      match:
        - SIGNAL_WEAK@0s interface=wlan0  HANDOVER_START@9s interface=wlan0  PKT_DROP@11s interface=wlan0
          RETRANSMIT@13s interface=wlan0  HANDOVER_DONE@15s interface=wlan0  ACK_TIMEOUT@17s interface=wlan0
      reject:
        # A clean handover.
        - SIGNAL_WEAK@0s interface=wlan0  HANDOVER_START@9s interface=wlan0  HANDOVER_DONE@15s interface=wlan0

expect:
  - implies: [congestion, data_loss]
  - implies: [lost_connectivity, data_loss]
  - implies: [interface_change, data_loss]
  - exclusive: [congestion, lost_connectivity, interface_change]
