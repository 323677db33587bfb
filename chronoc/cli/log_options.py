"""The options that say how to read a log, declared once for every command that takes one."""

import functools
import inspect
from collections.abc import Callable
from typing import Annotated, Any

from typer import Argument, Option

Logs = Annotated[list[str], Argument(metavar="LOG", help="Files, folders or globs; - is stdin.")]


def _option(metavar: str, help: str) -> Any:
    return Option(metavar=metavar, help=help)


def _log_options(
    time: Annotated[
        list[str] | None, _option("COLUMN", "The column of dates. Repeat for a date and a time.")
    ] = None,
    event: Annotated[
        list[str] | None, _option("COLUMN", "The column of event types. Repeat to join several.")
    ] = None,
    sequence: Annotated[
        str | None, _option("COLUMN", "The column of sequence ids, or none for one sequence.")
    ] = None,
    unit: Annotated[
        str | None, _option("DURATION", "What 1 means in a numeric log, such as s or ms.")
    ] = None,
    since: Annotated[str | None, _option("DATE", "Observe from this date, included.")] = None,
    until: Annotated[str | None, _option("DATE", "Observe up to this date, excluded.")] = None,
    end: Annotated[
        list[str] | None, _option("COLUMN", "The column of end dates: a row gives TYPE+start and TYPE+end.")
    ] = None,
    debounce: Annotated[
        str | None, _option("DELAY", "Fold a type that repeats within this delay into its first row.")
    ] = None,
    time_format: Annotated[
        str | None, _option("FORMAT", "Codes such as '%d/%m/%Y %H:%M', or day-first, month-first, epoch.")
    ] = None,
    timezone: Annotated[
        list[str] | None, _option("[GLOB=]ZONE", "The zone of local times, such as Europe/Paris. Repeatable.")
    ] = None,
    year: Annotated[str | None, _option("YYYY", "The year of the first date, where dates have none.")] = None,
    pattern: Annotated[
        str | None, _option("REGEX", "Read raw lines: named groups, or cisco, syslog, rfc3164, rfc5424.")
    ] = None,
    extract: Annotated[
        list[str] | None, _option("COLUMN:REGEX", "Make attributes of the named groups. Repeatable.")
    ] = None,
    input_format: Annotated[
        str | None, _option("NAME", "csv, jsonl, parquet, arrow, excel, xes or spmf. Default: found.")
    ] = None,
    encoding: Annotated[str | None, _option("NAME", "The encoding of text files. Default: utf-8.")] = None,
    sheet: Annotated[str | None, _option("NAME", "The sheet of a workbook.")] = None,
    skip_bad_rows: Annotated[
        bool, Option("--skip-bad-rows", help="Count unreadable rows instead of stopping at the first.")
    ] = False,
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
