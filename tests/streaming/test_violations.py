"""Violations in a stream: which, when, and only once."""

from random import Random

import pytest

import chronoc
from chronoc.model import Spec
from tests.conformance.cases import random_rule, rule_with_sliding_counts
from tests.naive.conformance import outcomes
from tests.random_cases import random_rows
from tests.streaming.cases import rows, spec_of, steps, told
from tests.streaming.random_streams import frame, pieces

CHAIN = spec_of("a b c", "a -> b in [1, 5]", "b -> c in [1, 100]", trigger="a")


@pytest.mark.parametrize("closed", [False, True])
def test_a_stream_reports_each_violation_of_the_whole_log_once(closed, tmp_path):
    violations = 0
    for seed in range(40):
        random = Random(2 * seed + closed)
        rule = random_rule(random, bounded=True) if seed % 4 else rule_with_sliding_counts(random)
        log, lateness = random_rows(random, 14, "ABC", span=random.choice([15, 40])), random.choice([0, 0, 3])
        log.sort(key=lambda row: row["time"] + random.randint(0, lateness))
        options = {"lateness": lateness, "closed": closed, "checkpoint": tmp_path / f"{seed}.json"}
        spec, records = Spec({rule.name: rule}), []
        watcher = chronoc.watch(spec, kind="violation", **options)
        for piece in pieces(random, log):
            records += watcher.push(frame(piece)).records
            if random.random() < 0.3:
                watcher.save()
                watcher = chronoc.watch(spec, kind="violation", **options)
        found = sorted(record["events"][rule.trigger]["row"] for record in records + watcher.close().records)
        expected = sorted(row for row, it in outcomes(rule, log, closed).items() if it == "violated")
        assert found == expected, (seed, rule, log)
        violations += len(found)
    assert violations > 30


def test_a_violation_comes_when_the_first_missing_event_is_overdue():
    assert steps(chronoc.watch(CHAIN), "A0", "X5", "X6", "X500") == [[], [], [("violation", 0)], [], []]
    assert steps(chronoc.watch(CHAIN), "A0 B2", "X102", "X103") == [[], [], [("violation", 0)], []]


def test_matches_are_still_written_and_a_pending_trigger_is_not():
    assert steps(chronoc.watch(CHAIN), "A0 B2 C4", "A9") == [[("match", 0, 2, 4)], [], []]
    assert steps(chronoc.watch(CHAIN, closed=True), "A9") == [[], [("violation", 9)]]


def test_a_row_that_breaks_an_absence_is_a_violation_at_once():
    spec = spec_of("a", absent=[{"type": "X", "after": "a", "to": "a + 600"}], trigger="a")
    assert steps(chronoc.watch(spec), "A0", "X3") == [[], [("violation", 0)], []]


def test_a_missing_earlier_event_is_a_violation_once_its_period_was_observed():
    spec = spec_of("a b", "a -> b in [1, 5]", trigger="b")
    assert steps(chronoc.watch(spec), "X0 B3", "B9") == [[], [("violation", 9)], []]


def test_silence_and_other_clocks_bring_a_violation():
    watcher = chronoc.watch(CHAIN, unit="s")
    watcher.push(rows("A0"))
    assert told(watcher.wait("6s")) == [("violation", 0)]
    assert steps(chronoc.watch(CHAIN), "A0", "X901/t X908/t X909/t") == [[], [("violation", 0)], []]


def test_a_cooldown_drops_no_violation():
    spec = spec_of("a b", "a -> b in [1, 5]", trigger="a", cooldown=100)
    assert steps(chronoc.watch(spec), "A0 A1 X9") == [[("violation", 0), ("violation", 1)], []]
