"""The outcome of each trigger, by trying every assignment of real and imaginary rows to events.

Rows are as in `recognition`. Their dates, and the chronicle's delays, must be whole numbers.
"""

from dataclasses import replace

from chronoc.model import Interval
from tests.naive.recognition import agree, compares, count_status, occurrences, selects


def outcomes(chronicle, rows, closed=False, observed=None):
    """The outcome of each trigger, by row number. `observed` gives a sequence's first and last date."""
    event = chronicle.positions[chronicle.trigger]
    dates = [row["time"] for row in rows]
    found = {}
    for sequence in {row.get("sequence") for row in rows}:
        first, last = observed(sequence) if observed else (min(dates), max(dates))
        numbers = [n for n, row in enumerate(rows) if row.get("sequence") == sequence]
        own = [rows[n] for n in numbers]
        met = {match[event] for match in occurrences(chronicle, own, closed, Interval(first, last))[0]}
        for place, row in enumerate(own):
            if selects(chronicle.events[event].selector, row) and agree([row], chronicle.same):
                pending = place not in met and not closed and might_be_met(chronicle, own, place, first, last)
                found[numbers[place]] = "met" if place in met else "pending" if pending else "violated"
    return found


def might_be_met(chronicle, rows, trigger, first, last):
    # With dates this fine, all the imaginary rows fit between two whole dates, in any order.
    fine = len(chronicle.events)
    chronicle = chronicle.restated(lambda delay: int(delay) * fine, chronicle.timed)
    rows = [{**row, "time": row["time"] * fine} for row in rows]
    first, last = first * fine, last * fine
    reach = int(sum(map(abs, chronicle.delays()))) + fine + max(0, max(row["time"] for row in rows) - last)
    imaginary = [
        {"time": date, "imaginary": True}
        for step in range(1, reach + 1)
        for date in (last + step, first - step)
    ]

    def extend(named):
        real = {name: row for name, row in named.items() if "imaginary" not in row}
        dates = [row["time"] for row in named.values()]
        if not (
            all(
                named[c.end]["time"] - named[c.start]["time"] in c.interval
                for c in chronicle.constraints
                if c.start in named and c.end in named
            )
            and (chronicle.within is None or max(dates) - min(dates) in chronicle.within)
            and agree(real.values(), chronicle.same)
            and all(compares(c, real) for c in chronicle.compare if c.left in real and c.right in real)
        ):
            return False
        free = [row for row in rows if not any(row is taken for taken in real.values())]
        event = next((event for event in chronicle.events if event.name not in named), None)
        if event is None:
            return not any(fails(chronicle, c, named, real, free, first, last) for c in chronicle.counts)
        choices = [row for row in free if selects(event.selector, row)] + imaginary
        return any(extend({**named, event.name: row}) for row in choices)

    return extend({chronicle.trigger: rows[trigger]})


def fails(chronicle, count, named, real, others, first, last):
    """Whether a count fails. An imaginary anchor is restated as an offset from the trigger."""

    def moved(anchor):
        if anchor is None:
            return None
        shift = named[anchor.event]["time"] - named[chronicle.trigger]["time"]
        return replace(anchor, event=chronicle.trigger, offset=anchor.offset + shift)

    compare = tuple(c for c in count.compare if {c.left, c.right} <= {*real, "it"})
    count = replace(count, start=moved(count.start), end=moved(count.end), compare=compare)
    return count_status(chronicle, count, real, others, Interval(first, last)) == "fails"
