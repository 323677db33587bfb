"""Proofs about chronicles: which can occur, and which imply, overlap or exclude others."""
