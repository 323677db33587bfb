"""What every command's result offers."""

from abc import ABC, abstractmethod
from typing import TYPE_CHECKING, Any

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

    def __repr__(self) -> str:
        from chronoc.views.terminal import as_text

        return as_text(self.__rich__())
