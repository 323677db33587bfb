"""Kernels that find the interval of delays, from anchor rows to each type, that best predicts each class.

Delays are binned, and every run of bins is scored twice: for the cases that have a row in it, and for the
cases that have none. Rows are sorted by group and date, and `case_of` ascends with the group.
"""

from typing import NamedTuple

import numpy as np

from chronoc.arrays import first_in_group
from chronoc.jit import Flags, Floats, Int32s, Int64s, inlined_step, kernel_step, lean_kernel
from chronoc.recognition.domains import Rows

UNBOUNDED = 2**62
"""The delay that stands for no bound."""
BOUND_COST = 2.0
"""The penalty, in nats, for a bound fitted to the data. A missing bound and a bound at 0 cost nothing."""
LEAST_CASES = 2
PRESENT, ABSENT = 0, 1
_NEIGHBOURS = 24
"""Only this many rows on each side of an anchor are scanned, so that long sequences take linear time."""
_SAMPLED_DELAYS = 256


class RateTable(NamedTuple):
    """`table[class, column]` is the evidence per case of a set with mean residual `least + step * column`."""

    table: Floats
    least: Floats
    step: Floats


class BestIntervals(NamedTuple):
    """The best interval and its evidence less its cost, as `[type, PRESENT or ABSENT, class]`."""

    score: Floats
    low: Int64s
    high: Int64s


@inlined_step
def _rate(rates: RateTable, label: int, mean: float) -> float:
    place = min(max((mean - rates.least[label]) / rates.step[label], 0.0), rates.table.shape[1] - 1.000001)
    column = int(place)
    below = rates.table[label, column]
    return float(below + (place - column) * (rates.table[label, column + 1] - below))


@inlined_step
def _evidence(rates: RateTable, label: int, cases: int, size: float, total: float) -> float:
    if size < 0.5 or size > cases - 0.5:
        return 0.0
    rest = cases - size
    return size * _rate(rates, label, total / size) + rest * _rate(rates, label, -total / rest)


@lean_kernel
def fill_evidence(
    rates: RateTable, label: int, cases: int, sizes: Floats, totals: Floats, out: Floats
) -> None:
    """The evidence of sets of cases with these sizes and total residuals, negative if against the class."""
    for at in range(len(sizes)):
        out[at] = _evidence(rates, label, cases, sizes[at], totals[at]) * (1 if totals[at] > 0 else -1)


@lean_kernel
def fill_first_delays(anchors: Rows, targets: Rows, low: int, out: Int64s) -> None:
    """For each anchor, the shortest delay of at least `low` to another target row, or `UNBOUNDED`."""
    at, end = 0, len(targets.dates)
    for anchor in range(len(anchors.dates)):
        group, date = anchors.groups[anchor], anchors.dates[anchor]
        at = first_in_group(targets.groups, targets.dates, at, end, group, date + low)
        row = at + (at < end and targets.positions[at] == anchors.positions[anchor])
        out[anchor] = targets.dates[row] - date if row < end and targets.groups[row] == group else UNBOUNDED


@kernel_step
def _sample_delays(anchors: Rows, rows: Rows, begin: int, end: int, case_of: Int32s, delays: Int64s) -> int:
    """List the delays from anchors to their nearest rows. Return their number, or 0 if too few cases."""
    size, cases, last_case, at = 0, 0, -1, begin
    for anchor in range(len(anchors.dates)):
        group, date = anchors.groups[anchor], anchors.dates[anchor]
        at = first_in_group(rows.groups, rows.dates, at, end, group, date)
        for row in (at - 1, at + (at < end and rows.positions[at] == anchors.positions[anchor])):
            if begin <= row < end and rows.groups[row] == group:
                delays[size] = rows.dates[row] - date
                size += 1
                cases += case_of[group] != last_case
                last_case = case_of[group]
    return size if cases >= LEAST_CASES else 0


@kernel_step
def _cut_into_bins(delays: Int64s, size: int, window: int, edges: Int64s) -> int:
    """Cut the delays into quantile bins, and return the number of bins.

    Bin n is from `edges[n]` to just before `edges[n + 1]`. A delay of 0 has a bin of its own.
    """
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
    """The bin that holds a delay: -1 if it is below the first, and `bins` if above the last."""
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
def _add_case(
    hits: Flags, empty_until: Int64s, bins: int, residuals: Floats, case: int, cells: Floats
) -> None:
    """Count a case once in each interval that holds a hit, and once in each that lies within an empty run.

    `cells` is a difference array. Each hit or run adds the case, and its overlap with the previous one
    subtracts it again (inclusion-exclusion). `hits` and `empty_until` are reset for the next case.
    """
    last_hit, last_empty = -1, -1
    for at in range(bins):
        if hits[at]:
            _add(cells, PRESENT, at, at, residuals, case, 1.0)
            if last_hit >= 0:
                _add(cells, PRESENT, last_hit, at, residuals, case, -1.0)
            last_hit = at
        if empty_until[at] > last_empty and empty_until[at] >= at:
            _add(cells, ABSENT, at, empty_until[at], residuals, case, 1.0)
            if last_empty >= at:
                _add(cells, ABSENT, at, last_empty, residuals, case, -1.0)
            last_empty = empty_until[at]
        hits[at], empty_until[at] = False, -1


