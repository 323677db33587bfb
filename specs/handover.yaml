log: {sequence: router}
chronicles:
  quick_handover:
    trigger: start
    events: {start: HANDOVER_START, done: HANDOVER_DONE}
    constraints: ["start -> done in [0s, 8s]"]
