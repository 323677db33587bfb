"""Parts and neighbours give what brute force gives: in memory, in partitions and in a stream."""

from random import Random

import polars as pl
import pytest

import chronoc
from tests.composing.cases import SELECTIONS, random_case
from tests.naive.composing import recognized, shapes_in_json

KINDS = ["parts", "neighbours", "both"]


def check(spec, rows, links, log, **options):
    [whole] = spec.reported
    expected, undecided = recognized(whole, rows, links, options["select"], options["closed"])
    result = chronoc.recognize(spec, log, **options)
    found = result.to_dict()["chronicles"][whole.name]
    assert shapes_in_json(found["occurrences"]) == expected, chronoc.dump(spec)
    assert found["count"] == len(expected) == len(result.to_frame())
    assert set(result[whole.name].undecided) == undecided, chronoc.dump(spec)
    return len(expected)


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("select", SELECTIONS)
def test_in_memory(kind, select, cases=12):
    matches = 0
    for seed in range(cases):
        random = Random(f"{kind} {select} {seed}")
        spec, rows, links, options = random_case(random, kind, bounded=seed % 4 > 0)
        matches += check(spec, rows, links, rows, select=select, closed=random.random() < 0.3, **options)
    assert matches


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("select", SELECTIONS)
def test_in_partitions(kind, select, tmp_path, caplog, cases=2):
    caplog.set_level("INFO", "chronoc")
    for seed in range(cases):
        random = Random(f"{kind} {select} {seed} in partitions")
        spec, rows, links, options = random_case(random, kind, size=70)
        pl.DataFrame(rows).write_parquet(path := tmp_path / f"{seed}.parquet")
        options |= {
            "select": select,
            "closed": random.random() < 0.3,
            "memory": random.randint(9_000, 16_000),
        }
        caplog.clear()
        check(spec, rows, links, path, **options)
        assert "partitions" in caplog.text
