"""Loading simulated logs: what reading costs beside Polars' own read, and XES beside pm4py's.

Polars only parses the columns. chronoc also checks every row, keeps numbers exact and numbers the labels.

python -m benchmarks.loading [tables|lists|xes|others] [ROWS]
"""

import gzip
import json
import subprocess
import sys
import tempfile
from functools import partial
from importlib.util import find_spec
from pathlib import Path

import numpy as np
import polars as pl

import chronoc
from benchmarks.timing import best_of, command, header, row

COLUMNS = ["time", "event", "sequence"]
_IN_A_PROCESS = """
import json, sys, time
{setup}
def peak():
    return next(int(line.split()[1]) for line in open("/proc/self/status") if "VmHWM" in line) / 1024
before, began = peak(), time.perf_counter()
events = len({read})
print(json.dumps([time.perf_counter() - began, peak() - before, events]))
"""
_XES_READERS = {
    "chronoc": ("from chronoc import read_log", "read_log(sys.argv[1])"),
    "pm4py": ("import pm4py", "pm4py.read_xes(sys.argv[1])"),
}


def simulated(rows, seed=1):
    """50 types on 1,000 devices, with whole-number dates and one attribute."""
    random = np.random.default_rng(seed)
    return pl.DataFrame(
        {
            "time": 1_700_000_000_000 + np.cumsum(random.integers(0, 200, rows)),
            "event": pl.Series([f"ALARM_{number}" for number in range(50)]).gather(
                random.integers(0, 50, rows)
            ),
            "sequence": pl.Series([f"device{n}" for n in range(1000)]).gather(random.integers(0, 1000, rows)),
            "severity": random.integers(0, 8, rows),
        }
    )


def timed(events):
    return events.with_columns(pl.col("time").cast(pl.Datetime("ms")))


def _polars_read(frame, ending):
    """Polars reading the three columns. It is given the fastest format for the dates."""
    if ending == "parquet":
        return partial(pl.read_parquet, columns=COLUMNS)
    if ending == "ndjson":
        return lambda path: pl.scan_ndjson(path).select(COLUMNS).collect()
    if frame["time"].dtype != pl.Datetime:
        return partial(pl.read_csv, columns=COLUMNS)
    parsed = pl.col("time").str.to_datetime("%Y-%m-%dT%H:%M:%S.%3f")
    return lambda path: pl.scan_csv(path).select(parsed, *COLUMNS[1:]).collect()


def tables(folder, rows=2_000_000):
    events = simulated(rows)
    many = events.with_columns(sequence=pl.format("case{}", pl.int_range(pl.len()).hash(1) % 100_000))
    kinds = {
        "CSV, whole numbers": (events, "csv"),
        "CSV, decimals": (events.with_columns(pl.col("time").cast(pl.Decimal(38, 3)) / 1000), "csv"),
        "CSV, 100,000 sequences": (many, "csv"),
        "CSV, ISO 8601": (timed(events), "csv"),
        "CSV, a quoted cell in each row": (events.with_columns(note=pl.lit("up, then down")), "csv"),
        "JSON Lines, whole numbers": (events, "ndjson"),
        "Parquet, date-times": (timed(events), "parquet"),
        "Parquet, decimals": (events.with_columns((pl.col("time") / 1000).round(3)), "parquet"),
        "Parquet, 100,000 sequences": (many, "parquet"),
        "Parquet, whole numbers only": (
            events.with_columns(pl.col("event", "sequence").str.extract("([0-9]+)").cast(pl.Int64)),
            "parquet",
        ),
    }
    header(f"{rows:,} rows", "Polars (s)", "chronoc (s)", "ratio")
    for title, (frame, ending) in kinds.items():
        path = folder / f"log.{ending}"
        getattr(frame, f"write_{ending}")(path)
        theirs = best_of(partial(_polars_read(frame, ending), path), repeats=3)[0]
        ours, count = best_of(lambda: len(chronoc.read_log(path, attributes=())), repeats=3)  # noqa: B023
        assert count == rows
        row(title, f"{theirs:.2f}", f"{ours:.2f}", f"{ours / theirs:.2f}")
    measures = events.with_columns(severity=np.random.default_rng(1).random(rows).round(6))
    for title, frame in (
        ("an attribute of 8 values", events),
        ("an attribute of a million values", measures),
    ):
        frame.write_csv(path := folder / "log.csv")
        theirs, ours = (
            best_of(partial(read, path), repeats=3)[0] for read in (pl.read_csv, chronoc.read_log)
        )
        row(f"CSV, with {title}", f"{theirs:.2f}", f"{ours:.2f}", f"{ours / theirs:.2f}")


