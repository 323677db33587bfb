"""When each record comes, and what it says."""

import logging
import os
from collections import Counter
from datetime import datetime, timedelta
from unittest.mock import ANY

import numpy as np
import polars as pl
import pytest

import chronoc
from chronoc.recognition import recognizer
from chronoc.streaming import stream
from tests.streaming.cases import REPLY, rows, spec_of, steps, told

IDLE = spec_of("login", absent=[{"type": "A", "after": "login", "to": "login + 600"}])


def test_a_row_within_the_lateness_counts():
    assert steps(chronoc.watch(REPLY, lateness=3), "B7", "A5", "X10") == [[], [], [("match", 5, 7)], []]


def test_a_later_row_is_reported_and_the_run_goes_on():
    watcher = chronoc.watch(REPLY)
    assert watcher.push(rows("B7 A5")).records == [
        {
            "id": ANY,
            "kind": "late",
            "chronicle": None,
            "sequence": "s",
            "events": {"late": {"time": 5, "row": 1, "type": "A"}},
            "behind": 2,
        }
    ]
    [match] = watcher.push(rows("A8 B9")).records
    assert match["events"] == {"a": {"time": 8, "row": 2}, "b": {"time": 9, "row": 3}}


def test_date_times_may_be_a_second_late():
    watcher = chronoc.watch(spec_of("a b", "a -> b in (0s, 5s]"))
    stamps = [("01.500", "B"), ("00.500", "A"), ("00.499", "A"), ("02.500", "X")]
    result = watcher.push([(f"2026-03-01T10:00:{second}", name) for second, name in stamps])
    assert [(r["kind"], r.get("behind")) for r in result.records] == [("match", None), ("late", "1.001s")]


def test_an_absence_fires_on_event_time():
    assert steps(chronoc.watch(IDLE), "L0", "X600", "X610") == [[], [], [("match", 0)], []]
    assert steps(chronoc.watch(IDLE), "L0", "X600/t", "A600") == [[], [], [], []]


def test_closing_leaves_an_open_period_undecided_unless_closed():
    watcher = chronoc.watch(IDLE)
    assert (steps(watcher, "L0 X3"), watcher.undecided) == ([[], []], {"c": 1})
    assert steps(chronoc.watch(IDLE, closed=True), "L0 X3") == [[], [("match", 0)]]
    with pytest.raises(chronoc.OptionError, match="closed"):
        watcher.push(rows("X4"))


def test_a_deadline_from_the_first_event_does_not_wait_for_the_last():
    spec = spec_of("a b", "a -> b in [0, 90]", absent=[{"type": "X", "from": "a", "to": "a + 100"}])
    assert steps(chronoc.watch(spec), "A0 B80 Y100", "Y101") == [[], [("match", 0, 80)], []]


def test_a_least_count_fires_at_the_row_that_meets_it():
    spec = spec_of("a", count=[{"type": "X", "after": "a", "to": "a + 60", "min": 2}])
    assert steps(chronoc.watch(spec), "A0 X1", "X2") == [[], [("match", 0)], []]


@pytest.mark.parametrize(("then", "winner"), [("Y11", ("match", 1, 3)), ("X9", ("match", 2, 3))])
def test_a_match_waits_for_an_undecided_one_that_may_take_its_row(then, winner):
    # Only the first A, whose period is open for longer, minds an X.
    absent = {"type": "X", "from": "b", "to": "b + 7", "compare": ["it.k == a.k"]}
    watcher = chronoc.watch(spec_of("a b", "a -> b in [1, 5]", absent=[absent]))
    keyed = [row | {"k": int(row["time"] != "2")} for row in rows(f"A1 A2 B3 {then} Y12")]
    assert [told(watcher.push(part)) for part in (keyed[:3], keyed[3:])] == [[], [winner]]


def test_an_equal_date_to_come_delays_only_a_match_that_it_could_displace():
    assert steps(chronoc.watch(REPLY), "A0 B3") == [[("match", 0, 3)], []]
    watcher = chronoc.watch(spec_of("a b c", "a -> b in [1, 5]", "b -> c in [0, 5]", compare=["a.k == b.k"]))
    arrivals = [row | {"k": k} for row, k in zip(rows("A0 A1 B3 C3 B3 X4"), "122212", strict=True)]
    assert [told(watcher.push(part)) for part in (arrivals[:4], arrivals[4:])] == [[], [("match", 0, 3, 3)]]


