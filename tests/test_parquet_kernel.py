"""The kernel that numbers a large Parquet file's labels batch by batch, against the plain reader."""

from random import Random

import polars as pl
import pytest

from chronoc import read_log
from chronoc.logs.formats import columnar


@pytest.mark.parametrize("seed", range(12))
def test_streamed_labels_are_those_of_the_plain_reader(tmp_path, monkeypatch, seed):
    random, path = Random(seed), tmp_path / "log.parquet"
    ids = random.choice([range(3), range(500), range(-2, 9), range(0, 2**40, 2**37)])
    frame = pl.DataFrame(
        {
            "time": random.randrange(50),
            "event": random.choice(["A", "b", "10", "9"]),
            "case": random.choice(ids),
        }
        for _ in range(random.randint(1, 200))
    )
    frame.write_parquet(path, row_group_size=random.randint(1, 60))
    plain = read_log(path)
    monkeypatch.setattr(columnar, "MANY_ROWS", 0)
    streamed = read_log(path)
    assert streamed.to_frame().equals(plain.to_frame())
    assert streamed.sequences.names.equals(plain.sequences.names)
    assert streamed.types.names.equals(plain.types.names)
