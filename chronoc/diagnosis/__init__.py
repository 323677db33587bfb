"""Labels, and the scoring of states from matches."""