def test_rows_of_one_date_that_come_one_by_one():
    events = {"a": ["A", "B"], "b": ["A", "B"], "c": "A"}
    spec = {"version": 1, "chronicles": {"c": {"events": events, "within": 7}}}
    assert steps(chronoc.watch(spec), "B2 A3", "X7", "B7", "A7") == [[], [], [], [], [("match", 2, 3, 7)]]


def test_a_match_with_no_rival_does_not_wait_out_the_lateness():
    assert steps(chronoc.watch(REPLY, lateness=9, select="all"), "B3 A0", "A1") == [
        [("match", 0, 3)],
        [("match", 1, 3)],
        [],
    ]


def test_a_cooldown_alerts_at_once_and_counts_its_repeats_later():
    watcher = chronoc.watch(spec_of("a", cooldown=5))
    assert [told(watcher.push(rows(batch))) for batch in ("A0", "A4 A9", "X14")] == [[("match", 0)], [], []]
    repeats, match = watcher.push(rows("A15")).records
    assert (repeats["kind"], repeats["repeats"], repeats["last"], match["kind"]) == ("repeats", 2, 9, "match")


def test_one_row_far_ahead_makes_no_other_late(caplog):
    assert steps(chronoc.watch(REPLY), "A0 X1000000000", "B3") == [[], [("match", 0, 3)], []]
    assert "row 1 (1000000000) is far ahead" in caplog.text
    assert steps(chronoc.watch(IDLE), "L0 X1000000000", "X1000000001") == [[], [("match", 0)], []]


def test_time_that_was_wrong_begins_again(caplog):
    found = steps(chronoc.watch(REPLY), "X1 X1000000000 X1000000001 X2 X3 A4 B5")
    assert sorted(found[0]) == [("late", 2), ("late", 3), ("match", 4, 5)]
    assert "Time begins again at row 5 (4)" in caplog.text


@pytest.mark.parametrize("offset", [0, -3, 3, -25_200, 25_200, -(10**9), 10**9])
def test_a_quiet_sequence_goes_by_what_passes_on_another_clock(offset):
    others = [f"X{date + offset}/t" for date in (1, 611, 612)]
    assert steps(chronoc.watch(IDLE), "L0", *others) == [[], [], [], [("match", 0)], []]


def test_what_passed_before_a_row_does_not_move_its_time():
    found = steps(chronoc.watch(IDLE), "X0/t L5000 X5001/t X5002/t X5003/t", "A5004 X9000/t")
    assert found == [[], [], []]


@pytest.mark.parametrize("wrong", [-(10**9), -25_200, 25_200, 10**9])
@pytest.mark.parametrize("place", range(4))
def test_one_wrong_date_affects_no_other_sequence(wrong, place):
    others = [f"X{wrong if n == place else n + 1}/t" for n in range(7)]
    found = steps(chronoc.watch(IDLE), "L0", *others, "A9 X700/u")
    assert [record for step in found for record in step if record[0] != "late"] == []


@pytest.mark.parametrize("wrong", [25_200, 10**9])
@pytest.mark.parametrize("batches", ["X{} A1 B3 A7 B9", "X0 A1 X{} B3 A7 B9", "X0 A1 B3 A{} A7 B9"])
@pytest.mark.parametrize("select", ["disjoint", "all"])
def test_a_sequence_loses_nothing_to_its_own_wrong_date(wrong, batches, select):
    found = steps(chronoc.watch(REPLY, select=select), *batches.format(wrong).split())
    assert [record for step in found for record in step] == [("match", 1, 3), ("match", 7, 9)]


def test_a_date_a_little_ahead_is_outvoted_by_three_rows():
    [found, _] = steps(chronoc.watch(REPLY), "X0 X1 X500 X2 X3 A4 B5")
    assert sorted(found) == [("late", 2), ("late", 3), ("match", 4, 5)]


