"""What a stream reports at one step."""

import json
from collections import Counter
from collections.abc import Iterable
from functools import cached_property
from typing import IO, TYPE_CHECKING, Any

import polars as pl

from chronoc.api.result import Result
from chronoc.logs.plain import ExactFloat, with_durations
from chronoc.recognition.streaming.records import Batch, json_lines

if TYPE_CHECKING:
    from rich.console import RenderableType


class Watched(Result):
    """Records of the kinds `match`, `repeats`, `forecast` and `late`, by date within each batch."""

    def __init__(self, batches: Iterable[Batch]) -> None:
        self.batches = list(batches)

    def __len__(self) -> int:
        return self.counts.total()

    @cached_property
    def counts(self) -> Counter[str]:
        """The number of records of each kind, for which none has to be made."""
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
