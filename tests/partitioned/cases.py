"""Random logs in files, and what it takes to compare answers on them."""

import gzip
from dataclasses import replace
from io import BytesIO
from itertools import pairwise

import polars as pl

import chronoc
from tests.random_cases import random_chronicle

FORMATS = ["parquet", "parquet", "arrow", "csv", "csv", "jsonl", "csv.gz", "jsonl.gz"]
_WRITERS = {"parquet": "write_parquet", "arrow": "write_ipc", "csv": "write_csv", "jsonl": "write_ndjson"}
_EIGHTHS = 8 * pl.col("time") + (pl.int_range(pl.len()) % 37 == 36)
_NANOSECONDS = _EIGHTHS * 125_000_000 + 1_700_000_000 * 10**9
DATES = {
    "whole": pl.col("time"),
    "negative": pl.col("time") - 40,
    "decimal": _EIGHTHS / 8,
    "milliseconds": (_NANOSECONDS // 10**6).cast(pl.Datetime("ms")),
    "nanoseconds": (_NANOSECONDS + (pl.col("time") == 9)).cast(pl.Datetime("ns", "Asia/Kolkata")),
}
"""Ways to store whole dates. Only a few rows have the finest digits, so chunks differ in their clocks."""
CHAIN = {
    "chronicles": {
        "chain": {
            "events": {"a": "A", "b": "B", "c": "C"},
            "constraints": ["a -> b in [0, 6]", "b -> c in [1, 7]"],
            "absent": [{"type": "D", "from": "c", "to": "c + 1"}],
        }
    }
}


def random_frame(random, size=120, sequences=None, types="ABCD"):
    sequences = sequences or random.choice([["s"], ["s", "s", "s", "10", "9"], list("pqrstuvwxyz")])
    span = size * random.choice([1, 2]) // len(set(sequences)) + 5
    frame = pl.DataFrame(
        {
            "sequence": random.choice(sequences),
            "time": random.randint(0, span),
            "event": random.choice(types),
            "host": random.choice(["h1", "h1", "h1", "h2", "h2", None]),
            "level": random.choice(["1", "2", "2.0", "3", "3", "high", None]),
        }
        for _ in range(size)
    )
    return frame.sort("time", maintain_order=True) if random.random() < 0.5 else frame


def written(frame, folder, random, formats=FORMATS):
    """The frame in one to three files, cut at random."""
    folder.mkdir(exist_ok=True)
    ending = random.choice(formats)
    cuts = [0, *sorted(random.sample(range(1, len(frame)), random.randint(0, 2))), len(frame)]
    for number, (begin, end) in enumerate(pairwise(cuts)):
        path = folder / f"part{number}.{ending}"
        getattr(frame[begin:end], _WRITERS[ending.removesuffix(".gz")])(buffer := BytesIO())
        path.write_bytes(gzip.compress(buffer.getvalue()) if ending.endswith(".gz") else buffer.getvalue())
    return folder


def random_spec(random, number=3, bounded=True, timed=False):
    chronicles = [random_chronicle(random, bounded=bounded) for _ in range(number)]
    return chronoc.Spec(
        {f"c{n}": replace(one, name=f"c{n}", timed=timed) for n, one in enumerate(chronicles)}
    )


def random_case(random, folder, dates, bounded=True, **shape):
    """A spec, and a log whose dates are stored as `DATES` says."""
    frame = random_frame(random, **shape).with_columns(time=DATES[dates])
    spec = random_spec(random, 4, bounded, timed=frame["time"].dtype == pl.Datetime)
    return spec, written(frame, folder, random)


def little_memory(random):
    """So little that a log of a hundred rows is cut, at places that depend on it."""
    return random.randint(6_000, 30_000)
