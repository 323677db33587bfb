"""What `watch` reports at each step."""

import json
from collections import Counter
from collections.abc import Iterable
from functools import cached_property
from typing import IO, TYPE_CHECKING, Any

import polars as pl

from chronoc.api.result import Result
from chronoc.logs.plain_values import ExactFloat, with_durations
from chronoc.streaming.records import Batch, json_lines, plain_records

if TYPE_CHECKING:
    from rich.console import RenderableType


class WatchResult(Result):
    """The records of one step of a stream: such as `match` and `violation`, by date in each batch.

    Attributes
    ----------
    records : list of dict
        The records.
    lines : polars.Series
        The same, as lines of JSON.
    counts : Counter
        The number of records of each kind.
    """

    def __init__(self, batches: Iterable[Batch]) -> None:
        self.batches = list(batches)

    def __len__(self) -> int:
        return sum([records.size for groups in self.batches for records in groups])

    @cached_property
    def counts(self) -> Counter[str]:
        """The number of records of each kind. Counting does not build the records."""
        counts: Counter[str] = Counter()
        for records in (records for groups in self.batches for records in groups):
            counts[records.kind] += records.size
        return counts

    @cached_property
    def lines(self) -> pl.Series:
        """The records as lines of JSON."""
        return pl.concat(map(json_lines, self.batches or [[]]))

    @cached_property
    def records(self) -> list[dict[str, Any]]:
        if not self:
            return []
        if (records := plain_records(self.batches)) is not None:
            return records
        return list(json.loads(f"[{self.lines.str.join(',').item()}]", parse_float=ExactFloat))

    def to_dict(self) -> dict[str, Any]:
        return {"records": self.records}

    def to_frame(self) -> pl.DataFrame:
        if not self:
            return pl.DataFrame(schema=dict.fromkeys(["kind", "chronicle", "sequence", "events"], pl.String))
        frame = self.lines.str.json_decode(infer_schema_length=None).struct.unnest()
        pairs = frame["delays"].struct.fields if "delays" in frame.columns else []
        return with_durations(frame, {"behind", *pairs}, "ns")

    def write(self, format: str, sink: IO[bytes]) -> None:
        if format != "jsonl":
            super().write(format, sink)
        elif self:  # A frame would round dates of many digits.
            sink.write(self.lines.str.join("\n").item().encode() + b"\n")

    def __rich__(self) -> "RenderableType":
        from chronoc.views.watching import listing

        return listing(self.lines)
