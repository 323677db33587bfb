from fractions import Fraction

import pytest

import chronoc
from chronoc.mining.drafts import Absence, Draft
from chronoc.mining.finishing import finished
from chronoc.mining.results import MinedChronicle, MiningRun, RunSummary
from chronoc.model import Chronicle, Interval

NOTHING = Chronicle("", ())


def span(low, high):
    return Interval(Fraction(low), Fraction(high))


def texts(chronicle):
    return [constraint.text(timed=False) for constraint in chronicle.constraints]


def test_events_are_named_and_bounded_from_early_to_late():
    draft = Draft(NOTHING, ("A", "B", "A"), ((0, 1, span(-4, -3)), (1, 2, span(-2, -1))))
    chronicle = finished(draft, [2, 1, 0])
    assert (chronicle.name, list(chronicle.positions)) == ("a-b-a", ["A1", "B", "A2"])
    assert texts(chronicle) == ["B -> A2 in [3, 4]", "A1 -> B in [1, 2]"]


def test_a_given_chronicle_keeps_its_names_and_constraints():
    given = chronoc.chronicle("own", {"A": "A", "then": "B"}, "A -> then in [0, 5]")
    draft = Draft(given, ("A",), ((0, 2, span(-9, -8)),), (Absence(2, "C", span(0, 3)),))
    chronicle = finished(draft, [2, 0, 1])
    assert (chronicle.name, list(chronicle.positions)) == ("own-a-no-c", ["A2", "A", "then"])
    assert texts(chronicle) == ["A -> then in [0, 5]", "A2 -> A in [8, 9]"]
    assert [(count.start.event, count.max) for count in chronicle.counts] == [("A2", 0)]


@pytest.mark.parametrize(("window", "within"), [(5, None), (4, Interval(max=Fraction(4)))])
def test_a_window_is_stated_only_if_it_rules_something_out(window, within):
    draft = Draft(NOTHING, ("A", "B"), ((0, 1, span(0, 5)),), window=Fraction(window))
    assert finished(draft, [0, 1]).within == within


def test_chronicles_of_one_name_are_numbered():
    mined = MinedChronicle(finished(Draft(NOTHING, ("A", "B")), [0, 1]), 1, 1, 1.0)
    run = MiningRun.of([mined, mined], RunSummary())
    assert [one.chronicle.name for one in run.chronicles.values()] == list(run.chronicles) == ["a-b", "a-b_2"]
