"""Slips in a command's paths that would cost work or data, refused before it starts."""

from collections.abc import Callable
from contextlib import nullcontext
from functools import wraps
from pathlib import Path
from typing import Any

from chronoc.api.saving import Inputs
from chronoc.cli.output import Format, format_of
from chronoc.cli.signals import running_kernels
from chronoc.errors import OptionError
from chronoc.files import SPEC_ENDINGS, is_among

_STDOUT = Path("/dev/stdout")


def checks_paths(command: Callable[..., None]) -> Callable[..., None]:
    @wraps(command)
    def checked(**given: Any) -> None:
        logs = given.get("logs") or (["-"] if "logs" in given else [])
        if not given.get("input_format") and not given.get("pattern"):
            _refuse_specs(logs, takes_spec="spec" in given)
        inputs = Inputs.of(command.__name__, given | {"logs": logs})
        outputs = [Path(given[key]) for key in ("output", "report") if given.get(key)]
        for output in outputs:
            if not output.parent.is_dir():
                raise OptionError(
                    f"cannot write {output}: there is no folder {output.parent}. Make it first."
                )
            inputs.refuse_overwriting(output)
        if len({output.resolve() for output in outputs}) < len(outputs):
            raise OptionError(f"-o and --report both name {outputs[0]}. Give each a file of its own.")
        read = [name for names in inputs for name in names]
        if is_among(_STDOUT, read, read_in_folders=False) and _STDOUT.stat().st_size:
            raise OptionError("standard output is appended to one of the inputs. Send it to another file.")
        if command.__annotations__.get("format") is Format:  # the others have formats of their own
            format_of(given["format"], given["output"])
        with running_kernels() if given.keys() & {"logs", "specs"} else nullcontext():
            command(**given)

    return checked


def _refuse_specs(logs: list[str], takes_spec: bool) -> None:
    for log in logs:
        if Path(log).suffix.lower() in SPEC_ENDINGS:
            remedy = "Name one spec, or a folder of them, then the logs." if takes_spec else "Name only logs."
            raise OptionError(f"{log} is a spec, where a log is expected. {remedy}")
