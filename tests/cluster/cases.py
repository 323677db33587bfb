"""Random logs in files, and what it takes to compare answers on them."""

from dataclasses import replace

import polars as pl

import chronoc
from tests.random_cases import random_chronicle

FORMATS = ["parquet", "csv", "jsonl"]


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
    for number, (begin, end) in enumerate(zip(cuts, cuts[1:], strict=False)):
        write = getattr(frame[begin:end], f"write_{ending}".replace("jsonl", "ndjson"))
        write(folder / f"part{number}.{ending}")
    return folder


def random_spec(random, number=3, bounded=True):
    chronicles = [replace(random_chronicle(random, bounded=bounded), name=f"c{n}") for n in range(number)]
    return chronoc.Spec({chronicle.name: chronicle for chronicle in chronicles})


def little_memory(random):
    """So little that a log of a hundred rows is cut, at places that depend on it."""
    return random.randint(6_000, 30_000)
