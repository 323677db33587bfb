"""What every command's result offers."""

import os
from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import IO, TYPE_CHECKING, Any, Generic, TypeVar, cast

from chronoc.api.saving import Inputs, spec_text
from chronoc.errors import OptionError, require_choice
from chronoc.files import FileName, replacing
from chronoc.views.pictures import formats as pictures

if TYPE_CHECKING:
    import pandas as pd
    import polars as pl
    from rich.console import RenderableType

    from chronoc.views.pictures.diagrams import Diagram

Entry = TypeVar("Entry")

BY_ENDING = {
    **pictures.BY_ENDING,
    ".txt": "table",
    ".json": "json",
    ".jsonl": "jsonl",
    ".ndjson": "jsonl",
    ".csv": "csv",
    ".parquet": "parquet",
    ".yaml": "yaml",
    ".yml": "yaml",
}


def format_by_ending(path: str | os.PathLike[str]) -> str:
    if (format := BY_ENDING.get(Path(path).suffix.lower())) is None:
        raise OptionError(f"cannot tell the format of {path}. End it in {', '.join(sorted(BY_ENDING))}.")
    if format in pictures.BY_ENDING.values():
        pictures.picture_format(None, path)  # Refuses a format that needs a missing extra.
    return format


class Result(ABC):
    """The base of all results. A subclass gives `to_dict`, `to_frame` and `__rich__`.

    One that may be large also gives `_document`, so that its JSON is streamed.
    """

    inputs = Inputs()
    """The files that it was made from, which `save` will not overwrite."""

    @abstractmethod
    def to_dict(self) -> dict[str, Any]:
        """What `--format json` prints."""

    @abstractmethod
    def to_frame(self) -> "pl.DataFrame":
        """What `--format csv`, `jsonl` and `parquet` write."""

    @abstractmethod
    def __rich__(self) -> "RenderableType":
        """What the command shows by default."""

    def to_pandas(self) -> "pd.DataFrame":
        """The rows of `to_frame`, as a pandas frame."""
        from chronoc.views.export import pandas_frame

        return pandas_frame(self.to_frame())

    def __len__(self) -> int:
        """The number of rows that `to_frame` gives."""
        return self.to_frame().height

    def _document(self) -> dict[str, Any]:
        """The JSON document, in which large parts may be `Items` or `Members` of `views.json_documents`."""
        return self.to_dict()

    def _diagrams(self, top: int | None) -> "Sequence[Diagram]":
        """The diagrams of the first `top` things in the result. By default there are none."""
        return []

    def write(self, format: str, sink: IO[bytes]) -> None:
        """Write the result to a binary file as `json`, `jsonl`, `csv` or `parquet`."""
        if format == "json":
            from chronoc.views.json_documents import write_json

            write_json(self._document(), sink)
            return
        from chronoc.views.export import write_frames

        write_frames([self.to_frame()], format, sink)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write what `-o` does: by the file's ending, the data, the table, the spec or a picture."""
        format = format_by_ending(path)
        self.inputs.refuse_overwriting(path)
        with replacing(path) as file:
            write_any(self, format, file, path)

    def __repr__(self) -> str:
        from chronoc.views.terminal import as_text

        return as_text(self.__rich__())

    def _repr_html_(self) -> str | None:
        """What a notebook displays: the command's own output, and a picture of its first few findings."""
        from chronoc.views.pictures.rendering import MOST_DISPLAYED, result_html

        return result_html(repr(self), self._diagrams(MOST_DISPLAYED))


class ByChronicle(Result, Generic[Entry]):
    """A result with an entry for each chronicle: `result[NAME]` gives one, and iterating gives the names."""

    @property
    @abstractmethod
    def _entries(self) -> Mapping[str, Entry]: ...

    def __getitem__(self, name: str) -> Entry:
        require_choice("the chronicle", name, self._entries)
        return self._entries[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self._entries)


def write_any(result: Result, format: str, sink: IO[bytes], path: FileName | None = None) -> None:
    """Write a result in any of the formats of `BY_ENDING`. `path` is the file that `sink` will replace."""
    if format == "table":
        sink.write(f"{result!r}\n".encode())
    elif format == "yaml":
        if (spec := getattr(result, "spec", None)) is None:
            raise OptionError("this result holds no chronicles to write as YAML. Use json, csv or parquet.")
        sink.write(spec_text(spec, path, result.inputs).encode())
    elif format in pictures.BY_ENDING.values():
        from chronoc.views.pictures.rendering import render

        sink.write(render(result._diagrams(None), cast(pictures.Format, format)))
    else:
        result.write(format, sink)
