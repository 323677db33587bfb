"""An unknown history as a CP-SAT model: a fixed number of rows, of which some may be left out."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from fractions import Fraction
from math import gcd, lcm

from ortools.sat.python import cp_model

from chronoc.model import Chronicle, Condition, Interval, Row, Selector
from chronoc.model.chronicle import NEIGHBOUR_ID
from chronoc.model.network import Arc, Limit, limits_of
from chronoc.solving.checking.cell_encoding import CellEncoding, CellVariables
from chronoc.solving.checking.difference_constraints import Grid, negative_cycles
from chronoc.solving.checking.formula import Formula, Truth, negation
from chronoc.solving.checking.replay import History
from chronoc.solving.checking.settings import CheckSettings, Undecided
from chronoc.solving.checking.translation import (
    CALENDAR,
    is_at_neighbour,
    is_computed,
    is_derived_type,
)
from chronoc.solving.dates import ROOM
from chronoc.solving.solver import Answer, Budget, Status, solve

SOLVER_PARAMETERS = {"cp_model_presolve": False, "cp_model_probing_level": 0, "symmetry_level": 0}
"""Presolve is off, because on these models it takes several times longer than the search."""


@dataclass(eq=False)
class RowSlot:
    """The variables of one row. Present slots of the same `family` differ in that family's attribute."""

    number: int
    date: cp_model.IntVar
    types: dict[str, Truth]
    present: Truth = True
    cells: dict[str, CellVariables] = field(default_factory=dict)
    family: tuple[int, str] | None = None


