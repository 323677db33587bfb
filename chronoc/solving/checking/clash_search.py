"""The search for clashes: histories whose first row is the trigger of matches of two chronicles."""

from collections.abc import Iterator, Mapping, Sequence
from itertools import pairwise
from typing import TypeVar

from chronoc.model import Chronicle, Selector
from chronoc.solving.checking.formula import Truth
from chronoc.solving.checking.occurrence_model import OccurrenceModel
from chronoc.solving.checking.replay import History, rows_needed
from chronoc.solving.checking.settings import CheckSettings
from chronoc.solving.checking.solver_queries import new_history_model
from chronoc.solving.checking.translation import asking_only

Pair = tuple[str, str]
Taken = TypeVar("Taken")


def clashing_pairs(
    trigger: Selector, pairs: Sequence[tuple[Chronicle, Chronicle]], settings: CheckSettings
) -> Iterator[tuple[Pair, History]]:
    """Each pair that clashes on a row of `trigger`, with a history. The chronicles are in the core language.

    One model serves all the pairs, so a set with no clash takes one search. It has rows for the events of one
    first chronicle and of one second chronicle, which may also take the first one's rows.
    """
    firsts, seconds = ({pair[side].name: pair[side] for pair in pairs} for side in (0, 1))
    chronicles = [asking_only(trigger), *(firsts | seconds).values()]
    first_types, second_types = _types_by_place(firsts), _types_by_place(seconds)
    needed = sum(max(sum(map(rows_needed, it.counts)) for it in side.values()) for side in (firsts, seconds))
    size = 1 + len(first_types) + len(second_types) + needed
    model = new_history_model(chronicles, size, settings, settings.budget(queries=len(pairs)))
    row = model.row(trigger.types)
    model.require(model.selects(trigger, row))
    first_rows = [model.row(types, optional=True) for types in first_types]
    picks = []
    for types in second_types:
        model.row(types, optional=True)
        picks.append(model.one_of(model.rows[1:], types, optional=True))
    counted = [name for it in chronicles for count in it.counts if count.min for name in count.selector.types]
    spare = [model.row(list(dict.fromkeys(counted)), optional=True) for _ in range(needed)]
    for earlier, later in pairwise(spare):
        model.imply(later.present, earlier.present)

    def chosen(occurrence: OccurrenceModel) -> Truth:
        literal = model.boolean()
        for truth in occurrence.conditions():
            model.imply(literal, truth)
        return literal

    is_first = {
        name: chosen(OccurrenceModel(model, one, _with_trigger(one, row, first_rows)))
        for name, one in firsts.items()
    }
    is_second = {
        name: chosen(OccurrenceModel.of_choices(model, one, _with_trigger(one, (row, {row: True}), picks)))
        for name, one in seconds.items()
    }
    remaining = {(a.name, b.name): model.all_of([is_first[a.name], is_second[b.name]]) for a, b in pairs}
    model.require(*remaining.values())
    while remaining and (history := model.solve()):
        for pair in [pair for pair, truth in remaining.items() if model.is_true(truth)]:
            yield pair, history
            del remaining[pair]
        model.require(*remaining.values())


def _types_by_place(chronicles: Mapping[str, Chronicle]) -> list[list[str]]:
    """For each place among the events other than the trigger, the types that some chronicle takes there."""
    types: dict[int, dict[str, None]] = {}
    for chronicle in chronicles.values():
        for place, event in enumerate(it for it in chronicle.events if it.name != chronicle.trigger):
            types.setdefault(place, {}).update(dict.fromkeys(event.selector.types))
    return [list(names) for names in types.values()]


def _with_trigger(chronicle: Chronicle, trigger: Taken, others: Sequence[Taken]) -> list[Taken]:
    remaining = iter(others)
    return [trigger if event.name == chronicle.trigger else next(remaining) for event in chronicle.events]
