"""What all results offer in Python: a length, a pandas frame, and entries that stand alone."""

import sys
from datetime import UTC, datetime, timedelta
from decimal import Decimal
from pathlib import Path

import pandas as pd
import polars as pl
import pytest

import chronoc
from chronoc.views.export import pandas_frame

ROOT = Path(__file__).parents[1]
LOG, SPEC = ROOT / "examples/network.csv", ROOT / "specs/network.yaml"
FLAP = chronoc.chronicle("flap", {"down": "DOWN", "up": "UP"}, "down -> up in [1, 5]", trigger="down")
ROWS = [(1, "DOWN"), (3, "UP"), (10, "DOWN"), (12, "UP"), (20, "DOWN"), (40, "UP")]
CALLS = {
    "inspect": lambda: chronoc.inspect(ROWS),
    "recognize": lambda: chronoc.recognize(FLAP, ROWS),
    "count": lambda: chronoc.recognize(FLAP, ROWS, count=True),
    "conform": lambda: chronoc.conform(FLAP, ROWS),
    "explain": lambda: chronoc.explain(FLAP, ROWS[4:]),
    "tighten": lambda: chronoc.tighten(FLAP, ROWS),
    "check": lambda: chronoc.check(FLAP),
    "diagnose": lambda: chronoc.diagnose(SPEC, LOG),
    "episodes": lambda: chronoc.episodes(ROWS, 5, min_count=1),
    "generate": lambda: chronoc.generate(FLAP, matches=3),
}


@pytest.fixture(scope="module")
def mined():
    return chronoc.mine(LOG, sequence="router")


@pytest.mark.parametrize("name", CALLS)
def test_length_and_pandas_frame_follow_the_frame_without_pyarrow(name, monkeypatch):
    result = CALLS[name]()
    frame = result.to_frame()
    monkeypatch.setattr(pl.DataFrame, "to_arrow", None)
    monkeypatch.setattr(pl.Series, "to_arrow", None)
    converted = result.to_pandas()
    assert len(result) == frame.height == len(converted) > 0
    assert list(converted) == frame.columns


def test_pandas_keeps_exact_values():
    noon = datetime(2026, 7, 1, 12, tzinfo=UTC)
    frame = pl.DataFrame(
        {
            "row": [2**60 + 1, None],
            "undecided": [True, None],
            "time": pl.Series([noon, None]).dt.convert_time_zone("Europe/Paris"),
            "delay": [timedelta(seconds=3), None],
            "decimal": [Decimal("0.10"), None],
            "count": pl.Series([2**70, None], dtype=pl.Int128),
            "outcome": pl.Series(["b", None], dtype=pl.Enum(["a", "b"])),
            "types": [["A", "B"], None],
            "name": ["NA", None],
        }
    )
    converted = pandas_frame(frame)
    assert [converted[name][0] for name in frame.columns] == list(frame.row(0))
    assert all(pd.isna(converted[name][1]) for name in frame.columns)
    assert converted["time"][0].hour == 14


def test_a_recognition_counts_its_matches():
    assert len(chronoc.recognize(FLAP, ROWS)) == 2
    assert not chronoc.recognize(FLAP, ROWS[4:])


def test_names_are_listed_however_many_matches_there_are():
    many = chronoc.chronicle(
        "many", dict(zip("abcde", "ABCDE", strict=True)), ["a -> b", "b -> c", "c -> d", "d -> e"]
    )
    rows = [(date, event) for date, event in enumerate("ABCDE")] * 10_000
    result = chronoc.recognize(many, rows, select="all")
    assert result["many"].count > sys.maxsize
    assert result
    assert list(result) == ["many"]
    with pytest.raises(TypeError, match="too many"):
        len(result)


def test_conformance_is_false_if_it_fails():
    assert chronoc.conform(FLAP, ROWS, fail_under=0.5)
    assert not chronoc.conform(FLAP, ROWS, fail_under=0.9)


def test_a_mined_chronicle_prints_as_on_the_page(mined):
    first = next(iter(mined))
    assert len(mined) == len(mined.to_pandas()) == 4
    assert repr(mined).startswith(f"1. {mined[first]}\n\n2. ")


def test_mined_chronicles_are_specs_that_know_how_to_read_their_log(mined, tmp_path):
    first, second, *_ = mined
    found = chronoc.recognize([mined[first], mined[second]], LOG)
    assert [(name, found[name].count, len(found[name].matching)) for name in found] == [
        (name, mined[name].count, 8) for name in (first, second)
    ]
    mined[second].save(tmp_path / "one.yaml")
    assert list(chronoc.load(tmp_path / "one.yaml").chronicles) == [second]


def test_a_mined_chronicle_does_not_overwrite_its_log(tmp_path):
    log = tmp_path / "log.csv"
    log.write_bytes(LOG.read_bytes())
    result = chronoc.mine(log, sequence="router", top=1)
    with pytest.raises(chronoc.OptionError):
        result[next(iter(result))].save(log)
    assert log.read_bytes() == LOG.read_bytes()


def test_a_tightened_chronicle_is_a_spec():
    report = chronoc.tighten(FLAP, ROWS)["flap"]
    assert repr(report) == "<Tightening of flap: down -> up in [2, 2]>"
    assert repr(chronoc.recognize(report, ROWS)["flap"]) == "<Recognition of flap: 2 matches in 1 sequence>"
