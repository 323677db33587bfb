"""A log read in chunks is the log read at once."""

import gzip
import logging
import os
import signal
import subprocess
import sys
import tempfile
from datetime import datetime, timedelta
from pathlib import Path
from random import Random
from subprocess import PIPE

import polars as pl
import pytest

import chronoc
from chronoc.partitioned import resources, sampling
from tests.partitioned.cases import CHAIN, random_frame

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


def test_chunks_with_different_decimal_places(saved, same):
    log = saved("time,event", [f"{time},A" for time in [*range(200), 200.25, 201.25]])
    assert same(LITTLE, "recognize", pair(), log)["pair"].count == 101


def test_a_later_chunk_settles_the_order_of_days(saved, same):
    dates = (datetime(2024, 3, 1) + timedelta(hours=2 * n) for n in range(200))
    log = saved("time,event", [f"{date:%d/%m/%Y %H:%M},A" for date in dates])
    assert same(LITTLE, "recognize", pair("[2h, 2h]"), log)["pair"].count == 100


def test_quoted_lines_titles_and_bad_rows(saved, same):
    rows = [f'{time if time % 70 else "?"},A,"one\ntwo"' for time in range(1, 300)]
    log = saved("Exported alarms\ntime,event,text", rows)
    same(LITTLE, "recognize", pair(), log, skip_bad_rows=True, attribute="text")


def test_long_cells_and_stray_quotes_are_not_cut(saved, same):
    trace = "\n".join(f"{line},A,at" for line in range(30))
    for cell in (f'"{trace}\n"', '19" rack'):
        log = saved("time,event,text", [f"{time},A,{'' if time % 7 else cell}" for time in range(150)])
        assert same(LITTLE, "recognize", pair(), log, attribute="text")["pair"].count == 75


def test_a_packed_file_is_read_in_chunks(tmp_path, same, monkeypatch):
    monkeypatch.setattr(resources.MemoryBudget, "limit", 9_000)
    text = "time,event\r\n" + "".join(f"{time},A\r\n" for time in range(400))
    (log := tmp_path / "log.csv.gz").write_bytes(gzip.compress(text.encode("utf-8-sig")))
    assert same(LITTLE, "recognize", pair(), log)["pair"].count == 200


@pytest.mark.parametrize("order", ["time", "sequence", "shuffled"])
def test_the_hour_that_comes_twice(order, same, tmp_path):
    instants = pl.datetime_range(
        datetime(2024, 10, 26, 23, 30), datetime(2024, 10, 27, 2, 30), "2m", eager=True
    )
    local = (
        instants.dt.replace_time_zone("UTC").dt.convert_time_zone("Europe/Paris").dt.replace_time_zone(None)
    )
    frame = pl.DataFrame({"time": local, "event": "A"}).join(pl.DataFrame({"sequence": [*"st"]}), how="cross")
    frame = frame.sort("sequence", maintain_order=True) if order == "sequence" else frame
    (frame.sample(fraction=1, shuffle=True, seed=0) if order == "shuffled" else frame).write_csv(
        log := tmp_path / "log.csv"
    )
    found = same(
        {"memory": "20kB"}, "recognize", pair("[2min, 2min]"), log, select="all", timezone="Europe/Paris"
    )
    assert (found["pair"].count == 180) == (order != "shuffled")


@pytest.mark.parametrize(
    "options", [{"end": "end"}, {"debounce": 1}, {"sequence": "none"}, {"since": 900}, {"only": []}]
)
def test_options_that_shape_the_log(options, same, tmp_path, caplog):
    frame = random_frame(Random(0), sequences="sst", types="A").with_columns(end=pl.col("time") + 1)
    frame.write_parquet(log := tmp_path / "log.parquet")
    spec = pair("[0, 3]", *(("A+start", "A+end") if "end" in options else "AA"))
    same(LITTLE, "recognize", spec, log, attribute=["span"] * ("end" in options), **options)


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
    monkeypatch.setattr(resources.MemoryBudget, "limit", 9_000)
    log = saved("time,event", [f"{time},A" for time in range(400)])
    with pytest.raises(
        chronoc.LimitError, match=r'400 rows of sequence "log".*"pair" has no bounded horizon'
    ):
        chronoc.recognize(pair("[1, inf)"), log, **LITTLE)


