"""Kernels that screen, for some anchor rows, every type and every interval of delays against every class.

A *case* is a labelled sequence. Rows are sorted by group and date, and `case_of` ascends with the group.
"""

from typing import NamedTuple

import numpy as np

from chronoc.jit import Flags, Floats, Int32s, Int64s, inlined_step, kernel_step, lean_kernel
from chronoc.recognition.domains import Rows

FAR = 2**62
"""The delay that stands for no bound."""
BOUND_COST = 2.0
"""The evidence, in nats, that a bound fitted to the data must earn. No bound and a bound at 0 are free."""
LEAST_CASES = 2
PRESENT, ABSENT = 0, 1
_NEIGHBOURS = 24
"""The rows on each side of an anchor that are screened, so that long sequences take linear time."""
_SAMPLED_DELAYS = 256


class Rates(NamedTuple):
    """For each class, the evidence for each case in a set whose mean residual is `least + step * column`."""

    table: Floats
    least: Floats
    step: Floats


class Best(NamedTuple):
    """By type, `PRESENT` or `ABSENT`, and class: the best interval, and its evidence less its cost."""

    score: Floats
    low: Int64s
    high: Int64s


@inlined_step
def _rate(rates: Rates, label: int, mean: float) -> float:
    place = min(max((mean - rates.least[label]) / rates.step[label], 0.0), rates.table.shape[1] - 1.000001)
    column = int(place)
    below = rates.table[label, column]
    return float(below + (place - column) * (rates.table[label, column + 1] - below))


@inlined_step
def _evidence(rates: Rates, label: int, cases: int, size: float, total: float) -> float:
    if size < 0.5 or size > cases - 0.5:
        return 0.0
    rest = cases - size
    return size * _rate(rates, label, total / size) + rest * _rate(rates, label, -total / rest)


@lean_kernel
def fill_evidence(rates: Rates, label: int, cases: int, sizes: Floats, totals: Floats, out: Floats) -> None:
    """The evidence of sets of cases with these sizes and total residuals, negative if against the class."""
    for at in range(len(sizes)):
        out[at] = _evidence(rates, label, cases, sizes[at], totals[at]) * (1 if totals[at] > 0 else -1)


@inlined_step
def _first_from(rows: Rows, at: int, end: int, group: int, date: int) -> int:
    """The first of the rows from `at` that is not before `date` in `group`."""
    while at < end and (rows.groups[at] < group or (rows.groups[at] == group and rows.dates[at] < date)):
        at += 1
    return at


@lean_kernel
def fill_first_delays(anchors: Rows, targets: Rows, low: int, out: Int64s) -> None:
    """For each anchor, the least delay from `low` to a target other than itself, or `FAR`."""
    at, end = 0, len(targets.dates)
    for anchor in range(len(anchors.dates)):
        group, date = anchors.groups[anchor], anchors.dates[anchor]
        at = _first_from(targets, at, end, group, date + low)
        row = at + (at < end and targets.positions[at] == anchors.positions[anchor])
        out[anchor] = targets.dates[row] - date if row < end and targets.groups[row] == group else FAR


@kernel_step
def _sample_delays(anchors: Rows, rows: Rows, begin: int, end: int, case_of: Int32s, delays: Int64s) -> int:
    """List the delays from each anchor to its nearest rows, unless too few cases have any."""
    size, cases, last_case, at = 0, 0, -1, begin
    for anchor in range(len(anchors.dates)):
        group, date = anchors.groups[anchor], anchors.dates[anchor]
        at = _first_from(rows, at, end, group, date)
        for row in (at - 1, at + (at < end and rows.positions[at] == anchors.positions[anchor])):
            if begin <= row < end and rows.groups[row] == group:
                delays[size] = rows.dates[row] - date
                size += 1
                cases += case_of[group] != last_case
                last_case = case_of[group]
    return size if cases >= LEAST_CASES else 0


