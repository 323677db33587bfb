"""The CP-SAT encoding of "these rows are a match of this chronicle", which every query shares."""

from collections.abc import Hashable, Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import pairwise

from ortools.sat.python import cp_model

from chronoc.model import Chronicle, Comparison, Count
from chronoc.model.chronicle import COUNTED
from chronoc.solving.checking.difference_constraints import NOT_EARLIER, period_edges
from chronoc.solving.checking.formula import Truth, negation
from chronoc.solving.checking.history_model import HistoryModel, RowSlot
from chronoc.solving.checking.replay import rows_needed


def count_identity(chronicle: Chronicle, count: Count, rows: Sequence[Hashable]) -> Hashable:
    """A key that two counts share only if they measure the same thing. `rows` names each event's row."""
    row_of: dict[str, Hashable] = {**dict(zip(chronicle.positions, rows, strict=True)), COUNTED: COUNTED}
    key, types = frozenset(chronicle.key_of(count)), set(count.selector.types)
    skipped = (one.name for one in chronicle.events if not count.own and types & {*one.selector.types})
    return (
        (count.selector, count.distinct, count.sum),
        tuple(end and (row_of[end.event], end.offset, end.open) for end in (count.start, count.end)),
        tuple(
            (row_of[one.left], row_of[one.right], replace(one, left="", right="")) for one in count.compare
        ),
        key and (key, frozenset(rows)),
        frozenset(row_of[name] for name in skipped),
    )


