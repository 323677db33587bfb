"""A log read in pieces is the log read at once."""

import gzip
import subprocess
import sys
import tempfile
from datetime import datetime, timedelta
from pathlib import Path
from random import Random

import polars as pl
import pytest

import chronoc
from chronoc.cluster import mining, room
from tests.cluster.cases import CHAIN, random_frame

LITTLE = {"memory": "9kB"}
NETWORK = Path(__file__).parents[2] / "examples" / "network.csv"


def pair(bounds="[1, 1]", first="A", second="A", **more):
    body = {"events": {"a": first, "b": second}, "constraints": [f"a -> b in {bounds}"], **more}
    return {"chronicles": {"pair": body}}


@pytest.fixture
def saved(tmp_path):
    def save(header, lines, name="log.csv"):
        (tmp_path / name).write_text("\n".join([header, *lines]) + "\n")
        return tmp_path / name

    return save


def test_pairings_that_never_agree_again(saved, same):
    log = saved("time,event", [f"{time},A" for time in range(401)])
    for memory in (5_000, 9_000, 13_000):
        assert same({"memory": memory}, "recognize", pair(), log)["pair"].count == 200


def test_one_incident_spans_every_cut(saved, same):
    log = saved("time,event", [f"{time},A" for time in range(400)])
    assert same(LITTLE, "recognize", pair(cooldown=2), log).to_frame()["repeats"].to_list() == [199]


def test_more_matches_than_rows_are_listed_when_asked_for(saved, same):
    log = saved("time,event", [f"{time // 4},A" for time in range(200)])
    assert same(LITTLE, "recognize", pair(), log, select="all")["pair"].count == 49 * 16


def test_counted_matches_are_not_passed_off_as_listed(saved):
    log = saved("time,event", [f"{time},A" for time in range(400)])
    with pytest.raises(chronoc.OptionError, match="counted, not kept"):
        list(chronoc.recognize(pair(), log, count=True, **LITTLE).batches())


def test_pieces_with_different_decimal_places(saved, same):
    log = saved("time,event", [f"{time},A" for time in [*range(200), 200.25, 201.25]])
    assert same(LITTLE, "recognize", pair(), log)["pair"].count == 101


def test_a_later_piece_settles_the_order_of_days(saved, same):
    dates = (datetime(2024, 3, 1) + timedelta(hours=2 * n) for n in range(200))
    log = saved("time,event", [f"{date:%d/%m/%Y %H:%M},A" for date in dates])
    assert same(LITTLE, "recognize", pair("[2h, 2h]"), log)["pair"].count == 100


def test_quoted_lines_titles_and_bad_rows(saved, same):
    rows = [f'{time if time % 70 else "?"},A,"one\ntwo"' for time in range(1, 300)]
    log = saved("Exported alarms\ntime,event,text", rows)
    same(LITTLE, "recognize", pair(), log, skip_bad_rows=True, attributes="text")


@pytest.mark.parametrize("options", [{"end": "end"}, {"debounce": 1}, {"sequence": "none"}, {"since": 900}])
def test_options_that_shape_the_log(options, same, tmp_path, caplog):
    frame = random_frame(Random(0), sequences="sst", types="A").with_columns(end=pl.col("time") + 1)
    frame.write_parquet(log := tmp_path / "log.parquet")
    spec = pair("[0, 3]", *(("A+start", "A+end") if "end" in options else "AA"))
    same(LITTLE, "recognize", spec, log, attributes=["span"] * ("end" in options), **options)


def test_files_are_sequences_and_blank_ones_are_left_out(saved, same, tmp_path):
    for number in range(12):
        saved("time,event", [f"{time},A" for time in range(number**2)], f"run{number}.csv")
    (tmp_path / "blank.csv").touch()
    (tmp_path / "packed.csv.gz").write_bytes(gzip.compress(b"time,event\n1,A\n2,A\n"))
    assert len(same(LITTLE, "recognize", pair(), tmp_path).all_sequences) == 13


def test_an_address_that_polars_reads(tmp_path):
    frame = random_frame(Random(1), types="ABC")
    frame[:50].write_parquet(tmp_path / "2.parquet")
    frame[50:].write_parquet(tmp_path / "10.parquet")
    found = chronoc.recognize(CHAIN, f"{tmp_path.as_uri()}/*.parquet")
    assert found["chain"].count and found.to_dict() == chronoc.recognize(CHAIN, frame).to_dict()


def test_a_long_sequence_needs_a_bounded_horizon(saved, monkeypatch):
    monkeypatch.setattr(room.Room, "most", 9_000)
    log = saved("time,event", [f"{time},A" for time in range(400)])
    with pytest.raises(
        chronoc.LimitError, match=r'400 rows of sequence "log".*"pair" has no bounded horizon'
    ):
        chronoc.recognize(pair("[1, inf)"), log, **LITTLE)


def test_mine_counts_on_everything_and_says_so(monkeypatch, caplog):
    monkeypatch.setattr(mining, "MOST_ROWS", 2_000)
    mined = chronoc.mine(NETWORK, sequence="router", top=2, memory="1MB")
    assert "searched a sample of" in caplog.text
    assert 1_000 < mined.to_dict()["sampled_rows"] < 2_500
    counts = {name: one.count for name, one in chronoc.recognize(mined.spec, NETWORK).chronicles.items()}
    assert counts and counts == {name: finding.count for name, finding in mined.findings.items()}


def test_partitions_leave_nothing_behind(saved, tmp_path, monkeypatch):
    log = saved("time,event", [f"{time},A" for time in range(400)])
    monkeypatch.setattr(tempfile, "tempdir", tempfile.mkdtemp(dir=tmp_path))
    chronoc.recognize(pair(), log, **LITTLE)
    assert not list(Path(tempfile.gettempdir()).iterdir())


@pytest.mark.parametrize("memory", ["lots", "0GB", "-1", "2 GBs"])
def test_a_bad_size_is_refused(memory):
    with pytest.raises(chronoc.OptionError, match="such as 2GB"):
        chronoc.recognize(CHAIN, NETWORK, memory=memory)


def test_a_small_log_loads_nothing_for_partitions():
    code = f"import chronoc, sys; chronoc.recognize({CHAIN}, [(1, 'A')]); print(*sys.modules)"
    modules = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout
    assert "chronoc.cluster.opening" in modules
    assert not {"distributed", "chronoc.cluster.spread", "chronoc.cluster.files"} & set(modules.split())
