"""How well and how fast `incidents` groups alarms: on simulated networks, and on two public logs.

CHRONOC_DATA=... python -m benchmarks.incidents [simulated] [real] [large]
"""

import os
import resource
import sys
import time
from graphlib import TopologicalSorter
from pathlib import Path

import numpy as np
import polars as pl

import chronoc
from benchmarks.timing import best_of, header, row

SHAPES = {
    "chain": [("A", "B", "same"), ("B", "C", "neighbour"), ("C", "D", "same")],
    "fork": [("A", "B", "same"), ("A", "C", "same"), ("A", "D", "neighbour")],
}
DAY = 86_400


def network(shape, seed, devices=30, faults=600, days=30, delays=(1, 30), hub=False):
    """A simulated log with each row's true `fault`, and its topology: a ring with shortcuts, or a star.

    Each step of a fault happens four times in five. Every type also comes alone, as does a fifth type.
    """
    rng = np.random.default_rng(seed)
    own = np.arange(devices)
    pairs = (
        [(own[1:], own[1:] * 0)]
        if hub
        else [(own, (own + 1) % devices), (own[::3], rng.permutation(own)[::3])]
    )
    topology = pl.concat(pl.DataFrame({"a": a, "b": b}) for a, b in pairs).filter(pl.col("a") != pl.col("b"))
    links = pl.concat([topology, topology.select(a="b", b="a")]).unique().sort("a", "b")

    def alone(number, first_fault):
        dates, faults = rng.integers(days * DAY, size=number), first_fault + np.arange(number)
        return pl.DataFrame({"sequence": rng.integers(devices, size=number), "time": dates, "fault": faults})

    rows = {"A": alone(faults, 0)}
    for cause, effect, at in SHAPES[shape]:
        reached = rows[cause]
        if at == "neighbour":
            reached = reached.join(links, left_on="sequence", right_on="a", maintain_order="left_right")
            reached = reached.select(sequence="b", time="time", fault="fault")
        reached = reached.filter(rng.random(reached.height) < 0.8)
        rows[effect] = reached.with_columns(
            pl.col("time") + rng.integers(*delays, reached.height, endpoint=True)
        )
    noise = [(name, alone(faults // 3, faults * place)) for place, name in enumerate("ABCDN", 1)]
    log = pl.concat(frame.with_columns(event=pl.lit(name)) for name, frame in [*rows.items(), *noise])
    return log.sort("time", maintain_order=True), topology


def pairwise_f1(truth, found):
    """The F1 of the pairs of rows that are grouped together."""
    groups = pl.DataFrame({"truth": truth, "found": found})

    def pairs(*keys):
        sizes = groups.group_by(keys).len()["len"].cast(pl.Int64)
        return (sizes * (sizes - 1)).sum()

    return 2 * pairs("truth", "found") / (pairs("truth") + pairs("found"))


def recovery(shape, log, topology):
    """Whether exactly the planted links come back, and the pairwise F1."""
    result = chronoc.incidents(log, topology=topology)
    links = {(link["cause"], link["effect"], link["at"]) for link in result.to_dict()["links"]}
    return links == set(SHAPES[shape]), pairwise_f1(log["fault"], result.to_frame()["incident"])


def simulated():
    header("Simulated network", "Shape", "Exact, of 20", "Mean pairwise F1", "Least")
    for title, options in {
        "delays of 1 to 30 s": {},
        "the same, 4 times as busy": {"days": 7},
        "delays of 2 to 10 min": {"delays": (120, 600), "days": 365},
        "delays of 20 to 60 min": {"delays": (1200, 3600), "days": 1500},
        "milliseconds with no unit, 1 to 30 s": {"delays": (1000, 30_000), "days": 30_000},
    }.items():
        for shape in SHAPES:
            exact, scores = zip(
                *(recovery(shape, *network(shape, seed, **options)) for seed in range(20)), strict=True
            )
            row(title, shape, sum(exact), f"{np.mean(scores):.3f}", f"{min(scores):.3f}")


def rotated(log, seed):
    """The log with each type moved by its own random shift around the period."""
    span, types = log["time"].max() + 1, log["event"].unique().sort()
    shifts = pl.Series(np.random.default_rng(seed).integers(span, size=len(types)))
    return log.with_columns((pl.col("time") + pl.col("event").replace_strict(types, shifts)) % span)


def real():
    folder = Path(os.environ["CHRONOC_DATA"]) / "telecom-alarms"
    header(
        "Log",
        "Order",
        "Links",
        "Precision",
        "Recall",
        "F1",
        "Joined either way",
        "Alarms an incident",
        "Seconds",
    )
    by_chance = {}
    for name, topology in (("wireless", None), ("microwave", folder / "microwave-topology.csv")):
        log = pl.read_csv(folder / f"{name}.csv").select(
            sequence="device_id", time="start_timestamp", event="alarm_id"
        )
        truth = pl.read_csv(folder / f"{name}-causes.csv", infer_schema=False).rows()
        sorter = TopologicalSorter()
        for cause, effect in truth:
            sorter.add(effect, cause)
        for order in (None, list(sorter.static_order())):
            seconds, found = best_of(
                lambda log=log, topology=topology, order=order: chronoc.incidents(
                    log, topology=topology, order=order
                ).to_dict(),
                2,
            )
            links = [(link["cause"], link["effect"]) for link in found["links"]]
            right, either = (
                len({*links} & {*truth}),
                sum(link in truth or link[::-1] in truth for link in links),
            )
            shares = (
                right / len(links),
                right / len(truth),
                2 * right / (len(links) + len(truth)),
                either / len(links),
            )
            size = log.height / len(found["incidents"])
            row(
                name,
                "experts'" if order else "none",
                len(links),
                *(f"{share:.3f}" for share in shares),
                f"{size:.1f}",
                f"{seconds:.2f}",
            )
        copies = (chronoc.incidents(rotated(log, seed), topology=topology).to_dict() for seed in range(10))
        by_chance[name] = np.mean([len(found["links"]) for found in copies])
    print(
        "\nMean links in 10 rotated copies:", ", ".join(f"{name} {mean}" for name, mean in by_chance.items())
    )


def large():
    header("Simulated network", "Alarms", "Exact", "Pairwise F1", "Seconds", "Peak MB so far")
    for title, options in {
        "2,000 devices": {"devices": 2000, "faults": 145_000, "days": 100},
        "a hub with 5,000 neighbours": {"devices": 5001, "faults": 20_000, "days": 300, "hub": True},
    }.items():
        log, topology = network("chain", 0, **options)
        began = time.perf_counter()
        exact, score = recovery("chain", log, topology)
        seconds, peak = (
            time.perf_counter() - began,
            resource.getrusage(resource.RUSAGE_SELF).ru_maxrss // 1024,
        )
        row(title, f"{log.height:,}", "yes" if exact else "no", f"{score:.3f}", f"{seconds:.1f}", peak)


if __name__ == "__main__":
    for part in (simulated, real, large):
        if part.__name__ in (sys.argv[1:] or [part.__name__]):
            part()
            print()
