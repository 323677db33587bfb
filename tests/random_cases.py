"""Seeded small chronicles, in the whole language, and logs for them."""

from fractions import Fraction

import numpy as np
import polars as pl

from chronoc.logs.eventlog import EventLog
from chronoc.logs.labels import Labels
from chronoc.model import (
    Anchor,
    Chronicle,
    Comparison,
    Condition,
    Constraint,
    Count,
    Event,
    Interval,
    Selector,
)


def random_rows(random, size=14, types="ABC", span=12):
    sequences = "st"[: random.randint(1, 2)]
    return [
        {
            "sequence": random.choice(sequences),
            "time": random.randint(0, span),
            "event": random.choice(types),
            "host": random.choice(["h1", "h1", "h1", "h2", "h2", None]),
            "level": random.choice(["1", "2", "2.0", "3", "3", "high", None]),
        }
        for _ in range(random.randint(1, size))
    ]


def log_of(rows):
    def column(name):
        return pl.Series(name, [row[name] for row in rows], dtype=pl.String)

    return EventLog.of(
        np.array([row["time"] for row in rows]),
        Labels.encode(column("event")),
        Labels.encode(column("sequence")),
        attributes={name: column(name) for name in ("host", "level")},
    )


def random_delay(random, low, high):
    return (
        Fraction(random.randint(2 * low, 2 * high), 2)
        if random.random() < 0.2
        else Fraction(random.randint(low, high))
    )


def random_interval(random):
    low = random.choice([Fraction(0), random_delay(random, -4, 3)])
    ends = [end if random.random() < 0.85 else None for end in (low, low + random_delay(random, 0, 7))]
    return Interval(*ends, random.random() < 0.25, random.random() < 0.25)


def random_selector(random, types, rich):
    chosen = (
        random.sample(types, min(2, len(types))) if rich and random.random() < 0.2 else [random.choice(types)]
    )
    conditions = [
        Condition("host", values=("h1",)),
        Condition("level", excluded=("2",)),
        Condition("level", range=Interval(Fraction(1), None, random.random() < 0.5)),
        Condition("level", matches="^[2h]"),
    ]
    return Selector(tuple(chosen), (random.choice(conditions),) if rich and random.random() < 0.15 else ())


def random_comparison(random, left, right):
    operator = random.choice(["==", "==", "==", "!=", "<", "<=", ">", ">="])
    attribute = random.choice(["host", "level"]) if operator in ("==", "!=") else "level"
    return Comparison(left, attribute, operator, right, attribute)


def random_count(random, names, types, bounded):
    def anchor(low, high):
        offset = random.choice([Fraction(0), random_delay(random, low, high)])
        found = Anchor(random.choice(names), offset, random.random() < 0.4)
        return found if bounded or random.random() < 0.93 else None

    least, most = random.choice([(0, 0), (0, 0), (1, None), (2, None), (0, 1), (1, 2)])
    return Count(
        random_selector(random, types, rich=True),
        anchor(-4, 1),
        anchor(-1, 5),
        least,
        most,
        same=random.choice([None, None, None, None, (), ("host",), ("level",)]),
        compare=(random_comparison(random, "it", random.choice(names)),) * (random.random() < 0.15),
        distinct=random.choice([None, None, None, "level"]),
    )


def random_chronicle(random, types="ABC", rich=True, bounded=False):
    """With `rich`, any part of the language may appear. With `bounded`, the horizon is finite."""
    names = list("abcd"[: random.choice([1, 2, 2, 2, 3, 3, 4])])
    pairs = [random.sample(names, 2) for _ in range(random.randint(0, len(names)) * (len(names) > 1))]
    within = Interval(None, random_delay(random, 1, 8), max_open=random.random() < 0.3)

    def maybe(chance):
        return rich and random.random() < chance

    return Chronicle(
        "random",
        tuple(Event(name, random_selector(random, types, rich)) for name in names),
        tuple(Constraint(*pair, random_interval(random)) for pair in pairs),
        within=within if bounded or random.random() < 0.3 else None,
        same=("host",) * maybe(0.25),
        compare=tuple(random_comparison(random, *random.sample(names, 2)) for _ in names[1:] if maybe(0.2)),
        counts=tuple(random_count(random, names, types, bounded) for _ in range(maybe(0.55) + maybe(0.15))),
        cooldown=random_delay(random, 0, 3) if maybe(0.2) else None,
    )
