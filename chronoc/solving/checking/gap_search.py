"""The search for a gap: a history whose first row is the trigger of no match of a set of chronicles."""

from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass
from itertools import islice, product

from chronoc.model import Chronicle, Count, Selector
from chronoc.solving.checking.history_model import HistoryModel, RowSlot
from chronoc.solving.checking.occurrence_model import OccurrenceModel, count_identity
from chronoc.solving.checking.replay import History, rows_to_exceed, triggered_matches
from chronoc.solving.checking.settings import CheckSettings, Undecided
from chronoc.solving.checking.solver_queries import new_history_model, require_first_and_last
from chronoc.solving.checking.translation import asking_only

MAX_GENERATIONS = 5
"""The longest chain of added rows in which each breaks a match that the previous one created."""
MAX_ROUNDS = 60
_GUESSES_PER_CHRONICLE = 4
_MAX_PLACEMENTS = 1_000
_EFFORT_PER_ROUND = 0.005

RowName = tuple[int, int]
"""The number of a group of rows, and a place in that group."""
_TRIGGER: RowName = (-1, 0)


@dataclass
class _Breakers:
    """Optional rows that can take a count past its maximum, in an occurrence on the rows `events`.

    If `has_extremes`, they include the first and the last row that the count takes. That is asked only once
    one of them is in a match itself.
    """

    chronicle: Chronicle
    count: Count
    events: tuple[RowName, ...]
    generation: int
    size: int = 0
    has_extremes: bool = False


class GapSearch:
    """Counterexample-guided search, which starts from the trigger's row alone.

    CP-SAT proposes a history, and each match on that row that the recogniser finds is then excluded. The
    model gains the rows that could break the match's absences. Any real gap can be reduced to a solution of
    the model, so if the model is infeasible there is none. The chronicles are in the core language.
    """

    def __init__(self, trigger: Selector, chronicles: Sequence[Chronicle], settings: CheckSettings) -> None:
        self._trigger, self._chronicles = trigger, chronicles
        self._settings, self._budget = settings, settings.budget()
        self._excluded: dict[tuple[int, tuple[RowName, ...]], None] = {}
        self._groups: list[_Breakers] = []
        self._group_of: dict[Hashable, _Breakers] = {}

    def find(self) -> History | None:
        for _ in range(MAX_ROUNDS):
            self._budget.charge(_EFFORT_PER_ROUND)
            model, slots = self._build()
            history = model.solve()
            if history is None:
                return None
            name_of = {slot: name for name, slot in slots.items()}
            matches = [
                (number, tuple(name_of[model.used[row]] for row in match))
                for number, chronicle in enumerate(self._chronicles)
                for match in triggered_matches(chronicle, [history])
                if match is not None
            ]
            if not matches:
                return history
            new = [match for match in matches if match not in self._excluded]
            if not new:
                raise Undecided("the solver and the recogniser read a value differently")
            number, rows = min(new, key=lambda match: (self._generation(match[1]), match[1]))
            if self._generation(rows) >= MAX_GENERATIONS:
                break
            for match in ((number, rows), *self._placements_on(rows, slots)):
                self._exclude(*match)
        raise Undecided("each row that breaks an absence or a count brings another match")

    def _generation(self, rows: Sequence[RowName]) -> int:
        return max((self._groups[group].generation for group, _ in rows if group >= 0), default=0)

    def _placements_on(
        self, rows: Sequence[RowName], slots: dict[RowName, RowSlot]
    ) -> Iterator[tuple[int, tuple[RowName, ...]]]:
        """Ways for each chronicle to take the same rows. Excluding them now saves a round for each."""
        for number, chronicle in enumerate(self._chronicles):
            options = [
                [_TRIGGER]
                if event.name == chronicle.trigger
                else [row for row in rows if not slots[row].types.keys().isdisjoint(event.selector.types)]
                for event in chronicle.events
            ]
            distinct = (
                one for one in islice(product(*options), _MAX_PLACEMENTS) if len(set(one)) == len(one)
            )
            yield from ((number, one) for one in islice(distinct, _GUESSES_PER_CHRONICLE))

    def _exclude(self, number: int, rows: tuple[RowName, ...]) -> None:
        self._excluded[number, rows] = None
        chronicle = self._chronicles[number]
        for group in (self._groups[group] for group, _ in rows if group >= 0):
            group.has_extremes = not (group.count.distinct or group.count.sum)
        for count in (count for count in chronicle.counts if count.max is not None):
            identity = count_identity(chronicle, count, rows)
            if identity not in self._group_of:
                self._groups.append(_Breakers(chronicle, count, rows, self._generation(rows) + 1))
                self._group_of[identity] = self._groups[-1]
            self._group_of[identity].size = max(self._group_of[identity].size, rows_to_exceed(count))

    def _build(self) -> tuple[HistoryModel, dict[RowName, RowSlot]]:
        size = 1 + sum(group.size + group.has_extremes for group in self._groups)
        chronicles = [asking_only(self._trigger), *self._chronicles]
        model = new_history_model(chronicles, size, self._settings, self._budget)
        slots = {_TRIGGER: model.row(self._trigger.types)}
        model.require(model.selects(self._trigger, slots[_TRIGGER]))
        added = []
        for number, group in enumerate(self._groups):
            occurrence = OccurrenceModel(model, group.chronicle, [slots[name] for name in group.events])
            rows = occurrence.add_counted_rows(group.count, group.size + group.has_extremes)
            slots |= {(number, place): row for place, row in enumerate(rows)}
            added.append((group, occurrence, len(model.rows)))
        for group, occurrence, leading in added:
            occurrence.require_added_rows_counted()
            if group.has_extremes:
                require_first_and_last(model, occurrence.counted_rows(group.count), leading)
        for number, names in self._excluded:
            events = [slots[name] for name in names]
            OccurrenceModel(model, self._chronicles[number], events).require_outcome(matches=False)
        return model, slots
