"""Simulated classes of sequences. Each function returns a frame of sequence, time, event and label."""

from itertools import permutations

import numpy as np
import polars as pl

SPAN = 1000


def _frame(history, classes, each, seed, noise=0, noise_types=()):
    """`history(rng, label)` gives the (date, type) rows of one sequence, to which Zipf noise is added."""
    rng, rows = np.random.default_rng(seed), []
    shares = 1 / np.arange(1, len(noise_types) + 1)
    for sequence in range(classes * each):
        label, events = sequence % classes, history(rng, sequence % classes)
        if noise:
            types = rng.choice(noise_types, rng.poisson(noise), p=shares / shares.sum())
            events += zip(rng.integers(0, SPAN, len(types)), types, strict=True)
        rows += [(sequence, int(date), str(type_), f"c{label}") for date, type_ in events]
    return pl.DataFrame(rows, schema=["sequence", "time", "event", "label"], orient="row")


def _noise(planted=""):
    """Thirty types. Any that are `planted` come among them, about once in a sequence each."""
    names = [f"n{number}" for number in range(30)]
    return [*names[:6], *planted, *names[6:]]


def timing(classes, each, seed, mixed=False):
    """A, B, then C. The class sets the delay from A to B. With `mixed`, the noise has those types too."""

    def history(rng, label):
        a = rng.integers(0, 600)
        b = a + 10 + 25 * label + rng.integers(0, 20)
        return [(a, "A"), (b, "B"), (b + rng.integers(5, 40), "C")]

    return _frame(history, classes, each, seed, 40, _noise("ABC" * mixed))


def order(classes, each, seed, mixed=False):
    """A, B, C and D, in an order that the class sets."""
    orders = np.random.default_rng(seed).permutation(list(permutations("ABCD")))

    def history(rng, label):
        return list(zip(rng.integers(0, 600) + np.cumsum(rng.integers(5, 40, 4)), orders[label], strict=True))

    return _frame(history, classes, each, seed, 40, _noise("ABCD" * mixed))


def types(classes, each, seed, mixed=False):
    """Each class has two types of its own. With `mixed`, each is in 80% of it and in 10% of the rest."""
    own, other = (0.8, 0.1) if mixed else (1, 0)

    def history(rng, label):
        marks = [mark for mark in range(2 * classes) if rng.random() < (own if mark // 2 == label else other)]
        return [(rng.integers(0, SPAN), f"m{mark}") for mark in marks]

    return _frame(history, classes, each, seed, 40, _noise())


def vocabularies(classes, each, seed):
    """Each class has twenty rare types of its own, of which a sequence shows about three."""

    def history(rng, label):
        return [(rng.integers(0, SPAN), f"m{label}_{mark}") for mark in rng.integers(0, 20, rng.poisson(3))]

    return _frame(history, classes, each, seed, 15, _noise())


def rates(classes, each, seed):
    """Every class has every type, each at a rate of its own."""
    means = 2 * np.random.default_rng(seed).lognormal(0, 0.4, (classes, 20))

    def history(rng, label):
        drawn = np.repeat(np.arange(20), rng.poisson(means[label]))
        return [(rng.integers(0, SPAN), f"t{type_}") for type_ in drawn]

    return _frame(history, classes, each, seed)


def absence(classes, each, seed):
    """Three requests to each service. In class n, one to service n has its reply at a random date."""

    def history(rng, label):
        asked = [(service, rng.integers(0, 900)) for service in range(1, classes) for _ in range(3)]
        lost = 3 * (label - 1)
        replies = [
            (rng.integers(0, SPAN) if number == lost else date + rng.integers(1, 20), f"reply{service}")
            for number, (service, date) in enumerate(asked)
        ]
        return [(date, f"ask{service}") for service, date in asked] + replies

    return _frame(history, classes, each, seed, 20, _noise())


def intervals(classes, each, seed, symbols, shared, own, kept, strays, length, scripts=1):
    """Short sequences of intervals, as starts and ends on a coarse clock, so that many dates are equal.

    A class has so many `scripts`, each of `shared` intervals, which it shifts, and `own` ones. A sequence
    plays one at its own pace, keeps each interval with the chance `kept`, and has about `strays` more.
    """
    rng = np.random.default_rng(seed)
    shares = 1 / np.arange(3, symbols + 3)

    def script(rng, size):
        begins = rng.random(size)
        chosen = rng.choice(symbols, size, p=shares / shares.sum())
        return np.column_stack([chosen, begins, begins + rng.exponential(0.15, size)])

    common = script(rng, shared)
    repertoire = [
        np.vstack([common + rng.normal(0, [0, 0.04, 0.04], common.shape), script(rng, own)])
        for _ in range(classes * scripts)
    ]

    def history(rng, label):
        played = repertoire[label * scripts + rng.integers(scripts)][rng.random(shared + own) < kept]
        played = np.vstack(
            [played + rng.normal(0, [0, 0.04, 0.04], played.shape), script(rng, rng.poisson(strays))]
        )
        dates = np.sort(np.clip(played[:, 1:], 0, 1)) * length * rng.lognormal(0, 0.15)
        return [
            (date, f"{symbol:.0f}{side}")
            for symbol, ends in zip(played[:, 0], dates, strict=True)
            for date, side in zip(ends, "+-", strict=True)
        ]

    return _frame(history, classes, each, seed)


INTERVAL_SHAPES = {
    "10 classes, 24 types": (10, 16, (12, 8, 2, 0.8, 4, 30)),
    "5 classes, 108 types": (5, 38, (54, 30, 20, 0.7, 40, 200)),
    "7 classes, 280 types": (7, 50, (140, 6, 8, 0.35, 12, 40)),
    "6 classes, 82 types": (6, 70, (41, 30, 8, 0.75, 15, 500)),
    "7 classes of 15 scripts each, 280 types": (7, 50, (140, 0, 12, 0.8, 4, 40, 15)),
}
"""The classes, the sequences of each to learn from, and the arguments of `intervals` after the seed."""
