"""The options that say how to read a log, declared once for every command that takes one."""

import functools
import inspect
from collections.abc import Callable
from typing import Annotated, Any

from typer import Argument, Option

Logs = Annotated[list[str], Argument(metavar="LOG...", help="Files, folders or globs; - is stdin.")]


def _log_options(
    time: Annotated[list[str] | None, Option(metavar="COLUMN", help="The column of dates.")] = None,
    event: Annotated[
        list[str] | None, Option(metavar="COLUMN", help="The column of event types. Repeat to join several.")
    ] = None,
    sequence: Annotated[
        str | None, Option(metavar="COLUMN", help="The column of sequence ids, or none for one sequence.")
    ] = None,
    unit: Annotated[str | None, Option(help="What 1 means in a numeric log, such as s or ms.")] = None,
    since: Annotated[str | None, Option(metavar="DATE", help="Observe from this date, included.")] = None,
    until: Annotated[str | None, Option(metavar="DATE", help="Observe up to this date, excluded.")] = None,
) -> None:
    """Only the signature is used."""


def reads_logs(command: Callable[..., None]) -> Callable[..., None]:
    """Give a command the log options. Those that the user set arrive in its `**log_options`."""
    shared = inspect.signature(_log_options).parameters
    own = [p for p in inspect.signature(command).parameters.values() if p.kind is not p.VAR_KEYWORD]
    parameters = [p.replace(kind=p.KEYWORD_ONLY) for p in (*own, *shared.values())]

    @functools.wraps(command)
    def with_log_options(**given: Any) -> None:
        command(**{name: value for name, value in given.items() if name not in shared or value})

    with_log_options.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    with_log_options.__annotations__ = {p.name: p.annotation for p in parameters}
    return with_log_options