class OccurrenceModel:
    """A possible match: one slot for each event. `own` says which rows it uses, which counts must skip.

    Counts range over every row, so add all rows to the model before asking for the conditions.
    """

    def __init__(
        self,
        model: HistoryModel,
        chronicle: Chronicle,
        events: Sequence[RowSlot],
        own: Mapping[RowSlot, Truth] | None = None,
    ) -> None:
        self.model, self.chronicle, self.events = model, chronicle, events
        self._own = dict.fromkeys(events, True) if own is None else own
        self._named = dict(zip(chronicle.positions, events, strict=True))
        self._added_rows: list[tuple[Count, list[RowSlot]]] = []
        self._counted: dict[Count, dict[RowSlot, Truth]] = {}
        self._summed: dict[Count, dict[RowSlot, cp_model.IntVar]] = {}

    @classmethod
    def of_choices(
        cls,
        model: HistoryModel,
        chronicle: Chronicle,
        picks: Sequence[tuple[RowSlot, Mapping[RowSlot, Truth]]],
    ) -> "OccurrenceModel":
        """An occurrence whose events each pick a different row. `picks` come from `HistoryModel.one_of`."""
        choices_by_row: dict[RowSlot, list[Truth]] = {}
        for _, choices in picks:
            for row, choice in choices.items():
                choices_by_row.setdefault(row, []).append(choice)
        for choices_of_row in choices_by_row.values():
            model.require(model.at_most_true(choices_of_row, 1))
        own = {row: model.any_of(choices_of_row) for row, choices_of_row in choices_by_row.items()}
        return cls(model, chronicle, [slot for slot, _ in picks], own)

    def add_counted_rows(self, count: Count, number: int) -> list[RowSlot]:
        """Add optional rows that `count` counts if present. They are ordered, to break symmetry."""
        model = self.model
        rows = [model.row(count.selector.types, optional=True) for _ in range(number)]
        for row, following in pairwise(rows):
            model.imply(following.present, row.present)
            if count.distinct is None:
                model.imply(following.present, model.delay_in(row, following, NOT_EARLIER))
            else:
                row.family = following.family = rows[0].number, count.distinct
                rise = model.cell(row, count.distinct).code - model.cell(following, count.distinct).code
                model.imply(following.present, model.at_most(rise, -1))
        self._added_rows.append((count, rows))
        return rows

    def add_needed_rows(self) -> None:
        """Add enough optional rows to reach every minimum count."""
        for count in self.chronicle.counts:
            self.add_counted_rows(count, rows_needed(count))

    def require_added_rows_counted(self) -> None:
        for count, rows in self._added_rows:
            for row in rows:
                self.model.imply(row.present, self.counted_rows(count)[row])

    def require_outcome(self, matches: bool) -> None:
        """Require that this is a match, or that it is not."""
        self.require_added_rows_counted()
        if matches:
            for truth in self.conditions():
                self.model.require(truth)
            for count, rows in self._added_rows:
                if count.sum and rows:
                    self.model.require(*self.counted_rows(count).values())
        else:
            self.model.require(*map(negation, self.conditions()))

    def require_bare(self) -> None:
        """Allow an added row only if its count would fall short without it."""
        model = self.model
        for count, rows in self._added_rows:
            if count.sum:
                for row in rows:
                    others = [
                        term for other, term in self._terms(count, count.sum).items() if other is not row
                    ]
                    short = model.values.sum_at_most(object(), others, count.min, strict=True)
                    model.imply(row.present, short)
            elif rows:
                model.imply(rows[0].present, model.at_most_true(self._tally(count), int(count.min)))
            for row in rows if count.distinct else ():
                for other in self.counted_rows(count):
                    if other is not row:
                        model.imply(row.present, negation(self._repeats(count, row, other)))

    def conditions(self) -> Iterator[Truth]:
        """Truths that all hold exactly when this is a match. A new spec key adds its method to this list."""
        for family in (
            self._event_conditions,
            self._delay_conditions,
            self._same_conditions,
            self._compare_conditions,
            self._count_conditions,
        ):
            yield from family()

    def _event_conditions(self) -> Iterator[Truth]:
        for event, slot in zip(self.chronicle.events, self.events, strict=True):
            yield slot.present
            yield self.model.selects(event.selector, slot)

    def _delay_conditions(self) -> Iterator[Truth]:
        for i, j, bounds in self.chronicle.network.edges:
            yield self.model.delay_in(self.events[i], self.events[j], bounds)

    def _same_conditions(self) -> Iterator[Truth]:
        for attribute in self.chronicle.same:
            for slot in self.events:
                yield self.model.agree(self.events[0], slot, attribute)

    def _compare_conditions(self) -> Iterator[Truth]:
        for comparison in self.chronicle.compare:
            yield self._compares(comparison, self._named)

    def _count_conditions(self) -> Iterator[Truth]:
        for count in self.chronicle.counts:
            if count.sum:
                terms, values = list(self._terms(count, count.sum).values()), self.model.values
                quantity = count_identity(self.chronicle, count, self.events)
                yield negation(values.sum_at_most(quantity, terms, count.min, strict=True))
                yield count.max is None or values.sum_at_most(quantity, terms, count.max, strict=False)
            else:
                tally = self._tally(count)
                yield negation(self.model.at_most_true(tally, int(count.min) - 1))
                yield count.max is None or self.model.at_most_true(tally, int(count.max))

    def _terms(self, count: Count, attribute: str) -> dict[RowSlot, cp_model.IntVar]:
        if count not in self._summed:
            self._summed[count] = {
                row: self.model.values.term(self.model.cell(row, attribute), counted)
                for row, counted in self.counted_rows(count).items()
            }
        return self._summed[count]

    def _compares(self, comparison: Comparison, named: Mapping[str, RowSlot]) -> Truth:
        left = self.model.cell(named[comparison.left], comparison.left_attribute)
        right = self.model.cell(named[comparison.right], comparison.right_attribute)
        if comparison.factor is not None:
            return self.model.values.compares_amounts(left, comparison, right)
        return self.model.values.compares(left, comparison.operator, right)

    def _tally(self, count: Count) -> list[Truth]:
        """Truths whose sum is the count: one per counted row, or per first row of a distinct value."""
        counted = self.counted_rows(count)
        if count.distinct is None or (count.min <= 1 and not count.max):
            return list(counted.values())
        rows = list(counted)
        return [
            self.model.all_of(
                [counted[row], *(negation(self._repeats(count, row, other)) for other in rows[:place])]
            )
            for place, row in enumerate(rows)
        ]

    def _repeats(self, count: Count, row: RowSlot, other: RowSlot) -> Truth:
        """Whether `other` is counted and has the same distinct value as `row`, which must be present."""
        if count.distinct is None or (
            row.family == other.family and row.family and row.family[1] == count.distinct
        ):
            return False
        return self.model.all_of(
            [self.counted_rows(count)[other], self.model.agree(row, other, count.distinct)]
        )

    def counted_rows(self, count: Count) -> dict[RowSlot, Truth]:
        """For each row of a suitable type, whether `count` counts it."""
        if count not in self._counted:
            rows = (row for row in self.model.rows if not row.types.keys().isdisjoint(count.selector.types))
            self._counted[count] = {
                row: self.model.all_of(self._counted_row_conditions(count, row)) for row in rows
            }
        return self._counted[count]

    def _counted_row_conditions(self, count: Count, row: RowSlot) -> Iterator[Truth]:
        model = self.model
        yield count.own or negation(self._own.get(row, False))
        yield row.present
        yield model.selects(count.selector, row)
        for event, _, delays in period_edges(self.chronicle, count, row.number):
            yield model.delay_in(self.events[event], row, delays)
        yield from (
            model.agree(row, slot, key) for key in self.chronicle.key_of(count) for slot in self.events
        )
        yield from (self._compares(comparison, {**self._named, COUNTED: row}) for comparison in count.compare)
        if count.distinct is not None:
            yield model.cell(row, count.distinct).filled
