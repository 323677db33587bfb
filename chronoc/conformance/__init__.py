"""Rules that must hold: the outcome of each trigger, its nearest miss, and what goes with a violation."""
