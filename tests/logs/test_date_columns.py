"""Dates in several columns are joined rightly or refused, and `file` is a column like any other."""

from datetime import date, datetime, time, timedelta

import polars as pl
import pytest

import chronoc
from chronoc import LogError, read_log

WHEN = datetime(2024, 11, 19, 8, 15, 40)


@pytest.mark.parametrize(
    ("header", "row", "options"),
    [
        ("Date,Day,Time", "Nov,19,08:15:40", {"year": 2024}),
        ("Month,Date,Time", "Nov,19,08:15:40", {"year": 2024}),
        ("Year,Month,Day,Time", "2024,11,19,08:15:40", {}),
        ("Year,Date,Time", "2024,Nov 19,08:15:40", {}),
        ("Year,Time", "2024,Nov 19 08:15:40", {}),
        ("Day,Date,Time", "Tue,2024-11-19,08:15:40", {}),
        ("Date,Time (UTC)", "2024-11-19,08:15:40", {}),
        ("Date,Clock", "19.11.2024,08:15:40", {}),
        ("date,hour,minute,second", "2024-11-19,8,15,40", {}),
        ("raised_date,raised_time", "2024-11-19,08:15:40", {"time": "raised_time"}),
        ("Date,Time", "20241119,081540", {}),
        ("Date,Time", "241119,81540", {"time_format": "%y%m%d %H%M%S"}),
        ("date,timestamp", "2024-11-19,2024-11-19 08:15:40", {}),
    ],
)
def test_parts_are_joined_and_the_options_join_them_again(saved, header, row, options):
    path = saved(f"{header},event\n{row},A\n")
    log = read_log(path, attributes=(), **options)
    assert log.to_frame()["time"].to_list() == [WHEN]
    assert read_log(path, **log.options).dates.tolist() == log.dates.tolist()


@pytest.mark.parametrize("clock", [time(8, 15, 40), timedelta(hours=8, minutes=15, seconds=40)])
def test_a_stored_day_and_clock_are_joined(clock):
    frame = pl.DataFrame({"Date": [date(2024, 11, 19)], "Time": [clock], "event": "A"})
    assert read_log(frame).to_frame()["time"].to_list() == [WHEN]


@pytest.mark.parametrize(
    ("row", "cause"),
    [
        ("Nov,08:15:40", '"Date" holds only the month'),
        ("250304,100059", """time=."Date", "Time". time_format='%y%m%d %H%M%S'"""),
        ("2024-11-19,29740", '"Date" holds days'),
        ("45615,0.34", '"Date" holds days'),
    ],
)
def test_a_day_that_cannot_be_joined_is_refused(saved, row, cause):
    with pytest.raises(LogError, match=cause):
        read_log(saved(f"Date,Time,event\n{row},A\n"), skip_bad_rows=True)


def test_whole_numeric_dates_need_no_day(saved):
    assert read_log(saved("date,time,event\n2023-11-14,1700000000,A\n")).dates.tolist() == [1_700_000_000]
    assert read_log(saved("date,time,event\n2023-11-14,5,A\n"), time="time").dates.tolist() == [5]


def test_the_file_can_take_any_role(saved):
    files = [saved("time,event\n1,DOWN\n", name) for name in ("east.csv", "west.csv")]
    log = read_log(files, event=["file", "event"], sequence="file", attributes=())
    assert log.types.names.to_list() == ["east.csv+DOWN", "west.csv+DOWN"]
    assert log.sequences.names.to_list() == ["east", "west"]
    log = read_log(files, extract="file:(?P<side>^.)", sequence="side")
    assert log.sequences.names.to_list() == ["e", "w"]


def test_a_mined_spec_reads_the_log_that_had_a_bad_row(saved, tmp_path, cli):
    rows = "".join(f"{100 * n},{n % 5},A\n{100 * n + 2},{n % 5},B\n" for n in range(60))
    log, spec = saved("time,sequence,event\nunknown,0,A\n" + rows), tmp_path / "mined.yaml"
    cli("mine", log, "--skip-bad-rows", "-o", spec)
    assert chronoc.recognize(spec, log).to_frame().height >= 60
