"""The kernels that number and sort large columns, against Python's own `sorted`."""

import numpy as np
import polars as pl
import pytest

import chronoc
from chronoc.arrays import stable_order
from chronoc.logs import building, categorical
from chronoc.logs.categorical import Categorical


@pytest.mark.parametrize("distinct", [1, 7, 90_000])
@pytest.mark.parametrize("step", [1, 3, 1_000_003])
def test_large_columns_get_the_codes_of_small_ones(distinct, step):
    numbers = pl.Series((np.random.default_rng(0).integers(0, distinct, 210_000) - 3) * step)
    text, names = numbers.cast(pl.String), [str(number) for number in sorted(set(numbers))]
    unused_first = pl.Enum(["unused", *reversed(names)])
    for column in (numbers, text, text.cast(pl.Categorical), text.cast(unused_first)):
        labels = Categorical.encode(pl.concat([column[:5], column[5:]]))
        assert labels.text().to_list() == text.to_list()
        assert labels.names.to_list() == names


@pytest.mark.parametrize(
    "rare",
    [[], ["", "twelve bytes", "thirteen byte", "T1 ", "é", "0", "far more than twelve bytes"]],
)
def test_short_texts_are_looked_up_and_the_others_are_not_lost(rare, monkeypatch):
    monkeypatch.setattr(categorical, "_MANY_ROWS", 0)
    common = pl.Series([f"T{number}" for number in range(400)] + ["12345678a", "12345678b"])
    text = common.gather(np.random.default_rng(0).integers(0, len(common), 210_000))
    text = pl.concat([text[3:100_001], pl.Series(rare, dtype=pl.String), text[100_001:]], rechunk=False)
    encoded = Categorical.encode(text)
    assert encoded.text().to_list() == text.to_list()
    assert encoded.names.to_list() == sorted(set(text), key=lambda name: (name != "0", name))


def test_the_observed_period_of_a_long_log(monkeypatch):
    monkeypatch.setattr(building, "_MANY_DATES", 100)
    for seed in range(20):
        dates = np.random.default_rng(seed).integers(-(2**60), 2**60, 100 + seed)
        observed = chronoc.read_log(pl.DataFrame({"time": dates, "event": "A"})).observed
        assert (observed.min, observed.max) == (int(dates.min()), int(dates.max()))


@pytest.mark.parametrize("out_of_order", [None, 1, 105_000, 209_999])
def test_ascending_numbers(out_of_order):
    numbers = np.sort(np.random.default_rng(0).integers(-50_000, 50_000, 210_000))
    if out_of_order:
        numbers[out_of_order] = -60_000
    distinct, codes = np.unique(numbers, return_inverse=True)
    encoded = Categorical.encode(pl.Series(numbers))
    assert (encoded.codes.tolist(), encoded.names.to_list()) == (codes.tolist(), list(map(str, distinct)))


@pytest.mark.parametrize("repeats", [1, 50_000])
def test_numbers_come_before_text_and_spellings_stay_apart(repeats):
    labels = Categorical.encode(pl.Series(["b", "10", "7", "a", "007"] * repeats))
    assert labels.names.to_list() == ["007", "7", "10", "a", "b"]
    assert labels.codes.tolist() == [4, 2, 1, 3, 0] * repeats


@pytest.mark.parametrize("rare", [-5, 3, 9])
def test_a_name_that_only_one_row_has(rare):
    column = pl.Series([2, 4] * 110_000).scatter(100_001, rare)
    assert Categorical.encode(column).text().cast(int).equals(column)


@pytest.mark.parametrize("dtype", [pl.Int8, pl.UInt64])
def test_whole_numbers_at_the_end_of_their_range(dtype):
    most = pl.select(dtype.max()).item()
    labels = Categorical.encode(pl.Series([most, most - 2] * 110_000, dtype=dtype))
    assert (labels.names.to_list(), labels.codes[:2].tolist()) == ([str(most - 2), str(most)], [1, 0])


@pytest.mark.parametrize("bits", [1, 9, 17, 18, 25, 40, 63, 64])
def test_the_order_is_stable(bits):
    random = np.random.default_rng(bits)
    keys = random.choice(random.integers(-(2 ** (bits - 1)), 2 ** (bits - 1), 5_000), 12_000)
    assert stable_order(keys).tolist() == sorted(range(len(keys)), key=keys.tolist().__getitem__)
