"""Rows go to the partitions that a plain reading of their bounds gives."""

import pickle
from itertools import pairwise
from random import Random

import numpy as np
import polars as pl
import pytest

from chronoc.partitioned.packing import Narrow, PackedRows, widened
from chronoc.partitioned.shuffle import Bounds, Margins, Partitioning


def narrow(values):
    return Narrow.of(np.array(values), min(values), max(values))


def takes(bounds, margins, sequence, date):
    return (
        bounds.first <= sequence < bounds.end
        and (bounds.since is None or date >= bounds.since - margins.before)
        and (bounds.until is None or date < bounds.until + margins.after)
    )


@pytest.mark.parametrize("scale", [1, 1_000, 10**8, 10**17])
def test_rows_are_dealt_as_their_bounds_say(scale):
    random = Random(scale)
    for _ in range(50):
        margins, bounds = Margins(random.randint(0, 5) * scale, random.randint(0, 5) * scale), [Bounds(0, 2)]
        for sequence in (2, 3):
            cuts = [scale * cut for cut in sorted(random.sample(range(-20, 20), random.randint(0, 9)))]
            bounds += [Bounds(sequence, sequence + 1, *period) for period in pairwise([None, *cuts, None])]
        sequences = random.choices(random.choice([[-1], [2], range(-1, 4)]), k=40)
        dates = random.choice([list, sorted])(scale * random.randint(-22, 22) for _ in sequences)
        shard = PackedRows(
            narrow(dates), narrow([0] * 40), narrow(sequences), Narrow(7, range(40)), pl.DataFrame()
        )
        dealt = {}
        for number, chosen in Partitioning.of(bounds, margins).rows_by_partition(shard):
            part = pickle.loads(pickle.dumps(shard.at(chosen)))
            dealt[number] = list(zip(*(widened([c], np.int64) for c in (part.rows, part.dates)), strict=True))
        for number, one in enumerate(bounds):
            rows = [row for row in range(40) if takes(one, margins, sequences[row], dates[row])]
            assert dealt.get(number, []) == [(7 + row, dates[row]) for row in rows]


def test_codes_are_renumbered_by_a_table():
    codes = narrow([0, 2, 1, 2])
    for table in ([5, 6, 7], [-1, 70_000, 3], [300, 300, 300]):
        found = widened([codes.looked_up(np.array(table, np.int32))], np.int32)
        assert found.tolist() == [table[code] for code in (0, 2, 1, 2)]
