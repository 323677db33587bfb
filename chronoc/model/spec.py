"""A set of chronicles, with what is expected of them and how to read their logs."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from datetime import date
from fractions import Fraction
from typing import Literal, Protocol, TypedDict

from chronoc.drawable import Drawable
from chronoc.model.chronicle import Chronicle, Source
from chronoc.model.delays import Delay, DelayLike


class LogOptions(TypedDict, total=False):
    """How to read a log: the keys of a spec's `log` section, and keywords of every function with a log."""

    time: str | Sequence[str] | None
    event: str | Sequence[str] | None
    sequence: str | None
    unit: str | None
    since: DelayLike | date | None
    until: DelayLike | date | None
    end: str | Sequence[str] | None
    debounce: DelayLike | None
    time_format: str | None
    timezone: str | Sequence[str] | None
    year: int | str | None
    pattern: str | None
    extract: str | Sequence[str] | None
    input_format: str | None
    encoding: str | None
    sheet: str | None
    skip_bad_rows: bool | str | None


@dataclass(frozen=True)
class Expectation:
    kind: Literal["implies", "exclusive", "compatible"]
    chronicles: tuple[str, ...]
    source: Source | None = field(default=None, compare=False, repr=False)


@dataclass(frozen=True)
class Spec(Drawable):
    chronicles: Mapping[str, Chronicle]
    log: LogOptions = field(default_factory=LogOptions)
    resolution: Delay | None = None
    expect: tuple[Expectation, ...] = ()
    default_state: str | None = None
    priors: tuple[tuple[str, Fraction], ...] = ()


class HasSpec(Protocol):
    @property
    def spec(self) -> Spec: ...