@pytest.mark.parametrize("steady_first", [False, True])
def test_a_clock_that_jumps_while_another_runs_on_moves_no_time(steady_first):
    pairs = [(f"X{n + 25_200 * (n > 2)}/f", f"X{n}/g")[:: -1 if steady_first else 1] for n in range(1, 6)]
    assert not any(steps(chronoc.watch(IDLE), "L0", *(row for pair in pairs for row in pair), "A6"))


@pytest.mark.parametrize("step", [25_200, 10**9])
def test_a_lone_clock_that_is_set_forward_moves_no_time_until_it_has_run_on(step):
    jump = ["L0", "X1/f X2/f", *(f"X{step + n}/f" for n in (3, 4, 5))]
    assert not any(steps(chronoc.watch(IDLE), *jump, "A6"))
    found = steps(chronoc.watch(IDLE), *jump, f"X{step + 610}/f", f"X{step + 611}/f")
    assert found[-3:] == [[], [("match", 0)], []]


def test_a_lone_clock_with_hours_between_its_rows_moves_time_at_its_second_step():
    found = steps(chronoc.watch(IDLE), "L0", *(f"X{25_200 * n + 1}/f" for n in range(4)))
    assert found == [[], [], [], [], [("match", 0)], []]


def test_a_jump_of_every_clock_is_time_that_has_passed():
    others = [f"X{n + 25_200 * (n > 2)}/{name}" for n in range(1, 6) for name in "fg"]
    assert steps(chronoc.watch(IDLE), "L0", " ".join(others)) == [[], [("match", 0)], []]


def test_a_clock_three_seconds_slow():
    start = datetime(2025, 3, 4, 10)
    log = [
        {"time": start + timedelta(seconds=n - slow), "sequence": name, "event": "XXXXXAXBXX"[n % 10]}
        for n in range(200)
        for name, slow in (("r1", 0), ("r2", 3))
    ]
    records = chronoc.watch(spec_of("a b", "a -> b in [1s, 5s]")).push(log).records
    assert Counter((r["kind"], r["sequence"]) for r in records) == {("match", "r1"): 20, ("match", "r2"): 20}


@pytest.mark.parametrize("ahead", ["X25201/t", "X25201/t X25202/t"])
def test_rows_from_a_clock_hours_ahead(ahead):
    assert steps(chronoc.watch(REPLY), f"X0 {ahead} A600 B602") == [[("match", 600, 602)], []]


def test_rows_that_were_held_up_still_match():
    assert steps(chronoc.watch(REPLY), "A0", "X1/t X900/t X901/t", "B3") == [[], [], [("match", 0, 3)], []]


def test_a_deadline_that_was_overtaken_is_pointed_out(caplog):
    steps(chronoc.watch(IDLE), "L0", "X1/t X900/t X901/t", "A3")
    assert "row 4 (3) came after other sequences had moved its time past it" in caplog.text


def test_a_sequence_back_from_a_long_silence_still_has_deadlines():
    found = steps(chronoc.watch(IDLE), "X0 L10000000", "X1/t X611/t X612/t")
    assert found == [[], [("match", 10_000_000)], []]


def test_sequences_of_one_row_have_deadlines_and_are_forgotten():
    watcher, found = chronoc.watch(IDLE), 0
    for first in range(0, 20_000, 2_000):
        dates = np.arange(first, first + 2_000)
        found += len(watcher.push(pl.DataFrame({"time": dates, "event": "L", "sequence": dates})))
        assert watcher.held < 1_500
    assert 19_000 < found <= 19_399 == found + len(watcher.close()) - 1


