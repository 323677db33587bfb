"""What the kernels and models of labelled mining compute, by trying everything."""

from itertools import combinations
from math import log


def half_g_statistic(matched, members):
    cells = [
        (a, b, sum(m == a and c == b for m, c in zip(matched, members, strict=True)))
        for a in (0, 1)
        for b in (0, 1)
    ]
    return sum(
        n * log(n * len(matched) / list(matched).count(a) / list(members).count(b)) for a, b, n in cells if n
    )


def holds(history, anchor, type_, low, high, absent, observed):
    """Whether some `anchor` has another row of `type_` from `low` to `high` after it; or surely none."""
    for place, (name, date) in enumerate(history):
        found = any(n != place and t == type_ and low <= d - date <= high for n, (t, d) in enumerate(history))
        seen = observed[0] <= date + low and date + high <= observed[1]
        if name == anchor and (seen and not found if absent else found):
            return True
    return False


def worth_of_cover(matched, gains, price, rows):
    return gains[matched[list(rows)].any(axis=0)].sum() - price * len(rows)


def best_worth_of_cover(matched, gains, price):
    sizes = range(1, len(matched) + 1)
    return max(
        worth_of_cover(matched, gains, price, r) for n in sizes for r in combinations(range(len(matched)), n)
    )
