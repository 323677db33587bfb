"""Slips in a command's paths that would cost work or data, refused before it starts."""

from collections.abc import Callable
from functools import wraps
from pathlib import Path
from typing import Any

from chronoc.cli.output import Format, format_of
from chronoc.errors import OptionError
from chronoc.files import SPEC_ENDINGS, refuse_overwriting


def checks_paths(command: Callable[..., None]) -> Callable[..., None]:
    @wraps(command)
    def checked(**given: Any) -> None:
        logs = given.get("logs") or (["-"] if "logs" in given else [])
        specs = given.get("specs") or [given.get("spec")]
        if not given.get("input_format") and not given.get("pattern"):
            _refuse_specs(logs, takes_spec="spec" in given)
        for output in map(Path, filter(None, (given.get("output"), given.get("report")))):
            if not output.parent.is_dir():
                raise OptionError(
                    f"cannot write {output}: there is no folder {output.parent}. Make it first."
                )
            # The result of tighten is the next version of its spec.
            spared = (
                None if command.__name__ == "tighten" and output.suffix.lower() in SPEC_ENDINGS else specs
            )
            refuse_overwriting(output, logs=logs, specs=spared, labels=given.get("label"))
        if command.__annotations__.get("format") is Format:  # the others have formats of their own
            format_of(given["format"], given["output"])
        command(**given)

    return checked


def _refuse_specs(logs: list[str], takes_spec: bool) -> None:
    for log in logs:
        if Path(log).suffix.lower() in SPEC_ENDINGS:
            remedy = "Name one spec, or a folder of them, then the logs." if takes_spec else "Name only logs."
            raise OptionError(f"{log} is a spec, where a log is expected. {remedy}")
