"""The accuracy of `mine --label` on unseen sequences, beside a random forest on event counts.

python -m benchmarks.diagnosis [simulated] [intervals] [sepsis] [scale] [complete]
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

KINDS = classes.timing, classes.order, classes.types, classes.vocabularies, classes.rates, classes.absence
EACH = 16
UNSEEN = 600
SEED = 11
COLUMNS = "chronoc", "Chronicles", "Time to mine", "With `--top 1000`", "Chronicles", "Forest"


def labels_of(frame):
    return frame.unique("sequence").sort("sequence")["label"].to_numpy()


def by_chronoc(frame, is_known, **options):
    """Learn from some rows. The answers for the other sequences, the spec's size, and the seconds to mine."""
    began = time.perf_counter()
    spec = chronoc.mine(frame.filter(is_known), label="label", **options).spec
    seconds, unseen = time.perf_counter() - began, frame.filter(~is_known)
    states = chronoc.diagnose(spec, unseen.drop("label")).states
    answers = [str(states[str(id)]) for id in unseen["sequence"].unique().sort()]
    return np.array(answers), len(spec.chronicles), seconds


def by_forest(frame, is_known):
    counts = frame.pivot("event", index=["sequence", "label"], values="time", aggregate_function="len")
    counts = counts.fill_null(0).sort("sequence")
    known, unseen = counts.filter(is_known), counts.filter(~is_known)
    forest = RandomForestClassifier(random_state=0).fit(known[:, 2:].to_numpy(), known["label"].to_numpy())
    return forest.predict(unseen[:, 2:].to_numpy())


def compared(simulate, number, each):
    """The figures of `COLUMNS`, from `each` sequences of each class, on about `UNSEEN` further ones."""
    frame, is_known = simulate(number, each + UNSEEN // number, SEED), pl.col("sequence") < number * each
    labels = labels_of(frame.filter(~is_known))
    short, size, seconds = by_chronoc(frame, is_known)
    full, full_size, _ = by_chronoc(frame, is_known, top=1000)
    ours, with_all, forest = ((one == labels).mean() for one in (short, full, by_forest(frame, is_known)))
    return ours, size, seconds, with_all, full_size, forest


def table(title, figures):
    """Print the rows as they come, and then their mean."""
    header(title, *COLUMNS)
    formats, rows = ("{:.1%}", "{:.0f}", "{:.1f} s", "{:.1%}", "{:.0f}", "{:.1%}"), []
    for name, numbers in figures:
        row(name, *map(str.format, formats, numbers))
        rows.append(numbers)
    row("**mean**", *map(str.format, formats, np.mean(rows, axis=0)))


def simulated():
    variants = [
        (kind.__name__ + ", mixed" * mixed, partial(kind, mixed=True) if mixed else kind)
        for kind in KINDS
        for mixed in range(1 + ("mixed" in signature(kind).parameters))
    ]
    shapes = product(variants, (2, 10))
    table("What differs", ((f"{name}; {n} classes", compared(kind, n, EACH)) for (name, kind), n in shapes))


def intervals():
    def figures(number, each, shape):
        return compared(lambda *sizes: classes.intervals(*sizes, *shape), number, each)

    table("Intervals", ((name, figures(*shape)) for name, shape in classes.INTERVAL_SHAPES.items()))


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
        frame = frame.filter((elapsed < period) & before)
        ids, labels = frame["sequence"].unique().sort(), labels_of(frame)
        answers = labels.copy(), labels.copy()
        for known, unseen in StratifiedKFold(5, shuffle=True, random_state=0).split(labels, labels):
            is_known = pl.col("sequence").is_in(ids[known].to_list())
            answers[0][unseen] = by_chronoc(frame, is_known)[0]
            answers[1][unseen] = by_forest(frame, is_known)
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
    chronoc.mine(classes.timing(2, EACH, SEED), label="label")  # loads the kernels
    parts = {part.__name__: part for part in (simulated, intervals, sepsis, scale, complete)}
    for name in sys.argv[1:] or parts:
        parts[name]()
        print()
