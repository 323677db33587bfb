"""The questions that CP-SAT answers. Each returns a history, or `None` if it proves that there is none."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import combinations, product
from typing import NamedTuple

from chronoc.model import Chronicle, Interval, Selector
from chronoc.model.interval import LATER
from chronoc.solving.checking.formula import negation
from chronoc.solving.checking.histories import HistoryModel, Slot
from chronoc.solving.checking.matching import needed_rows
from chronoc.solving.checking.occurrences import NOT_EARLIER, Occurrence
from chronoc.solving.checking.replay import History, some_matches
from chronoc.solving.checking.settings import CheckSettings, Undecided
from chronoc.solving.checking.zones import twins
from chronoc.solving.solver import Budget

MAX_ROWS = 2_000
"""The most rows in one model."""
MAX_SPOILED = 40
"""The most matches that extra rows are added to break."""
MAX_GENERATIONS = 3
"""How long a chain of extra rows, each breaking a match on the one before, is followed."""
_LEARNT_EACH_ROUND = 16
_EFFORT_OF_A_ROUND = 0.005


def _model(
    chronicles: Sequence[Chronicle], size: int, terms: CheckSettings, budget: Budget | None = None
) -> HistoryModel:
    if size > MAX_ROWS:
        raise Undecided(f"its counts call for more than {MAX_ROWS:,} rows")
    return HistoryModel(chronicles, size, terms, budget or terms.budget())


def _match(model: HistoryModel, chronicle: Chronicle) -> Occurrence:
    """Add the rows of a bare match. Its events are the first rows, in the spec's order."""
    match = Occurrence(model, chronicle, [model.row(event.selector.types) for event in chronicle.events])
    match.add_needed_rows()
    return match


def bare_match(a: Chronicle, terms: CheckSettings, holding: Chronicle | None = None) -> History | None:
    """A bare match of `a`, in which `holding` holds too."""
    model = _model([a, holding] if holding else [a], needed_rows(a), terms)
    match = _match(model, a)
    match.settle(matches=True)
    match.require_bare()
    if holding:
        picks = [model.one_of(model.rows, event.selector.types) for event in holding.events]
        Occurrence.of_choices(model, holding, picks).settle(matches=True)
    return model.solve()


def joint_match(chronicles: Sequence[Chronicle], terms: CheckSettings) -> History | None:
    """A history that holds them all, events of one name being one row. Other events may share rows too."""
    model = _model(chronicles, sum(map(needed_rows, chronicles)), terms)
    picks = {}
    for event in (event for chronicle in chronicles for event in chronicle.events):
        if event.name not in picks:
            row = model.row(event.selector.types, optional=True)
            picks[event.name] = model.one_of(model.rows, event.selector.types)
            model.imply(row.present, picks[event.name][1][row])
    matches = [
        Occurrence.of_choices(model, one, [picks[name] for name in one.positions]) for one in chronicles
    ]
    for match in matches:
        match.add_needed_rows()
    for match in matches:
        match.settle(matches=True)
    return model.solve()


def solved_bounds(chronicle: Chronicle, terms: CheckSettings) -> dict[tuple[int, int], Interval]:
    """The least interval around each delay of a chronicle that can occur."""
    model = _model([chronicle], needed_rows(chronicle), terms)
    match = _match(model, chronicle)
    match.settle(matches=True)
    bounds = {}
    for (i, first), (j, second) in combinations(enumerate(match.events), 2):
        (high, high_open), (low, low_open) = (
            model.greatest_delay(first, second),
            model.greatest_delay(second, first),
        )
        bounds[i, j] = Interval(None if low is None else -low, high, low_open, high_open)
    return bounds


def breaking(chronicle: Chronicle, place: int, terms: CheckSettings) -> History | None:
    """A history with an occurrence that meets every count but the one at `place`."""
    count, counts = chronicle.counts[place], chronicle.counts
    too_many = 0 if count.max is None else count.max + 1
    model = _model([chronicle], needed_rows(chronicle) + too_many, terms)
    match = _match(model, replace(chronicle, counts=counts[:place] + counts[place + 1 :]))
    failure = Occurrence(model, chronicle, match.events)
    failure.add_counted_rows(count, too_many)
    match.settle(matches=True)
    failure.settle(matches=False)
    return model.solve()


class _Ruled(NamedTuple):
    """An embedding of B that a counterexample must break, as places among the model's rows."""

    places: tuple[int, ...]
    generation: int


