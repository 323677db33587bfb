"""Slow and plain twins of the kernels and solver models."""
