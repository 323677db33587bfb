"""Dates that a chunk cannot read by itself are the same in partitions as in memory."""

from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo

SPEC = {"chronicles": {"pair": {"events": {"a": "A", "b": "B"}, "constraints": ["a -> b in [1s, 2d]"]}}}
LITTLE = {"memory": "20kB"}


def write(path, first, step, zone, codes):
    dates = ((first + n * step).astimezone(ZoneInfo(zone)) for n in range(300))
    path.write_text(
        "time,event\n" + "".join(f"{date:{codes}},{'AB'[n % 2]}\n" for n, date in enumerate(dates))
    )


def test_files_in_their_own_zones_on_the_night_that_clocks_go_back(same, tmp_path):
    first = datetime(2024, 10, 26, 23, tzinfo=UTC)
    for name, zone in (("paris", "Europe/Paris"), ("london", "Europe/London")):
        write(tmp_path / f"{name}.csv", first, timedelta(minutes=1), zone, "%Y-%m-%d %H:%M")
    spec = {**SPEC, "log": {"timezone": ["paris*=Europe/Paris", "Europe/London"]}}
    found = same(LITTLE, "recognize", spec, tmp_path).to_frame()
    assert found["a.time"].n_unique() == 150 and found.height == 300


def test_years_are_counted_across_chunks(same, tmp_path):
    write(
        log := tmp_path / "log.csv",
        datetime(2023, 11, 1, tzinfo=UTC),
        timedelta(days=1),
        "UTC",
        "%b %d %H:%M",
    )
    found = same(LITTLE, "recognize", SPEC, log, year=2023).to_frame()
    assert found["a.time"].max() == datetime(2023, 11, 1) + timedelta(days=298)


def test_a_file_that_lies_apart_is_pointed_out(same, tmp_path, caplog):
    first = datetime(2024, 3, 1, 12, tzinfo=UTC)
    for name, zone in (("a", "UTC"), ("b", "UTC"), ("c", "Asia/Tokyo")):
        write(tmp_path / f"{name}.csv", first, timedelta(seconds=5), zone, "%Y-%m-%d %H:%M:%S")
    same(LITTLE, "recognize", SPEC, tmp_path)
    assert "c.csv lies apart from the rest of the log: it ends 9h later" in caplog.text


def test_a_sequence_far_ahead_turns_no_year_for_another(same, tmp_path):
    first = datetime(2023, 1, 1)
    rows = (
        f"{first + timedelta(days=ahead, seconds=n):%b %d %H:%M:%S},{'AB'[n % 2]},{name}\n"
        for n in range(200)
        for name, ahead in (("r1", 0), ("r2", 200))
    )
    (log := tmp_path / "log.csv").write_text("time,event,device\n" + "".join(rows))
    found = same(LITTLE, "recognize", SPEC, log, year=2023).to_frame()
    assert found.height == 200 and found["a.time"].dt.year().unique().to_list() == [2023]
