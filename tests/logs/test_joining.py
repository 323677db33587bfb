from dataclasses import replace
from fractions import Fraction

import numpy as np
import pytest

from chronoc import read_log
from chronoc.errors import LogError
from chronoc.logs.joining import concatenated, joined_logs
from chronoc.model import Interval


def test_logs_with_their_own_clocks_codes_and_column_types_are_joined():
    first = read_log([{"time": 2, "event": "B", "port": 7}])
    second = read_log([{"time": 0.5, "event": "A", "port": "eth0"}])
    third = read_log([{"time": 3, "event": "B"}])
    log = joined_logs([first, second, third], ["port", "absent"])
    assert (log.dates.tolist(), log.clock.places) == ([20, 5, 30], 1)
    assert log.types.text().to_list() == ["B", "A", "B"]
    assert log.attributes.to_dict(as_series=False) == {"port": ["7", "eth0", None]}
    assert log.observed == Interval(Fraction(5), Fraction(30))


def test_numbers_and_date_times_are_not_joined():
    with pytest.raises(LogError, match="earlier ones were plain numbers"):
        joined_logs([read_log([(1, "A")]), read_log([("2024-03-01 10:00", "A")])], [])


def test_concatenation_keeps_row_numbers_and_the_spellings_of_empty_logs():
    log = read_log([(1, "A"), (2, "B"), (3, "A")])
    empty = replace(log.take(np.zeros(0, np.int32)), spellings={"size": frozenset(["1,5"])})
    parts = [log.take(np.array([row], np.int32)) for row in (2, 0)]
    joined = concatenated(log, [empty, *parts])
    assert (joined.dates.tolist(), joined.row_numbers().tolist()) == ([3, 1], [2, 0])
    assert joined.spelling("size") == {"1,5"}
