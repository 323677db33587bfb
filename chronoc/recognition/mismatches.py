"""Warnings about what a spec asks of a log that the log does not have."""

import re
from collections.abc import Collection, Iterator
from dataclasses import replace
from functools import partial

import numpy as np

from chronoc.errors import SpecError, suggestion
from chronoc.jit import Int32s
from chronoc.logs.categorical import as_written
from chronoc.logs.cells import as_numbers, as_text, passes
from chronoc.logs.computed import computation
from chronoc.logs.eventlog import EventLog
from chronoc.logs.names import find
from chronoc.logs.numbers import in_doubt
from chronoc.logs.shaping import case_remedy, is_mostly_empty
from chronoc.model import Chronicle, Comparison, Selector
from chronoc.model.chronicle import DURATION, NEIGHBOUR_ID
from chronoc.progress import notes
from chronoc.recognition.domains import Domains

_ARITHMETIC = re.compile(r"[+*^]|[-/%]\.?[0-9]|\s[-/%]\s")
_MOST_WARNINGS = 10
_SAMPLE = 1_000
"""How many cells are checked first. They nearly always show that there is no mismatch."""


def warn_of_mismatches(chronicles: Collection[Chronicle], domains: Domains) -> None:
    """Point out missing types, attributes and values, with the nearest that the log has."""
    log, chronicles = domains.log, _with_their_parts(chronicles)
    refuse_expressions(chronicles, log)
    for name in [c.name for c in chronicles if not c.network.consistent][:_MOST_WARNINGS]:
        notes.warning(f'"{name}" can never occur, since its bounds conflict. `chronoc check` shows how.')
    lacked = [
        name
        for name in dict.fromkeys(t for c in chronicles for t in c.types)
        if name not in log.types.code_of
    ]
    for name in lacked[:_MOST_WARNINGS]:
        notes.warning(f'the log has no event of type "{name}".{suggestion(name, log.types.code_of)}')
    if lacked[_MOST_WARNINGS:]:
        notes.warning(f"the log lacks {len(lacked) - _MOST_WARNINGS:,} more of the spec's types")
    for name in dict.fromkeys(name for chronicle in chronicles for name in chronicle.attributes):
        if not log.has_attribute(name):
            nearest = suggestion(name, [*log.columns, *log.attribute_names])
            effect = _effect_of_lacking(name, chronicles)
            notes.warning(f'the log has no attribute "{name}", so {effect}.{nearest}')

    def never_carries(type_name: str, attribute: str) -> bool:
        positions = domains.rows(Selector((type_name,))).positions
        parts = (log.attribute(attribute, part) for part in (positions[:_SAMPLE], positions))
        return (
            bool(len(positions))
            and log.has_attribute(attribute)
            and not any(as_written(c).count() for c in parts)
        )

    warnings = [
        f'no "{name}" row has a value for "{key}", a `same` key of "{chronicle.name}": {effect}'
        for chronicle in chronicles
        for selector, keys, effect in _keyed_parts(chronicle)
        for name in selector.types
        for key in keys
        if domains.index.cached(("never carries", name, key), 0, partial(never_carries, name, key))
    ]
    warnings += [
        f'a match of "{selector.chronicle}" has no "{key}", a `same` key of "{chronicle.name}": {effect}'
        for chronicle in chronicles
        for selector, keys, effect in _keyed_parts(chronicle)
        for key in keys
        if selector.part and not _is_attribute_of_match(key, selector)
    ]
    warnings += [text for selector in _selectors(chronicles) for text in _unmet_conditions(selector, domains)]
    warnings += [
        text for selector in _selectors(chronicles) for text in _sparse_conditions(selector, domains)
    ]
    for warning in list(dict.fromkeys(warnings))[:_MOST_WARNINGS]:
        notes.warning(warning)


def _effect_of_lacking(name: str, chronicles: Collection[Chronicle]) -> str:
    if any(count.sum == name for chronicle in chronicles for count in chronicle.counts):
        return "its sum is always 0"
    is_tested = any(name in chronicle.without_descriptive_fields().attributes for chronicle in chronicles)
    return "no row passes a test of it" if is_tested else "it is blank in the summary"


def _is_attribute_of_match(name: str, selector: Selector) -> bool:
    assert selector.part is not None
    own = [*selector.part.same, DURATION, *[NEIGHBOUR_ID] * selector.at_neighbour]
    computed = computation(name)
    return find(name, own) is not None or (
        computed is not None and (computed[0] != "lower" or _is_attribute_of_match(computed[1], selector))
    )


def refuse_expressions(chronicles: Collection[Chronicle], log: EventLog) -> None:
    """Refuse a comparison that only the log shows to be unsupported arithmetic, or to be ambiguous."""
    columns = list(dict.fromkeys([*log.columns, *log.attribute_names]))
    for chronicle in _with_their_parts(chronicles):
        for comparison in (*chronicle.compare, *(one for count in chronicle.counts for one in count.compare)):
            text = comparison.source.text if comparison.source else comparison.text()
            place = f'in chronicle "{chronicle.name}", "{text}"'
            for name in (comparison.left_attribute, comparison.right_attribute):
                if _is_arithmetic(name, columns, log):
                    raise SpecError(
                        f'{place} needs an attribute "{name}", which the log lacks. For arithmetic, write'
                        ' a factor and an offset as numbers with spaces, as in "b.size > 0.5 * a.size - 1".'
                    )
            if column := _column_read_as_arithmetic(comparison, text, columns):
                raise SpecError(
                    f'{place} may be arithmetic, or may name the column "{column}". Write'
                    f' {comparison.right}."{column}" for the column. For arithmetic, put only'
                    f' "{comparison.right_attribute}" in double quotes.'
                )


