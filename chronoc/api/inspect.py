"""`inspect`: what chronoc understood of a log."""

import os
import shlex
from collections.abc import Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Unpack

import polars as pl

from chronoc.api.keywords import checks_keywords
from chronoc.api.result import Result
from chronoc.logs.columns import likely_sequence
from chronoc.logs.eventlog import EventLog
from chronoc.logs.reading import LogSource, as_log
from chronoc.logs.settings import Inference, as_names, set_options
from chronoc.logs.summary import LogSummary, survey
from chronoc.model import LogOptions
from chronoc.model.templates import Templates, template_texts
from chronoc.options import flag_of

if TYPE_CHECKING:
    from rich.console import RenderableType

_SHOWN_PATHS = 5


@dataclass(frozen=True, repr=False)
class InspectionResult(Result):
    """How a log was read.

    Attributes
    ----------
    log : EventLog
        The events.
    survey : Survey
        Figures on its files, sequences, types and bursts.
    next : str
        A shell command that mines the log with the same options.
    """

    log: EventLog
    survey: LogSummary
    next: str

    def to_dict(self) -> dict[str, Any]:
        log, found, clock = self.log, self.survey, self.log.clock
        files = found.files.to_dicts()
        firsts, lasts = (clock.plain_date_list(found.files[end]) for end in ("first", "last"))
        for file, first, last in zip(files, firsts, lasts, strict=True):
            file.update(first=first, last=last)
            file["apart"] = None if file["apart"] is None else clock.plain_delay(file["apart"])
        return {
            "events": len(log),
            "first": clock.plain_date(int(log.dates.min())) if len(log) else None,
            "last": clock.plain_date(int(log.dates.max())) if len(log) else None,
            "options": dict(log.options),
            "attributes": [name for name in log.attribute_names if name not in log.aliases],
            "files": files,
            "sequences": found.sequences,
            "sequence_sizes": dict(zip(("min", "median", "max"), found.sizes, strict=True)),
            "types": self.to_frame().to_dicts(),
            "equal_dates": found.equal_dates,
            "median_gap": None if found.median_gap is None else clock.plain_delay(found.median_gap),
            "bursts": {
                "gap": clock.plain_delay(found.burst_gap),
                "count": found.types["bursts"].sum(),
                "events": found.types["in_bursts"].sum(),
                "largest": found.types["largest_burst"].max(),
            },
            "next": self.next,
        }

    def to_frame(self) -> pl.DataFrame:
        """A row for each event type, with its template if it has one."""
        if not (texts := template_texts(self.log.options)):
            return self.survey.types
        return self.survey.types.with_columns(template=pl.col("type").replace_strict(texts, default=None))

    def __rich__(self) -> "RenderableType":
        from chronoc.views.inspection import render

        return render(self.log, self.survey, self.next)


@checks_keywords
def inspect(log: LogSource, **log_options: Unpack[LogOptions]) -> InspectionResult:
    """Read a log, and summarise its columns, periods, sequences, event types and bursts.

    It takes as long as sorting the log.

    Parameters
    ----------
    log : path, frame, list of rows or EventLog
        The events. A path may be a folder or a glob, and several may be given as a list.

    Returns
    -------
    InspectionResult
        The log and its figures.

    Raises
    ------
    LogError, OptionError
        If the log cannot be read, or an option is not valid.

    Examples
    --------
    >>> found = inspect([(0, "A"), (0, "B"), (5, "A")]).to_dict()
    >>> found["events"], found["equal_dates"], found["types"][0]["type"]
    (3, 2, 'A')
    """
    read = as_log(log, inference=Inference.FINER_TYPES, **log_options)
    options = set_options(log_options)
    if not isinstance(where := log_options.get("where"), Mapping) and where:
        options["where"] = where  # as it was typed
    else:
        options.pop("where", None)
    if "templates" in options:
        options["templates"] = Templates.of(options["templates"]).column
    if not read.options.keys() & {"sequence", "pattern"} and (likely := likely_sequence(read.columns)):
        options["sequence"] = likely
    return InspectionResult(read, survey(read), _next_command(log, options))


def _next_command(source: LogSource, options: LogOptions) -> str:
    sources = source if isinstance(source, list | tuple) else [source]
    are_paths = 0 < len(sources) <= _SHOWN_PATHS and all(isinstance(s, str | os.PathLike) for s in sources)
    words = ["chronoc", "mine", *(map(str, sources) if are_paths else ["LOG..."])]
    for key, value in options.items():
        flag = flag_of(key)
        if isinstance(value, bool):
            words += [flag] * value
        else:
            words += [word for part in as_names(value) for word in (flag, part)]
    return shlex.join([*words, "-o", "mined.yaml"])
