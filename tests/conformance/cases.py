"""Seeded small chronicles that have a trigger."""

from dataclasses import replace
from fractions import Fraction

from chronoc.model import Anchor, Chronicle, Constraint, Count, Event, Interval, Selector
from tests.random_cases import random_chronicle


def random_rule(random, most_events=3, bounded=False):
    """Its delays are whole, as the brute force needs."""
    while len((chronicle := random_chronicle(random, bounded=bounded)).events) > most_events:
        pass
    whole = chronicle.restated(lambda delay: Fraction(int(delay)), timed=False)
    return replace(whole, trigger=random.choice(chronicle.events).name)


def rule_with_sliding_counts(random):
    """Its counts hang on a later event, and reach back from it. An imaginary date decides what they hold."""

    def count():
        start = random.randint(-8, -1)
        offsets = start, start + random.randint(0, 4)
        anchors = [Anchor(random.choice("bbba"), Fraction(at), random.random() < 0.4) for at in offsets]
        return Count(
            Selector(("C",)), *anchors, *random.choice([(0, 0), (0, 1), (1, None), (1, 1), (2, None)])
        )

    bound = Interval(Fraction(0), Fraction(random.randint(2, 8)), max_open=random.random() < 0.4)
    return Chronicle(
        "sliding",
        (Event.of("a", "A"), Event.of("b", "B")),
        (Constraint("a", "b", bound),),
        counts=tuple(count() for _ in range(random.randint(1, 2))),
        trigger="a",
    )
