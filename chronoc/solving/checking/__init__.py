"""Proofs about chronicles: which can occur, and how they bear on one another."""
