"""Good boxes, found quickly and without proof."""

import numpy as np

from chronoc.jit import Flags, Int64s, lean_kernel
from chronoc.solving.tightening.boxes import FAR, Table, boxes_of, nearest, opposite, widened, width

_CENTRES = 64
_JUDGES = 200
_POLISHES = 6


def cover_from(table: Table, box: Int64s, needed: int) -> Int64s | None:
    """A box near `box` that holds `needed` units, if so many have occurrences."""
    excess, rows = nearest(table, box)
    present = excess < FAR
    if present.sum() < needed:
        return None
    if needed == table.units:
        missed = np.flatnonzero(excess)
        rows = nearest(table, widened(table, box, missed[np.argsort(-excess[missed], kind="stable")]))[1]
    return peeled(boxes_of(table.delays[rows[present]]), int(present.sum()) - needed)


def first_cover(table: Table, needed: int) -> Int64s:
    """A box grown from the occurrence to which other units come nearest, then shrunk and grown again."""
    sizes = np.diff(table.starts)
    # Every unit has an occurrence in the best box, so those with the fewest say most about where it is.
    rows = np.argsort(np.repeat(np.where(sizes > 1, sizes, 2), sizes), kind="stable")[:_CENTRES]
    judges = np.arange(table.units)[:: -(-table.units // _JUDGES)]
    jury = Table(np.concatenate([table.of(unit) for unit in judges]), np.append(0, np.cumsum(sizes[judges])))
    kept = -(-len(judges) * needed // table.units)
    centre = min(
        boxes_of(table.delays[rows]), key=lambda box: np.sort(nearest(jury, box)[0])[:kept].sum(dtype=float)
    )
    return polished(table, cover_from(table, centre, needed), needed)


def polished(table: Table, box: Int64s, needed: int) -> Int64s:
    """Let each unit choose again, nearer to the middle of the box, for as long as that helps."""
    for share in (2, 4):
        for _ in range(_POLISHES):
            other = cover_from(table, box - (box + opposite(box)) // share, needed)
            if other is None or width(other) >= width(box):
                break
            box = other
    return box


def peeled(boxes: Int64s, spare: int) -> Int64s:
    """A box around all but `spare` of these. Each step drops those that save the most width apiece."""
    if not spare:
        return boxes.max(axis=0)
    sides = np.ascontiguousarray(boxes.T)
    outermost = np.argpartition(-sides, spare, axis=1)[:, : spare + 1]
    ranks = np.argsort(-np.take_along_axis(sides, outermost, axis=1), axis=1, kind="stable")
    kept = np.ones(len(boxes), np.bool_)
    _peel(sides, np.take_along_axis(outermost, ranks, axis=1), spare, kept)
    return boxes[kept].max(axis=0)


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
