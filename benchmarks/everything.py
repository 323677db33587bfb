"""Every command, in Python and on the command line, on simulated logs of awkward shapes and on public logs.

python -m benchmarks.everything [NAME...]

Each NAME is a table (`sizes`, `shapes`, `public`), a command or a shape, and narrows the run. Memory is read
from /proc.
"""

import contextlib
import io
import logging
import os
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
    keyed: bool = False


SHAPES = {
    "plain": Shape(),
    "5000-types": Shape(types=5_000),
    "tiny-sequences": Shape(events_per_sequence=2, pattern=(3, 5)),
    "storm": Shape(events_per_sequence=10**9, storm=True),
    "long-names": Shape(prefix="%PLATFORM-ENVMON-4-THRESHOLD_CROSSED_ON_A_LINE_CARD_SENSOR_" * 2),
    "date-times": Shape(timed=True),
    "12-events": Shape(pattern=tuple(range(3, 15))),
    "8-of-one-type": Shape(pattern=(3,) * 8),
    "keys": Shape(keyed=True),
}
PUBLIC_LOGS = {
    "loans": ("loans/bpic2012.xes.gz", {}),
    "sepsis": ("sepsis/*.csv", {}),
    "microwave": (
        "telecom-alarms/microwave.csv",
        {"event": "alarm_id", "sequence": "device_id", "time": "start_timestamp"},
    ),
    "routers": ("router-syslog", {"year": 2017}),
    "plant": ("plant-alarms/*.csv", {"event": ["tag", "type"]}),
    "OpenStack": ("free-text/OpenStack_2k.log", {}),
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
    columns = {"sequence": sequences, "time": times, "event": names.gather(types)}
    if shape.keyed:
        ports = random.integers(0, 50_000, size)
        ports[rows] = ports[rows[:, :1]]
        columns |= {"port": "eth" + pl.Series(ports).cast(pl.String), "size": random.integers(0, 1_500, size)}
    return pl.DataFrame(columns).sort("time")


def spec_of(shape):
    unit = "s" * shape.timed
    events = {f"e{n}": f"{shape.prefix}{code}" for n, code in enumerate(shape.pattern)}
    constraints = [f"{a} -> {b} in [4{unit}, 16{unit}]" for a, b in pairwise(events)]
    body = {"events": events, "constraints": constraints, "signals": "up", "trigger": "e0"}
    if shape.keyed:
        body |= {"same": ["port"], "compare": ["e1.size < e0.size"]}
    return chronoc.load({"chronicles": {"pattern": body}})


def jobs(shape, size):
    """For each command: whether it takes the spec and the log, and its options."""
    episodes = {"window": "60" + "s" * shape.timed, "min_count": size // 200, "frequency": "nonoverlapping"}
    return {
        "inspect": ("log", {}),
        "recognize": ("spec log", {}),
        "conform": ("spec log", {}),
        "tighten": ("spec log", {}),
        "explain": ("spec log", {}),
        "diagnose": ("spec log", {}),
        "watch": ("spec log", {}),
        "mine": ("log", {}),
        "incidents": ("log", {}),
        "episodes": ("log", episodes | {"max_size": 4}),
        "rules": ("log", episodes | {"max_size": 3, "min_confidence": 0.5}),
        "common": ("log", {}),
        "report": ("spec log", {"output": "report.html"}),
        "check": ("spec", {}),
        "generate": ("spec", {"matches": 1_000}),
        "show": ("spec", {"output": "graph.svg"}),
    }


def through_cli(command, inputs, options):
    flags = [
        f"--{name.replace('_', '-')}" + f"={value}" * (value is not True)
        for name, values in options.items()
        for value in (values if isinstance(values, list) else [values])
    ]
    formats = ["--no-follow"] if command == "watch" else ["--format=json"] * ("output" not in options)
    # The child reports its own peak: the kernel's figure for a child includes its parent's.
    peak = "import atexit, os; atexit.register(lambda: os.write(2, open('/proc/self/status', 'rb').read()))"
    arguments = [sys.executable, "-c", f"{peak}; from chronoc.cli import main; main()", command, *inputs]
    run = subprocess.run(
        [*arguments, *flags, *formats], stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True
    )
    if run.returncode > 1:  # 1 is the verdict of check.
        raise chronoc.ChronocError(run.stderr)
    return int(re.search(r"VmHWM:\s*(\d+)", run.stderr)[1]) / 1024


def through_api(command, inputs, options):
    if command == "watch":
        watcher = chronoc.watch(inputs[0])
        for batch in pl.read_csv(inputs[1]).iter_slices(100_000):
            watcher.push(batch)
        watcher.close()
    else:
        result = getattr(chronoc, command)(*inputs, **options)
        if "output" not in options:
            result.write("json", io.BytesIO())


def give_up(*_):
    raise TimeoutError


def timed(run, command, inputs, options):
    """The seconds and the peak memory of one run. Both are `None` if it is given up or refused."""
    signal.alarm(PATIENCE)
    began = time.perf_counter()
    try:
        peak = run(command, inputs, options)
    except (TimeoutError, chronoc.ChronocError) as error:
        print(f"{command} {inputs}: {error!r:.300}", file=sys.stderr)
        return None, None
    finally:
        signal.alarm(0)
    return time.perf_counter() - began, peak


def on_simulated(run, command, name, size):
    takes, options = jobs(SHAPES[name], size)[command]
    files = {"spec": Path(f"{name}.yaml"), "log": Path(f"{name}-{size}.csv")}
    if not files["log"].exists():
        files["spec"].write_text(chronoc.dump(spec_of(SHAPES[name])))
        simulated(SHAPES[name], size).write_csv(files["log"])
    return timed(run, command, [str(files[kind]) for kind in takes.split()], options)


def cell(number, form=".2f"):
    return "none" if number is None else format(number, form)


def chosen(names):
    return [name for name in names if name in sys.argv] or list(names)


def commands(with_log=False):
    return [name for name in chosen(jobs(Shape(), 0)) if not with_log or "log" in jobs(Shape(), 0)[name][0]]


def sizes():
    ways = {"Python": through_api, "command": through_cli}
    header("", *(f"{way}, {size:,}" for way in ways for size in SIZES), "Peak, MB")
    for command in commands():
        for size in SIZES[:2]:  # Imports and compiles. Larger logs need some kernels of their own.
            on_simulated(through_api, command, "plain", size)
        cells, own_sizes = [], SIZES if command in commands(with_log=True) else SIZES[:1]
        for run in ways.values():
            runs = [on_simulated(run, command, "plain", size) for size in own_sizes]
            cells += [cell(seconds) for seconds, _ in runs] + [""] * (len(SIZES) - len(runs))
        row(f"`{command}`", *cells, cell(runs[-1][1], ",.0f"))


def shapes():
    names = [name for name in chosen(SHAPES) if name != "plain"]
    header("", *names)
    for command in commands(with_log=True):
        cells = []
        for name in names:
            _, smaller, larger = (on_simulated(through_api, command, name, size)[0] for size in SIZES)
            cells.append(cell(larger) + (f" ({larger / smaller:.0f}x)" if larger and smaller else ""))
        row(f"`{command}`", *cells)


def public():
    if not (folder := os.environ.get("CHRONOC_DATA")):
        return
    header("", *PUBLIC_LOGS)
    for command in ("mine", "inspect", "recognize", "conform", "tighten", "report", "incidents", "check"):
        cells = []
        for name, (path, reading) in PUBLIC_LOGS.items():
            spec, log = f"{name}.yaml", f"{folder}/{path}"
            takes, options = jobs(Shape(), 0)[command]
            inputs = [{"spec": spec, "log": log}[kind] for kind in takes.split()]
            options = options | (reading if takes == "log" else {})
            if command == "mine":
                options["output"] = spec
                timed(through_cli, command, inputs, options)  # Compiles what only this log needs.
            cells.append(cell(timed(through_cli, command, inputs, options)[0], ".1f"))
        row(f"`{command}`", *cells)


def main():
    signal.signal(signal.SIGALRM, give_up)
    logging.getLogger("chronoc").setLevel(logging.ERROR)
    tables = {table.__name__: table for table in (sizes, shapes, public)}
    for name in chosen(tables):
        tables[name]()
        print()


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        main()
