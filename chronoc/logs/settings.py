"""The log options, validated and normalised."""

import codecs
import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from enum import Enum, auto
from fractions import Fraction
from typing import Any, NamedTuple, cast

import polars as pl

from chronoc.errors import OptionError, suggestion
from chronoc.logs.computed import with_sources
from chronoc.logs.names import find
from chronoc.logs.time_zones import FileZones
from chronoc.model import Condition, LogOptions
from chronoc.model.delays import SECONDS_IN, seconds_in_unit
from chronoc.model.templates import TYPE_COLUMN, Templates
from chronoc.progress import notes
from chronoc.specs.filters import filter_conditions, filter_mapping

_TEXT_OPTIONS = {"pattern", "encoding", "time_format", "input_format"}
"""Options that Python users may give as objects, such as a compiled expression."""


class Inference(Enum):
    """What is learnt from free text unasked."""

    NOTHING = auto()
    """For a spec, whose types must mean what they meant when it was written."""
    HEADERS = auto()
    """The header and the templates of raw lines that fit no preset."""
    FINER_TYPES = auto()
    """Those, and templates where the types of a detected preset do not tell events apart."""
    MORE_TEMPLATES = auto()
    """Templates for the text that fits none of those given."""


class Extraction(NamedTuple):
    """The named `groups` of `regex`, looked for in `column`."""

    column: str
    regex: str
    groups: tuple[str, ...]

    def fitted(self, columns: Sequence[str]) -> "Extraction":
        """This extraction, split at a later colon if the column has one in its name, as `org:group` has."""
        more, colon, regex = self.regex.partition(":")
        if find(self.column, columns) or not colon:
            return self
        later = Extraction(f"{self.column}:{more}", regex, self.groups).fitted(columns)
        return later if find(later.column, columns) else self


@dataclass(frozen=True)
class Settings:
    """The parsed log options. `given` holds those that were set. `attributes` of None means all."""

    given: LogOptions
    attributes: Collection[str] | None
    time: tuple[str, ...]
    end: tuple[str, ...]
    event: tuple[str, ...]
    sequence: str | None
    unit: Fraction | None
    year: int | None
    zones: FileZones
    extractions: tuple[Extraction, ...]
    skip_bad_rows: bool
    filters: tuple[Condition, ...] = ()
    templates: Templates | None = None
    inference: Inference = Inference.NOTHING

    @classmethod
    def of(
        cls,
        options: LogOptions,
        attributes: Collection[str] | None = None,
        inference: Inference = Inference.NOTHING,
    ) -> "Settings":
        given = set_options({**options, "topology": None})  # It has no effect on how rows are read.
        _check_encoding(given.get("encoding"))
        filters = filter_conditions(cast(Mapping[str, object], given.get("where", {})))
        if attributes is not None:
            names = [attributes] if isinstance(attributes, str) else attributes
            attributes = with_sources([*names, *(condition.attribute for condition in filters)])
        settings = cls(
            given,
            attributes,
            time=as_names(given.get("time")),
            end=as_names(given.get("end")),
            event=as_names(given.get("event")),
            sequence=_one_name(given.get("sequence")),
            unit=_unit(given.get("unit")),
            year=_year(given.get("year")),
            zones=FileZones.parse(as_names(given.get("timezone"))),
            extractions=tuple(map(_extraction, as_names(given.get("extract")))),
            skip_bad_rows=_flag(given.get("skip_bad_rows")),
            filters=filters,
            inference=inference,
        )
        return settings.with_templates(Templates.of(given["templates"])) if "templates" in given else settings

    def with_templates(self, templates: Templates) -> "Settings":
        """The settings in which templates make the types, joined to other columns if `event` lists them."""
        given: LogOptions = {**self.given, "templates": templates.as_option()}
        event = self.event if find(TYPE_COLUMN, self.event) else (TYPE_COLUMN,)
        if self.event not in ((), event):
            notes.warning(
                f"templates make the types, so --event is not used. To join both, add --event {TYPE_COLUMN}."
            )
            del given["event"]
        return replace(self, given=given, event=event, templates=templates)

    @property
    def finds_headers(self) -> bool:
        """Whether raw lines that fit no preset are read."""
        return self.templates is not None or self.inference in (Inference.HEADERS, Inference.FINER_TYPES)


