"""How many partial orders are frequent, estimated from a few."""

import numpy as np

from chronoc.jit import Int64s
from chronoc.mining.episodes import orders
from chronoc.mining.episodes.counting import Counter
from chronoc.mining.episodes.shapes import Shapes

FOLLOWED = 64
"""How many orders with each number of pairs are counted."""


def frequent_orders(counter: Counter, multisets: Shapes, floor: int) -> float:
    """An unbiased estimate of how many orders on these multisets reach `floor`.

    A weighted sample gains a pair at a time. The looser orders that lead to one share its weight.
    """
    random, total = np.random.default_rng(0), 0.0
    picked = np.unique(random.choice(len(multisets), FOLLOWED))
    sample, weights = multisets[picked], np.full(len(picked), len(multisets) / len(picked))
    while len(sample):
        parents, stricter = _distinct(sample, *orders.stricter(sample.types, sample.links))
        if not len(stricter):
            break
        children, _ = _distinct(stricter, *orders.looser(stricter.types, stricter.links))
        weights = weights[parents] / np.bincount(children)
        picked, times = np.unique(
            random.choice(len(weights), FOLLOWED, p=weights / weights.sum()), return_counts=True
        )
        sample, weights = stricter[picked], times * weights.sum() / FOLLOWED
        counts = counter.count_orders(sample.types, sample.links)
        total += weights[counts.total >= floor].sum()
        sample, weights = sample[counts.bound >= floor], weights[counts.bound >= floor]
    return total


def _distinct(shapes: Shapes, rows: Int64s, before: Int64s) -> tuple[Int64s, Shapes]:
    """Some rows, each with a neighbouring order, without repeats."""
    pairs = np.unique(np.column_stack([rows, before]), axis=0)
    return pairs[:, 0], Shapes(shapes.types[pairs[:, 0]], np.ascontiguousarray(pairs[:, 1:]))
