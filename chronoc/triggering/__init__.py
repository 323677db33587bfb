"""Learning which alarms trigger which, and grouping alarms into incidents."""
