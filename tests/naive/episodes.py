"""Episodes, rules and similar windows straight from their definitions.

A sequence is a list of (date, type). An episode is (types, order, together): its events' types, the set of
pairs (i, j) in which i is before j, and the set of pairs that share a date.
"""

from collections import Counter
from functools import cache
from itertools import combinations, combinations_with_replacement, permutations, product


def form(types, order=(), together=()):
    """The one spelling of an episode, however its events are numbered."""
    size, order = len(types), {tuple(pair) for pair in order}
    for via, i, j in product(range(size), repeat=3):
        if (i, via) in order and (via, j) in order:
            order.add((i, j))
    return min(
        (
            tuple(types[new.index(place)] for place in range(size)),
            tuple(sorted((new[i], new[j]) for i, j in order)),
            tuple(sorted((new[i], new[j]) for i, j in together)),
        )
        for new in permutations(range(size))
    )


def stepwise(steps):
    numbers = [number for number, step in enumerate(steps) for _ in step]
    pairs = list(permutations(range(len(numbers)), 2))
    return form(
        [name for step in steps for name in step],
        [(i, j) for i, j in pairs if numbers[i] < numbers[j]],
        [(i, j) for i, j in pairs if numbers[i] == numbers[j]],
    )


def of_result(found):
    """An episode as results have it."""
    return form(found["events"], found["order"]) if "order" in found else stepwise(found["steps"])


@cache
def every_episode(kind, alphabet, max_size):
    """Each episode of a kind, with its steps if it has some."""
    sizes = range(1, max_size + 1)
    if kind in ("serial", "stepwise"):
        widths = sizes if kind == "stepwise" else [1]
        steps = [step for width in widths for step in combinations(alphabet, width)]
        series = (chain for size in sizes for chain in product(steps, repeat=size))
        return {stepwise(chain): chain for chain in series if sum(map(len, chain)) <= max_size}
    if kind == "parallel":
        return {form(types): None for n in sizes for types in combinations_with_replacement(alphabet, n)}
    found = {}
    for size in sizes:
        pairs = list(combinations(range(size), 2))
        subsets = (order for n in range(len(pairs) + 1) for order in combinations(pairs, n))
        for _, order, _ in {form("." * size, order) for order in subsets}:
            found |= {form(types, order): None for types in product(alphabet, repeat=size)}
    return found


def _assignments(types, targets):
    places = ([place for place, name in enumerate(targets) if name == wanted] for wanted in types)
    return (chosen for chosen in product(*places) if len(set(chosen)) == len(chosen))


@cache
def is_subepisode(small, large):
    return any(
        all((image[i], image[j]) in large[part] for part in (1, 2) for i, j in small[part])
        for image in _assignments(small[0], large[0])
    )


def periods(episode, sequence, width):
    """The first and last date of each occurrence."""
    types, order, together = episode
    found = set()
    for rows in _assignments(types, [name for _, name in sequence]):
        dates = [sequence[row][0] for row in rows]
        if all(dates[i] < dates[j] for i, j in order) and all(dates[i] == dates[j] for i, j in together):
            found.add((min(dates), max(dates)))
    return {(first, last) for first, last in found if last - first < width}


def window_starts(sequence, width, step=1, since=None, until=None):
    dates = [date for date, _ in sequence]
    start = min(dates) if since is None else since
    while start - step + width > (min(dates) if since is None else since):
        start -= step
    while start <= max(dates) if until is None else start < until:
        yield start
        start += step


def count(episode, sequence, frequency, width, **sliding):
    spans = periods(episode, sequence, width)
    if frequency == "windows":
        starts = window_starts(sequence, width, **sliding) if spans else ()
        return sum(any(s <= first and last < s + width for first, last in spans) for s in starts)
    if frequency == "minimal":
        return sum(sum(first <= a and b <= last for a, b in spans) == 1 for first, last in spans)
    if frequency == "head":
        return len({first for first, _ in spans})
    if frequency == "sequences":
        return int(bool(spans))
    chains = {}
    for first, last in sorted(spans):
        chains[first, last] = 1 + max((n for (_, end), n in chains.items() if end < first), default=0)
    return max(chains.values(), default=0)


def frequent(sequences, kind, frequency, width, min_count, max_size, in_all=False, **sliding):
    """The count of each frequent episode in each sequence."""

    @cache
    def counts(episode):
        return [count(episode, sequence, frequency, width, **sliding) for sequence in sequences]

    def enough(episode):
        return (min if in_all else sum)(counts(episode)) >= min_count

    alphabet = tuple(sorted({name for sequence in sequences for _, name in sequence}))
    return {
        episode: counts(episode)
        for episode, steps in every_episode(kind, alphabet, max_size).items()
        if enough(episode) and (frequency != "head" or all(enough(stepwise([step])) for step in steps))
    }


def maximal(episodes):
    return {a for a in episodes if not any(a != b and is_subepisode(a, b) for b in episodes)}


def rules(counts, min_confidence, in_all, all_rules):
    def holds(given, then):
        pairs = zip(counts[given], counts[then], strict=True)
        return all(
            b >= min_confidence * a for a, b in (pairs if in_all else [map(sum, zip(*pairs, strict=True))])
        )

    found = [(a, b) for a, b in permutations(counts, 2) if is_subepisode(a, b) and holds(a, b)]
    return {
        (a, b): sum(counts[b]) / sum(counts[a])
        for a, b in found
        if all_rules
        or not any((c, d) != (a, b) and is_subepisode(c, a) and is_subepisode(b, d) for c, d in found)
    }


def similar_windows(sequences, needed):
    """For each longest multiset, the first and last date of its earliest window in each sequence."""
    windows = {}
    for name, sequence in sequences.items():
        for first, last in combinations_with_replacement(sorted({date for date, _ in sequence}), 2):
            multiset = Counter(kind for date, kind in sequence if first <= date <= last)
            windows.setdefault(tuple(sorted(multiset.elements())), {}).setdefault(name, [first, last])
    shared = {multiset: found for multiset, found in windows.items() if len(found) >= needed}
    longest = max(map(len, shared), default=0)
    return {multiset: found for multiset, found in shared.items() if len(multiset) == longest}


def shared_lengths(sequences):
    """The lengths at which two of these lists of types have windows with one multiset."""
    holders = Counter(
        multiset
        for types in sequences
        for multiset in {tuple(sorted(types[i:j])) for j in range(len(types) + 1) for i in range(j)}
    )
    return {len(multiset) for multiset, count in holders.items() if count > 1}


def closed(counts):
    """The episodes that are maximal among those of their own count."""
    return {e: n for e, n in counts.items() if e in maximal({f for f in counts if counts[f] == n})}