@kernel_step
def _cut(delays: Int64s, size: int, window: int, edges: Int64s) -> int:
    """Cut the delays into bins about equally full. Bin n is from `edges[n]` to before `edges[n + 1]`."""
    kept = min(size, _SAMPLED_DELAYS)
    for at in range(kept):
        delay, place = delays[at * size // kept], at
        while place and delays[place - 1] > delay:
            delays[place] = delays[place - 1]
            place -= 1
        delays[place] = delay
    edges[0], bins, quantiles = -window, 0, len(edges) - 5
    for quantile in range(quantiles + 1):
        wanted = delays[quantile * kept // quantiles] if quantile < quantiles else window + 1
        for edge in (min(wanted, 0), min(wanted, 1), min(wanted, window + 1)):
            if edge > edges[bins]:
                bins += 1
                edges[bins] = edge
    return bins


@inlined_step
def _bin_of(edges: Int64s, bins: int, delay: int) -> int:
    """-1 below the first bin, and `bins` above the last."""
    low, high = -1, bins
    while low < high:
        middle = (low + high + 1) // 2
        if edges[middle] <= delay:
            low = middle
        else:
            high = middle - 1
    return low


@inlined_step
def _add(cells: Floats, kind: int, first: int, last: int, residuals: Floats, case: int, sign: float) -> None:
    for label in range(residuals.shape[1]):
        cells[kind, first, last, label] += sign * residuals[case, label]


@kernel_step
def _tally_case(hits: Flags, clear: Int64s, bins: int, residuals: Floats, case: int, cells: Floats) -> None:
    """Count a case once in each interval that holds a hit, and once in each that lies in a clear stretch.

    Each hit or stretch adds the case, and what it shares with the one before takes it away again.
    """
    last_hit, last_clear = -1, -1
    for at in range(bins):
        if hits[at]:
            _add(cells, PRESENT, at, at, residuals, case, 1.0)
            if last_hit >= 0:
                _add(cells, PRESENT, last_hit, at, residuals, case, -1.0)
            last_hit = at
        if clear[at] > last_clear and clear[at] >= at:
            _add(cells, ABSENT, at, clear[at], residuals, case, 1.0)
            if last_clear >= at:
                _add(cells, ABSENT, at, last_clear, residuals, case, -1.0)
            last_clear = clear[at]
        hits[at], clear[at] = False, -1


class _Scratch(NamedTuple):
    """`clear[n]` is the last bin of the longest stretch from bin n in which some anchor has no row."""

    edges: Int64s
    hits: Flags
    clear: Int64s
    cells: Floats
    running: Floats
    along: Floats


class Scene(NamedTuple):
    """What all scans share. Type t has `rows[starts[t]:starts[t + 1]]`. `observed` is the log's period."""

    rows: Rows
    starts: Int64s
    case_of: Int32s
    observed: tuple[int, int]
    window: int
    bins: int


@kernel_step
def _tally(anchors: Rows, scene: Scene, type_: int, bins: int, residuals: Floats, scratch: _Scratch) -> None:
    rows, begin, end = scene.rows, scene.starts[type_], scene.starts[type_ + 1]
    edges, hits, clear = scratch.edges, scratch.hits, scratch.clear
    at, size = begin, len(anchors.dates)
    for anchor in range(size):
        group, date = anchors.groups[anchor], anchors.dates[anchor]
        at = _first_from(rows, at, end, group, date)
        clear_from = _bin_of(edges, bins, scene.observed[0] - date - 1) + 1
        last_seen = _bin_of(edges, bins, scene.observed[1] - date + 1) - 1
        first, hit = at, -2
        while first > max(begin, at - _NEIGHBOURS) and rows.groups[first - 1] == group:
            first -= 1
        for row in range(first, min(at + _NEIGHBOURS, end)):
            if rows.groups[row] != group:
                break
            delay = rows.dates[row] - date
            if rows.positions[row] == anchors.positions[anchor] or (
                0 <= hit < bins and delay < edges[hit + 1]
            ):
                continue
            hit = _bin_of(edges, bins, delay)
            if 0 <= hit < bins:
                hits[hit] = True
                if clear_from < hit and row > at - _NEIGHBOURS:
                    clear[clear_from] = max(clear[clear_from], min(hit - 1, last_seen))
                clear_from = max(clear_from, hit + 1)
        if clear_from < bins and (at + _NEIGHBOURS >= end or rows.groups[at + _NEIGHBOURS] != group):
            clear[clear_from] = max(clear[clear_from], last_seen)
        case = scene.case_of[group]
        if anchor + 1 == size or scene.case_of[anchors.groups[anchor + 1]] != case:
            _tally_case(hits, clear, bins, residuals, case, scratch.cells)


@kernel_step
def _choose(
    scratch: _Scratch, bins: int, kind: int, type_: int, cases: int, rates: Rates, best: Best
) -> None:
    """Sum the cells up into intervals, keep the best for each class, and leave the cells empty."""
    edges, cells, running, along = scratch.edges, scratch.cells, scratch.running, scratch.along
    labels = cells.shape[3] - 1
    for last in range(bins):
        for label in range(labels + 1):
            running[last, label] = 0.0
    for outer in range(bins):
        # An interval holds the hits inside it, and lies in the clear stretches around it.
        first = bins - 1 - outer if kind == PRESENT else outer
        first_cost = BOUND_COST * (first > 0 and not 0 <= edges[first] <= 1)
        for label in range(labels + 1):
            along[label] = 0.0
        size = -1.0
        for inner in range(bins - first):
            last = first + inner if kind == PRESENT else bins - 1 - inner
            for label in range(labels + 1):
                along[label] += cells[kind, first, last, label]
                running[last, label] += along[label]
                cells[kind, first, last, label] = 0.0
            last_cost = BOUND_COST * (last < bins - 1 and not 0 <= edges[last + 1] <= 1)
            # A neighbour with the same cases has been scored already, at no greater cost.
            repeated = (last_cost > 0 and size == running[last, labels]) or (
                first_cost > 0 and along[labels] == 0
            )
            size, cost = running[last, labels], first_cost + last_cost
            for label in range(0 if repeated or size < LEAST_CASES else labels):
                if running[last, label] > 0:
                    score = _evidence(rates, label, cases, size, running[last, label]) - cost
                    if score > best.score[type_, kind, label]:
                        best.score[type_, kind, label] = score
                        best.low[type_, kind, label] = edges[first]
                        best.high[type_, kind, label] = edges[last + 1] - 1


@lean_kernel
def _scan(
    anchors: Rows,
    scene: Scene,
    residuals: Floats,
    rates: Rates,
    delays: Int64s,
    scratch: _Scratch,
    best: Best,
) -> None:
    for type_ in range(len(scene.starts) - 1):
        begin, end = scene.starts[type_], scene.starts[type_ + 1]
        size = _sample_delays(anchors, scene.rows, begin, end, scene.case_of, delays)
        if size:
            bins = _cut(delays, size, scene.window, scratch.edges)
            _tally(anchors, scene, type_, bins, residuals, scratch)
            for kind in range(2):
                _choose(scratch, bins, kind, type_, len(residuals), rates, best)


def scan(anchors: Rows, scene: Scene, residuals: Floats, rates: Rates) -> Best:
    """The intervals from the anchors in which a row of each type, or none, speaks most for each class.

    `residuals` has a row for each case, and a column for each class that adds up to 0.
    """
    labels, bins = residuals.shape[1], scene.bins
    shape = (len(scene.starts) - 1, 2, labels)
    best = Best(np.zeros(shape), np.zeros(shape, np.int64), np.zeros(shape, np.int64))
    scratch = _Scratch(
        np.zeros(bins + 1, np.int64),
        np.zeros(bins, np.bool_),
        np.full(bins, -1, np.int64),
        np.zeros((2, bins, bins, labels + 1)),
        np.zeros((bins, labels + 1)),
        np.zeros(labels + 1),
    )
    counted = np.ascontiguousarray(np.column_stack([residuals, np.ones(len(residuals))]))
    _scan(anchors, scene, counted, rates, np.empty(2 * anchors.size, np.int64), scratch, best)
    return best
