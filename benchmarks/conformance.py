"""`conform` and its frame of violations, against Polars' `join_asof`, on a simulated log of tickets.

python -m benchmarks.conformance
"""

from dataclasses import replace

import numpy as np
import polars as pl

import chronoc
from benchmarks.timing import best_of, header, row

DEADLINE = 3_600_000
SPEC = {
    "chronicles": {
        "reply_in_time": {
            "trigger": "ask",
            "events": {"ask": "ASK", "reply": "REPLY"},
            "constraints": ["ask -> reply in [0s, 1h]"],
        }
    }
}


def simulated(triggers, sequences, in_time):
    """Ten rows for each trigger, in the order of time, over a year. One reply in twenty never comes."""
    random = np.random.default_rng(0)
    year, size = 365 * 86_400_000, 10 * triggers
    dates, owners = random.integers(0, year, size), random.integers(0, sequences, size)
    types = random.integers(2, 10, size)
    answered = np.flatnonzero(random.random(triggers) < 0.95)
    delays = random.exponential(-DEADLINE / np.log(1 - in_time), len(answered)).astype(np.int64)
    types[:triggers], types[triggers + answered] = 0, 1
    dates[triggers + answered], owners[triggers + answered] = dates[answered] + delays, owners[answered]
    names = pl.Series(["ASK", "REPLY", *"ABCDEFGH"])
    columns = {
        "sequence": owners.astype(np.int32),
        "time": pl.Series(dates + 1_700_000_000_000).cast(pl.Datetime("ms")),
        "event": names.cast(pl.Enum(names)).gather(types),
    }
    return pl.DataFrame(columns).sort("time")


def with_chronoc(log):
    return chronoc.conform(SPEC, log).to_frame().filter(pl.col("outcome") != "met")


def on_a_new_log(log):
    """A log keeps its rows sorted by type after the first call. A copy of it has to sort them again."""
    return with_chronoc(replace(log))


def with_polars(frame):
    """The triggers with no reply in time, with the next reply. The frame is sorted, and Polars knows it."""
    rows = frame.lazy().with_row_index("row")
    asks = rows.filter(event="ASK").drop("event")
    replies = rows.filter(event="REPLY").select("sequence", reply="time", reply_row="row")
    joined = asks.join_asof(
        replies, left_on="time", right_on="reply", by="sequence", strategy="forward", check_sortedness=False
    ).with_columns(delay=pl.col("reply") - pl.col("time"))
    return joined.filter((pl.col("delay") > pl.duration(milliseconds=DEADLINE)).fill_null(True)).collect()


def least_cpu_time(work, argument):
    return best_of(lambda: work(argument), repeats=5)


if __name__ == "__main__":
    with_chronoc(chronoc.read_log(simulated(20_000, 1_000, 0.5)))  # loads the kernels
    header("Sequences", "Not met", "Polars", "chronoc", "Ratio", "chronoc, first call", "Ratio")
    for sequences, in_time in [(1_000_000, 0.9), (100_000, 0.9), (100_000, 0.5), (1_000, 0.9)]:
        frame = simulated(1_000_000, sequences, in_time)
        log = chronoc.read_log(frame)
        peer, theirs = least_cpu_time(with_polars, frame)
        (later, ours), (first, _) = (least_cpu_time(work, log) for work in (with_chronoc, on_a_new_log))
        if not ours["row"].sort().equals(theirs["row"].sort()):
            raise SystemExit("the two disagree on which triggers are not met")
        figures = (f"{figure:.2f}" for figure in (peer, later, later / peer, first, first / peer))
        row(f"{sequences:,}", f"{len(ours):,}", *figures)
