"""Slips in a command's paths that would cost work or data, refused before it starts."""

from collections.abc import Callable
from functools import wraps
from glob import glob
from pathlib import Path
from typing import Any

from chronoc.cli.output import Format, format_of
from chronoc.errors import OptionError

_SPECS = (".yaml", ".yml", ".crs")
_NEVER_LOGS = (*_SPECS, ".html", ".htm", ".svg", ".png", ".dot", ".gv", ".mmd", ".mermaid")


def checks_paths(command: Callable[..., None]) -> Callable[..., None]:
    @wraps(command)
    def checked(**given: Any) -> None:
        logs, specs = given.get("logs") or [], given.get("specs") or [given.get("spec")]
        if not given.get("input_format") and not given.get("pattern"):
            _refuse_specs(logs, takes_spec="spec" in given)
        for output in map(Path, filter(None, (given.get("output"), given.get("report")))):
            if not output.parent.is_dir():
                raise OptionError(
                    f"cannot write {output}: there is no folder {output.parent}. Make it first."
                )
            ending = output.suffix.lower()
            _spare("the log", [*logs, given.get("label")], output, ending not in _NEVER_LOGS)
            if command.__name__ != "tighten":  # whose result is the next version of its spec
                _spare("the spec", specs, output, ending in _SPECS)
        if command.__annotations__.get("format") is Format:  # the others have formats of their own
            format_of(given["format"], given["output"])
        command(**given)

    return checked


def _refuse_specs(logs: list[str], takes_spec: bool) -> None:
    for log in logs:
        if Path(log).suffix.lower() in _SPECS:
            remedy = "Name one spec, or a folder of them, then the logs." if takes_spec else "Name only logs."
            raise OptionError(f"{log} is a spec, where a log is expected. {remedy}")


def _spare(what: str, inputs: list[Any], output: Path, read_in_folders: bool) -> None:
    """Refuse an output that one of `inputs` stands for, as a file, a glob or a folder."""
    if not output.is_file():
        return
    for name in map(str, filter(None, inputs)):
        for path in map(Path, [name] if Path(name).exists() else glob(name, recursive=True)):  # noqa: PTH207
            inside = read_in_folders and output.resolve().is_relative_to(path.resolve())
            if inside or (path.is_file() and output.samefile(path)):
                raise OptionError(f"writing {output} would overwrite {what} itself. Name another file.")
