"""Checking by listing every history on a small grid, with the naive recogniser as the judge."""

from dataclasses import replace
from fractions import Fraction
from itertools import combinations_with_replacement, product

from tests.naive.recognition import occurrences


def matches(chronicle, rows):
    return occurrences(chronicle, rows, closed=True)[0]


def as_rows(records):
    """A witness as results give it, in the form that the naive recogniser takes."""
    return [{**record, "event": record["type"], "time": Fraction(str(record["time"]))} for record in records]


def is_bare(chronicle, rows):
    """Whether some match is lost with any row."""

    def survives(match, removed):
        moved = tuple(row - (row > removed) for row in match)
        return moved in matches(chronicle, rows[:removed] + rows[removed + 1 :])

    return any(
        not any(survives(match, row) for row in range(len(rows)) if row not in match)
        for match in matches(chronicle, rows)
    )


def histories(chronicle, dates, extra_types=(), extra_rows=0, cells=({},)):
    """Every history of a row for each event and up to `extra_rows` more, that holds the chronicle."""

    def rows_of(types):
        return [{"event": name, "time": date, **cell} for name in types for date in dates for cell in cells]

    extras = [
        rows
        for size in range(extra_rows + 1)
        for rows in combinations_with_replacement(rows_of(extra_types), size)
    ]
    bare_bones = replace(chronicle, counts=())
    own = tuple(range(len(chronicle.events)))
    for rows in product(*(rows_of(event.selector.types) for event in chronicle.events)):
        if (extra_rows or min(row["time"] for row in rows) == dates[0]) and own in matches(
            bare_bones, list(rows)
        ):
            yield from (history for more in extras if own in matches(chronicle, history := [*rows, *more]))


def verdict(a, b, histories_of_a):
    """The verdict, as far as these histories show."""
    holding = [(bool(matches(b, rows)), rows) for rows in histories_of_a]
    if all(holds for holds, _ in holding):
        return "implies"
    return "overlaps" if any(holds and is_bare(a, rows) for holds, rows in holding) else "excludes"


def triggered(chronicles, rows):
    """The names of the chronicles that have a match whose trigger is the first row."""
    return [
        one.name
        for one in chronicles
        if any(match[one.positions[one.trigger]] == 0 for match in matches(one, rows))
    ]


def gap_and_clash(chronicles, trigger, others, most):
    """Whether the row `trigger` and up to `most` of `others` can make a gap, and a clash."""
    histories = (rows for size in range(most + 1) for rows in combinations_with_replacement(others, size))
    counts = {len(triggered(chronicles, [trigger, *rows])) for rows in histories}
    return 0 in counts, max(counts) > 1
