"""Successions by their definition."""


def successions(rows):
    """From rows `(group, type, date)`, each `(group, start type, date, end type, date)` with a delay above 0
    and no row of either type at a date between the two. A second row of the end type on the start's date
    has already followed it, and a second row of the start type on the end's date is a later start.
    A type succeeds itself from each of its dates to the next."""
    found = set()
    for group, start, early in rows:
        for other, end, late in rows:
            if other != group or early >= late:
                continue
            between = (
                type_ == start and early < date < late
                if start == end
                else (type_ == start and early < date <= late) or (type_ == end and early <= date < late)
                for own, type_, date in rows
                if own == group
            )
            if not any(between):
                found.add((group, start, early, end, late))
    return sorted(found)
