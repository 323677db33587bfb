"""A delay has one spelling in every output, and is a duration in every frame."""

import json
from datetime import datetime, timedelta
from fractions import Fraction
from io import BytesIO

import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

import chronoc
from chronoc.logs.clock import Clock
from chronoc.logs.plain_values import json_rows
from chronoc.model.delays import parse_delay, spell_delay

ROUND = st.builds(
    lambda n, unit: n * unit, st.integers(-999, 999), st.sampled_from([10**3, 6 * 10**4, 864 * 10**8])
)
PAIR = chronoc.chronicle("pair", {"a": "A", "b": "B"}, "a -> b in [0s, 2h]")
START, DELAY = datetime(2025, 3, 4, 10), timedelta(minutes=92)
LOG = [
    {"sequence": n, "time": START + timedelta(days=n) + after, "event": event}
    for n in range(40)
    for after, event in ((timedelta(), "A"), (DELAY, "B"))
]


def written(result, format):
    result.write(format, sink := BytesIO())
    return sink.getvalue().decode()


@given(st.lists(st.integers(-(2**62), 2**62) | ROUND), st.sampled_from([3, 6, 9]))
def test_a_column_is_spelled_as_each_delay_is_and_reads_back(ticks, places):
    values = [Fraction(tick, 10**places) for tick in ticks]
    spelled = Clock(places, timed=True).plain_delays(pl.Series(ticks)).to_list()
    assert spelled == [spell_delay(value, timed=True) for value in values]
    assert [parse_delay(text).value for text in spelled] == values


@pytest.mark.parametrize(
    ("ask", "column"),
    [
        (lambda: chronoc.recognize(PAIR, LOG), "a -> b"),
        (lambda: chronoc.tighten(PAIR, LOG), "max"),
        (
            lambda: chronoc.explain(chronoc.chronicle("p", {"a": "A", "b": "B"}, "a -> b in [0s, 1h]"), LOG),
            "delay",
        ),
        (lambda: chronoc.mine(LOG, target="B"), "warning_time"),
        (lambda: chronoc.report(PAIR, LOG), "median_duration"),
    ],
)
def test_every_output_has_the_same_delay(ask, column):
    result = ask()
    assert result.to_frame()[column][0] == DELAY
    for text in (repr(result), *(written(result, format) for format in ("json", "jsonl"))):
        assert "1h 32min" in text
        assert not any(other in text for other in ("92min", "5520"))
    assert ",5520.0" in written(result, "csv")


def test_tightened_episodes_have_durations():
    result = chronoc.episodes(LOG, "2h", min_count=9, tighten=True)
    frame = result.to_frame()
    assert frame["width"].dtype == pl.Duration
    assert DELAY in frame["bounds"].explode().struct.field("max").to_list()
    assert '"max":"1h 32min"' in written(result, "json")


def test_a_spec_reads_back_its_own_spelling():
    spec = chronoc.loads("""chronicles: {c: {events: {a: A, b: B},
        constraints: ["a -> b in [-90s, 1296008s]"],
        within: <732h,
        absent: [{type: C, after: a - 90s, before: b}], examples: {match: [A@0s B@5520s]}}}""")
    text = chronoc.dump(spec)
    assert all(part in text for part in ("[-1min 30s, 15d 8s]", "<30d 12h", "a - 1min 30s", "B@1h32min"))
    assert chronoc.loads(text) == spec


def test_a_negative_duration_is_no_formula():
    backwards = chronoc.chronicle("back", {"a": "A", "b": "B"}, "b -> a in [-2h, 0s]")
    assert written(chronoc.recognize(backwards, LOG), "csv").endswith(",-5520.0\n")


@pytest.mark.parametrize("command", ["recognize", "explain", "diagnose", "watch", "inspect", "common"])
def test_json_has_every_digit_of_a_date(cli, tmp_path, command):
    log, spec = tmp_path / "log.csv", tmp_path / "spec.yaml"
    log.write_text("time,event\n1700000000.123456789,A\n1700000002.123456781,B\n")
    spec.write_text("chronicles: {pair: {events: {a: A, b: B}, within: 5}}")
    specs = [] if command in ("inspect", "common") else [spec]
    run = cli(command, *specs, log, "-f", "json", *["--no-follow"] * (command == "watch"))
    numbers = []
    json.loads(run.out, parse_float=numbers.append)
    assert {number for number in numbers if number.startswith("17000")} == {
        "1700000000.123456789",
        "1700000002.123456781",
    }


def test_text_that_looks_like_a_number_stays_text_in_json():
    frame = pl.DataFrame({"n": ["2.5", None], "text": ['{"\\u0000number":"1"}', "2.50"]})
    rows = json_rows(frame.cast({"n": pl.Decimal(38, 3)}).select(pl.struct(pl.all()).alias("*")))
    assert [json.loads(row)["*"] for row in rows] == frame.cast({"n": float}).to_dicts()
