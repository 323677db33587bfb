"""Chronicles made of chronicles against their levels run one by one, and `at: neighbour` on networks.

Run: python -m benchmarks.composing. Logs are simulated. Times are the least of three runs.
"""

import logging
import resource
from dataclasses import replace

import numpy as np
import polars as pl

import chronoc
from benchmarks.timing import best_of, header, row
from chronoc.errors import LimitError
from chronoc.logs.categorical import Categorical
from chronoc.logs.eventlog import EventLog

TYPES = ["DOWN", "UP", *(f"OTHER_{number}" for number in range(8))]
LINK = {
    "chronicles": {
        "link": {
            "events": {"here": "DOWN", "there": {"type": "DOWN", "at": "neighbour"}},
            "constraints": ["here -> there in [0, 10]"],
        }
    }
}


def simulated(size, sequences, shares=None):
    random = np.random.default_rng(0)
    names = pl.Series([str(number) for number in range(sequences)])
    return EventLog.of(
        np.sort(random.integers(0, size // sequences * 10, size)),
        Categorical(random.integers(0, len(TYPES), size, np.int32), pl.Series(TYPES)),
        Categorical(random.choice(sequences, size, p=shares).astype(np.int32), names),
        attributes={"port": pl.Series(random.integers(0, 4, size))},
    )


def levels(same, kind):
    """Three chronicles, each made of the one before. With the `kind` "type", they name it as a type."""
    repeats = {kind: "flap", "from": "last - 2000", "to": "last", "min": 3, "own": True}
    return {
        "flap": {"events": {"down": "DOWN", "up": "UP"}, "constraints": ["down -> up in (0, 200]"], **same},
        "unstable": {"events": {"last": {kind: "flap"}}, "count": [repeats], **same},
        "relapse": {
            "events": {"first": {kind: "unstable"}, "second": {kind: "unstable"}},
            "constraints": ["first -> second in [1000, 3000]"],
            **same,
        },
    }


def timed(chronicles, log, name, **options):
    """Each run has a log object of its own, so that none reuses another's index."""
    spec = chronoc.load({"chronicles": chronicles})
    return best_of(
        lambda: chronoc.recognize(spec, replace(log), chronicle=name, **options)[name],
    )


def one_by_one(chronicles, log, names):
    """The time of each level on a log of the matches of the one before. Making those logs is not timed."""
    total = 0
    for name in names:
        seconds, outcome = timed(chronicles, log, name)
        total, matches = total + seconds, next(outcome.batches())
        log = replace(
            log,
            dates=matches.ends,
            types=Categorical(np.zeros(len(matches), np.int32), pl.Series([name])),
            sequences=Categorical(matches.sequences, log.sequences.names),
            attributes=log.attributes[matches.positions[0]],
        )
    return total, outcome.count


def composed():
    header("Events", "Levels", "`same`", "Matches", "Composed", "One by one", "Ratio")
    for size in (10**6, 10**7):
        log = simulated(size, 1_000)
        for same in ({"same": ["port"]}, {}):
            for names in (["flap", "unstable"], ["flap", "unstable", "relapse"]):
                seconds, outcome = timed(levels(same, "chronicle"), log, names[-1])
                apart, count = one_by_one(levels(same, "type"), log, names)
                assert count == outcome.count
                figures = f"{count:,}", f"{seconds:.3f}", f"{apart:.3f}", f"{seconds / apart:.2f}"
                row(f"{size:,}", len(names), "port" if same else "none", *figures)


def networks():
    header("Network", "Events", "Matches", "Seconds", "Peak MB so far")
    spokes = np.arange(1, 5_001)
    ring = pl.DataFrame({"a": np.tile(np.arange(1_000), 2), "b": np.r_[1:1001, 2:1002] % 1_000})
    star = pl.DataFrame({"a": np.zeros_like(spokes), "b": spokes})
    cases = [("1,000 devices with 4 neighbours each", 10**6, 1_000, ring, None)]
    for hub in (0.0002, 0.019, 0.1):
        shares = np.append(hub, np.full(5_000, (1 - hub) / 5_000))
        cases.append((f"a hub with 5,000 neighbours and {hub:.2%} of the rows", 10**6, 5_001, star, shares))
    for title, size, sequences, links, shares in [*cases, (cases[0][0], 10**7, 1_000, ring, None)]:
        try:
            seconds, outcome = timed(
                LINK["chronicles"], simulated(size, sequences, shares), "link", topology=links
            )
            figures = f"{outcome.count:,}", f"{seconds:.2f}"
        except LimitError:
            figures = "refused", ""
        row(title, f"{size:,}", *figures, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss // 1024)


if __name__ == "__main__":
    logging.getLogger("chronoc").setLevel(logging.ERROR)
    networks()
    print()
    composed()
