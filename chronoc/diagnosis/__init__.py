"""Diagnosis: the true class of each sequence, and the state that its matches point to."""
