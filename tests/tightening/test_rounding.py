"""`tighten --round`, and the widths at other quorums."""

from fractions import Fraction
from random import Random

import pytest

import chronoc
from chronoc.model.delays import parse_delay

DAY = 86_400


def tighten(delays, bounds="a -> b in (0s, 90d]", **options):
    rows = [
        {"sequence": number, "time": date, "event": event}
        for number, delay in enumerate(delays)
        for date, event in ((0, "A"), (delay, "B"))
    ]
    draft = chronoc.chronicle("reply", {"a": "A", "b": "B"}, bounds)
    return chronoc.tighten(draft, rows, unit="s", **options)


@pytest.mark.parametrize(
    ("delays", "draft", "expected"),
    [
        ([15 * DAY + 8.3, 15 * DAY + 23.7], "a -> b in (0s, 90d]", "[15d 8s, 15d 24s]"),
        ([5, 30 * DAY - 7000], "a -> b in (0s, 90d]", "(0s, 30d]"),
        ([0, 30 * DAY - 7000], "a -> b in [0s, 90d]", "[0s, 30d]"),
        ([1.013, 3.987], "a -> b in (0s, 1d]", "[1s, 4s]"),
        ([130, 3500], "a -> b in [125s, 3510s]", "[2min 5s, 58min 30s]"),
        ([7.123, 7.123], "a -> b in (0s, 1d]", "[7.123s, 7.123s]"),
    ],
)
def test_bounds_are_rounded_outwards_within_the_draft(delays, draft, expected):
    [constraint] = tighten(delays, draft, round=True).spec.chronicles["reply"].constraints
    assert constraint.interval.text(timed=True) == expected


def test_a_sequence_that_rounding_takes_back_is_not_reported_as_left_out():
    result = tighten([60, 60, 60, 3590, 3590, 3590, 3599], quorum=0.85, round=True)
    found = result.to_dict()["chronicles"]["reply"]
    assert (found["covered"], found["left_out"], found["matches"], found["optimal"]) == (7, [], 7, True)


@pytest.mark.parametrize("seed", range(5))
def test_round_bounds_lie_between_the_exact_ones_and_the_draft(seed):
    random = Random(seed)
    rows = [
        {"sequence": number, "time": place * 1000 + random.randint(0, 999), "event": event}
        for number in range(12)
        for place, event in enumerate("ABC")
    ]
    draft = chronoc.chronicle("x", {"a": "A", "b": "B", "c": "C"}, ["a -> b", "b -> c"], within=2333)
    exact, rounded = (chronoc.tighten(draft, rows, round=it).spec.chronicles["x"] for it in (False, True))
    for pair in ((0, 1), (1, 2), (0, 2)):
        assert exact.network.bound(*pair) <= rounded.network.bound(*pair) <= draft.network.bound(*pair)


def test_the_width_is_shown_at_a_few_quorums():
    result = tighten([*range(1, 100), 5000])
    quorums = result.to_dict()["chronicles"]["reply"]["quorums"]
    widths = {one["quorum"]: parse_delay(one["width"]).value for one in quorums}
    assert widths == {1: Fraction(4999), 0.99: 98, 0.95: 94, 0.9: 89, 0.8: 79}
    assert "width by --quorum: 4999 at 1, 98 at 0.99" in repr(result)
