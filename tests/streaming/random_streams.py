"""Seeded streams, and what brute force finds in their whole log."""

import os
from fractions import Fraction
from itertools import pairwise
from random import Random

import polars as pl

from tests.naive import recognition as naive
from tests.random_cases import random_chronicle, random_rows

CASES = 48 * int(os.environ.get("CHRONOC_ROUNDS", 1))
SCHEMA = {"sequence": pl.String, "time": pl.String, "event": pl.String, "host": pl.String, "level": pl.String}


def case(seed):
    """A chronicle, and rows in an order of arrival that keeps to the lateness. Some dates have decimals."""
    random = Random(seed)
    types, lateness = random.choice(["A", "AB", "AB", "ABC"]), random.choice([0, 0, 1, 3])
    rows = random_rows(random, 9 if types == "A" else 20, types, span=random.choice([4, 15, 30]))
    for row in rows:
        row["time"] += Fraction(1, 2) * (seed % 5 == 0 and random.random() < 0.2)
    rows.sort(key=lambda row: row["time"] + random.randint(0, lateness))
    return random, random_chronicle(random, types, bounded=True), rows, lateness


def pieces(random, rows):
    cuts = random.sample(range(len(rows)), min(len(rows), random.choice([1, 3, 8])))
    return [rows[begin:end] for begin, end in pairwise(sorted({0, *cuts, len(rows)}))]


def frame(rows):
    return pl.DataFrame([{**row, "time": str(float(row["time"]))} for row in rows], SCHEMA)


def rows_of(record):
    return tuple(event["row"] for event in record["events"].values())


def incidents(records):
    """What a batch run gives: each match, with its repeats and their last date."""
    found = {}
    for record in records:
        end = max(event["time"] for event in record["events"].values())
        assert (rows_of(record) in found) == (record["kind"] == "repeats")
        found[rows_of(record)] = record.get("repeats", 0), record.get("last", end)
    return found


def expected(chronicle, rows, select, closed):
    matches, undecided = naive.occurrences(chronicle, rows, closed)
    matches = naive.selected(matches, rows, select)
    if chronicle.cooldown is None:
        return {match: (0, naive.end_of(match, rows)) for match in matches}, undecided
    return {
        match: (repeats, last) for match, repeats, last in naive.folded(chronicle, matches, rows)
    }, undecided


def skewed(seed):
    """A case whose sequences' clocks are each off by a constant, in the same order of arrival."""
    random, chronicle, rows, lateness = case(seed)
    scale = random.choice([3, 40, 25_200, 10**9])
    offsets = {name: random.randint(-scale, scale) for name in sorted({row["sequence"] for row in rows})}
    # The log's period must not depend on how much has been read, or recognize would know more than a stream.
    ends = [{"time": sign * 2 * 10**9, "sequence": f"end{sign}", "event": "X"} for sign in (-1, 1)]
    rows = [{**row, "time": row["time"] + offsets[row["sequence"]]} for row in rows]
    return random, chronicle, [ends[0], *rows, ends[1]], lateness
