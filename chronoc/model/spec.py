"""A set of chronicles, with what is expected of them and how to read their logs."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from fractions import Fraction
from typing import Literal, Protocol

from chronoc.drawable import Drawable
from chronoc.model.chronicle import Chronicle, Source
from chronoc.model.composition import linked
from chronoc.model.delays import Delay
from chronoc.options import LogOptions

ExpectationKind = Literal["implies", "exclusive", "compatible", "covers", "partition", "may_overlap"]


@dataclass(frozen=True)
class Expectation:
    kind: ExpectationKind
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

    def __post_init__(self) -> None:
        # Done here, so that replacing a part also changes the chronicles that use it.
        object.__setattr__(self, "chronicles", linked(self.chronicles))

    @property
    def reported(self) -> list[Chronicle]:
        """The chronicles that are not `internal`."""
        return [chronicle for chronicle in self.chronicles.values() if not chronicle.internal]


class HasSpec(Protocol):
    @property
    def spec(self) -> Spec: ...