def test_new_sequences_in_another_zone_move_no_time():
    dates = [25_200 * (n // 300) for n in range(900)]
    assert not chronoc.watch(IDLE).push(pl.DataFrame({"time": dates, "event": "L", "sequence": range(900)}))


def test_silences_between_rows_add_up():
    watcher = chronoc.watch(IDLE, unit="s")
    watcher.push(rows("L0"))
    assert not watcher.wait("400s") and not watcher.push(rows("X400/t"))
    assert told(watcher.wait("201s")) == [("match", 0)]


def test_every_match_comes_in_pieces_of_bounded_size(monkeypatch):
    monkeypatch.setattr(recognizer, "BATCH", 64)
    monkeypatch.setattr(stream, "MOST_MATCHES", 20)
    log = pl.DataFrame({"time": range(300), "event": ["A", "B"] * 150})
    watcher = chronoc.watch(REPLY, select="all", lateness=9)
    results = [watcher.push(log[:200]), watcher.push(log[200:]), watcher.close()]
    assert max(records.size for result in results for batch in result.batches for records in batch) == 20
    found = sorted(record[1:] for result in results for record in told(result))
    assert found == [(a, b) for a in range(0, 300, 2) for b in range(a + 1, min(a + 6, 300), 2)]


@pytest.mark.skipif(os.name != "posix", reason="file modes")
def test_only_its_owner_can_read_a_checkpoint(tmp_path):
    watcher = chronoc.watch(REPLY, checkpoint=(path := tmp_path / "state.json"))
    for _ in range(2):
        watcher.save()
        assert path.stat().st_mode & 0o777 == 0o600
        path.chmod(0o644)


def test_a_bad_row_is_reported_and_keeps_its_number(caplog):
    [match] = chronoc.watch(REPLY).push([("0", "A"), ("soon", "A"), ("3", "B")]).records
    assert match["events"]["b"]["row"] == 2
    assert '"soon"' in caplog.text


def test_silence_moves_time_on_when_asked():
    watcher = chronoc.watch(IDLE, unit="s")
    watcher.push(rows("L0"))
    assert [told(watcher.wait(silence)) for silence in ("10min", "601s")] == [[], [("match", 0)]]
    assert told(watcher.push(rows("A5"))) == [("late", 5)]


def test_floats_whose_digits_outgrow_64_bits():
    watcher = chronoc.watch(REPLY)
    batches = [[(0.1234567890123456, "A"), (2.5, "B")], [(5000.25, "A")], [(5002.0, "B")]]
    assert [len(watcher.push(batch)) for batch in batches] == [1, 0, 1]


def test_a_forecast_says_what_is_expected_and_what_became_of_it():
    chain = spec_of("a b c", "a -> b in [1, 5]", "b -> c in [2, 9]", within=10)
    watcher = chronoc.watch(chain, forecast=True)
    [first] = watcher.push(rows("A0")).records
    assert first["expected"] == {"event": "b", "types": ["B"], "earliest": 1, "latest": 5}
    came, second = watcher.push(rows("B4")).records
    assert (came["status"], came["came"]) == ("came", {"time": 4, "row": 1})
    assert second["expected"] == {"event": "c", "types": ["C"], "earliest": 6, "latest": 10}
    assert steps(watcher, "C5 X10", "X11 A12 B13 C15") == [
        [],
        [
            ("expired", 0, 4),
            ("expected", 12),
            ("came", 12),
            ("expected", 12, 13),
            ("came", 12, 13),
            ("match", 12, 13, 15),
        ],
        [],
    ]


def test_forecasts_of_events_in_any_order():
    watcher = chronoc.watch(spec_of("a b", within=2.5), forecast=True)
    [forecast] = watcher.push(rows("B1")).records
    assert forecast["expected"] == {"event": "a", "types": ["A"], "earliest": 1, "latest": 3.5}
    assert steps(watcher, "A3", "X9") == [[("came", 1), ("match", 3, 1)], [], []]


@pytest.mark.parametrize(
    ("spec", "remedy"),
    [
        (spec_of("a b", "a -> b in [1s, inf)"), "b may come any time after a.*`within: 1h`"),
        (spec_of("a b c", "a -> b in [1, 2]"), "c may come any time after a.*`within: 100`"),
    ],
)
def test_an_unbounded_chronicle_is_refused_at_the_start(spec, remedy):
    with pytest.raises(chronoc.SpecError, match=remedy):
        chronoc.watch(spec)


@pytest.mark.parametrize("option", [{"lateness": -1}, {"lateness": "soon"}, {"select": "some"}])
def test_bad_options_are_refused_at_the_start(option):
    with pytest.raises(chronoc.OptionError, match=f"^{next(iter(option))}"):
        chronoc.watch(REPLY, **option)


def test_unsupported_arithmetic_is_refused_at_the_first_row_and_at_a_reload():
    spec, row = (
        spec_of("a b", within=5, compare=["b.v > a.w + margin"]),
        {"time": 0, "event": "A", "v": 1, "w": 1},
    )
    with pytest.raises(chronoc.SpecError, match="For arithmetic"):
        chronoc.watch(spec).push(row)
    watcher = chronoc.watch(REPLY)
    watcher.push(row)
    with pytest.raises(chronoc.SpecError, match="For arithmetic"):
        watcher.reload(spec)
    assert told(watcher.push(row | {"time": 2, "event": "B"})) == [("match", 0, 2)]


def test_state_does_not_explode():
    watcher = chronoc.watch(spec_of("a1 a2 b", "a1 -> a2 in [1, 10]", "a2 -> b in [1, 10]"))
    for first in range(0, 1_000_000, 100_000):
        assert not watcher.push(pl.DataFrame({"time": np.arange(first, first + 100_000), "event": "A"}))
        assert watcher.held == 21


def test_keys_that_have_gone_leave_nothing_behind(tmp_path, caplog):
    caplog.set_level(logging.ERROR)
    spec = spec_of("a b", "a -> b in [1, 5]", cooldown=5)
    watcher = chronoc.watch(spec, forecast=True, checkpoint=tmp_path / "state.json")
    for first in range(0, 40_000, 2_000):
        dates = np.arange(first, first + 2_000)
        watcher.push(pl.DataFrame({"time": dates, "event": ["A", "B"] * 1_000, "sequence": dates // 2}))
    assert len(watcher._pipeline.stream.times.names) < 2_500 and watcher.held < 2_000
    watcher.save()
    assert (tmp_path / "state.json").stat().st_size < 250_000


def test_a_result_as_a_frame_and_as_text():
    watcher = chronoc.watch(REPLY)
    result = watcher.push(rows("A0 B3 A1"))
    assert result.to_frame()["kind"].to_list() == ["match", "late"]
    assert result.to_dict() == {"records": result.records}
    assert repr(result) == "3  s  c\n1  s  A in row 2 is late by 2"
    assert watcher.close().to_frame().is_empty()


def test_nine_decimal_places_are_all_written(tmp_path):
    result = chronoc.watch(REPLY).push(rows("A1700000000.123456789 B1700000002.123456781"))
    result.save(tmp_path / "out.jsonl")
    for text in (result.lines[0], result.records, (tmp_path / "out.jsonl").read_text()):
        assert "1700000000.123456789" in str(text) and "1.999999992" in str(text)


def test_a_frame_holds_delays_as_durations():
    log = [(f"2026-03-01T10:{time}", name) for time, name in [("00:00", "A"), ("02:00", "B"), ("01:00", "A")]]
    frame = chronoc.watch(spec_of("a b", "a -> b in [1s, 5min]"), select="all").push(log).to_frame()
    assert frame["delays"][0] == {"a -> b": timedelta(minutes=2)} and frame["behind"][1] == timedelta(
        minutes=1
    )


def test_a_push_may_hold_nothing_or_a_lone_event():
    watcher = chronoc.watch(REPLY, time="at", event="kind", sequence="device")
    first, second = ({"at": date, "kind": kind, "device": "r1"} for date, kind in (("10", "A"), ("12", "B")))
    pushes = [[], pl.DataFrame(), first, [], second]
    assert [record for rows in pushes for record in told(watcher.push(rows))] == [("match", 10, 12)]


def test_a_wild_year_among_nanoseconds_is_one_bad_row(caplog):
    dates = ["2024-01-01T00:00:00.000000001", "9999-01-01T00:00:00", "2024-01-01T00:00:02"]
    watcher = chronoc.watch(spec_of("a b", "a -> b in [1s, 5s]"), select="all")
    assert told(watcher.push({"time": dates, "event": ["A", "X", "B"]})) == [("match", dates[0], dates[2])]
    assert "skipped 1 bad row: log, row 1" in caplog.text


def test_rows_outside_the_period_are_no_flood_of_warnings(caplog):
    found = steps(chronoc.watch(REPLY, since=10), "A1", "B2", "A3", "A11 B12")
    assert (found[3], caplog.text.count("leave no event")) == ([("match", 11, 12)], 1)
