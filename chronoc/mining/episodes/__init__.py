"""Frequent episodes and the rules between them."""