class _ScanBuffers(NamedTuple):
    """Working arrays, allocated once for each scan.

    For the current case, `hits[n]` says whether bin n has a row, and `empty_until[n]` is the last bin of the
    longest run from bin n in which some anchor has no row. `cells[kind, first, last, class]` holds
    differences of residuals, and `running` and `along` are its partial sums.
    """

    edges: Int64s
    hits: Flags
    empty_until: Int64s
    cells: Floats
    running: Floats
    along: Floats


class ScanInput(NamedTuple):
    """The rows that every scan reads. Type t has `rows[starts[t]:starts[t + 1]]`.

    `case_of` maps groups to cases, `observed` is the log's period, and `window` the longest delay.
    """

    rows: Rows
    starts: Int64s
    case_of: Int32s
    observed: tuple[int, int]
    window: int
    bins: int


@kernel_step
def _fill_cells(
    anchors: Rows, scan_input: ScanInput, type_: int, bins: int, residuals: Floats, buffers: _ScanBuffers
) -> None:
    """Fill `buffers.cells` from the delays between the anchors and the rows of one type."""
    rows, begin, end = scan_input.rows, scan_input.starts[type_], scan_input.starts[type_ + 1]
    edges, hits, empty_until = buffers.edges, buffers.hits, buffers.empty_until
    at, size = begin, len(anchors.dates)
    for anchor in range(size):
        group, date = anchors.groups[anchor], anchors.dates[anchor]
        at = first_in_group(rows.groups, rows.dates, at, end, group, date)
        empty_from = _bin_of(edges, bins, scan_input.observed[0] - date - 1) + 1
        last_seen = _bin_of(edges, bins, scan_input.observed[1] - date + 1) - 1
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
                if empty_from < hit and row > at - _NEIGHBOURS:
                    empty_until[empty_from] = max(empty_until[empty_from], min(hit - 1, last_seen))
                empty_from = max(empty_from, hit + 1)
        if empty_from < bins and (at + _NEIGHBOURS >= end or rows.groups[at + _NEIGHBOURS] != group):
            empty_until[empty_from] = max(empty_until[empty_from], last_seen)
        case = scan_input.case_of[group]
        if anchor + 1 == size or scan_input.case_of[anchors.groups[anchor + 1]] != case:
            _add_case(hits, empty_until, bins, residuals, case, buffers.cells)


@kernel_step
def _keep_best(
    buffers: _ScanBuffers, bins: int, kind: int, type_: int, cases: int, rates: RateTable, best: BestIntervals
) -> None:
    """Sum the cells into a total for each interval, keep the best for each class, and reset the cells."""
    edges, cells, running, along = buffers.edges, buffers.cells, buffers.running, buffers.along
    labels = cells.shape[3] - 1
    for last in range(bins):
        for label in range(labels + 1):
            running[last, label] = 0.0
    for outer in range(bins):
        # A presence sums the cells inside the interval, and an absence the cells that contain it.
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
    scan_input: ScanInput,
    residuals: Floats,
    rates: RateTable,
    delays: Int64s,
    buffers: _ScanBuffers,
    best: BestIntervals,
) -> None:
    for type_ in range(len(scan_input.starts) - 1):
        begin, end = scan_input.starts[type_], scan_input.starts[type_ + 1]
        size = _sample_delays(anchors, scan_input.rows, begin, end, scan_input.case_of, delays)
        if size:
            bins = _cut_into_bins(delays, size, scan_input.window, buffers.edges)
            _fill_cells(anchors, scan_input, type_, bins, residuals, buffers)
            for kind in range(2):
                _keep_best(buffers, bins, kind, type_, len(residuals), rates, best)


def scan(anchors: Rows, scan_input: ScanInput, residuals: Floats, rates: RateTable) -> BestIntervals:
    """For each type and class, the interval from the anchors where a row, or none, has most evidence.

    `residuals` has a row for each case, and a column for each class. Each column sums to 0.
    """
    labels, bins = residuals.shape[1], scan_input.bins
    shape = (len(scan_input.starts) - 1, 2, labels)
    best = BestIntervals(np.zeros(shape), np.zeros(shape, np.int64), np.zeros(shape, np.int64))
    buffers = _ScanBuffers(
        np.zeros(bins + 1, np.int64),
        np.zeros(bins, np.bool_),
        np.full(bins, -1, np.int64),
        np.zeros((2, bins, bins, labels + 1)),
        np.zeros((bins, labels + 1)),
        np.zeros(labels + 1),
    )
    # A last column of ones counts the cases in each interval.
    with_ones = np.ascontiguousarray(np.column_stack([residuals, np.ones(len(residuals))]))
    _scan(anchors, scan_input, with_ones, rates, np.empty(2 * anchors.size, np.int64), buffers, best)
    return best