class Counterexample:
    """The search for a history that holds A and not B: the solver proposes, the recogniser verifies.

    Each match of B that the recogniser finds is ruled out. It may be broken by a bound or a condition, or
    by rows that take a count past its most, so the model gains as many optional rows as that takes. Any true
    counterexample can be cut down to a solution of the model, so if there is none, A implies B.
    """

    def __init__(self, a: Chronicle, b: Chronicle, terms: CheckSettings) -> None:
        self._a, self._b, self._terms, self._budget = a, b, terms, terms.budget()
        self._caps = [(count, count.max + 1) for count in b.counts if count.max is not None]
        capped = {name for count, _ in self._caps for name in count.selector.types}
        self._renewed = list(
            dict.fromkeys(e.selector for e in b.events if capped.intersection(e.selector.types))
        )
        self._ruled: list[_Ruled] = []

    def find(self) -> History | None:
        model, generations = self._build()
        while True:
            self._budget.charge(_EFFORT_OF_A_ROUND)
            history = model.solve()
            if history is None:
                return None
            matches = some_matches(self._b, history)
            if not matches:
                return history
            place_of = {row: place for place, row in enumerate(model.rows)}
            embeddings = (tuple(place_of[model.used[row]] for row in match) for match in matches)
            found = [_Ruled(places, max(generations[place] for place in places)) for places in embeddings]
            new = sorted(
                set(found) - set(self._ruled), key=lambda one: (one.generation, sum(one.places), one.places)
            )
            if not new:
                raise Undecided("the solver and the recogniser read a value differently")
            if self._caps:
                self._rule_out_with_rows(new[0])
                model, generations = self._build()
            else:
                for ruled in new[:_LEARNT_EACH_ROUND]:
                    self._ruled.append(ruled)
                    self._occurrence(model, ruled).settle(matches=False)

    def _rule_out_with_rows(self, ruled: _Ruled) -> None:
        if ruled.generation >= MAX_GENERATIONS or len(self._ruled) >= MAX_SPOILED:
            raise Undecided("each row that breaks an absence or a count brings another match")
        self._ruled.append(ruled)

    def _build(self) -> tuple[HistoryModel, list[int]]:
        """The model, and for each of its rows the length of the chain of matches that called for it."""
        a, spoilers_each = self._a, sum(number for _, number in self._caps)
        size = needed_rows(a) + 2 * len(self._renewed) + spoilers_each * len(self._ruled)
        model = _model([a, self._b], size, self._terms, self._budget)
        match = _match(model, a)
        for later, first in twins(a, _exact_distances(a)).items():
            model.require(model.delay_in(match.events[first], match.events[later], NOT_EARLIER))
        for selector in 2 * self._renewed:
            row = model.row(selector.types, optional=True)
            model.imply(row.present, model.selects(selector, row))
        first_rows, generations, failures = list(model.rows), [0] * len(model.rows), []
        for ruled in self._ruled:
            failures.append(self._occurrence(model, ruled))
            for count, number in self._caps:
                failures[-1].add_counted_rows(count, number)
            generations += [ruled.generation + 1] * spoilers_each
        match.settle(matches=True)
        for failure in failures:
            failure.settle(matches=False)
        for selector in self._renewed:
            _keep_between(model, selector, first_rows)
        if self._renewed and not a.counts:
            _keep_narrowest(model, match)
        return model, generations

    def _occurrence(self, model: HistoryModel, ruled: _Ruled) -> Occurrence:
        return Occurrence(model, self._b, [model.rows[place] for place in ruled.places])


def _keep_between(model: HistoryModel, selector: Selector, first_rows: Sequence[Slot]) -> None:
    """A finite history has a first and a last row of each kind: let them be among `first_rows`.

    That ends the chains in which each row that breaks an absence starts another match, further on.
    """
    ends = {row: model.all_of([row.present, model.selects(selector, row)]) for row in first_rows}
    for row in model.rows[len(first_rows) :]:
        taken = model.all_of([row.present, model.selects(selector, row)])
        for side in (NOT_EARLIER, -NOT_EARLIER):
            beyond = (
                model.all_of([is_end, model.delay_in(row, end, side)])
                for end, is_end in ends.items()
                if is_end is not False
            )
            model.require(negation(taken), *beyond)


def _keep_narrowest(model: HistoryModel, match: Occurrence) -> None:
    """Of the matches of a chronicle without counts, one has its events closest together: let it be this one.

    That ends the chains in which each row that breaks an absence starts another match, further in.
    """
    events = match.events
    for (place, event), row in product(enumerate(events), model.rows[len(events) :]):
        others = [*events[:place], *events[place + 1 :]]
        if not others or row.types.keys().isdisjoint(event.types):
            continue
        inwards = [
            model.all_of(
                [model.delay_in(event, row, later), *(model.delay_in(row, other, side) for other in others)]
            )
            for later, side in ((LATER, NOT_EARLIER), (-LATER, -NOT_EARLIER))
        ]
        swapped = Occurrence(model, match.chronicle, [*others[:place], row, *others[place:]])
        model.imply(model.any_of(inwards), negation(model.all_of(swapped.conditions())))


def _exact_distances(chronicle: Chronicle) -> list[list[Interval]]:
    places = range(len(chronicle.events))
    return [[chronicle.network.bound(i, j) for j in places] for i in places]
