from datetime import datetime
from zoneinfo import ZoneInfo

import polars as pl
import pytest

from chronoc import LogError, OptionError, read_log


def in_utc(log):
    return log.clock.dates(log.dates).dt.convert_time_zone("UTC").dt.to_string("%H:%M").to_list()


def read(*cells, **options):
    return read_log(pl.DataFrame({"time": cells, "event": "A"}), **options)


@pytest.mark.parametrize(
    ("text", "zone", "expected"),
    [
        ("2025-03-04 10:00:00 BRT", "Europe/Paris", "13:00"),
        ("2025-03-04 10:00:00 BRT", "America/Sao_Paulo", "13:00"),
        ("2025-03-04 10:00:00 PST", "Asia/Manila", "02:00"),
        ("2025-03-04 10:00:00 PST", None, "18:00"),
        ("2025-03-04 10:00:00 CST", "Asia/Shanghai", "02:00"),
        ("2025-07-04 10:00:00 BST", "Asia/Dhaka", "04:00"),
        ("2025-07-04 10:00:00 BST", "Europe/London", "09:00"),
        ("2025-07-04 10:00:00 IST", "Europe/Dublin", "09:00"),
        ("2025-07-04 10:00:00 GMT", "Europe/London", "10:00"),
        ("2025-03-04 10:00:00 ACST", "Europe/Paris", "00:30"),
        ("2025-03-04 CST", "Asia/Shanghai", "16:00"),
        ("20250304T100000 CET", None, "09:00"),
        ("04-MAR-25 10.00.00.000000 PM EST", None, "03:00"),
        ("Tue Mar  4 10:00:00 -03 2025", None, "13:00"),
        ("2025-03-04 10:00:00 WIB", None, "03:00"),
        ("2012-03-04 10:00:00 MSK", None, "06:00"),
        ("2024-11-03 01:30:00 CST", "America/Chicago", "07:30"),
        ("2024-11-03 01:30:00 CDT", "America/Chicago", "06:30"),
        ("Sun Nov  3 01:30:00 CST 2024", "America/Chicago", "07:30"),
        ("March 4, 2025 10:00 a.m. est", "Europe/Paris", "15:00"),
        ("2025-03-04 10:00:00 (JST)", "Europe/Paris", "01:00"),
        ("2025-03-04 10:00:00 GMT+8", None, "02:00"),
        ("2025-03-04 10:00:00 UTC+05:30", None, "04:30"),
        ("2025-03-04T10:00:00[Asia/Tokyo]", "Europe/Paris", "01:00"),
        ("2025-03-04 10:00:00 America/New_York", None, "15:00"),
        ("2025-03-04 10:00:00 +0800 CST", "America/Chicago", "02:00"),
        ("Tue Mar 04 2025 10:00:00 GMT+0100 (Central European Standard Time)", None, "09:00"),
    ],
)
def test_the_name_of_a_zone_is_checked_against_the_option_and_the_database(text, zone, expected):
    assert in_utc(read(text, timezone=zone)) == [expected]


@pytest.mark.parametrize("codes", [None, "%Y-%m-%d %H:%M:%S %Z"])
@pytest.mark.parametrize(
    ("name", "zone", "message"),
    [
        ("CST", "Europe/Paris", "CST can mean UTC-6 or UTC-5 or UTC.8, and Europe/Paris does not use it"),
        ("IST", None, "IST can mean .* timezone="),
        ("XYZT", "Europe/Paris", "XYZT is not in the zone database"),
    ],
)
def test_a_name_that_cannot_be_settled_is_refused(name, zone, message, codes):
    with pytest.raises(LogError, match=message):
        read(f"2025-03-04 10:00:00 {name}", timezone=zone, time_format=codes)


def test_a_name_in_words_is_not_dropped():
    with pytest.raises(LogError, match="Pacific Standard Time"):
        read("2025-03-04 10:00:00 (Pacific Standard Time)", timezone="Europe/Paris")


