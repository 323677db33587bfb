"""Rows go to the partitions that a plain reading of their bounds gives."""

import pickle
from itertools import pairwise
from random import Random

import numpy as np
import polars as pl
import pytest

from chronoc.partitioned.packing import PackedColumn, PackedRows, unpack_columns
from chronoc.partitioned.shuffle import Margins, PartitionBounds, Partitioning


def packed(values):
    return PackedColumn.of(np.array(values), min(values), max(values))


def takes(bounds, margins, sequence, date):
    return (
        bounds.first <= sequence < bounds.end
        and (bounds.since is None or date >= bounds.since - margins.before)
        and (bounds.until is None or date < bounds.until + margins.after)
    )


@pytest.mark.parametrize("scale", [1, 1_000, 10**8, 10**17])
def test_rows_are_assigned_as_their_bounds_say(scale):
    random = Random(scale)
    for _ in range(50):
        margins, bounds = (
            Margins(random.randint(0, 5) * scale, random.randint(0, 5) * scale),
            [PartitionBounds(0, 2)],
        )
        for sequence in (2, 3):
            cuts = [scale * cut for cut in sorted(random.sample(range(-20, 20), random.randint(0, 9)))]
            bounds += [
                PartitionBounds(sequence, sequence + 1, *period) for period in pairwise([None, *cuts, None])
            ]
        sequences = random.choices(random.choice([[-1], [2], range(-1, 4)]), k=40)
        dates = random.choice([list, sorted])(scale * random.randint(-22, 22) for _ in sequences)
        rows_of_chunk = PackedRows(
            packed(dates), packed([0] * 40), packed(sequences), PackedColumn(7, range(40)), pl.DataFrame()
        )
        assigned = {}
        for number, chosen in Partitioning.of(bounds, margins).rows_by_partition(rows_of_chunk):
            taken = pickle.loads(pickle.dumps(rows_of_chunk.at(chosen)))
            assigned[number] = list(
                zip(*(unpack_columns([c], np.int64) for c in (taken.rows, taken.dates)), strict=True)
            )
        for number, one in enumerate(bounds):
            rows = [row for row in range(40) if takes(one, margins, sequences[row], dates[row])]
            assert assigned.get(number, []) == [(7 + row, dates[row]) for row in rows]


def test_codes_are_renumbered_by_a_table():
    codes = packed([0, 2, 1, 2])
    for table in ([5, 6, 7], [-1, 70_000, 3], [300, 300, 300]):
        found = unpack_columns([codes.recoded(np.array(table, np.int32))], np.int32)
        assert found.tolist() == [table[code] for code in (0, 2, 1, 2)]
