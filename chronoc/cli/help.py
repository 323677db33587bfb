"""The layout of `--help`: commands by their job, and options by what they are about."""

from collections.abc import Sequence
from typing import Any

from typer.core import TyperCommand, TyperGroup

from chronoc.options import LogOptions, ResourceKeywords

JOBS = {
    "Look at a log": ("inspect", "example"),
    "Find patterns": ("mine", "incidents", "episodes", "rules", "common"),
    "Apply chronicles to a log": ("recognize", "conform", "explain", "diagnose", "watch"),
    "Improve and test chronicles": ("tighten", "check", "generate"),
    "Draw and convert": ("show", "report", "convert", "schema"),
}

_OPTION_SECTIONS = {
    "Output": ("format", "output"),
    "Reading the log": tuple(LogOptions.__annotations__),
    "Large logs": tuple(ResourceKeywords.__annotations__),
}


class CommandsByJob(TyperGroup):
    def format_commands(self, ctx: Any, formatter: Any) -> None:
        width = max(map(len, self.commands))
        for job, names in JOBS.items():
            rows = [(name.ljust(width), self.commands[name].short_help or "") for name in names]
            _write_section(formatter, job, rows)


class OptionsByTopic(TyperCommand):
    def format_options(self, ctx: Any, formatter: Any) -> None:
        sections: dict[str, list[Any]] = {title: [] for title in ("Arguments", "Options", *_OPTION_SECTIONS)}
        parameters = self.get_params(ctx)
        reads_logs = any(one.name == "time" for one in parameters)
        for one in parameters:
            if one.param_type_name == "argument":
                sections["Arguments"].append((one.metavar, getattr(one, "help", "")))
                continue
            title = next((title for title, names in _OPTION_SECTIONS.items() if one.name in names), "Options")
            # Convert has a `unit` of its own.
            sections[title if reads_logs or title == "Output" else "Options"].append(one.get_help_record(ctx))
        for title, rows in sections.items():
            _write_section(formatter, title, rows)


def _write_section(formatter: Any, title: str, rows: Sequence[tuple[str, str]]) -> None:
    if rows:
        with formatter.section(title):
            formatter.write_dl(rows)
