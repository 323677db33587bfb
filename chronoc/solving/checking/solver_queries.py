"""The queries that `check` puts to CP-SAT. A query for a history returns `None` if there is none."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import combinations, product
from typing import NamedTuple

from chronoc.model import Chronicle, Event, Interval
from chronoc.model.interval import LATER
from chronoc.solving.checking.difference_constraints import NOT_EARLIER
from chronoc.solving.checking.formula import Truth, negation
from chronoc.solving.checking.history_model import HistoryModel, RowSlot
from chronoc.solving.checking.occurrence_model import OccurrenceModel
from chronoc.solving.checking.replay import History, bare_match_size, rows_to_exceed, some_matches
from chronoc.solving.checking.settings import CheckSettings, Undecided
from chronoc.solving.checking.zones import twins
from chronoc.solving.solver import Budget

MAX_ROWS = 2_000
"""The most rows in one model."""
MAX_EXCLUDED_MATCHES = 40
"""The most matches of B that the search breaks by adding rows."""
MAX_GENERATIONS = 3
"""The longest chain of added rows in which each breaks a match that the previous one created."""
_EXCLUSIONS_PER_ROUND = 16
_EFFORT_PER_ROUND = 0.005


def new_history_model(
    chronicles: Sequence[Chronicle], size: int, settings: CheckSettings, budget: Budget | None = None
) -> HistoryModel:
    if size > MAX_ROWS:
        raise Undecided(f"its counts call for more than {MAX_ROWS:,} rows")
    return HistoryModel(chronicles, size, settings, budget or settings.budget())


def _add_match(model: HistoryModel, chronicle: Chronicle) -> OccurrenceModel:
    """Add the rows of a bare match. Its events are the first rows, in the spec's order."""
    match = OccurrenceModel(model, chronicle, [model.row(event.selector.types) for event in chronicle.events])
    match.add_needed_rows()
    return match


def bare_match(a: Chronicle, settings: CheckSettings, holding: Chronicle | None = None) -> History | None:
    """A bare match of `a` that also matches `holding`, if that is given."""
    model = new_history_model([a, holding] if holding else [a], bare_match_size(a), settings)
    match = _add_match(model, a)
    match.require_outcome(matches=True)
    match.require_bare()
    if holding:
        picks = [model.one_of(model.rows, event.selector.types) for event in holding.events]
        OccurrenceModel.of_choices(model, holding, picks).require_outcome(matches=True)
    return model.solve()


def spaced_match(
    chronicle: Chronicle, gaps: Mapping[str, Interval], settings: CheckSettings
) -> History | None:
    """A bare match in which the delay between any two rows of a type in `gaps` is in that interval."""
    # The model's grid must hold the gaps, so they are given to it as bounds.
    rulers = [Chronicle("", (Event.of("", name),), within=gap) for name, gap in gaps.items()]
    model = new_history_model([chronicle, *rulers], bare_match_size(chronicle), settings)
    match = _add_match(model, chronicle)
    match.require_outcome(matches=True)
    match.require_bare()
    for name, gap in gaps.items():
        for first, second in combinations([row for row in model.rows if name in row.types], 2):
            apart = model.delay_in(first, second, gap), model.delay_in(second, first, gap)
            model.require(negation(first.present), negation(second.present), *apart)
    return model.solve()


def joint_match(chronicles: Sequence[Chronicle], settings: CheckSettings) -> History | None:
    """A history that matches them all. Events of the same name share a row, and others may."""
    model = new_history_model(chronicles, sum(map(bare_match_size, chronicles)), settings)
    picks = {}
    for event in (event for chronicle in chronicles for event in chronicle.events):
        if event.name not in picks:
            row = model.row(event.selector.types, optional=True)
            picks[event.name] = model.one_of(model.rows, event.selector.types)
            model.imply(row.present, picks[event.name][1][row])
    matches = [
        OccurrenceModel.of_choices(model, one, [picks[name] for name in one.positions]) for one in chronicles
    ]
    for match in matches:
        match.add_needed_rows()
    for match in matches:
        match.require_outcome(matches=True)
    return model.solve()


def solved_bounds(chronicle: Chronicle, settings: CheckSettings) -> dict[tuple[int, int], Interval]:
    """The tightest interval around each delay. The chronicle must be able to occur."""
    model = new_history_model([chronicle], bare_match_size(chronicle), settings)
    match = _add_match(model, chronicle)
    match.require_outcome(matches=True)
    bounds = {}
    for (i, first), (j, second) in combinations(enumerate(match.events), 2):
        (high, high_open), (low, low_open) = (
            model.greatest_delay(first, second),
            model.greatest_delay(second, first),
        )
        bounds[i, j] = Interval(None if low is None else -low, high, low_open, high_open)
    return bounds


def count_violation(chronicle: Chronicle, place: int, settings: CheckSettings) -> History | None:
    """A history with an occurrence that meets every count except the one at index `place`."""
    count, counts = chronicle.counts[place], chronicle.counts
    too_many = rows_to_exceed(count)
    model = new_history_model([chronicle], bare_match_size(chronicle) + too_many, settings)
    match = _add_match(model, replace(chronicle, counts=counts[:place] + counts[place + 1 :]))
    failure = OccurrenceModel(model, chronicle, match.events)
    failure.add_counted_rows(count, too_many)
    match.require_outcome(matches=True)
    failure.require_outcome(matches=False)
    return model.solve()


