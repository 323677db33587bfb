"""The one encoding of "these rows are a match of this chronicle"."""

from collections.abc import Iterator, Mapping, Sequence
from fractions import Fraction
from itertools import pairwise

from chronoc.model import Chronicle, Comparison, Count, Interval
from chronoc.model.chronicle import COUNTED
from chronoc.solving.checking.formula import Truth, negation
from chronoc.solving.checking.histories import HistoryModel, Slot
from chronoc.solving.checking.matching import period_of

NOT_EARLIER = Interval(Fraction(0), None)


class Occurrence:
    """A slot for each event of a chronicle. `own` says which rows of the history those are.

    Counts look at every row, so ask for a truth only once the model has all its rows.
    """

    def __init__(
        self,
        model: HistoryModel,
        chronicle: Chronicle,
        events: Sequence[Slot],
        own: Mapping[Slot, Truth] | None = None,
    ) -> None:
        self.model, self.chronicle, self.events = model, chronicle, events
        self._own = dict.fromkeys(events, True) if own is None else own
        self._named = dict(zip(chronicle.positions, events, strict=True))
        self._families: list[tuple[Count, list[Slot]]] = []
        self._counted: dict[Count, dict[Slot, Truth]] = {}

    @classmethod
    def of_choices(
        cls, model: HistoryModel, chronicle: Chronicle, picks: Sequence[tuple[Slot, Mapping[Slot, Truth]]]
    ) -> "Occurrence":
        """An occurrence whose events each pick a row, as `one_of` gives them. No two pick the same."""
        takers: dict[Slot, list[Truth]] = {}
        for _, choices in picks:
            for row, choice in choices.items():
                takers.setdefault(row, []).append(choice)
        for choices_of_row in takers.values():
            model.require(model.at_most_true(choices_of_row, 1))
        own = {row: model.any_of(choices_of_row) for row, choices_of_row in takers.items()}
        return cls(model, chronicle, [slot for slot, _ in picks], own)

    def add_counted_rows(self, count: Count, number: int) -> list[Slot]:
        """Add rows that are either left out or counted by `count`, in order so that no two can swap."""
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
        self._families.append((count, rows))
        return rows

    def add_needed_rows(self) -> None:
        """Add as many rows as the least counts can need."""
        for count in self.chronicle.counts:
            self.add_counted_rows(count, count.min)

    def settle(self, matches: bool) -> None:
        """Require that this is a match, or that it is not."""
        for count, rows in self._families:
            for row in rows:
                self.model.imply(row.present, self._rows_of(count)[row])
        if matches:
            for truth in self.conditions():
                self.model.require(truth)
        else:
            self.model.require(*map(negation, self.conditions()))

    def require_bare(self) -> None:
        """Each added row is one without which its count would fall short."""
        model = self.model
        for count, rows in self._families:
            if rows:
                model.imply(rows[0].present, model.at_most_true(self._tally(count), count.min))
            for row in rows if count.distinct else ():
                for other in self._rows_of(count):
                    if other is not row:
                        model.imply(row.present, negation(self._repeats(count, row, other)))

    def conditions(self) -> Iterator[Truth]:
        """Truths that all hold exactly when this is a match."""
        model, chronicle, events = self.model, self.chronicle, self.events
        for event, slot in zip(chronicle.events, events, strict=True):
            yield slot.present
            yield model.selects(event.selector, slot)
        yield from (model.delay_in(events[i], events[j], bounds) for i, j, bounds in chronicle.network.edges)
        yield from (
            model.agree(events[0], slot, attribute) for attribute in chronicle.same for slot in events
        )
        yield from (self._compares(comparison, self._named) for comparison in chronicle.compare)
        for count in chronicle.counts:
            tally = self._tally(count)
            yield negation(model.at_most_true(tally, count.min - 1))
            yield count.max is None or model.at_most_true(tally, count.max)

    def _compares(self, comparison: Comparison, named: Mapping[str, Slot]) -> Truth:
        left = self.model.cell(named[comparison.left], comparison.left_attribute)
        right = self.model.cell(named[comparison.right], comparison.right_attribute)
        return self.model.values.compares(left, comparison.operator, right)

    def _tally(self, count: Count) -> list[Truth]:
        """Truths of which as many hold as the count finds: each row, or the first row of each value."""
        counted = self._rows_of(count)
        if count.distinct is None or (count.min <= 1 and not count.max):
            return list(counted.values())
        rows = list(counted)
        return [
            self.model.all_of(
                [counted[row], *(negation(self._repeats(count, row, other)) for other in rows[:place])]
            )
            for place, row in enumerate(rows)
        ]

    def _repeats(self, count: Count, row: Slot, other: Slot) -> Truth:
        """Whether `other` is counted, with the value of `row`. That is asked only of a present `row`."""
        if count.distinct is None or (
            row.family == other.family and row.family and row.family[1] == count.distinct
        ):
            return False
        return self.model.all_of([self._rows_of(count)[other], self.model.agree(row, other, count.distinct)])

    def _rows_of(self, count: Count) -> dict[Slot, Truth]:
        if count not in self._counted:
            rows = (row for row in self.model.rows if not row.types.keys().isdisjoint(count.selector.types))
            self._counted[count] = {row: self.model.all_of(self._counting(count, row)) for row in rows}
        return self._counted[count]

    def _counting(self, count: Count, row: Slot) -> Iterator[Truth]:
        model = self.model
        yield negation(self._own.get(row, False))
        yield row.present
        yield model.selects(count.selector, row)
        for event, _, delays in period_of(self.chronicle, count, row.number):
            yield model.delay_in(self.events[event], row, delays)
        yield from (
            model.agree(row, slot, key) for key in self.chronicle.key_of(count) for slot in self.events
        )
        yield from (self._compares(comparison, {**self._named, COUNTED: row}) for comparison in count.compare)
        if count.distinct is not None:
            yield model.cell(row, count.distinct).filled
