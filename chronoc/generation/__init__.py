"""Simulated logs, with matches and near misses planted in them."""
