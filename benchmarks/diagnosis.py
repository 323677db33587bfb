"""Five-fold accuracy of `mine --label` then `diagnose`, beside a random forest on event counts.

python -m benchmarks.diagnosis [PART]...

The parts are timing, order, types, vocabularies, rates, absence, intervals, sepsis, scale and complete.
"""

import logging
import os
import sys
import tempfile
import time
from functools import partial
from inspect import signature
from itertools import product
from pathlib import Path

import numpy as np
import polars as pl
from sklearn.ensemble import RandomForestClassifier
from sklearn.metrics import balanced_accuracy_score
from sklearn.model_selection import StratifiedKFold

import chronoc
from benchmarks import classes
from benchmarks.timing import command, header, row

CLASSES = (2, 10)
EACH = 20
SEED = 7


def cross_validated(frame):
    """The labels, chronoc's answers and the forest's; the usual size of a spec, and CPU seconds to mine."""
    counts = frame.pivot("event", index=["sequence", "label"], values="time", aggregate_function="len")
    counts = counts.fill_null(0).sort("sequence")
    features, labels = counts[:, 2:].to_numpy(), counts["label"].to_numpy()
    ours, forests, sizes, seconds = labels.copy(), labels.copy(), [], []
    for train, test in StratifiedKFold(5, shuffle=True, random_state=0).split(features, labels):
        unseen = counts["sequence"][test].to_list()
        began = time.process_time()
        spec = chronoc.mine(frame.filter(~pl.col("sequence").is_in(unseen)), label="label").spec
        seconds.append(time.process_time() - began)
        sizes.append(len(spec.chronicles))
        states = chronoc.diagnose(spec, frame.filter(pl.col("sequence").is_in(unseen)).drop("label")).states
        ours[test] = [states[str(id)] for id in unseen]
        forest = RandomForestClassifier(random_state=0).fit(features[train], labels[train])
        forests[test] = forest.predict(features[test])
    return labels, ours, forests, np.mean(sizes), np.median(seconds)


def compared(frame):
    labels, ours, forests, size, seconds = cross_validated(frame)
    return (
        f"{(ours == labels).mean():.1%}",
        f"{(forests == labels).mean():.1%}",
        f"{size:.0f}",
        f"{seconds:.1f} s",
    )


def simulated(kind):
    header("Classes differ in", "Classes", "chronoc", "Forest", "Chronicles", "CPU to mine")
    variants = {"": {}} | ({", mixed": {"mixed": True}} if "mixed" in signature(kind).parameters else {})
    for (name, options), number in product(variants.items(), CLASSES):
        row(kind.__name__ + name, number, *compared(kind(number, EACH, SEED, **options)))


def intervals():
    header("Simulated intervals", "chronoc", "Forest", "Chronicles", "CPU to mine")
    for name, simulate in classes.LOOK_ALIKES.items():
        row(name, *compared(simulate(SEED)))


def sepsis():
    """What follows a patient's first hours, from the events of those hours alone."""
    log = chronoc.read_log(Path(os.environ["CHRONOC_DATA"]) / "sepsis" / "sepsis.csv").to_frame()
    event, date = pl.col("event"), pl.col("time")
    elapsed = date - date.min().over("sequence")
    admitted = event.str.starts_with("Admission")
    tasks = {
        "admitted to a ward later, from the first hour": (admitted, pl.duration(hours=1)),
        "in intensive care later, from the first two hours": (event == "Admission IC", pl.duration(hours=2)),
        "back in the emergency room, from the whole stay": (event == "Return ER", pl.duration(weeks=999)),
    }
    header("Task", "Cases", "Commonest", "chronoc", "Forest", "Balanced: chronoc", "Balanced: forest")
    for name, (outcome, period) in tasks.items():
        before = (date < date.filter(outcome).min().over("sequence")).fill_null(True)
        frame = log.select("sequence", "time", "event", label=outcome.any().over("sequence").cast(pl.String))
        labels, *answers, _, _ = cross_validated(frame.filter((elapsed < period) & before))
        shares = [max((labels == label).mean() for label in set(labels))]
        shares += [(given == labels).mean() for given in answers]
        shares += [balanced_accuracy_score(labels, given) for given in answers]
        row(name, f"{len(labels):,}", *(f"{share:.1%}" for share in shares))


def scale():
    """Ten million events of 200 types in 100,000 sequences, whose four classes differ in one delay."""
    rng, sequences = np.random.default_rng(0), 100_000
    shares = 1 / np.arange(1, 199)
    types = rng.choice(198, (sequences, 100), p=shares / shares.sum())
    dates, labels = rng.integers(0, 10_000, types.shape), np.arange(sequences) % 4
    types[:, :2] = 198, 199
    dates[:, 1] = dates[:, 0] + 25 * labels + rng.integers(10, 30, sequences)
    columns = {"sequence": np.arange(sequences).repeat(100), "time": dates.ravel(), "event": types.ravel()}
    header("Command, on 10 million events", "Time", "Memory")
    with tempfile.TemporaryDirectory() as folder:
        log, spec = Path(folder) / "log.csv", Path(folder) / "spec.yaml"
        pl.DataFrame(columns | {"label": labels.repeat(100)}).write_csv(log)
        for name, *arguments in (("mine", log, "-o", spec), ("diagnose", spec, log)):
            seconds, megabytes = command(name, *arguments, "--label", "label")
            row(f"`{name} --label`", f"{seconds:.1f} s", f"{megabytes:,.0f} MB")
        print(f"\nAccuracy: {chronoc.diagnose(spec, log, label='label').accuracy:.2%}")


def complete():
    log = Path(os.environ["CHRONOC_DATA"]) / "telecom-alarms" / "wireless.csv"
    header("`mine --complete` on wireless.csv, `--window 300`", "Chronicles", "Time")
    for size, support in ((2, 0.2), (3, 0.2), (4, 0.4)):
        began = time.perf_counter()
        found = chronoc.mine(log, complete=True, window=300, max_size=size, min_support=support).findings
        row(
            f"`--max-size {size} --min-support {support}`",
            f"{len(found):,}",
            f"{time.perf_counter() - began:.1f} s",
        )


if __name__ == "__main__":
    logging.getLogger("chronoc").setLevel(logging.ERROR)
    kinds = (
        classes.timing,
        classes.order,
        classes.types,
        classes.vocabularies,
        classes.rates,
        classes.absence,
    )
    parts = {kind.__name__: partial(simulated, kind) for kind in kinds}
    parts |= {part.__name__: part for part in (intervals, sepsis, scale, complete)}
    for name in sys.argv[1:] or parts:
        parts[name]()
        print()