def set_options(options: LogOptions) -> LogOptions:
    """The options that have a value."""
    known = LogOptions.__annotations__
    for key in options.keys() - known:
        raise OptionError(f'"{key}" is not an option.{suggestion(key, known)}')
    given = {key: value for key, value in options.items() if as_names(value) not in ((), ("",))}
    for key in given.keys() & _TEXT_OPTIONS:
        value = given[key]
        given[key] = value.pattern if isinstance(value, re.Pattern) else str(value)
    if "timezone" in given:
        given["timezone"] = _zone_texts(given["timezone"])
    if "where" in given and (where := filter_mapping(cast(Any, given.pop("where")))):
        given["where"] = where
    return cast(LogOptions, given)


def _zone_texts(value: object) -> str | list[str]:
    """Zones as the command line has them. Python users may give a `ZoneInfo`, or a mapping from globs."""
    if isinstance(value, Mapping):
        value = [f"{glob}={zone}" for glob, zone in value.items()]
    texts = as_names(value)
    return texts[0] if len(texts) == 1 else list(texts)


def named_groups(regex: str, option: str) -> tuple[str, ...]:
    """The names of the groups of `regex`, which is refused if Polars cannot compile it."""
    try:
        found = pl.Series([""]).str.extract_groups(regex)
    except pl.exceptions.PolarsError as error:
        reasons = re.findall(r"error: (\w.*)", str(error)) or str(error).splitlines()[:1]
        raise OptionError(f"{option}: '{regex}' is not a regular expression: {reasons[-1]}") from None
    fields = found.struct.fields if found.dtype == pl.Struct else []
    if not (names := tuple(name for name in fields if not name.isdigit())):
        raise OptionError(f"{option}: '{regex}' names no column. Write each as a group: (?P<name>...).")
    return names


def as_names(value: object) -> tuple[str, ...]:
    """The value of an option that can be repeated, as distinct strings."""
    if value is None:
        return ()
    many = isinstance(value, Sequence) and not isinstance(value, str)
    return tuple(dict.fromkeys(map(str, value))) if many else (str(value),)  # type: ignore[call-overload]


def _one_name(value: object) -> str | None:
    names = as_names(value)
    if len(names) > 1:
        raise OptionError(f"--sequence takes one column, not {len(names)}. Put the others in `same`.")
    return names[0] if names else None


def _unit(value: str | None) -> Fraction | None:
    if value is None:
        return None
    if (seconds := seconds_in_unit(str(value))) is None:
        raise OptionError(
            f'--unit cannot be "{value}": write {", ".join(SECONDS_IN)} or a duration like 10s.'
        )
    return seconds


def _year(value: int | str | None) -> int | None:
    if value is not None and not re.fullmatch("[1-9][0-9]{3}", str(value)):
        raise OptionError(f'--year cannot be "{value}": write four digits, such as 2024.')
    return None if value is None else int(value)


def _flag(value: bool | str | None) -> bool:
    text = str(value or False).lower()
    if text not in ("true", "yes", "false", "no"):
        raise OptionError(f'skip_bad_rows cannot be "{value}": write true or false.')
    return text in ("true", "yes")


def _extraction(text: str) -> Extraction:
    column, colon, regex = text.partition(":")
    if not colon or "(" in column:
        raise OptionError(f"--extract '{text}' is not COLUMN:REGEX. Write 'message:port (?P<port>\\S+)'.")
    return Extraction(column, regex, named_groups(regex, "--extract"))


def _check_encoding(encoding: str | None) -> None:
    try:
        "".encode(codecs.lookup(encoding or "utf-8").name)
    except (LookupError, ValueError):
        raise OptionError(f'--encoding cannot be "{encoding}": name one such as cp1252 or utf-16.') from None
