"""Each key of the language at 1 and 10 million simulated events: CPU time, and how it grows."""

import sys
import time
from dataclasses import replace

import numpy as np
import polars as pl

import chronoc
from benchmarks.timing import header, row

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
    """The least CPU time of `repeats` runs, and the number of matches. Each run indexes the log afresh."""
    spec, times = chronoc.load({"chronicles": {"c": body}}), []
    for _ in range(repeats):
        fresh, began = replace(log), time.process_time()
        result = chronoc.recognize(spec, fresh, closed=True)
        matches = len(result.to_frame()) if "summary" in body else result["c"].count
        times.append(time.process_time() - began)
    return min(times), matches


def main(events=1_000_000):
    small, large = (chronoc.read_log(simulated(size), sequence="sequence") for size in (events, 10 * events))
    header("Key", f"{events:,} events", f"{10 * events:,} events", "Ratio", "Matches in the larger")
    for name, body in CHRONICLES.items():
        (short, _), (long, matches) = measured(body, small, 4), measured(body, large, 3)
        row(name, f"{short:.3f} s", f"{long:.3f} s", f"{long / short:.1f}", f"{matches:,}")


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
