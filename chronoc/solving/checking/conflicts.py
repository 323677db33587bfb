"""The lines to blame when chronicles cannot hold."""

from collections.abc import Callable, Sequence

from chronoc.model import Chronicle
from chronoc.solving.checking.matching import find_history
from chronoc.solving.checking.terms import Terms, Undecided
from chronoc.solving.parts import Part, timing_parts, value_parts, with_only


def conflict_of(chronicles: Sequence[Chronicle], terms: Terms) -> tuple[list[Part], str | None]:
    """A minimal conflict among the parts of chronicles that cannot hold: it needs each part that it has.

    They are constraints, `within` and counts, unless the events' types and values clash by themselves.
    The text is a caveat, if a limit kept a part from being tried.
    """
    caveat = None

    def clash(parts: Sequence[Part]) -> bool:
        nonlocal caveat
        try:
            return find_history(with_only(chronicles, parts), terms) is None
        except Undecided as undecided:
            caveat = f"Fewer of these may be enough to conflict: {undecided}."
            return False

    values = [part for chronicle in chronicles for part in value_parts(chronicle)]
    if clash(values):
        return _least(values, clash), caveat
    timing = [part for chronicle in chronicles for part in timing_parts(chronicle)]
    bounds = [part for part in timing if part.kind != "count"]
    return _least(bounds if clash(values + bounds) else timing, lambda parts: clash(values + parts)), caveat


def _least(parts: list[Part], clash: Callable[[list[Part]], bool]) -> list[Part]:
    """Delete ever smaller runs of parts, down to single ones, while the rest still clash."""
    run = len(parts)
    while run > 1:
        run, at = (run + 1) // 2, 0
        while at < len(parts):
            rest = parts[:at] + parts[at + run :]
            parts, at = (rest, at) if clash(rest) else (parts, at + run)
    return parts
