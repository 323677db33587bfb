"""Good boxes, found quickly and without proof."""

from functools import partial
from math import ceil

import numpy as np

from chronoc.jit import Flags, Int64s, lean_kernel
from chronoc.solving.tightening.boxes import FAR, Table, boxes_of, hull, nearest, opposite, widened, width

_NOMINATORS = 16
_CENTRES = 2_000
_HEATS = ((8, 200), (40, 12), (250, 1))
"""The judges in each heat, and the centres that pass it."""
_POLISHES = 6


def cover_from(table: Table, box: Int64s, needed: int) -> Int64s:
    """A box near `box` that holds `needed` units, and within it if that does. So many must have rows."""
    excess, rows = nearest(table, box)
    present = excess == 0 if (excess == 0).sum() >= needed else excess < FAR
    if needed == table.units:
        missed = np.flatnonzero(excess)
        rows = nearest(table, widened(table, box, missed[np.argsort(-excess[missed], kind="stable")]))[1]
    return peeled(boxes_of(table.delays[rows[present]]), int(present.sum()) - needed)


def likely_centre(table: Table, units: Int64s, share: float) -> Int64s:
    """Of the occurrences of these units, one to which a `share` of them come near, as a box.

    Ever fewer candidates are put to ever more judges.
    """
    sizes = np.diff(table.starts)[units]
    # Nearly every unit has an occurrence in the best box, so those with the fewest point to it best.
    fewest = units[np.argsort(sizes, kind="stable")[:_NOMINATORS]]
    centres: list[Int64s] = list(
        boxes_of(Table.joined([table.of(unit) for unit in fewest]).delays[:_CENTRES])
    )
    for judges, passing in _HEATS:
        jury = Table.joined([table.of(unit) for unit in units[:: -(-len(units) // judges)]])
        if len(centres) > passing:
            centres = sorted(centres, key=partial(_remoteness, jury, share))[:passing]
    return centres[0]


def _remoteness(jury: Table, share: float, box: Int64s) -> float:
    return float(np.sort(nearest(jury, box)[0])[: ceil(share * jury.units)].sum(dtype=float))


def polished(table: Table, box: Int64s, needed: int) -> Int64s:
    """Let each unit choose again, nearer to the middle of the box, for as long as that helps."""
    for share in (2, 4):
        for _ in range(_POLISHES):
            other = cover_from(table, box - (box + opposite(box)) // share, needed)
            if width(other) >= width(box):
                break
            box = other
    return box


def peeled(boxes: Int64s, spare: int) -> Int64s:
    """A box around all but `spare` of these. Each step drops those that save the most width apiece."""
    if not spare:
        return hull(boxes)
    sides = np.ascontiguousarray(boxes.T)
    outermost = np.argpartition(-sides, spare, axis=1)[:, : spare + 1]
    ranks = np.argsort(-np.take_along_axis(sides, outermost, axis=1), axis=1, kind="stable")
    kept = np.ones(len(boxes), np.bool_)
    _peel(sides, np.take_along_axis(outermost, ranks, axis=1), spare, kept)
    return hull(boxes[kept])


@lean_kernel
def _peel(sides: Int64s, outermost: Int64s, spare: int, kept: Flags) -> None:
    while spare:
        best_rate, best_side, best_depth = 0.0, 0, 0
        for side in range(len(sides)):
            dropped, edge = 0, 0
            for depth in range(outermost.shape[1]):
                row = outermost[side, depth]
                if not kept[row]:
                    continue
                if not dropped:
                    edge = sides[side, row]
                elif (edge - sides[side, row]) / dropped > best_rate:
                    best_rate, best_side, best_depth = (edge - sides[side, row]) / dropped, side, depth
                dropped += 1
                if dropped > spare:
                    break
        if not best_depth:
            return
        for depth in range(best_depth):
            spare -= kept[outermost[best_side, depth]]
            kept[outermost[best_side, depth]] = False