@pytest.mark.parametrize(
    ("spelling", "codes"),
    [("03.11.2024 01:30 {}", "%d.%m.%Y %H:%M %Z"), ("Nov 3 01:30:00 {} 2024", "%b %d %T %Z %Y")],
)
def test_the_code_for_a_name_is_read(spelling, codes):
    cells = map(spelling.format, ("CST", "CDT", "UTC"))
    assert in_utc(read(*cells, time_format=codes, timezone="America/Chicago")) == ["07:30", "06:30", "01:30"]


def test_a_format_that_spells_out_utc_is_not_of_local_times():
    log = read("2025-03-04T10:00:00Z", time_format="%Y-%m-%dT%H:%M:%SZ", timezone="Asia/Tokyo")
    assert in_utc(log) == ["10:00"]


@pytest.fixture
def sites(saved):
    return [saved("time,event\n2025-03-04 10:00:00,A\n", f"{name}.csv") for name in ("paris", "tokyo")]


@pytest.mark.parametrize(
    "zones",
    [
        ["tok*=Asia/Tokyo", "Europe/Paris"],
        ["paris.csv=Europe/Paris", "*.csv=Asia/Tokyo"],
        {"paris*": ZoneInfo("Europe/Paris"), "tokyo*": "Asia/Tokyo"},
    ],
)
def test_files_have_their_own_zones(sites, zones):
    log = read_log(sites, timezone=zones)
    assert in_utc(log) == ["09:00", "01:00"] == in_utc(read_log(sites, **log.options))


def test_stored_dates_and_ends_are_in_the_zone_of_their_file(tmp_path):
    row = {"time": datetime(2025, 3, 4, 10), "stop": datetime(2025, 3, 4, 11), "event": "A"}
    for name in ("a", "b"):
        pl.DataFrame([row]).write_parquet(tmp_path / f"{name}.parquet")
    log = read_log(tmp_path, end="stop", timezone=["b.*=Asia/Tokyo", "UTC"])
    assert in_utc(log) == ["10:00", "11:00", "01:00", "02:00"]


def test_zones_that_leave_a_file_in_doubt(sites, notes):
    with pytest.raises(LogError, match=r"paris\.csv:2: .* fits no GLOB"):
        read_log(sites, timezone="tokyo*=Asia/Tokyo")
    with pytest.raises(OptionError, match="both UTC and Asia/Tokyo"):
        read_log(sites, timezone=["UTC", "Asia/Tokyo"])
    with pytest.raises(OptionError, match='Did you mean "Asia/Tokyo"'):
        read_log(sites, timezone="tokyo*=Asia/Tokio")
    read_log(sites, timezone=["kyoto*=Asia/Tokyo", "UTC"])
    assert "no file of the log fits 'kyoto*'" in notes.text


@pytest.mark.parametrize(
    ("periods", "warning"),
    [
        ({"r1": (10, 11), "r2": (10, 11), "r3": (17, 18)}, "r3.csv lies apart .* 7h later.*'?r3.csv=ZONE"),
        ({"r1": (0, 24), "r2": (0, 24), "r3": (-5, 19)}, "r3.csv lies apart .* 5h earlier"),
        ({"r1": (10, 11), "r2": (17, 18)}, "r2.csv lies apart"),
        ({"r1": (0, 24), "r2": (0, 24), "r3": (3, 9)}, None),
        ({"mon": (9, 17), "tue": (33, 41), "wed": (57, 65)}, None),
        ({"mon": (9, 10), "tue": (33, 34)}, None),
        ({"app": (15, 16), "app.1": (9, 10)}, None),
        ({"am": (0, 11), "pm": (12, 23)}, None),
        ({"a-20250304-09": (9, 10), "a-20250304-15": (15, 16)}, None),
        ({"a-20250304": (9, 17), "b-20250304": (9, 17), "a-20250305": (33, 34)}, None),
    ],
)
def test_a_file_that_lies_hours_apart_is_pointed_out(saved, notes, periods, warning):
    def text(hours):
        return "time,event\n" + "".join(f"{1741046400 + 3600 * hour},A\n" for hour in hours)

    read_log([saved(text(hours), f"{name}.csv") for name, hours in periods.items()], time_format="epoch")
    said = pl.Series([notes.text]).str.contains(warning or "lies apart").item()
    assert said == (warning is not None)
