"""What every command's result offers."""

import json
from abc import ABC, abstractmethod
from typing import IO, TYPE_CHECKING, Any

if TYPE_CHECKING:
    import polars as pl
    from rich.console import RenderableType


class Result(ABC):
    @abstractmethod
    def to_dict(self) -> dict[str, Any]:
        """What `--format json` prints."""

    @abstractmethod
    def to_frame(self) -> "pl.DataFrame":
        """What `--format csv`, `jsonl` and `parquet` write."""

    @abstractmethod
    def __rich__(self) -> "RenderableType":
        """What the command shows by default."""

    def write(self, format: str, sink: IO[bytes]) -> None:
        """Write the result to a binary file as `json`, `jsonl`, `csv` or `parquet`."""
        if format == "json":
            sink.write(json.dumps(self.to_dict()).encode() + b"\n")
            return
        from chronoc.views.export import write_frames

        write_frames([self.to_frame()], format, sink)

    def __repr__(self) -> str:
        from chronoc.views.terminal import as_text

        return as_text(self.__rich__())

    def _repr_html_(self) -> str | None:
        """What a notebook displays: the command's own output, and a picture of its first few findings."""
        from chronoc.api.result_pictures import parts_of
        from chronoc.views.pictures.notebook import MOST_DISPLAYED, result_html

        return result_html(repr(self), parts_of(self, MOST_DISPLAYED))
