"""Logs larger than memory, on one machine or on Dask."""
