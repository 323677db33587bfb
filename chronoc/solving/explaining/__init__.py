"""The nearest miss of a chronicle in each sequence, and what is wrong with it."""
