"""Gaps and clashes among chronicles that share a trigger, with replayed evidence and the extent of a gap."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from fractions import Fraction
from itertools import combinations, pairwise
from typing import NamedTuple

from chronoc.model import Chronicle, Condition, Constraint, Event, Interval, Selector
from chronoc.solving.checking.composition import Composer
from chronoc.solving.checking.consistency import find_history
from chronoc.solving.checking.replay import History, holds, triggered_matches, without_spare_rows
from chronoc.solving.checking.settings import NOT_CONFIRMED, Undecided, timed_together
from chronoc.solving.checking.translation import asking_only
from chronoc.solving.checking.zones import is_plain, may_share_a_row

_CHRONICLES_PER_MODEL = 32
_MAX_MOVED_ROWS = 6


class Gap(NamedTuple):
    """A history whose first row is the trigger of no match. Its dates are seconds if `timed`.

    `delays` has, for some of its other rows, the delays from the first row at which the gap remains while the
    rest stays put. If the trigger is a match of a `part`, the first row is the last of that match.
    """

    history: History
    timed: bool
    delays: dict[int, list[Interval]]
    part: str | None


class Clash(NamedTuple):
    """A history whose first row is the trigger of both `a` and `b`, or the `reason` why that is unknown."""

    a: str
    b: str
    history: History | None
    timed: bool
    reason: str | None = None
    part: str | None = None


def trigger_rows(chronicle: Chronicle) -> Selector:
    """The rows that the trigger can take. As in conformance, their `same` key is not empty."""
    selector = chronicle.events[chronicle.positions[chronicle.trigger or ""]].selector
    return replace(selector, where=(*selector.where, *map(Condition, chronicle.same)))


def find_gap(chronicles: Sequence[Chronicle], composer: Composer) -> Gap | None:
    """A gap among the rows that the first chronicle's trigger can take, or `None` if there is none."""
    from chronoc.solving.checking.gap_search import GapSearch

    cores = [composer.translation.core(chronicle) for chronicle in chronicles]
    timed, trigger = timed_together(chronicles), trigger_rows(cores[0])
    found = GapSearch(trigger, cores, composer.settings).find()
    if found is None:
        return None
    asked = asking_only(trigger_rows(chronicles[0]))

    def are_gaps(histories: Sequence[History]) -> list[bool]:
        taken = triggered_matches(asked, histories)
        matches = zip(*(triggered_matches(chronicle, histories) for chronicle in chronicles), strict=True)
        return [row is not None and not any(own) for row, own in zip(taken, matches, strict=True)]

    history = composer.real(found)
    if not are_gaps([history])[0]:
        raise Undecided(NOT_CONFIRMED)
    history, delays = without_spare_rows(history, are_gaps, kept=1), {}
    # A part's rows, or the calendar, can change a verdict at delays that no bound names.
    if not any(one.parts or any(name.startswith("date:") for name in one.attributes) for one in chronicles):
        for place in range(1, len(history)) if len(history) <= _MAX_MOVED_ROWS else ():
            pieces = list(_pieces(chronicles, history, place, composer.settings.resolution))
            moved = [
                (
                    *history[:place],
                    history[place]._replace(date=history[0].date + delay),
                    *history[place + 1 :],
                )
                for _, delay in pieces
            ]
            with suppress(Undecided):
                delays[place] = _joined([piece for piece, _ in pieces], are_gaps(moved))
    return Gap(history, timed, delays, trigger_rows(chronicles[0]).chronicle)