def _is_arithmetic(name: str, columns: list[str], log: EventLog) -> bool:
    """Names match whatever their punctuation, but `v*2` is not the column `v2` of a log that also has `v`."""
    if not (sign := _ARITHMETIC.search(name)) or _unspaced(name) in map(_unspaced, columns):
        return False
    return not log.has_attribute(name) or find(name[: sign.start()], columns) is not None


def _column_read_as_arithmetic(comparison: Comparison, text: str, columns: list[str]) -> str | None:
    """The column whose whole name, such as `t + 1`, was read as an attribute with a factor or an offset."""
    sides = [_unspaced(side) for side in re.split(r"[<>=!]=?", text) if comparison.factor is not None]
    others = (name for name in columns if name != comparison.left_attribute)
    return next(
        (n for n in others if _ARITHMETIC.search(n) and _unspaced(f"{comparison.right}.{n}") in sides), None
    )


def _unspaced(name: str) -> str:
    return "".join(name.casefold().split())


def telling_rows(chronicles: Collection[Chronicle], domains: Domains) -> Int32s:
    """The positions of a few rows of one partition. Those of all partitions give the whole log's warnings."""
    samples, chronicles = [np.zeros(0, np.int32)], _with_their_parts(chronicles)
    for selector in _selectors(chronicles):
        if selector.where:
            samples.append(domains.rows(replace(selector, where=())).positions[: _SAMPLE // 10])
            wheres = [selector.where] if domains.rows(selector).size else [(one,) for one in selector.where]
            samples += [domains.rows(replace(selector, where=where)).positions[:1] for where in wheres]
    keyed = (part for chronicle in chronicles for part in _keyed_parts(chronicle))
    for name, key in {(name, key) for selector, keys, _ in keyed for name in selector.types for key in keys}:
        positions = domains.rows(Selector((name,))).positions
        for part in (positions[:_SAMPLE], positions):
            if len(carrying := as_text(domains.log.attribute(key, part)).is_not_null().arg_true()):
                break
        samples.append(positions[carrying[:1].to_numpy()] if len(carrying) else positions[:1])
    return np.unique(np.concatenate(samples))


def _with_their_parts(chronicles: Collection[Chronicle]) -> list[Chronicle]:
    return list({one.name: one for whole in chronicles for one in (*whole.all_parts, whole)}.values())


def _selectors(chronicles: Collection[Chronicle]) -> list[Selector]:
    selectors = [event.selector for c in chronicles for event in c.events]
    return list(dict.fromkeys(selectors + [count.selector for c in chronicles for count in c.counts]))


def _keyed_parts(chronicle: Chronicle) -> Iterator[tuple[Selector, tuple[str, ...], str]]:
    """Each event's and count's selector, its key, and what follows if its rows lack that key."""
    for event in chronicle.events:
        yield event.selector, chronicle.same, "it can never take part."
    for count in chronicle.counts:
        effect = "its absence always holds" if count.max == 0 and not count.sum else "it is never counted"
        yield count.selector, chronicle.key_of(count), f"{effect}. Give that line `same: []`."


def _sparse_conditions(selector: Selector, domains: Domains) -> Iterator[str]:
    """Conditions that most rows fail because their cell is empty, which gives a plausible wrong count."""
    for name in (one.attribute for one in selector.where if domains.log.has_attribute(one.attribute)):
        positions = domains.rows(replace(selector, where=())).positions
        if is_mostly_empty(domains.log.attribute(name, positions[:: len(positions) // _SAMPLE + 1])):
            rows = f'"{" or ".join(selector.types)}" rows' if selector.types else "rows"
            yield f'most {rows} have no "{name}", so they fail its condition.{case_remedy(name)}'


def _unmet_conditions(selector: Selector, domains: Domains) -> Iterator[str]:
    if not selector.where or domains.rows(selector).size:
        return
    positions, types = domains.rows(replace(selector, where=())).positions, selector.type_text()
    for condition in selector.where:
        cells = domains.log.attribute(condition.attribute, positions)
        spelling = domains.log.spelling(condition.attribute)
        if (
            not len(cells)
            or not domains.log.has_attribute(condition.attribute)
            or in_doubt(cells, spelling) is not None
            or passes(cells, condition, spelling).any()
        ):
            continue
        values = as_text(cells).drop_nulls().unique(maintain_order=True).head(_SAMPLE)
        hint = "".join(suggestion(value, values) for value in (condition.values or ())[:1])
        if condition.range is not None and len(values) and not (spelling or as_numbers(cells).count()):
            hint = f' Its values, such as "{values[0]}", are not numbers.'
        yield f'no "{types}" row meets the condition on "{condition.attribute}".{hint}'
