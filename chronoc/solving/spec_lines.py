"""A chronicle as the lines that it was written in, which can be cited or left out one by one."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Literal, NamedTuple

from chronoc.model import Chronicle, Selector, Source
from chronoc.specs.writing import count_text, event_text, within_text

Kind = Literal["count", "constraint", "within", "event", "same", "compare"]


class SpecLine(NamedTuple):
    """One line of a chronicle. `place` is its index among the lines of its `kind`."""

    chronicle: str
    kind: Kind
    place: int
    text: str
    source: Source | None


def timing_parts(chronicle: Chronicle) -> list[SpecLine]:
    """The constraints, `within` and the counts."""
    part, timed = partial(_part, chronicle), chronicle.timed
    parts = [
        part("constraint", n, one.text(timed), one.source) for n, one in enumerate(chronicle.constraints)
    ]
    if chronicle.within:
        parts.append(part("within", 0, within_text(chronicle.within, timed), chronicle.within_source))
    return parts + [
        part("count", n, count_text(one, timed), one.source) for n, one in enumerate(chronicle.counts)
    ]


def value_parts(chronicle: Chronicle) -> list[SpecLine]:
    """The events, `same` and the comparisons."""
    part = partial(_part, chronicle)
    same = chronicle.source and chronicle.source._replace(text=f"same: [{', '.join(chronicle.same)}]")
    return [
        *(part("event", n, event_text(one), one.source) for n, one in enumerate(chronicle.events)),
        *([part("same", 0, f"same: [{', '.join(chronicle.same)}]", same)] if chronicle.same else []),
        *(part("compare", n, one.text(), one.source) for n, one in enumerate(chronicle.compare)),
    ]


def _part(chronicle: Chronicle, kind: Kind, place: int, text: str, source: Source | None) -> SpecLine:
    return SpecLine(chronicle.name, kind, place, source.text if source else text, source)


def with_only(chronicles: Sequence[Chronicle], parts: Sequence[SpecLine]) -> list[Chronicle]:
    """The chronicles with only these lines. An event whose line is left out may take any row."""
    kept = {part[:3] for part in parts}
    anything = Selector(tuple(dict.fromkeys(name for one in chronicles for name in one.types)))
    return [
        replace(
            one,
            events=tuple(
                event if (one.name, "event", n) in kept else replace(event, selector=anything)
                for n, event in enumerate(one.events)
            ),
            constraints=tuple(
                c for n, c in enumerate(one.constraints) if (one.name, "constraint", n) in kept
            ),
            within=one.within if (one.name, "within", 0) in kept else None,
            counts=tuple(count for n, count in enumerate(one.counts) if (one.name, "count", n) in kept),
            same=one.same if (one.name, "same", 0) in kept else (),
            compare=tuple(c for n, c in enumerate(one.compare) if (one.name, "compare", n) in kept),
        )
        for one in chronicles
    ]
