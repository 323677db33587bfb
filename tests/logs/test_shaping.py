"""`--end`, `--debounce`, `--since` and `--until`."""

import random
from fractions import Fraction

import pytest

import chronoc
from chronoc import Interval, LogError, OptionError, read_log

SPANS = "time,stop,event\n1,9,A\n2,3,B\n4,,A\n"


def test_a_row_with_an_end_is_two_events(saved, events):
    log = read_log(saved(SPANS), end="stop")
    expected = [(1, "A+start"), (9, "A+end"), (2, "B+start"), (3, "B+end"), (4, "A+start")]
    assert [event[1:] for event in events(log)] == expected
    assert (log.rows.tolist(), log.observed.max) == ([0, 0, 1, 1, 2], 9)
    assert log.attribute("event").to_list() == ["A", "A", "B", "B", "A"]


def test_span_ties_an_end_to_its_own_start(saved):
    short = {"events": {"on": "A+start", "off": "A+end"}, "constraints": ["on -> off in [0, 5]"]}
    spec = {"version": 1, "chronicles": {"any": short, "own": short | {"same": ["span"]}}}
    found = chronoc.recognize(spec, saved(SPANS), end="stop").to_dict()["chronicles"]
    assert (found["any"]["count"], found["own"]["count"]) == (1, 0)


@pytest.mark.parametrize(("row", "message"), [("5,4,A", "is before the start"), ("5,soon,A", '"soon"')])
def test_a_bad_end(saved, row, message):
    with pytest.raises(LogError, match=f"log.csv:5: .*{message}"):
        read_log(saved(SPANS + row), end="stop")
    assert len(read_log(saved(SPANS + row), end="stop", skip_bad_rows=True)) == 5


def test_debounce_agrees_with_its_definition():
    rng = random.Random(2)
    for _ in range(25):
        rows = [(rng.randrange(40), rng.choice("AB"), rng.choice("st")) for _ in range(rng.randint(1, 30))]
        delay = rng.randrange(4)
        first = [
            row
            for row, (date, *key) in enumerate(rows)
            if not any(
                own == key and (when, other) < (date, row) and date - when <= delay
                for other, (when, *own) in enumerate(rows)
            )
        ]
        log = read_log(rows, debounce=delay)
        assert (log.rows.tolist(), log.attribute("repeats").sum()) == (first, len(rows))


def test_a_debounced_alarm_lasts_until_its_last_end(saved, events):
    log = read_log(saved("time,stop,event\n0,10,A\n2,3,A\n11,12,A\n20,21,A\n"), end="stop", debounce=1)
    assert [date for _, date, _ in events(log)] == [0, 12, 20, 21]


def test_since_is_included_and_until_is_not():
    log = read_log([(1, "A", "s"), (2, "B", "t"), (3, "C", "t"), (4, "D", "t")], since=1.5, until="4")
    assert (log.rows.tolist(), log.types.names.to_list(), len(log.sequences)) == ([1, 2], ["B", "C"], 1)
    assert log.observed == Interval(Fraction(3, 2), Fraction(4), max_open=True)
    assert log.given_period == (True, True)


def test_a_period_is_in_the_zone_of_the_log():
    rows = [("2024-07-01 09:59", "A"), ("2024-07-01 10:00", "B")]
    for since in ("2024-07-01 10:00", "2024-07-01T08:00Z"):
        assert read_log(rows, timezone="Europe/Paris", since=since).rows.tolist() == [1]


@pytest.mark.parametrize(
    ("date", "options", "message"),
    [
        (1, {"since": "2024-01-01"}, "plain numbers"),
        (1, {"since": 2, "until": 2}, "is not before"),
        (1, {"debounce": "5s"}, "unit="),
        ("2024-01-01", {"until": "5"}, "write a date"),
        ("2024-01-01", {"until": "2024-02-01T00:00Z"}, "timezone="),
    ],
)
def test_options_that_do_not_suit_the_dates(date, options, message):
    with pytest.raises(OptionError, match=message):
        read_log([(date, "A")], **options)
