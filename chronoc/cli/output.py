"""`--format` and `-o`: where a result goes, and in which form."""

import os
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import wraps
from pathlib import Path
from typing import IO, TYPE_CHECKING, Annotated, Any, Literal

from typer import Option

from chronoc.errors import OptionError
from chronoc.files import replacing
from chronoc.progress import notes
from chronoc.views.pictures import formats as pictures

if TYPE_CHECKING:
    from rich.console import RenderableType

    from chronoc.api.result import Result

FormatName = Literal["table", "json", "jsonl", "csv", "parquet", "yaml"]
Format = Annotated[
    FormatName | None,
    Option("--format", "-f", help="The form of the output. Default: by the ending of -o, or a table."),
]
Output = Annotated[Path | None, Option("--output", "-o", metavar="FILE", help="Write to this file.")]

_BY_ENDING = {
    ".txt": "table",
    ".json": "json",
    ".jsonl": "jsonl",
    ".ndjson": "jsonl",
    ".csv": "csv",
    ".parquet": "parquet",
    ".yaml": "yaml",
    ".yml": "yaml",
}


def sparing_logs(command: Callable[..., None]) -> Callable[..., None]:
    """Have a command refuse, before any work, an `-o` that is one of its logs or has no folder to be in."""

    @wraps(command)
    def checked(**given: Any) -> None:
        if output := given.get("output"):
            if not output.parent.is_dir():
                raise OptionError(
                    f"cannot write {output}: there is no folder {output.parent}. Make it first."
                )
            logs = [Path(log) for log in given.get("logs") or [given.get("log")] if log]
            if output.is_file() and any(log.is_file() and output.samefile(log) for log in logs):
                raise OptionError(f"-o {output} would overwrite the log itself. Name another file.")
        command(**given)

    return checked


def format_of(format: str | None, output: Path | None) -> str:
    """The form in which `output`, or stdout, is to be written."""
    if output and output.suffix.lower() in pictures.BY_ENDING.keys() - _BY_ENDING:
        return pictures.picture_format(None, output)
    named = _BY_ENDING.get(output.suffix.lower()) if output else "table"
    chosen = "yaml" if named == "yaml" else format or named
    if chosen is None:
        endings = ", ".join([*_BY_ENDING, ".svg", ".png", ".dot", ".mmd"])
        raise OptionError(f"cannot tell the format of {output}. End it in {endings}.")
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
    with replacing(output) as draft, draft.open("wb") as file:
        yield file
    notes.info(f"wrote {output}")


def display(renderable: "RenderableType", output: Path | None = None) -> None:
    from rich.console import Console

    from chronoc.views.terminal import as_text

    if output is None and sys.stdout.isatty():
        Console().print(renderable)
    else:
        _write_text(as_text(renderable) + "\n", output)


def emit(result: "Result", format: str | None, output: Path | None) -> None:
    """Write a result. If `-o` names a spec or a picture, the file gets that, and stdout the rest."""
    chosen = format_of(format, output)
    if chosen == "yaml":
        from chronoc.specs.writing import dump

        spec = getattr(result, "spec", None)
        if spec is None:
            raise OptionError("this result holds no chronicles to write as YAML. Use json, csv or parquet.")
        _write_text(dump(spec), output)
        if output is not None and format != "yaml":
            emit(result, format, None)
    elif chosen in pictures.BY_ENDING.values():
        from chronoc.api.showing import show

        emit(result, None if format == chosen else format, None)
        with sink(output) as file:
            show(result).write(chosen, file)
    elif chosen == "table":
        display(result.__rich__(), output)
    else:
        with sink(output) as file:
            result.write(chosen, file)


def _write_text(text: str, output: Path | None) -> None:
    with sink(output) as file:
        file.write(text.encode())
