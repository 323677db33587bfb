"""`report` on 10 million simulated events and 20 chronicles, through the command line and the API."""

import tempfile
from pathlib import Path

import numpy as np
import polars as pl

import chronoc
from benchmarks.timing import best_of, command, header, row
from chronoc.text import counted

EVENTS = 10_000_000
CHRONICLES = 20


def simulated(types, sequences, keys):
    random = np.random.default_rng(0)
    columns = {
        "time": np.cumsum(random.integers(0, 3, EVENTS)),
        "event": pl.Series([f"T{code}" for code in range(types)]).gather(random.integers(0, types, EVENTS)),
        "sequence": np.arange(EVENTS) * sequences // EVENTS,
    }
    return pl.DataFrame(columns | ({"key": random.integers(0, keys, EVENTS)} if keys else {}))


def chains(size, types, keys):
    random = np.random.default_rng(1)
    return [
        chronoc.chronicle(
            f"c{number}",
            {f"e{n}": f"T{code}" for n, code in enumerate(random.choice(types, size, replace=False))},
            [f"e{n} -> e{n + 1} in [1, {30 + number}]" for n in range(size - 1)],
            same="key" if keys else (),
        )
        for number in range(CHRONICLES)
    ]


def measure(folder, size, types, sequences, keys=0, ending="parquet"):
    spec, log, page = folder / "spec.yaml", folder / f"log.{ending}", folder / "report.html"
    frame = simulated(types, sequences, keys)
    getattr(frame, f"write_{ending}")(log)
    spec.write_text(chronoc.dump(chronoc.load(chains(size, types, keys))))
    chronoc.report(spec, frame.head(10_000), top=1, output=page)  # so that no kernel compiles while timed
    in_python, _ = best_of(lambda: chronoc.report(spec, frame, output=page), repeats=1)
    seconds, memory = command("report", spec, log, "-o", page)
    case = f"{size} events each{', `same` key' * bool(keys)}; {types} types, "
    case += f"{counted(sequences, 'sequence')}, {ending}"
    row(
        case,
        f"{seconds:.1f} s",
        f"{in_python:.1f} s",
        f"{page.stat().st_size / 1e6:.2f} MB",
        f"{memory:,.0f} MB",
    )


if __name__ == "__main__":
    header("Chronicles; log", "Command", "Python, from a frame", "Page", "Peak memory")
    with tempfile.TemporaryDirectory() as scratch:
        measure(Path(scratch), size=4, types=50, sequences=1, ending="csv")
        measure(Path(scratch), size=4, types=50, sequences=10_000, keys=4)
        measure(Path(scratch), size=8, types=10, sequences=10_000)