class _ExcludedMatch(NamedTuple):
    """A match of B that a counterexample must break, as indexes into the model's rows."""

    places: tuple[int, ...]
    generation: int


class CounterexampleSearch:
    """Counterexample-guided search for a history that matches A and not B.

    The solver proposes a history, and each match of B that the recogniser finds in it is then excluded. A
    match can fail on a bound or a condition, or because extra rows exceed a maximum count, so the model gains
    the optional rows for that. Any real counterexample can be reduced to a solution of the model. So if the
    model is infeasible, A implies B.
    """

    def __init__(self, a: Chronicle, b: Chronicle, settings: CheckSettings) -> None:
        self._a, self._b, self._settings, self._budget = a, b, settings, settings.budget()
        # Each count of B that has a maximum, and the number of rows that exceeds it.
        self._caps = [(count, rows_to_exceed(count)) for count in b.counts if count.max is not None]
        capped = {name for count, _ in self._caps for name in count.selector.types}
        # Events of B that a row added to break a count could itself match.
        self._recurring = list(
            dict.fromkeys(e.selector for e in b.events if capped.intersection(e.selector.types))
        )
        self._excluded: list[_ExcludedMatch] = []

    def find(self) -> History | None:
        model, generations = self._build()
        while True:
            self._budget.charge(_EFFORT_PER_ROUND)
            history = model.solve()
            if history is None:
                return None
            matches = some_matches(self._b, history)
            if not matches:
                return history
            place_of = {row: place for place, row in enumerate(model.rows)}
            embeddings = (tuple(place_of[model.used[row]] for row in match) for match in matches)
            found = [
                _ExcludedMatch(places, max(generations[place] for place in places)) for places in embeddings
            ]
            new = sorted(
                set(found) - set(self._excluded),
                key=lambda one: (one.generation, sum(one.places), one.places),
            )
            if not new:
                raise Undecided("the solver and the recogniser read a value differently")
            if self._caps:
                self._exclude_with_rows(new[0])
                model, generations = self._build()
            else:
                for excluded in new[:_EXCLUSIONS_PER_ROUND]:
                    self._excluded.append(excluded)
                    self._occurrence(model, excluded).require_outcome(matches=False)

    def _exclude_with_rows(self, excluded: _ExcludedMatch) -> None:
        if excluded.generation >= MAX_GENERATIONS or len(self._excluded) >= MAX_EXCLUDED_MATCHES:
            raise Undecided("each row that breaks an absence or a count brings another match")
        self._excluded.append(excluded)

    def _build(self) -> tuple[HistoryModel, list[int]]:
        """The model, and each row's generation: the length of the chain of matches that added it."""
        a, rows_per_exclusion = self._a, sum(number for _, number in self._caps)
        size = bare_match_size(a) + 2 * len(self._recurring) + rows_per_exclusion * len(self._excluded)
        model = new_history_model([a, self._b], size, self._settings, self._budget)
        match = _add_match(model, a)
        for later, first in twins(a, _exact_distances(a)).items():
            model.require(model.delay_in(match.events[first], match.events[later], NOT_EARLIER))
        for selector in 2 * self._recurring:
            row = model.row(selector.types, optional=True)
            model.imply(row.present, model.selects(selector, row))
        first_rows, generations, failures = list(model.rows), [0] * len(model.rows), []
        for excluded in self._excluded:
            failures.append(self._occurrence(model, excluded))
            for count, number in self._caps:
                failures[-1].add_counted_rows(count, number)
            generations += [excluded.generation + 1] * rows_per_exclusion
        match.require_outcome(matches=True)
        for failure in failures:
            failure.require_outcome(matches=False)
        for selector in self._recurring:
            selected = {row: model.all_of([row.present, model.selects(selector, row)]) for row in model.rows}
            require_first_and_last(model, selected, len(first_rows))
        if self._recurring and not a.counts:
            _require_narrowest(model, match)
        return model, generations

    def _occurrence(self, model: HistoryModel, excluded: _ExcludedMatch) -> OccurrenceModel:
        return OccurrenceModel(model, self._b, [model.rows[place] for place in excluded.places])


def require_first_and_last(model: HistoryModel, selected: Mapping[RowSlot, Truth], leading: int) -> None:
    """Require the earliest and the latest of the `selected` rows to be among the model's `leading` rows.

    Every finite history has such rows, so no case is lost. This ends chains in which each row that breaks an
    absence starts another match further out.
    """
    ends = {row: selected.get(row, False) for row in model.rows[:leading]}
    for row in model.rows[leading:]:
        if (taken := selected.get(row, False)) is False:
            continue
        for side in (NOT_EARLIER, -NOT_EARLIER):
            beyond = (
                model.all_of([is_end, model.delay_in(row, end, side)])
                for end, is_end in ends.items()
                if is_end is not False
            )
            model.require(negation(taken), *beyond)


def _require_narrowest(model: HistoryModel, match: OccurrenceModel) -> None:
    """Require that no other row could replace the first or last event and give a shorter match.

    A chronicle without counts always has such a match. This ends chains in which each row that breaks an
    absence starts another match further in.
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
        swapped = OccurrenceModel(model, match.chronicle, [*others[:place], row, *others[place:]])
        model.imply(model.any_of(inwards), negation(model.all_of(swapped.conditions())))


def _exact_distances(chronicle: Chronicle) -> list[list[Interval]]:
    places = range(len(chronicle.events))
    return [[chronicle.network.bound(i, j) for j in places] for i in places]