def test_mine_counts_on_everything_and_says_so(monkeypatch, caplog):
    monkeypatch.setattr(sampling, "MOST_ROWS", 2_000)
    mined = chronoc.mine(NETWORK, sequence="router", top=2, memory="1MB")
    assert "searched a sample of" in caplog.text
    assert 1_000 < mined.to_dict()["sampled_rows"] < 2_500
    counts = {name: one.count for name, one in chronoc.recognize(mined.spec, NETWORK).chronicles.items()}
    assert counts and counts == {name: finding.count for name, finding in mined.findings.items()}


@pytest.mark.parametrize("ending", [signal.SIGINT, signal.SIGKILL])
def test_partitions_are_private_and_outlast_no_ending(ending, saved, tmp_path):
    """The command lists more matches than the pipe holds, so it waits with its partitions on disk."""
    log, spec = saved("time,event", [f"{time},A" for time in range(40_000)]), tmp_path / "spec.yaml"
    spec.write_text(chronoc.dump(chronoc.load(pair())))
    (folder := tmp_path / "temporary").mkdir()
    command = sys.executable, "-m", "chronoc", "recognize", spec, log, "--memory", "1MB", "--format", "jsonl"
    with subprocess.Popen(command, stdout=PIPE, stderr=PIPE, env=os.environ | {"TMPDIR": str(folder)}) as run:
        assert run.stdout.read(1)
        assert not list(folder.iterdir())
        run.send_signal(ending)
        assert b"Traceback" not in run.communicate()[1]
    assert not list(folder.iterdir()) and run.returncode


def test_a_folder_that_takes_no_partitions_is_named(saved, tmp_path, monkeypatch):
    log = saved("time,event", [f"{time},A" for time in range(400)])
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path / "gone"))
    with pytest.raises(chronoc.LimitError, match=r"cannot keep partitions in .*gone.*TMPDIR"):
        chronoc.recognize(pair(), log, **LITTLE)


def test_a_log_past_memory_needs_no_option(saved, monkeypatch, caplog):
    log = saved("time,event", [f"{time},A" for time in range(400)])
    with caplog.at_level(logging.INFO, "chronoc"):
        expected = chronoc.recognize(pair(), log).to_dict()
        assert "partitions" not in caplog.text
        monkeypatch.setattr(resources, "machine_memory", lambda: 20_000)
        assert chronoc.recognize(pair(), log).to_dict() == expected
        assert "partitions" in caplog.text


@pytest.mark.parametrize("memory", ["lots", "0GB", "-1", "2 GBs"])
def test_a_bad_size_is_refused(memory):
    with pytest.raises(chronoc.OptionError, match="such as 2GB"):
        chronoc.recognize(CHAIN, NETWORK, memory=memory)


def test_a_small_log_loads_nothing_for_partitions(saved):
    code = f"import chronoc, sys; chronoc.recognize({CHAIN}, sys.argv[1]); print(*sys.modules)"
    run = subprocess.run([sys.executable, "-c", code, saved("time,event", ["1,A"])], stdout=PIPE, text=True)
    assert "chronoc.partitioned.engine" in run.stdout
    assert not {"distributed", "ortools", "chronoc.partitioned.runners", "chronoc.partitioned.files"} & set(
        run.stdout.split()
    )


def test_a_file_that_cannot_be_split_must_fit(tmp_path, monkeypatch):
    monkeypatch.setattr(resources.MemoryBudget, "limit", 9_000)
    random_frame(Random(0)).write_json(log := tmp_path / "log.json")
    with pytest.raises(chronoc.LimitError, match=r"log\.json would take about .* read in chunks"):
        chronoc.recognize(CHAIN, log, memory=5_000)
