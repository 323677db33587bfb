"""Episodes of a catalogue as Polars columns, and as objects."""

from collections.abc import Iterator

import numpy as np
import polars as pl

from chronoc.jit import Int32s, Int64s
from chronoc.mining.episodes import orders
from chronoc.mining.episodes.catalogue import Catalogue
from chronoc.mining.episodes.shapes import Kind, Shapes
from chronoc.mining.runs import run_numbers
from chronoc.model.episode import Episode


def frame_of(catalogue: Catalogue, numbers: Int64s, names: pl.Series, total: int) -> pl.DataFrame:
    """A row for each of `numbers`. `names` are those of the types, and a frequency is a share of `total`."""
    parts = [_columns(Shapes.plain(np.zeros((0, 1), np.int32), catalogue.kind), catalogue.kind, names)]
    sizes = catalogue.sizes[numbers]
    for size in np.unique(sizes).tolist():
        rows = numbers[sizes == size] - catalogue.numbers[size].start
        parts.append(_columns(catalogue.by_size[size][rows], catalogue.kind, names))
    counts = catalogue.counts[numbers]
    places = np.argsort(np.argsort(sizes, kind="stable"))
    return pl.concat(parts)[places].with_columns(count=counts, frequency=counts / float(total or 1))


def episodes_in(frame: pl.DataFrame) -> Iterator[Episode]:
    """The rows of such a frame."""
    if "order" in frame.columns:
        return (Episode(*row) for row in frame.select("events", "order").iter_rows())
    return (Episode.stepwise(*steps) for (steps,) in frame.select("steps").iter_rows())


def _columns(shapes: Shapes, kind: Kind, names: pl.Series) -> pl.DataFrame:
    types, pairs = _in_order(shapes) if kind == "partial" else (shapes.types, np.zeros((0, 3), np.int64))
    events = names.gather(types.ravel())
    columns = {"events": _lists(events, np.full(len(shapes), shapes.size))}
    if kind == "serial":
        chain = np.column_stack([np.arange(shapes.size - 1), np.arange(1, shapes.size)])
        columns["order"] = _pair_lists(chain, np.array([len(chain)])).new_from_index(0, len(shapes))
    elif kind != "stepwise":
        columns["order"] = _pair_lists(pairs[:, 1:], np.bincount(pairs[:, 0], minlength=len(shapes)))
    if kind in ("serial", "stepwise"):
        begins = ~shapes.links
        steps = _lists(events, np.diff(np.flatnonzero(begins), append=begins.size))
        columns["steps"] = _lists(steps, begins.sum(axis=1))
    return pl.DataFrame(columns)


def _in_order(shapes: Shapes) -> tuple[Int32s, Int64s]:
    """The types with earlier events first, and each (episode, i, j) of the transitive reductions."""
    events = np.argsort(np.bitwise_count(shapes.links), axis=1, kind="stable")
    rows = np.arange(len(shapes))[:, None]
    covers = orders.reduction(shapes.links)[rows[:, :, None], events[:, :, None], events[:, None, :]]
    return shapes.types[rows, events], np.argwhere(covers)


def _pair_lists(pairs: Int64s, lengths: Int64s) -> pl.Series:
    return _lists(_lists(pl.Series(pairs.ravel()), np.full(len(pairs), 2)), lengths)


def _lists(items: pl.Series, lengths: Int64s) -> pl.Series:
    """`items` cut into lists of these lengths."""
    if len(items) and lengths.min() == lengths.max() and not items.dtype.is_nested():
        return items.reshape((len(lengths), int(lengths[0]))).arr.to_list()
    owners = pl.Series(run_numbers(lengths)).set_sorted()
    filled = pl.DataFrame({"owner": owners, "item": items}).group_by("owner", maintain_order=True).agg("item")
    lists = pl.concat([pl.Series([[]], dtype=pl.List(items.dtype)), filled["item"]])
    return lists.gather(np.cumsum(lengths > 0) * (lengths > 0))
