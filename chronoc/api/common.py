"""`common`."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import accumulate
from math import ceil
from typing import TYPE_CHECKING, Any, Unpack, cast

import numpy as np
import polars as pl

from chronoc.api.choosing import quorum_share
from chronoc.api.keywords import checks_keywords
from chronoc.api.result import Result
from chronoc.errors import LimitError
from chronoc.logs.eventlog import EventLog
from chronoc.logs.reading import LogSource, as_log
from chronoc.mining.common.patterns import ALL_PAIRS, CommonPattern
from chronoc.mining.common.windows import OrderedEvents, longest_similar
from chronoc.model import Chronicle, Spec
from chronoc.options import CommonKeywords, log_options_in
from chronoc.progress import notes
from chronoc.specs.nodes import MAX_EVENTS
from chronoc.views.json_documents import Documents, Items, as_python
from chronoc.views.pictures.formats import DRAWN_BY_DEFAULT

if TYPE_CHECKING:
    from rich.console import RenderableType

    from chronoc.solving.tightening.tightened import Tightened
    from chronoc.views.pictures.diagrams import Diagram

_BATCH = 100_000


@dataclass(frozen=True, eq=False, repr=False)
class CommonResult(Result):
    """The longest windows that enough sequences share, whatever the order of their events.

    Attributes
    ----------
    patterns : sequence of CommonPattern
        One for each multiset of event types of the greatest length.
    sequences : int
        The number of sequences in the log.
    needed : int
        How many of them had to share a window.
    spec : Spec
        A chronicle for each pattern.
    """

    log: EventLog
    patterns: Sequence[CommonPattern]
    sequences: int
    needed: int
    tightened: Sequence["Tightened"] = ()

    @property
    def length(self) -> int:
        """The number of events in each window, or 0 if the sequences have nothing in common."""
        return self.patterns[0].similar.length if self.patterns else 0

    def chronicles(self) -> list[Chronicle]:
        if self.length > MAX_EVENTS:
            raise LimitError(
                f"the windows hold {self.length:,} events, and a chronicle at most {MAX_EVENTS}."
                " Write json, or narrow the log with --since and --until."
            )
        numbered = enumerate(self.patterns, 1)
        return [one.chronicle(f"common_{n}" if self.patterns[1:] else "common") for n, one in numbered]

    @cached_property
    def spec(self) -> Spec:
        """For each pattern, the chronicle that is recognised in all its windows."""
        chronicles = [one.chronicle for one in self.tightened] or self.chronicles()
        return Spec({chronicle.name: chronicle for chronicle in chronicles}, self.log.options)

    def to_dict(self) -> dict[str, Any]:
        return cast(dict[str, Any], as_python(self._document()))

    def _document(self) -> dict[str, Any]:
        results = Documents(self._described(len(self.patterns)))
        return {"length": self.length, "sequences": self.sequences, "needed": self.needed, "results": results}

    def _outline(self, number: int) -> dict[str, Any]:
        pattern, clock = self.patterns[number], self.log.clock
        periods = zip(*(clock.plain_date_list(dates) for dates in pattern.periods), strict=True)
        return {
            "types": pattern.types,
            "windows": dict(zip(pattern.sequences, map(list, periods), strict=True)),
        }

    def _described(self, results: int) -> Iterator[dict[str, Any]]:
        """The documents of the first `results` patterns."""
        patterns, clock = self.patterns[:results], self.log.clock
        edges = self._as_items([pattern.edges for pattern in patterns])
        bounds = self._as_items([pattern.bounds for pattern in patterns], min_open=False, max_open=False)
        for number, pattern in enumerate(patterns):
            layers = pattern.layers
            described = self._outline(number) | {
                "layers": Items([layers.slice(at, _BATCH) for at in range(0, len(layers), _BATCH)]),
                "edges": next(edges),
                "bounds": next(bounds),
            }
            if self.tightened:
                from chronoc.mining.finishing import tightening_figures

                described |= tightening_figures(self.tightened[number], clock)
            yield described

    def _as_items(self, frames: Sequence[pl.DataFrame], **constants: bool) -> Iterator[Items]:
        """Each frame's rows for JSON. The delays of all frames are spelled in one call, which is faster."""
        whole = pl.concat(frames)
        delays = {name: self.log.clock.plain_delays(whole[name]) for name in ("min", "max")}
        whole = whole.with_columns(**delays, **constants)
        for frame, end in zip(frames, accumulate(map(len, frames)), strict=True):
            yield Items(whole.slice(end - len(frame), len(frame)).iter_slices(_BATCH))

    def to_frame(self) -> pl.DataFrame:
        """A row for each window. Results are numbered from 0."""
        periods = np.hstack([np.zeros((2, 0), np.int64), *(pattern.periods for pattern in self.patterns)])
        sizes = [len(pattern.similar.starts) for pattern in self.patterns]
        return pl.DataFrame(
            {
                "result": np.repeat(np.arange(len(sizes)), sizes),
                "sequence": pl.Series(
                    [name for one in self.patterns for name in one.sequences], dtype=pl.String
                ),
                "first": self.log.clock.dates(periods[0]),
                "last": self.log.clock.dates(periods[1]),
                "length": np.full(sum(sizes), self.length),
            }
        )

    def _diagrams(self, top: int | None) -> "Sequence[Diagram]":
        from chronoc.views.pictures.graphs import layered_graphs

        return layered_graphs(self.patterns, top or DRAWN_BY_DEFAULT)

    def __rich__(self) -> "RenderableType":
        from chronoc.views import episodes

        size = min(len(self.patterns), episodes.MOST_RESULTS)
        shown = self._described(size) if self.length <= MAX_EVENTS else map(self._outline, range(size))
        return episodes.summary(list(map(as_python, shown)), len(self.patterns), self.sequences, self.needed)


