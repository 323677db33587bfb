"""`--format` and `-o`: where a result goes, and in which form."""

import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, TYPE_CHECKING, Annotated, Literal

from typer import Option

from chronoc.api.result import BY_ENDING, Result, format_by_ending, write_any
from chronoc.errors import OptionError
from chronoc.files import replacing
from chronoc.progress import notes
from chronoc.views.pictures import formats as pictures

if TYPE_CHECKING:
    from rich.console import RenderableType

FormatName = Literal["table", "json", "jsonl", "csv", "parquet", "yaml"]
Format = Annotated[
    FormatName | None,
    Option(
        "--format",
        "-f",
        help="Default: by the ending of -o, or a table. yaml gives a spec.",
    ),
]
Output = Annotated[Path | None, Option("--output", "-o", metavar="FILE", help="Write to this file.")]


def format_of(format: str | None, output: Path | None) -> str:
    """The form in which `output`, or stdout, is to be written."""
    if output is None:
        chosen = format or "table"
    elif format is None or _is_apart(BY_ENDING.get(output.suffix.lower())):
        chosen = format_by_ending(output)
    else:
        chosen = format
    if chosen == "parquet" and output is None and sys.stdout.isatty():
        raise OptionError("Parquet is not text. Add -o FILE.parquet.")
    return chosen


@contextmanager
def sink(output: Path | None) -> Iterator[IO[bytes]]:
    if output is None:
        try:
            sys.stdout.flush()
            # Under PYTHONUNBUFFERED, stdout's own buffer is raw, and may take only part of a write.
            with open(sys.stdout.fileno(), "wb", closefd=False) as file:
                yield file
        except BrokenPipeError:  # the reader has had enough, and the flush at exit must not complain
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return
    with replacing(output) as file:
        yield file
    notes.info(f"wrote {output}")


def display(renderable: "RenderableType", output: Path | None = None) -> None:
    from rich.console import Console

    from chronoc.views.terminal import as_text

    if output is None and sys.stdout.isatty():
        Console().print(renderable)
    else:
        with sink(output) as file:
            file.write(f"{as_text(renderable)}\n".encode())


def emit(result: Result, format: str | None, output: Path | None) -> None:
    """Write a result. If `-o` names a spec or a picture, the file gets that, and stdout the rest."""
    chosen = format_of(format, output)
    if chosen == "table":
        display(result.__rich__(), output)
        return
    if output is not None and _is_apart(chosen) and format != chosen:
        emit(result, format, None)
    with sink(output) as file:
        write_any(result, chosen, file, output)


def _is_apart(format: str | None) -> bool:
    """Whether this is a spec or a picture, which leaves the figures to be shown."""
    return format == "yaml" or format in pictures.BY_ENDING.values()
