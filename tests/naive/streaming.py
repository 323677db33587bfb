"""A stream's time, row by row. A row is a sequence and a date, and none is far from its sequence's others."""


def late_rows(rows, lateness):
    return [
        number
        for number, (name, date) in enumerate(rows)
        if any(other == name and earlier - date > lateness for other, earlier in rows[:number])
    ]


def time_limits(rows, lateness):
    """Each sequence's own latest date, and that plus the most that can have passed since its last row.

    That is the longest chain of intervals, one after another, each between two rows of one sequence.
    """
    late = late_rows(rows, lateness)
    rows = [row for number, row in enumerate(rows) if number not in late]
    passed = [0] * (len(rows) + 1)
    for first, (name, date) in reversed(list(enumerate(rows))):
        ends = [end for end in range(first + 1, len(rows)) if rows[end][0] == name]
        passed[first] = max([passed[first + 1], *(rows[end][1] - date + passed[end] for end in ends)])
    last_row = {name: number for number, (name, _) in enumerate(rows)}
    latest = {name: max(date for other, date in rows if other == name) for name in last_row}
    return {name: (latest[name], latest[name] + passed[last_row[name] + 1]) for name in last_row}
