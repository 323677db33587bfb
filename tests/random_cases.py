"""Seeded small chronicles, in the whole language, and logs for them."""

from dataclasses import replace
from fractions import Fraction

import numpy as np
import polars as pl

from chronoc.logs.categorical import Categorical
from chronoc.logs.eventlog import EventLog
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
        Categorical.encode(column("event")),
        Categorical.encode(column("sequence")),
        attributes={name: column(name) for name in rows[0] if name not in ("sequence", "time", "event")},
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


EXTRA_KEYS = ("throttle", "except", "own", "sum", "arithmetic", "subnet", "not")
_ADDRESSES = ["192.0.2.1", "192.0.2.127", "192.0.2.128", "::ffff:192.0.2.9", "2001:db8::1", "gateway", None]


def with_extra_cells(random, rows):
    """The rows with a `size` to sum and an `address`. Some sets of sizes do not fit 64 bits."""
    sizes = [
        "0",
        "1",
        "2",
        None,
        *random.choice([["3"], ["0.1", "0.2", "1.50", "-"], ["0.1", "1e-25", "1e12"]]),
    ]
    return [{**row, "size": random.choice(sizes), "address": random.choice(_ADDRESSES)} for row in rows]


def with_extra_keys(random, chronicle, keys, types="ABC"):
    """The chronicle, changed to use some of `EXTRA_KEYS`. Its rows need `with_extra_cells`."""
    names, counts = list(chronicle.positions), list(chronicle.counts)
    if not counts and {"own", "sum"} & set(keys):
        counts.append(random_count(random, names, types, bounded=True))
    compare = list(chronicle.compare)
    if "own" in keys:
        counts = [replace(count, own=random.random() < 0.8) for count in counts]
    if "sum" in keys:
        least, most = random.choice([("0.3", None), ("2", None), ("0", "0.3"), ("0", "2"), ("1", "3.1")])
        bounds = {"min": Fraction(least), "max": most and Fraction(most)}
        counts[0] = replace(counts[0], sum="size", distinct=None, **bounds)
    if "arithmetic" in keys:
        counted = bool(counts) and random.random() < 0.4
        sides = random.sample(["it" if counted else names[-1], names[0]], 2)
        operator = random.choice(["==", "==", "!=", "<", "<=", ">", ">="])
        factor, offset = (Fraction(random.choice(some.split())) for some in ("1 1 2 -1 0.5", "0 1 -1 0.1"))
        comparison = Comparison(sides[0], "size", operator, sides[1], "size", factor, offset)
        if counted:
            counts[0] = replace(counts[0], compare=(comparison,))
        else:
            compare.append(comparison)
    parts = [*chronicle.events, *counts]
    for key in (key for key in ("except", "subnet", "not") if key in keys):
        for place in {random.randrange(len(parts)), random.randrange(len(parts))}:
            parts[place] = replace(parts[place], selector=_changed(random, parts[place].selector, key, types))
    return replace(
        chronicle,
        events=tuple(parts[: len(names)]),
        counts=tuple(parts[len(names) :]),
        compare=tuple(compare),
        throttle=random_delay(random, 0, 5) if "throttle" in keys else None,
    )


def _changed(random, selector, key, types):
    if key == "except":
        return replace(selector, types=(), excepted=tuple(random.sample(types, random.randrange(len(types)))))
    subnets = random.choice([("192.0.2.0/25",), ("192.0.2.0/24", "2001:db8::/32")])
    condition = Condition("address", subnets=subnets)
    if key == "not":
        others = Condition("level", range=Interval(Fraction(3))), Condition("level", matches="^h")
        negated = random.choice([condition, *others])
        condition = Condition(negated.attribute, negated=negated)
    return replace(selector, where=(condition,))