class HistoryModel(Formula):
    """A history of at most `size` rows. Only the types and attributes that `chronicles` use are modelled.

    If dates would overflow the solver's integers, each bound becomes a free Boolean, and contradictory sets
    of bounds are forbidden lazily, as solutions reveal them.
    """

    def __init__(
        self, chronicles: Sequence[Chronicle], size: int, settings: CheckSettings, budget: Budget
    ) -> None:
        super().__init__()
        delays = {abs(delay) for one in chronicles for delay in one.delays()} - {0}
        step = settings.resolution or _greatest_common_divisor(delays)
        self.grid = Grid(settings.resolution or step / (size + 1))
        self.step, self._budget = step, budget
        self._shown_grid = Grid.of(delays, size, settings.resolution)
        # Shortening a gap that exceeds every delay changes no match, so this span fits any history.
        self.span = size * ((max(delays, default=0) + step) // self.grid.tick)
        # The slots made by `one_of` have dates too. Twice the span shows that a delay is unbounded.
        dates = size + sum(len(one.events) for one in chronicles) + 2
        self._max_date = 2 * self.span if 2 * self.span * dates < ROOM else None
        self._attributes = list(dict.fromkeys(name for one in chronicles for name in one.attributes))
        self.values = CellEncoding(self, chronicles, size * len(self._attributes))
        self.rows: list[RowSlot] = []
        self.used: list[RowSlot] = []
        """The rows that are present in the latest solution."""
        self._latest: Answer
        self._slots: list[RowSlot] = []
        self._case_cells: dict[str, CellVariables] = {}
        self._delays: dict[tuple[int, int, Interval], Truth] = {}
        self._limits: dict[Arc, tuple[Limit, Truth]] = {}

    def row(self, types: Sequence[str], optional: bool = False) -> RowSlot:
        """Add a row that has one of `types`. The solver may leave out an `optional` row."""
        slot = self._slot(types)
        if optional:
            slot.present = present = self.boolean()
            self.model.add_hint(present, False)
        self.rows.append(slot)
        for name in filter(is_computed, self._attributes):
            self.cell(slot, name)
        return slot

    def one_of(
        self, rows: Sequence[RowSlot], types: Sequence[str], optional: bool = False
    ) -> tuple[RowSlot, dict[RowSlot, Truth]]:
        """A slot equal to one of `rows` that has one of `types`, and a literal for each choice."""
        chosen = self._slot(types)
        choices: dict[RowSlot, Truth] = {
            row: self.boolean() for row in rows if not row.types.keys().isdisjoint(types)
        }
        if optional:
            chosen.present = self.any_of(choices.values())
        else:
            self.require(*choices.values())
        self.require(self.at_most_true(list(choices.values()), 1))
        for row, choice in choices.items():
            self.imply(choice, row.present)
            self.imply(choice, self.delay_in(row, chosen, Interval(Fraction(0), Fraction(0))))
            for name, has_type in chosen.types.items():
                self.require(negation(choice), negation(has_type), row.types.get(name, False))
            for name in self._attributes:
                if len(choices) == 1 and not optional:
                    chosen.cells[name] = self.cell(row, name)
                elif self.cell(chosen, name) is not self.cell(row, name):
                    self.values.copy_if(choice, self.cell(chosen, name), self.cell(row, name))
        return chosen, choices

    def _slot(self, types: Sequence[str]) -> RowSlot:
        options = {name: self.boolean() for name in types} if len(set(types)) > 1 else {}
        if options:
            self.model.add_exactly_one(options.values())
        date = self.model.new_int_var(0, self._max_date or 0, "")
        self._slots.append(RowSlot(len(self._slots), date, dict(options) or {types[0]: True}))
        return self._slots[-1]

    def cell(self, slot: RowSlot, attribute: str) -> CellVariables:
        if attribute in slot.cells:
            return slot.cells[attribute]
        in_log = not any(map(is_derived_type, slot.types))
        if in_log and attribute.startswith("case:"):
            if attribute not in self._case_cells:
                self._case_cells[attribute] = self.values.cell()
            slot.cells[attribute] = self._case_cells[attribute]
        else:
            slot.cells[attribute] = self.values.cell()
        cell = slot.cells[attribute]
        if attribute == NEIGHBOUR_ID:
            self.require(cell.filled, *(it for name, it in slot.types.items() if not is_at_neighbour(name)))
        if in_log and attribute == NEIGHBOUR_ID:
            self.require(negation(cell.filled))
        if in_log and attribute.startswith("date:"):
            self.require(self.values.meets(cell, CALENDAR.get(attribute, Condition(attribute))))
        if in_log and (column := self._folded_column(attribute)):
            self.imply(cell.filled, self.cell(slot, column).filled)
            self.imply(self.cell(slot, column).filled, cell.filled)
        return cell

    def _folded_column(self, attribute: str) -> str | None:
        """For `lower:COLUMN`, the column, if the model has it too."""
        column = attribute.removeprefix("lower:")
        return column if column != attribute and column in self._attributes else None

    def selects(self, selector: Selector, slot: RowSlot) -> Truth:
        """Whether the row has one of the selector's types and meets its conditions."""
        wanted = [has_type for name, has_type in slot.types.items() if name in selector.types]
        if not wanted:
            return False
        tests = [self.values.meets(self.cell(slot, one.attribute), one) for one in selector.where]
        return self.all_of([len(wanted) == len(slot.types) or self.any_of(wanted), *tests])

    def agree(self, first: RowSlot, second: RowSlot, attribute: str) -> Truth:
        """Whether both rows have the attribute, with equal values."""
        equal = self.values.compares(self.cell(first, attribute), "==", self.cell(second, attribute))
        column = self._folded_column(attribute)
        if column and not any(map(is_derived_type, (*first.types, *second.types))):
            self.imply(self.agree(first, second, column), equal)
        return equal

    def delay_in(self, start: RowSlot, end: RowSlot, interval: Interval) -> Truth:
        key = start.number, end.number, interval
        if (truth := self._delays.get(key)) is None:
            truth = self._delays[key] = self.all_of([self._holds(limit) for limit in limits_of(*key)])
        return truth

    def _holds(self, limit: Limit) -> Truth:
        if limit.start > limit.end:
            return negation(self._holds(limit.negated()))
        start, end, ticks = arc = self.grid.arc(limit)
        if start == end:
            return ticks >= 0
        if arc not in self._limits:
            delay = self._slots[end].date - self._slots[start].date
            self._limits[arc] = limit, self.at_most(delay, ticks) if self._max_date else self.boolean()
        return self._limits[arc][1]

    def solve(self) -> History | None:
        """A history that satisfies the model, its rows in the order of `rows`; or `None` if there is none."""
        solution = self._solution(self.values.concrete)
        if solution is not None:
            if self.values.whole is not False:
                solution = self._solution(self.values.whole) or solution
            self._latest = solution
            return self._history(solution)
        if self.values.concrete is not True and self._solution(True) is not None:
            raise Undecided("it depends on values that a regular expression, subnet, factor or sum may take")
        return None

    def is_infeasible(self) -> bool:
        """Whether it is proved that no history satisfies the model."""
        return self._solution(True) is None

    def is_true(self, truth: Truth) -> bool:
        """The value of a truth in the latest solution."""
        return truth if isinstance(truth, bool) else bool(self._latest.value(truth))

    def greatest_delay(self, start: RowSlot, end: RowSlot) -> tuple[Fraction | None, bool]:
        """The least upper bound of a delay, and whether it is open. The model must be feasible."""
        if not self._max_date:
            raise Undecided("its delays differ too much in size for the solver's 64-bit integers")
        delay = end.date - start.date
        solution = self._solution(True, maximizing=delay)
        ticks = self.span if solution is None else solution.value(delay)
        if ticks >= self.span:
            return None, True
        steps, short = divmod(-ticks * self.grid.tick, self.step)
        return -steps * self.step, short > 0

    def _solution(self, assumed: Truth, maximizing: cp_model.LinearExpr | None = None) -> Answer | None:
        answer = self._solve_once(assumed, maximizing)
        while answer and not self._max_date and self._forbid_negative_cycles(answer):
            answer = self._solve_once(assumed, maximizing)
        return answer

    def _forbid_negative_cycles(self, answer: Answer) -> bool:
        """Forbid sets of the answer's bounds that contradict each other. False if there are none."""
        chosen = dict(
            (limit, truth) if answer.value(truth) else (limit.negated(), negation(truth))
            for limit, truth in self._limits.values()
        )
        truths = {self.grid.arc(limit): truth for limit, truth in chosen.items()}
        cycles = list(negative_cycles(list(truths)))
        for cycle in cycles:
            self.require(*(negation(truths[arc]) for arc in cycle))
        return bool(cycles)

    def _solve_once(self, assumed: Truth, maximizing: cp_model.LinearExpr | None) -> Answer | None:
        model = self.model if isinstance(assumed, bool) and maximizing is None else self.model.clone()
        if not isinstance(assumed, bool):
            model.add_bool_or([assumed])
        if maximizing is not None:
            model.maximize(maximizing)
        answer = solve(model, self._budget, **SOLVER_PARAMETERS)
        if answer.status not in (Status.OPTIMAL, Status.INFEASIBLE):
            raise Undecided("the time limit was reached")
        return answer if answer.found else None

    def _history(self, solution: Answer) -> History:
        true = self.is_true
        # Any dates that give each bound the same truth value will do, so use the roundest.
        present = {slot.number for slot in self._slots if true(slot.present)}
        arcs = [
            self._shown_grid.arc(limit if true(truth) else limit.negated())
            for limit, truth in self._limits.values()
            if limit.start in present and limit.end in present
        ]
        dates = self._shown_grid.plainest(len(self._slots), arcs) or []
        self.used = [row for row in self.rows if row.number in present]
        codes = [{name: solution.value(cell.code) for name, cell in row.cells.items()} for row in self.used]
        texts = self.values.texts(code for cells in codes for code in cells.values())
        return tuple(
            Row(
                next(name for name, has_type in row.types.items() if true(has_type)),
                dates[row.number],
                tuple((name, texts[cells[name]]) for name in self._attributes if cells.get(name) in texts),
            )
            for row, cells in zip(self.used, codes, strict=True)
        )


def _greatest_common_divisor(delays: Iterable[Fraction]) -> Fraction:
    exact = list(delays)
    denominator = lcm(*(delay.denominator for delay in exact))
    return Fraction(gcd(*(int(delay * denominator) for delay in exact)) or 1, denominator)
