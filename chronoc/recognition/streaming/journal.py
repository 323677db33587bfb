"""The output of a stream, which takes each line once although a restart may make it again."""

import os
from pathlib import Path
from typing import IO, Any

import polars as pl

from chronoc.errors import OptionError
from chronoc.progress import notes


class Journal:
    """Appends lines to a file, or to `sink`. `ahead` are those written since the state that was restored."""

    def __init__(self, output: Path | IO[bytes] | None, state: dict[str, Any] | None) -> None:
        self._path = output if isinstance(output, Path) else None
        self._ahead: set[str] = set(state["ahead"]) if state else set()
        try:
            self._sink = output.open("ab") if isinstance(output, Path) else output
        except OSError as error:
            raise OptionError(f"cannot write {output}: {error.strerror}. Choose another place.") from None
        self._is_file = self._path is not None and self._path.is_file()
        if self._path and self._is_file and state and state["size"] is not None:
            self._recover(self._path, state["size"])
        elif self._path and self._is_file and self._path.stat().st_size:
            notes.warning(f"{self._path} has lines already. They stay, and these are added after them.")

    def _recover(self, path: Path, size: int) -> None:
        """Learn the lines that came after the checkpoint, and drop one that was cut short."""
        assert self._sink is not None
        with path.open("rb") as file:
            file.seek(size if size <= path.stat().st_size else 0)
            text = file.read()
            whole, _, torn = text.rpartition(b"\n")
            if torn:
                self._sink.truncate(file.tell() - len(torn))
        self._ahead.update(_spelled_alike(pl.Series(whole.decode(errors="replace").split("\n"))))
        self._ahead.discard("")

    def write(self, lines: pl.Series, provisional: bool = False) -> None:
        """Lines are `provisional` if a run that goes on from the next state will make them again."""
        if self._ahead or provisional:
            spellings = _spelled_alike(lines)
            repeated = spellings.is_in(list(self._ahead))
            lines = lines.filter(~repeated)
            if provisional:
                self._ahead.update(spellings)
            else:
                self._ahead.difference_update(spellings.filter(repeated))
        if self._sink is not None and len(lines):
            self._sink.write(lines.str.join("\n").cast(pl.Binary).item() + b"\n")
            self._sink.flush()

    def state(self) -> dict[str, Any]:
        size = None
        if self._sink is not None and self._is_file:
            os.fsync(self._sink.fileno())
            size = os.fstat(self._sink.fileno()).st_size
        return {"size": size, "ahead": sorted(self._ahead)}

    def close(self) -> None:
        if self._path is not None and self._sink is not None:
            self._sink.close()


def _spelled_alike(lines: pl.Series) -> pl.Series:
    """A date of 5 is written 5.0 if another in its batch has decimals, and batches need not recur."""
    return lines.str.replace_all(r'(":-?[0-9]+)\.0([,}])', "$1$2")
