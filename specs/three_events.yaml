# The example of Álvarez, Subias, Travé-Massuyès, González-Abril and Ortega, "An extended chronicle
# discovery approach to find temporal patterns between sequences". `check` derives e1 -> e2 in [-6, 3].
version: 1
chronicles:
  three_events:
    description: e3 comes 3 to 6 after e1, and 3 to 9 after e2.
    events: {e1: e1, e2: e2, e3: e3}
    constraints:
      - e1 -> e3 in [3, 6]
      - e2 -> e3 in [3, 9]
    examples:
      match: [e1@0 e2@1 e3@5, e2@0 e1@6 e3@9]
      reject: [e1@0 e2@4 e3@6]
