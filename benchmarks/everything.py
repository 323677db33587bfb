"""Every command, by both doors, on simulated logs of awkward shapes.

python -m benchmarks.everything [NAME...]

Each NAME is a door (`cli`, `api`), a command or a shape, and narrows the run. Memory is read from /proc.
"""

import contextlib
import io
import logging
import re
import signal
import subprocess
import sys
import tempfile
import time
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple

import numpy as np
import polars as pl

import chronoc
from benchmarks.timing import header, row

SIZES = (2_000, 200_000, 2_000_000)
PATIENCE = 30
"""Seconds after which a run is given up."""


class Shape(NamedTuple):
    types: int = 40
    events_per_sequence: int = 1_000
    pattern: tuple[int, ...] = (3, 5, 8, 13)
    prefix: str = "T"
    timed: bool = False
    storm: bool = False


SHAPES = {
    "plain": Shape(),
    "5000-types": Shape(types=5_000),
    "tiny-sequences": Shape(events_per_sequence=2, pattern=(3, 5)),
    "storm": Shape(events_per_sequence=10**9, storm=True),
    "long-names": Shape(prefix="%PLATFORM-ENVMON-4-THRESHOLD_CROSSED_ON_A_LINE_CARD_SENSOR_" * 2),
    "date-times": Shape(timed=True),
    "12-events": Shape(pattern=tuple(range(3, 15))),
    "8-of-one-type": Shape(pattern=(3,) * 8),
}


def simulated(shape, size):
    """Zipf noise, one event every 20 ticks, with a tenth of the rows in occurrences of the pattern."""
    random, length = np.random.default_rng(size), len(shape.pattern)
    weights = 1 / np.arange(1, shape.types + 1)
    types = random.choice(shape.types, size, p=weights / weights.sum())
    sequences, dates = np.arange(size) // shape.events_per_sequence, np.cumsum(random.integers(0, 41, size))
    rows = np.arange(0, size - length, 10 * length)[:, None] + np.arange(length)
    types[rows], sequences[rows] = shape.pattern, sequences[rows[:, :1]]
    dates[rows] = dates[rows[:, :1]] + np.cumsum(random.integers(5, 16, rows.shape), axis=1)
    if shape.storm:  # a third of the log is the pattern's first type, within 100 ticks
        storm = slice(size // 3, 2 * size // 3)
        types[storm], dates[storm] = shape.pattern[0], dates[size // 3] + random.integers(0, 100, size)[storm]
    times = pl.Series(dates)
    if shape.timed:
        times = (times * 10**9 + random.integers(0, 10**6, size) + 17 * 10**17).cast(pl.Datetime("ns", "UTC"))
    names = pl.Series([f"{shape.prefix}{code}" for code in range(shape.types)])
    return pl.DataFrame({"sequence": sequences, "time": times, "event": names.gather(types)}).sort("time")


def spec_of(shape):
    unit = "s" * shape.timed
    events = {f"e{n}": f"{shape.prefix}{code}" for n, code in enumerate(shape.pattern)}
    constraints = [f"{a} -> {b} in [4{unit}, 16{unit}]" for a, b in pairwise(events)]
    return chronoc.load(
        {"chronicles": {"pattern": {"events": events, "constraints": constraints, "signals": "up"}}}
    )


def jobs(shape, size):
    """For each command: whether it takes the spec and the log, and its options."""
    episodes = {"window": "60" + "s" * shape.timed, "min_count": size // 200, "frequency": "nonoverlapping"}
    return {
        "inspect": ("log", {}),
        "recognize": ("spec log", {}),
        "tighten": ("spec log", {}),
        "explain": ("spec log", {}),
        "diagnose": ("spec log", {}),
        "watch": ("spec log", {}),
        "mine": ("log", {}),
        "episodes": ("log", episodes | {"max_size": 4}),
        "rules": ("log", episodes | {"max_size": 3, "min_confidence": 0.5}),
        "common": ("log", {}),
        "report": ("spec log", {"output": "report.html"}),
        "check": ("spec", {}),
        "show": ("spec", {"output": "graph.svg"}),
        "convert": ("spec", {"output": "spec.crs", "patterns_only": True, "unit": "s"}),
    }


def through_cli(command, inputs, options):
    flags = [
        f"--{name.replace('_', '-')}" + f"={value}" * (value is not True) for name, value in options.items()
    ]
    formats = ["--no-follow"] if command == "watch" else ["--format=json"] * ("output" not in options)
    # The child reports its own peak: the kernel's figure for a child includes its parent's.
    peak = "import atexit, os; atexit.register(lambda: os.write(2, open('/proc/self/status', 'rb').read()))"
    arguments = [sys.executable, "-c", f"{peak}; from chronoc.cli import main; main()", command, *inputs]
    run = subprocess.run(
        [*arguments, *flags, *formats], stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True
    )
    if run.returncode:
        raise chronoc.ChronocError(run.stderr)
    return peak_in(run.stderr)


def through_api(command, inputs, options):
    Path("/proc/self/clear_refs").write_text("5")
    before = peak_in(Path("/proc/self/status").read_text())
    if command == "watch":
        watcher = chronoc.watch(inputs[0])
        for batch in pl.read_csv(inputs[1]).iter_slices(100_000):
            watcher.push(batch)
        watcher.close()
    else:
        result = getattr(chronoc, command)(*inputs, **options)
        if "output" not in options:
            result.write("json", io.BytesIO())
    return peak_in(Path("/proc/self/status").read_text()) - before


def peak_in(status):
    return int(re.search(r"VmHWM:\s*(\d+)", status)[1]) / 1024


def give_up(*_):
    raise TimeoutError


def timed(door, name, command, size):
    takes, options = jobs(SHAPES[name], size)[command]
    inputs = [{"spec": f"{name}.yaml", "log": f"{name}-{size}.csv"}[kind] for kind in takes.split()]
    signal.alarm(PATIENCE)
    began = time.perf_counter()
    try:
        peak = door(command, inputs, options)
    finally:
        signal.alarm(0)
    return time.perf_counter() - began, max(peak, 0)


def measure(door, name, command):
    """One cell: the seconds at each size, the growth over the last tenfold, and the last peak."""
    sizes = SIZES if "log" in jobs(SHAPES[name], 0)[command][0] else SIZES[:1]
    try:
        timed(through_api, name, command, SIZES[0])  # imports and compiles
        times, peaks = zip(*(timed(door, name, command, size) for size in sizes), strict=True)
    except TimeoutError:
        return f"over {PATIENCE} s"
    except chronoc.ChronocError as error:
        print(f"{name}, {command}: {str(error)[:300]}", file=sys.stderr)
        return "refused"
    growth = f"{times[-1] / times[-2]:.0f}x, " if len(times) > 1 else ""
    return f"{', '.join(f'{seconds:.2f}' for seconds in times)}<br>{growth}{peaks[-1]:,.0f} MB"


def chosen(names):
    return [name for name in names if name in sys.argv] or list(names)


def main():
    signal.signal(signal.SIGALRM, give_up)
    logging.getLogger("chronoc").setLevel(logging.ERROR)
    shapes, doors = chosen(SHAPES), {"api": through_api, "cli": through_cli}
    for name in shapes:
        Path(f"{name}.yaml").write_text(chronoc.dump(spec_of(SHAPES[name])))
        for size in SIZES:
            simulated(SHAPES[name], size).write_csv(f"{name}-{size}.csv")
    for door in chosen(doors):
        header(door, *shapes)
        for command in chosen(jobs(Shape(), 0)):
            row(f"`{command}`", *(measure(doors[door], name, command) for name in shapes))
        print()


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        main()
