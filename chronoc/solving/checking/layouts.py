"""Other datings of a bare match's counted rows, to try as witnesses before the solver meets a large count."""

from collections import Counter
from collections.abc import Iterator
from fractions import Fraction

from chronoc.model import Chronicle, Count
from chronoc.solving.checking.difference_constraints import Grid
from chronoc.solving.checking.replay import SHARED_VALUE, History

_MAX_ROWS = 20_000


def layouts(a: Chronicle, b: Chronicle, bare: History, resolution: Fraction | None) -> Iterator[History]:
    """Histories like `bare`, with the rows of one count in clusters that are spaced by B's delays.

    Each is a bare match of A if it matches A at all, because the rows stay in their period.
    """
    for history in dict.fromkeys([bare, _with_cells_for(b, bare)]):
        yield from [history] * (history is not bare)
        yield from _datings(a, b, history, resolution)


def _with_cells_for(b: Chronicle, bare: History) -> History:
    """The history with its empty cells filled: alike for B's keys, and all different for its `distinct`."""
    keys = dict.fromkeys((*b.same, *(name for count in b.counts for name in b.key_of(count))), SHARED_VALUE)
    distinct = [count.distinct for count in b.counts if count.distinct]
    filled = (keys | dict.fromkeys(distinct, f"x{n}") | dict(row.attributes) for n, row in enumerate(bare, 1))
    return tuple(
        row._replace(attributes=tuple(cells.items())) for row, cells in zip(bare, filled, strict=True)
    )


def _datings(a: Chronicle, b: Chronicle, bare: History, resolution: Fraction | None) -> Iterator[History]:
    uses = Counter(name for count in a.counts for name in count.selector.types)
    for count in a.counts if len(bare) <= _MAX_ROWS else ():
        places = [n for n in range(len(a.events), len(bare)) if bare[n].type in count.selector.types]
        if len(places) < 2 or any(uses[name] > 1 for name in count.selector.types):
            continue
        tick = Grid.of([*a.delays(), *b.delays()], len(places), resolution).tick
        lengths = {abs(delay) for delay in b.delays()}
        lengths |= {one.end.offset - one.start.offset for one in b.counts if one.start and one.end}
        longest = max([*lengths, Fraction(1)])
        first, last = _period(a, count, bare, tick, (longest + tick) * (len(places) + 1))
        whole = (length // tick for length in sorted(lengths) if length > 0)
        steps = [0, 1, *(ticks + extra for ticks in whole for extra in (1, 0) if ticks + extra)]
        for step in dict.fromkeys(steps):
            clusters = (last - first) // step + 1 if step else 1
            for origin, direction, skipped in ((last, -1, 1), (first, 1, 1), (last, -1, 0), (first, 1, 0)):
                dates = {
                    place: (origin + direction * step * (turn % max(clusters, 1))) * tick
                    for turn, place in enumerate(places, skipped)
                }
                rows = [row._replace(date=dates.get(place, row.date)) for place, row in enumerate(bare)]
                start = min(row.date for row in rows)
                yield tuple(row._replace(date=row.date - start) for row in rows)


def _period(a: Chronicle, count: Count, bare: History, tick: Fraction, reach: Fraction) -> tuple[int, int]:
    """The first and last ticks of the count's period. An unbounded side ends `reach` from the other."""
    start, end = (
        bare[a.positions[it.event]].date + it.offset if it else None for it in (count.start, count.end)
    )
    if start is None:
        start = (bare[0].date if end is None else end) - reach
    if end is None:
        end = start + reach
    start_open, end_open = (bool(it and it.open) for it in (count.start, count.end))
    first, last = -(-start // tick), end // tick
    return first + (start_open and first * tick == start), last - (end_open and last * tick == end)