def _pieces(
    chronicles: Sequence[Chronicle], history: History, place: int, resolution: Fraction | None
) -> Iterator[tuple[Interval, Fraction]]:
    """Cut a row's delay from the first row into intervals in which no bound changes, each with a sample."""
    stated = {sign * delay for one in chronicles for delay in one.delays() for sign in (1, -1)} | {
        Fraction(0)
    }
    others = {row.date - history[0].date for number, row in enumerate(history) if number != place}
    cuts = {date + delay for date in others for delay in stated}
    if resolution:
        cuts = {sign * (sign * cut // resolution) * resolution for cut in cuts for sign in (1, -1)}
    ordered, step = sorted(cuts), resolution or 1
    yield Interval(None, ordered[0], max_open=True), ordered[0] - step
    for low, high in pairwise(ordered):
        yield Interval(low, low), low
        if not resolution or low + resolution < high:
            yield Interval(low, high, True, True), low + resolution if resolution else (low + high) / 2
    yield Interval(ordered[-1], ordered[-1]), ordered[-1]
    yield Interval(ordered[-1], None, min_open=True), ordered[-1] + step


def _joined(pieces: Sequence[Interval], chosen: Sequence[bool]) -> list[Interval]:
    joined: list[Interval] = []
    for piece, taken, follows in zip(pieces, chosen, [False, *chosen], strict=False):
        if taken and follows:
            joined[-1] = replace(joined[-1], max=piece.max, max_open=piece.max_open)
        elif taken:
            joined.append(piece)
    return joined


def find_clashes(
    pairs: Sequence[tuple[Chronicle, Chronicle]], composer: Composer, among: Chronicle | None = None
) -> Iterator[Clash]:
    """The pairs that clash, or may. With `among`, only the rows that its trigger can take are considered."""
    cores = {one.name: composer.translation.core(one) for pair in pairs for one in pair}
    originals = {one.name: one for pair in pairs for one in pair}
    triggers = {name: trigger_rows(core) for name, core in cores.items()}
    scope = among and composer.translation.core(among)
    numbers = {name: number for number, name in enumerate(cores)}
    batches: dict[tuple[int, int], list[tuple[Chronicle, Chronicle]]] = defaultdict(list)
    for a, b in ((cores[a.name], cores[b.name]) for a, b in pairs):
        if not may_share_a_row(triggers[a.name], triggers[b.name]):
            continue
        if is_plain(a) and is_plain(b) and (scope is None or is_plain(scope)):
            named = [_on_shared_row(scope, trigger_only=True)] if scope else []
            if history := find_history([*named, _on_shared_row(a), _on_shared_row(b)], composer.settings):
                yield _replayed(originals[a.name], originals[b.name], history, composer)
        else:
            batches[
                numbers[a.name] // _CHRONICLES_PER_MODEL, numbers[b.name] // _CHRONICLES_PER_MODEL
            ].append((a, b))
    for batch in batches.values():
        from chronoc.solving.checking.clash_search import clashing_pairs

        types = tuple(dict.fromkeys(name for a, _ in batch for name in triggers[a.name].types))
        undecided = {(a.name, b.name): (a, b) for a, b in batch}
        try:
            for pair, found in clashing_pairs(
                trigger_rows(scope) if scope else Selector(types), batch, composer.settings
            ):
                del undecided[pair]
                yield _replayed(originals[pair[0]], originals[pair[1]], found, composer)
        except Undecided as limit:
            # One hard pair must not leave the others unknown.
            for first, second in undecided:
                if len(batch) > 1:
                    yield from find_clashes([(originals[first], originals[second])], composer, among)
                else:
                    yield Clash(first, second, None, False, str(limit))


def find_clash(chronicles: Sequence[Chronicle], composer: Composer) -> Clash | None:
    """A clash on a row that the first chronicle's trigger can take, or `None` if there is none."""
    unknown = None
    for clash in find_clashes(list(combinations(chronicles, 2)), composer, among=chronicles[0]):
        if clash.history:
            return clash
        unknown = unknown or clash
    if unknown:
        raise Undecided(unknown.reason)
    return None


def _on_shared_row(chronicle: Chronicle, trigger_only: bool = False) -> Chronicle:
    """A plain chronicle whose trigger comes first, and whose other events' names no other chronicle has."""

    def renamed(event: str) -> str:
        return "" if event == chronicle.trigger else repr((chronicle.name, event))

    events = sorted(
        (replace(one, name=renamed(one.name)) for one in chronicle.events), key=lambda it: it.name
    )
    if trigger_only:
        return Chronicle(chronicle.name, (events[0],), same=chronicle.same)
    constraints = (
        Constraint(renamed(one.start), renamed(one.end), one.interval) for one in chronicle.constraints
    )
    return replace(chronicle, events=tuple(events), constraints=tuple(constraints), trigger="")


def _replayed(a: Chronicle, b: Chronicle, found: History, composer: Composer) -> Clash:
    def are_clashes(histories: Sequence[History]) -> list[bool]:
        return list(
            map(all, zip(triggered_matches(a, histories), triggered_matches(b, histories), strict=True))
        )

    timed = timed_together([a, b])
    try:
        history, trigger = composer.real(found), replace(trigger_rows(a), where=())
        if not are_clashes([history])[0]:
            raise Undecided(NOT_CONFIRMED)
        history = without_spare_rows(history, are_clashes, kept=1)
        # A part's match is known by its date, so no other may end on that date.
        twice = Chronicle(
            "twice", (Event("a", trigger), Event("b", trigger)), within=Interval(max=Fraction(0))
        )
        if trigger.part and holds(twice, history):
            raise Undecided(NOT_CONFIRMED)
        return Clash(a.name, b.name, history, timed, part=trigger.chronicle)
    except Undecided as undecided:
        return Clash(a.name, b.name, None, timed, str(undecided))
