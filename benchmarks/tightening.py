"""Tightening on simulated logs: constraint generation beside one CP-SAT model, quorums and bursts.

python -m benchmarks.tightening [all | quorum | bursts]
"""

import logging
import sys
import time
from itertools import combinations, pairwise

import numpy as np
import polars as pl

import chronoc
from benchmarks.timing import header, row
from chronoc.solving.solver import Budget, Status, new_model, solve

SINGLE_MODEL_SECONDS = 15
SPAN = 2_000


def chain(size, bounds=""):
    names = "abcdefgh"[:size]
    events = {name: name.upper() for name in names}
    constraints = [f"{a} -> {b}{bounds}" for a, b in pairwise(names)]
    return {"version": 1, "chronicles": {"chain": {"events": events, "constraints": constraints}}}


def planted(sequences, size=4, decoys=2, gaps="uniform", outliers=0.0, seed=0):
    """One chain in each sequence, among `decoys` rows of each of its types at random dates."""
    random, shape = np.random.default_rng(seed), (sequences, size)
    delays = {
        "uniform": lambda: random.integers(20, 61, shape),
        "normal": lambda: random.normal(100, 20, shape),
        "lognormal": lambda: random.lognormal(4, 0.6, shape),
    }[gaps]()
    odd = np.flatnonzero(random.random(sequences) < outliers)
    delays[odd, random.integers(1, size, len(odd))] += random.integers(50, 1_000, len(odd))
    chains = np.maximum(delays, 1).astype(np.int64).cumsum(axis=1) + random.integers(0, SPAN, (sequences, 1))
    dates = np.concatenate([chains[:, :, None], random.integers(0, SPAN, (*shape, decoys))], axis=2)
    sequence, event, _ = np.indices(dates.shape).reshape(3, -1)
    types = pl.Series(list("ABCDEFGH")).gather(event)
    return pl.DataFrame({"sequence": sequence, "time": dates.ravel(), "event": types})


def single_model(frame, size):
    """One model in which every sequence chooses all its dates. Return the width, and whether it is proven."""
    from ortools.sat.python.cp_model import Domain

    model, pairs = new_model(), list(combinations(range(size), 2))
    low, high = ([model.new_int_var(1, 2 * SPAN, "") for _ in pairs] for _ in range(2))
    for rows in frame["time"].to_numpy().reshape(frame["sequence"].n_unique(), size, -1).tolist():
        dates = [model.new_int_var_from_domain(Domain.from_values(own), "") for own in rows]
        for pair, (i, j) in enumerate(pairs):
            model.add(dates[j] - dates[i] >= low[pair])
            model.add(dates[j] - dates[i] <= high[pair])
    model.minimize(sum(high) - sum(low))
    answer = solve(model, Budget(0, seconds=SINGLE_MODEL_SECONDS))
    return answer.value(sum(high) - sum(low)) if answer.found else "none", answer.status is Status.OPTIMAL


def timed(frame, spec, **options):
    began = time.perf_counter()
    found = chronoc.tighten(spec, frame, **options).to_dict()["chronicles"]["chain"]
    gap = f"{1 - found['lower_bound'] / found['width']:.1%}"
    return f"{time.perf_counter() - began:.2f}", found["width"], found["lower_bound"], gap


def every_sequence():
    header("Sequences", "Events", "Seconds", "Width", "Bound", "Gap", "One model: seconds", "Width", "Proven")
    for sequences, size in [(30, 4), (300, 4), (3_000, 4), (100_000, 4), (20_000, 6)]:
        frame, peer = planted(sequences, size), ["not run"] * 3
        if sequences <= 3_000:
            began = time.perf_counter()
            found = single_model(frame, size)
            peer = [f"{time.perf_counter() - began:.2f}", *found]
        row(f"{sequences:,}", size, *timed(frame, chain(size)), *peer)


def quorum():
    header("Delays", "Outliers", "Decoys of each type", "Draft's gaps", "Seconds", "Width", "Bound", "Gap")
    for gaps, outliers, decoys, *bounds in [
        ("uniform", 0.03, 0),
        ("uniform", 0.03, 2),
        ("uniform", 0.08, 2),
        ("normal", 0, 0),
        ("normal", 0.03, 2),
        ("lognormal", 0, 2),
        ("normal", 0.03, 5),
        ("normal", 0.03, 10),
        ("normal", 0.03, 10, " in [30, 200]"),
    ]:
        frame = planted(10_000, decoys=decoys, gaps=gaps, outliers=outliers)
        row(
            gaps,
            f"{outliers:.0%}",
            decoys,
            "".join(bounds) or "open",
            *timed(frame, chain(4, *bounds), quorum=0.95),
        )


def bursts():
    header("Log", "Seconds", "Width", "Bound", "Gap")
    storms = planted(10, decoys=500, seed=1).with_columns(pl.col("sequence") + 1_000)
    row(
        "1,000 sequences, and 10 with 500 rows of each type",
        *timed(pl.concat([planted(1_000), storms]), chain(4)),
    )
    row("1,000 sequences with 30 rows of each type", *timed(planted(1_000, decoys=30), chain(4)))
    long = planted(10_000, decoys=1).with_columns(time=pl.col("time") + pl.col("sequence") * SPAN, sequence=0)
    row("one sequence of 10,000 chains, per last event", *timed(long, chain(4), per="d"))


if __name__ == "__main__":
    logging.disable(logging.WARNING)
    timed(planted(50), chain(4), quorum=0.9)  # loads the kernels and the solver
    for name, part in {"all": every_sequence, "quorum": quorum, "bursts": bursts}.items():
        if name in sys.argv[1:] or not sys.argv[1:]:
            part()
