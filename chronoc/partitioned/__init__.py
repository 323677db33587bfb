"""Logs that are too large for memory, on one machine or on a Dask cluster.

Files are read in *chunks*, and their rows are then shuffled into *partitions*: whole sequences, or a period
of one long sequence with margins on both sides. Commands start at `engine.open_engine`.
"""