@checks_keywords
def common(log: LogSource, **options: Unpack[CommonKeywords]) -> CommonResult:
    """Find the longest stretch of events that all sequences share, whatever their order in it.

    No window splits the events of a date. Each result has the layered graph of Álvarez et al., and a
    chronicle that is recognised in all its windows. At worst, time grows with the square of the length of
    the shortest sequences.

    Parameters
    ----------
    log : path, frame, list of rows or EventLog
        The events. A path may be a folder or a glob, and several may be given as a list.

    Returns
    -------
    CommonResult
        The patterns, and their windows in each sequence.

    Raises
    ------
    LogError, OptionError
        If the log cannot be read, or an option is not valid.

    Examples
    --------
    >>> log = [{"sequence": s, "time": t, "event": e} for s in ("XABY", "ZBAZ") for t, e in enumerate(s)]
    >>> [(result["types"], result["windows"]) for result in common(log).to_dict()["results"]]
    [({'A': 1, 'B': 1}, {'XABY': [1, 2], 'ZBAZ': [1, 2]})]
    """
    quorum = quorum_share(options["quorum"])
    read = as_log(log, attributes=(), **log_options_in(options))
    events = OrderedEvents.of(read)
    sequences = int(np.count_nonzero(np.bincount(events.sequences)))
    needed = ceil(quorum * sequences)
    if needed == 1:
        cause = (
            "the log is one sequence: name its column with --sequence" if sequences == 1 else "raise --quorum"
        )
        notes.warning(f"one sequence is enough, so the answer is a whole sequence ({cause})")
    patterns = [CommonPattern(read, events, similar) for similar in longest_similar(events, needed)]
    result = CommonResult(read, patterns, sequences, needed)
    if result.length > ALL_PAIRS:
        notes.warning(f"past {ALL_PAIRS:,} events, the bounds tie each event to the next one only")
    if not options["tighten"]:
        return result
    from chronoc.mining.finishing import tighten_all

    remedy = "Leave it out: the chronicles already have the bounds of their windows."
    return replace(result, tightened=tighten_all(result.chronicles(), read, remedy))
