"""`--format` and `-o`: where a result goes, and in which form."""

import os
import sys
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import IO, TYPE_CHECKING, Any

from chronoc.api.result import BY_ENDING, Result, format_by_ending, write_any
from chronoc.api.saving import Inputs
from chronoc.errors import OptionError
from chronoc.files import SPEC_ENDINGS, is_among, replacing
from chronoc.progress import notes
from chronoc.views.pictures import formats as pictures

if TYPE_CHECKING:
    from rich.console import RenderableType

_STDOUT = Path("/dev/stdout")


def format_of(format: str | None, output: Path | None) -> str:
    """The form in which `output`, or stdout, is to be written."""
    if output is None:
        chosen = format or "table"
    elif format is None or _is_spec_or_picture(BY_ENDING.get(output.suffix.lower())):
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
        except BrokenPipeError:  # The reader has closed the pipe. Keep the flush at exit from failing too.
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
    """Write a result. If `-o` names a spec or a picture, the file gets that, and stdout the figures."""
    chosen = format_of(format, output)
    if chosen == "table":
        display(result.__rich__(), output)
        return
    if output is not None and _is_spec_or_picture(chosen) and format != chosen:
        emit(result, format, None)
    with sink(output) as file:
        write_any(result, chosen, file, output)


def _is_spec_or_picture(format: str | None) -> bool:
    return format == "yaml" or format in pictures.BY_ENDING.values()


def check_paths(command: str, given: Mapping[str, Any]) -> None:
    """Refuse a spec in place of a log, and an output that cannot be written or would destroy an input."""
    logs = given.get("logs") or (["-"] if "logs" in given else [])
    if not given.get("input_format") and not given.get("pattern"):
        _refuse_specs(logs, takes_spec="spec" in given)
    inputs = Inputs.of(command, {**given, "logs": logs})
    outputs = [Path(given[key]) for key in ("output", "report") if given.get(key)]
    for output in outputs:
        if not output.parent.is_dir():
            raise OptionError(f"cannot write {output}: there is no folder {output.parent}. Make it first.")
        inputs.refuse_overwriting(output)
    if len({output.resolve() for output in outputs}) < len(outputs):
        raise OptionError(f"-o and --report both name {outputs[0]}. Give each a file of its own.")
    read = [name for names in inputs for name in names]
    if is_among(_STDOUT, read, read_in_folders=False) and _STDOUT.stat().st_size:
        raise OptionError("standard output is appended to one of the inputs. Send it to another file.")


def _refuse_specs(logs: list[str], takes_spec: bool) -> None:
    for log in logs:
        if Path(log).suffix.lower() in SPEC_ENDINGS:
            remedy = "Name one spec, or a folder of them, then the logs." if takes_spec else "Name only logs."
            raise OptionError(f"{log} is a spec, where a log is expected. {remedy}")