def lists(_folder, rows=500_000):
    """Python objects, beside Polars making a frame of them."""
    events = simulated(rows).select(COLUMNS)
    header(f"{rows:,} events", "Polars (s)", "chronoc (s)", "ratio")
    for title, items, as_frame in (
        ("A list of tuples", events.rows(), partial(pl.DataFrame, schema=COLUMNS, orient="row")),
        ("A list of dictionaries", events.to_dicts(), pl.DataFrame),
    ):
        theirs, ours = (best_of(partial(read, items), repeats=3)[0] for read in (as_frame, chronoc.read_log))
        row(title, f"{theirs:.2f}", f"{ours:.2f}", f"{ours / theirs:.2f}")


def write_xes(events, path, padding=0):
    """`padding` is the length of a comment in each event, which makes the XML larger and not the log."""
    element = pl.format(
        '<event>\n <string key="concept:name" value="{}"/>\n <date key="time:timestamp" value="{}"/>\n'
        ' <int key="severity" value="{}"/>\n <string key="lifecycle:transition" value="complete"/>\n'
        + f" <!--{'x' * padding}-->\n" * (padding > 0)
        + "</event>\n",
        "event",
        pl.col("time").dt.to_string("%Y-%m-%dT%H:%M:%S%.3f+00:00"),
        "severity",
    )
    traces = timed(events).group_by("sequence", maintain_order=True).agg(element.str.join())
    with path.open("w") as file:
        file.write('<?xml version="1.0" encoding="UTF-8"?>\n<log xmlns="http://www.xes-standard.org/">\n')
        for case, body in traces.iter_rows():
            file.write(f'<trace>\n<string key="concept:name" value="{case}"/>\n{body}</trace>\n')
        file.write("</log>\n")


def xes(folder, rows=100_000):
    """Each reader runs in a process of its own. Neither time nor memory counts its import."""
    path = folder / "log.xes"
    header(f"{rows:,} events", "XML (MB)", "seconds", "added peak memory (MB)")
    for name, padding in (("chronoc", 0), ("pm4py", 0), ("chronoc", 2000)):
        if find_spec(name) is None:
            row(name, "not installed", "", "")
            continue
        write_xes(simulated(rows), path, padding)
        setup, read = _XES_READERS[name]
        script = _IN_A_PROCESS.format(setup=setup, read=read)
        ran = subprocess.run([sys.executable, "-c", script, path], capture_output=True, text=True, check=True)
        seconds, memory, count = json.loads(ran.stdout.splitlines()[-1])
        assert count == rows
        row(
            name + ", padded XML" * (padding > 0),
            path.stat().st_size // 10**6,
            f"{seconds:.2f}",
            f"{memory:.0f}",
        )


def others(folder, rows=500_000):
    events = timed(simulated(rows))
    events.write_ndjson(folder / "log.jsonl")
    events.write_csv(folder / "day-first.csv", datetime_format="%d/%m/%Y %H:%M:%S")
    events.write_csv(folder / "quoted.csv", quote_style="always")
    events.with_columns(note=pl.lit("two\nlines")).write_csv(folder / "multiline.csv")
    stamp = pl.col("time").dt.to_string("%b %e %H:%M:%S%.3f")
    line = pl.format(
        "{} {} : %LINK-3-{}: Interface Gi0/{}, changed state to down", stamp, *COLUMNS[:0:-1], "severity"
    )
    events.select(line).write_csv(folder / "cisco.log", include_header=False, quote_style="never")
    (folder / "log.csv.gz").write_bytes(gzip.compress(events.write_csv().encode(), compresslevel=6))
    header(f"{rows:,} rows", "read_log (s)", "chronoc inspect (s)")
    for name in ("quoted.csv", "day-first.csv", "multiline.csv", "log.csv.gz", "log.jsonl", "cisco.log"):
        seconds, _ = best_of(lambda: chronoc.read_log(folder / name), repeats=2)  # noqa: B023
        whole, _ = command("inspect", folder / name)
        row(name, f"{seconds:.2f}", f"{whole:.2f}")


if __name__ == "__main__":
    parts = {"tables": tables, "lists": lists, "xes": xes, "others": others}
    for part in sys.argv[1:2] or parts:
        with tempfile.TemporaryDirectory() as scratch:
            parts[part](Path(scratch), *map(int, sys.argv[2:]))
