"""How time grows with the log: for each key of the language, and for rules on adverse data."""

import sys
from dataclasses import replace

import numpy as np
import polars as pl

import chronoc
from benchmarks.timing import best_of, header, row

PAIR = {"events": {"a": "T0", "b": "T1"}, "constraints": ["a -> b in (0, 60]"]}
PERIOD = {"from": "a - 600", "to": "a"}


def where(**conditions):
    return {"events": {"a": {"type": "T0", "where": conditions}}}


CHRONICLES = {
    "none, a pair": PAIR,
    "`throttle`": PAIR | {"throttle": 600},
    "`except`": PAIR | {"absent": {"except": ["T2", "T3"], "after": "a", "before": "b"}},
    "`own`": {
        "events": {"a": "T0"},
        "count": {"type": "T0", **PERIOD, "distinct": "user", "min": 62, "own": True},
    },
    "`sum`": {"events": {"a": "T0"}, "count": {"type": "T1", **PERIOD, "sum": "bytes", "min": 50_000}},
    "`sum`, decimals, not own": {
        "events": {"a": "T0"},
        "count": {"type": "T0", **PERIOD, "sum": "load", "min": 300.5, "max": 320},
    },
    "arithmetic": PAIR | {"compare": "b.bytes >= 2 * a.bytes + 400"},
    "arithmetic, decimals": PAIR | {"compare": "b.load == a.load + 0.2"},
    "`subnet`, IPv4": where(address={"subnet": ["10.0.0.0/20", "10.0.200.0/24"]}),
    "`subnet`, IPv6": where(address6={"subnet": "2001:db8::/116"}),
    "`not`": where(user={"not": {"matches": "^u1"}}),
    "list cells": where(tags={"not": "t3"}),
    "`summary`, listed": PAIR
    | {"summary": "{sequence} {a.user}", "severity": "low", "labels": {"team": "core"}},
}


OPEN = {"events": {"a": "A", "b": "B"}, "constraints": ["a -> b"]}
THREE = {"events": {"a": "A", "b": "B", "c": "C"}, "constraints": ["a -> b", "b -> c"]}
BETWEEN = {"type": "C", "after": "a", "before": "b"}
EARLIER = {"type": "A", "before": "a"}

RULES = {
    "`b.size < a.size`": OPEN | {"compare": "b.size < a.size"},
    "`b.user != a.user`": OPEN | {"compare": "b.user != a.user"},
    "`b.size == a.size + 1`": OPEN | {"compare": "b.size == a.size + 1"},
    "`b.size` within 3 above `a.size`": OPEN | {"compare": ["b.size > a.size", "b.size <= a.size + 3"]},
    "three events, `c.size < b.size`": THREE | {"compare": "c.size < b.size"},
    "a count with its own `same`": OPEN | {"count": BETWEEN | {"same": "user", "min": 3}},
    "an absence with its own `same`": OPEN | {"absent": BETWEEN | {"same": "user"}},
    "an absence with `it.size < b.size`": OPEN | {"absent": BETWEEN | {"compare": "it.size < b.size"}},
    "at most 5 `distinct` users so far": {
        "events": {"a": "A"},
        "count": EARLIER | {"distinct": "user", "max": 5},
    },
    "a `sum` of the larger sizes so far": {
        "events": {"a": "A"},
        "count": EARLIER | {"sum": "size", "min": 10**9, "compare": "it.size > a.size"},
    },
}


def adverse(events, seed=0):
    """Three logs of one sequence in ten bursts, with rising, random and constant sizes."""
    random, numbers = np.random.default_rng(seed), np.arange(events)
    times, types = numbers * 10 // events * 10**7 + numbers, random.choice(list("AAABBC"), events)
    for sizes, users in [(numbers, 1), (random.integers(0, 10**6, events), 5), (numbers * 0, events // 3)]:
        names = pl.Series(random.integers(0, users, events)).cast(pl.String) + "u"
        yield chronoc.read_log(pl.DataFrame({"time": times, "event": types, "size": sizes, "user": names}))


def simulated(events, seed=0):
    """Ten types, about one event for each unit of time, and sequences of 100,000 events."""
    random = np.random.default_rng(seed)

    def drawn(values):
        return pl.Series(values).gather(random.integers(0, len(values), events))

    return pl.DataFrame(
        {
            "sequence": np.arange(events) // 100_000,
            "time": np.cumsum(random.integers(0, 3, events)),
            "event": drawn([f"T{n}" for n in range(10)]),
            "user": drawn([f"u{n}" for n in range(1000)]),
            "bytes": random.integers(0, 1500, events),
            "load": random.integers(0, 1000, events) / 100,
            "address": drawn([f"10.0.{n >> 8}.{n & 255}" for n in range(1 << 16)]),
            "address6": drawn([f"2001:db8::{n:x}" for n in range(1 << 16)]),
            "tags": drawn([f'["t{n % 7}", "t{n % 11}"]' for n in range(77)]),
        }
    )


def measured(body, log, repeats):
    """The least time of `repeats` runs, and the number of matches. Each run indexes the log afresh."""
    spec = chronoc.load({"chronicles": {"c": body}})

    def run():
        result = chronoc.recognize(spec, replace(log), closed=True)
        return len(result.to_frame()) if "summary" in body else result["c"].count

    return best_of(run, repeats)


def keys(events):
    small, large = (chronoc.read_log(simulated(size), sequence="sequence") for size in (events, 10 * events))
    header("Key", f"{events:,} events", f"{10 * events:,} events", "Ratio", "Matches in the larger")
    for name, body in CHRONICLES.items():
        (short, _), (long, matches) = measured(body, small, 3), measured(body, large, 2)
        row(name, f"{short:.3f} s", f"{long:.3f} s", f"{long / short:.1f}", f"{matches:,}")


def rules(events):
    small, large = (list(adverse(size)) for size in (events, 4 * events))
    header("Rule", f"{events:,} events", f"{4 * events:,} events", "Ratio")
    for name, body in RULES.items():
        short, long = (
            max(measured(body, log, repeats)[0] for log in logs) for logs, repeats in ((small, 2), (large, 1))
        )
        row(name, f"{short:.2f} s", f"{long:.2f} s", f"{long / short:.1f}")


def main(events=1_000_000):
    rules(events // 10)
    print()
    keys(events)


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
