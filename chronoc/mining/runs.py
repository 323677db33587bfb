"""Runs that lie end to end in one column, given by their sizes."""

import numpy as np

from chronoc.jit import Int64s


def run_numbers(sizes: Int64s) -> Int64s:
    """The run that each row is in.

    >>> run_numbers(np.array([2, 0, 3])).tolist()
    [0, 0, 2, 2, 2]
    """
    return np.repeat(np.arange(len(sizes)), sizes)


def ranges(sizes: Int64s) -> Int64s:
    """The place of each row in its run.

    >>> ranges(np.array([2, 0, 3])).tolist()
    [0, 1, 0, 1, 2]
    """
    places: Int64s = np.arange(sizes.sum()) - np.repeat(np.cumsum(sizes) - sizes, sizes)
    return places
