"""Large inputs take shortcuts. Each must give what the same cells give in a small input."""

import json
import random
import re

import polars as pl
import pytest

from chronoc import LogError, read_log
from chronoc.logs import datetimes, numbers
from chronoc.logs.formats import json_events, line_shapes, quoting
from chronoc.logs.formats.dialect import Dialect
from chronoc.logs.formats.presets import PRESETS
from chronoc.logs.table import on_distinct


def outcome(read):
    try:
        log = read()
    except LogError as error:
        return str(error)
    return log.dates.tolist(), log.clock, log.options, log.attributes.to_dicts()


@pytest.mark.parametrize(
    "cells",
    [
        ["2024-03-01T10:00:00.123", "2024-03-01T10:00:01.456"],
        ["2024-03-01T10:00:00.123", "2024-03-01T10:00:01.4567891"],
        ["2024-03-01 10:00:00", "2024-03-01 10:00:01.5"],
        ["2024-03-01T10:00:00.123456+02:00", "2024-03-01T10:00:01.000001-03:30"],
        ["2024-03-01T10:00:00+02:00", "2024-03-01T10:00:01+0100"],
        ["2024-03-01T10:00:00Z", "2024-03-01T10:00:015"],
        ["2024-03-01T10:00:00+02:00", "2024-03-01T10:00:01+99:99"],
        ["2024-03-01T10:00:00.123", "2024-02-30T10:00:01.456"],
        ["Mar  1 10:00:00.123", "Mar 12 10:00:01.456"],
        ["01/03/2024 10:00:00", "13/03/2024 10:00:00"],
        ["01/03/2024 10:00:00", "01/13/2024 10:00:00"],
        ["01/03/2024 10:00:00", "02/03/2024 10:00:00"],
        ["01/03/2024 10:00:00", "13/03/2024, 10:00"],
        ["01/03/24 10:00:00", "01/13/24 10:00:00"],
    ],
)
def test_dates_of_one_spelling(monkeypatch, cells):
    frame = pl.DataFrame({"time": [cells[0], None, *[cells[0]] * 8, cells[1], cells[0]], "event": "A"})
    monkeypatch.setattr(datetimes, "_SAMPLE", 4)
    quick = outcome(lambda: read_log(frame, skip_bad_rows=True))
    monkeypatch.setattr(datetimes, "_SAMPLE", 100)
    monkeypatch.setattr(datetimes, "_all_like", lambda *_: None)
    assert quick == outcome(lambda: read_log(frame, skip_bad_rows=True))


@pytest.mark.parametrize("seed", range(10))
def test_decimals_with_no_exponent(seed):
    cells = [
        "1.50",
        "-0.250",
        "3",
        "2.",
        "+.5",
        "1700000000.123000",
        "0.000",
        None,
        "007.10",
        "9" * 17 + ".25",
    ]
    text = pl.Series(random.Random(seed).sample(cells, 3))
    ticks, places = numbers.exact_numbers(text)
    expected = numbers._decimals(text, text.cast(pl.Float64))
    assert (ticks.to_list(), places) == (expected.ticks.to_list(), expected.places)


def test_json_values_stay_as_written_among_many_lines(monkeypatch, saved):
    draw = random.Random(1)
    values = ["1.0", "1.50", "-0", "0", "1e3", "9" * 19, "0.00001", "0.000012345", "true", "-0.5"]
    values += [f"{draw.random() * 10 ** draw.randint(-4, 12):.{draw.randint(0, 10)}f}" for _ in range(500)]
    lines = [
        f'{{"time": {time}, "event": "A", "value": {value}}}' for time, value in enumerate(["1", *values])
    ]
    lines.append(json.dumps({"time": 1, "event": "A", "other": {"key": "b"}}))
    monkeypatch.setattr(json_events, "_MANY_LINES", 2)
    monkeypatch.setattr(json_events, "_FIRST_LINES", 1)
    log = read_log(saved("\n".join(lines), "log.jsonl"))
    assert log.attribute("value").to_list() == ["1", *values, None]
    assert log.attribute("other.key")[-1] == "b"


@pytest.mark.parametrize("separator", ",\t ")
def test_no_open_quote_is_missed(separator):
    draw, grammar = random.Random(1), quoting.grammar_of(separator, '"', 2)
    dialect = Dialect("delimited", separator=separator, names=("a", "b"))
    for _ in range(2000):
        lines = ("".join(draw.choices(f'""a \n{separator}', k=10)) + "\n").encode()
        opens = (record.begin for record in grammar.records(lines, last=False) if record.kind == "open")
        assert quoting.records_end(lines, dialect) == next(opens, len(lines))


def test_groups_by_shape_are_those_of_each_line(monkeypatch):
    forms = [
        "<189>12: r1: *Mar  1 10:00:00.123 UTC: %LINK-3-UPDOWN: Interface Gi0/1, changed state to down",
        "Mar  1 10:00:00 10.0.0.1 55: Mar  1 10:00:00.1: %SYS-5-CONFIG_I: café",
        "<189>1 2024-03-01T10:00:00Z r1 - - - - %X-4-Y: m",
        "Mar  1 10:00:00 local7.info r1 %$ VDC-1 %$ %X-4-Y",
        "RP/0/RP0/CPU0:Aug  4 10:53:36.642 : bgp[1048]: %ROUTING-BGP-5-ADJCHANGE : neighbor 1.2.3.4 Up",
        "no code 1",
    ]
    draw, cisco = random.Random(1), PRESETS["cisco"]
    lines = [re.sub("[0-9]", lambda _: draw.choice("0123456789"), form) for form in forms * 100]
    text = pl.Series([None, *lines, None])
    monkeypatch.setattr(line_shapes, "_MANY_LINES", 1)
    by_shape = line_shapes.groups_in(text, cisco.patterns[0], cisco.special_digits)
    assert by_shape.equals(line_shapes.groups_in(text, cisco.patterns[0]))
    assert by_shape["code"].count() > 300


def test_work_on_distinct_cells_reaches_every_row():
    cells = pl.Series(["a", None, "b1"] * 4000)
    for pattern in ("([0-9])", "(x)"):
        found = on_distinct(cells, lambda text: text.str.extract(pattern))  # noqa: B023
        assert found.equals(cells.str.extract(pattern), check_dtypes=True)
