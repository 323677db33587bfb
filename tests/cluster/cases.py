"""Random logs in files, and what it takes to compare answers on them."""

from dataclasses import replace
from itertools import pairwise

import polars as pl

import chronoc
from tests.random_cases import random_chronicle

FORMATS = ["parquet", "csv", "jsonl"]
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
        write = getattr(frame[begin:end], f"write_{ending}".replace("jsonl", "ndjson"))
        write(folder / f"part{number}.{ending}")
    return folder


def random_spec(random, number=3, bounded=True):
    chronicles = [replace(random_chronicle(random, bounded=bounded), name=f"c{n}") for n in range(number)]
    return chronoc.Spec({chronicle.name: chronicle for chronicle in chronicles})


def little_memory(random):
    """So little that a log of a hundred rows is cut, at places that depend on it."""
    return random.randint(6_000, 30_000)
