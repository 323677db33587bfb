"""Relations that are proved by treating counts as numbers, whatever their size.

The solver is asked only about a *generic row*: whether every row that one count takes is taken by another.
Arithmetic on the limits does the rest. Each proof is sound, but finding none proves nothing.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from fractions import Fraction
from itertools import islice, product
from math import ceil, prod

from chronoc.model import Chronicle, Count, Interval
from chronoc.model.network import ticks_at_most
from chronoc.solving.checking.formula import Truth, negation
from chronoc.solving.checking.history_model import HistoryModel
from chronoc.solving.checking.occurrence_model import OccurrenceModel, count_identity
from chronoc.solving.checking.replay import Embedding
from chronoc.solving.checking.settings import CheckSettings
from chronoc.solving.checking.zones import placement_options

_MAX_EMBEDDINGS = 12
_MAX_PLACEMENTS = 10_000


def implies_by_counting(a: Chronicle, b: Chronicle, settings: CheckSettings) -> bool:
    """Whether `a` implies `b` count by count, or by the pigeonhole principle."""
    prover = _Prover(a, b, settings)
    return any(map(prover.by_pigeonhole, a.counts)) or any(map(prover.by_inclusion, _embeddings(a, b)))


def excludes_by_counting(a: Chronicle, b: Chronicle) -> bool:
    """Whether B can only take A's events, and would then put other limits on one of A's counts."""
    added = {name for count in a.counts if count.min for name in count.selector.types}
    options = placement_options(a, b)
    if (
        any(added & {*event.selector.types} for event in b.events)
        or prod(map(len, options)) > _MAX_EMBEDDINGS
    ):
        return False
    return all(
        any(
            _limits_conflict(own, other)
            and count_identity(a, own, range(len(a.events))) == count_identity(b, other, places)
            for own, other in product(a.counts, b.counts)
        )
        for places in _embeddings(a, b)
    )


def _limits_conflict(first: Count, second: Count) -> bool:
    return any(
        one.max is not None and one.max < other.min for one, other in ((first, second), (second, first))
    )


def _embeddings(a: Chronicle, b: Chronicle) -> Iterator[Embedding]:
    placements = islice(product(*placement_options(a, b)), _MAX_PLACEMENTS)
    return islice((places for places in placements if len(set(places)) == len(places)), _MAX_EMBEDDINGS)


def _measures_no_more(lesser: Count, greater: Count) -> bool:
    """Whether, on the same rows, the first count's value is at most the second's."""
    return lesser.sum == greater.sum and greater.distinct in (None, lesser.distinct)


class _Prover:
    def __init__(self, a: Chronicle, b: Chronicle, settings: CheckSettings) -> None:
        self._a, self._b, self._settings, self._budget = a, b, settings, settings.budget()

    def _never(
        self, generic: Sequence[Count], situation: Callable[[HistoryModel, OccurrenceModel], Truth]
    ) -> bool:
        """Whether a situation is impossible, given A's events and a row for each `generic` count."""
        a = self._a
        model = HistoryModel([a, self._b], len(a.events) + len(generic), self._settings, self._budget)
        events = [model.row(event.selector.types) for event in a.events]
        for count in generic:
            model.row(count.selector.types)
        match = OccurrenceModel(model, replace(a, counts=()), events)
        match.require_outcome(matches=True)
        model.require(situation(model, match))
        return model.is_infeasible()

    def by_inclusion(self, places: Embedding) -> bool:
        """Whether B matches on these events of A, each of its counts following from one of A's."""
        b = replace(self._b, counts=())

        def of_b(model: HistoryModel, match: OccurrenceModel) -> OccurrenceModel:
            return OccurrenceModel(model, b, [match.events[place] for place in places])

        def bounded(lesser: Count, greater: Count, slack: int | Fraction, b_is_greater: bool) -> bool:
            """Whether `lesser` never exceeds `greater` by more than `slack`."""

            def exceeds(model: HistoryModel, match: OccurrenceModel) -> Truth:
                first, second = (match, of_b(model, match))[:: 1 if b_is_greater else -1]
                fewer, more = first.counted_rows(lesser), second.counted_rows(greater)
                only = {row: model.all_of([it, negation(more.get(row, False))]) for row, it in fewer.items()}
                if lesser.distinct or lesser.sum:
                    return model.any_of(only.values())
                # The events are few, so they are counted one by one.
                balance = [fewer.get(row, False) for row in match.events]
                balance += [negation(more.get(row, False)) for row in match.events]
                within_slack = model.at_most_true(balance, len(match.events) + int(slack))
                return model.any_of([only[model.rows[-1]], negation(within_slack)])

            in_reach = slack >= (0 if lesser.distinct or lesser.sum else -len(self._a.events))
            return in_reach and _measures_no_more(lesser, greater) and self._never([lesser], exceeds)

        def follows(count: Count) -> bool:
            given = self._a.counts
            enough = not count.min or any(bounded(one, count, one.min - count.min, True) for one in given)
            return enough and (
                count.max is None
                or any(
                    one.max is not None and bounded(count, one, count.max - one.max, False) for one in given
                )
            )

        return all(map(follows, self._b.counts)) and self._never(
            [], lambda model, match: negation(model.all_of(of_b(model, match).conditions()))
        )

    def by_pigeonhole(self, given: Count) -> bool:
        """Whether the rows that A counts are so dense that some of them meet B, a single threshold.

        Cut the period of `given` into windows of B's length. One window holds its share of the rows, and the
        last or the first of those is B's event.
        """
        b = self._b
        if len(b.events) > 1 or len(b.counts) != 1 or not given.min:
            return False
        [wanted] = b.counts
        if wanted.max is not None or not _measures_no_more(given, wanted):
            return False
        if wanted.sum and not wanted.own:
            return False
        windows = _windows(self._a, given, wanted, self._settings.resolution)
        if windows is None:
            return False
        with_events = replace(given, own=True)
        total = given.min + (0 if given.own or given.distinct or given.sum else self._events_in(with_events))
        share = Fraction(total, windows)
        if (share if wanted.sum else ceil(share)) < wanted.min + (not wanted.own):
            return False
        anywhen = replace(wanted, start=None, end=None)

        def escapes(model: HistoryModel, match: OccurrenceModel) -> Truth:
            event, other = model.rows[-2:]
            counted, occurrence = (
                match.counted_rows(with_events),
                OccurrenceModel(model, replace(b, counts=()), [event]),
            )
            fits = model.all_of(
                [*occurrence.conditions(), occurrence.counted_rows(anywhen).get(other, False)]
            )
            return model.all_of([counted[event], counted[other], negation(fits)])

        return self._never([given, given], escapes)

    def _events_in(self, count: Count) -> int:
        """The number of A's events that the count certainly takes."""

        def is_taken(place: int) -> bool:
            return self._never(
                [], lambda _, match: negation(match.counted_rows(count).get(match.events[place], False))
            )

        return sum(map(is_taken, range(len(self._a.events))))


def _windows(a: Chronicle, given: Count, wanted: Count, resolution: Fraction | None) -> int | None:
    """How many windows of `wanted` cover the period of `given`, or `None` if that cannot be said."""
    start, end = wanted.start, wanted.end
    period = Interval(
        start.offset if start else None,
        end.offset if end else None,
        not start or start.open,
        not end or end.open,
    )
    if 0 not in period:  # rows of one date would not count one another
        return None
    if start is None or end is None:
        return 1
    window, window_closed = max((-start.offset, not start.open), (end.offset, not end.open))
    if given.start is None or given.end is None:
        return None
    between = a.network.bound(a.positions[given.start.event], a.positions[given.end.event])
    if between.max is None:
        return None
    span = max(between.max + given.end.offset - given.start.offset, Fraction(0))
    span_open = between.max_open or given.start.open or given.end.open
    if resolution is not None:
        dates = ticks_at_most(span / resolution, span_open) + 1
        return max(1, -(-dates // (ticks_at_most(window / resolution, not window_closed) + 1)))
    if not window:
        return None if span else 1
    return max(1, ceil(span / window)) if window_closed or span_open else span // window + 1
