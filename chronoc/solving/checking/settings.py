"""The settings of a check: the resolution of dates, the time limit, and one unit for all delays."""

import time
from collections.abc import Iterable
from dataclasses import dataclass, replace
from fractions import Fraction

from chronoc.errors import SpecError
from chronoc.model import Chronicle, Delay, Spec
from chronoc.solving.solver import Budget
from chronoc.specs.documents import unit_of
from chronoc.specs.fields import place

EFFORT = 3.0
"""CP-SAT's deterministic time for one query, when no time limit is given."""
_EFFORT_PER_FURTHER_QUERY = 0.02
NOT_CONFIRMED = "the recogniser did not confirm the witness"


class Undecided(Exception):
    """A limit was reached before an answer was found. The message names the limit."""


@dataclass(frozen=True)
class CheckSettings:
    """Dates are multiples of `resolution`, or else real. `deadline` is a `time.monotonic()` value."""

    resolution: Fraction | None = None
    deadline: float | None = None

    def seconds_left(self) -> float | None:
        """The time until the deadline, if there is one. Raises `Undecided` once it has passed."""
        left = None if self.deadline is None else self.deadline - time.monotonic()
        if left is not None and left <= 0:
            raise Undecided("the time limit was reached")
        return left

    def budget(self, queries: int = 1) -> Budget:
        """A new budget for one query, or for several that share a model."""
        return Budget(EFFORT + _EFFORT_PER_FURTHER_QUERY * (queries - 1), self.seconds_left())


def in_one_unit(spec: Spec) -> Spec:
    """Convert the spec's bare numbers to durations, if it mixes the two and declares `log.unit`."""
    # A chronicle that states no delay is in seconds if its parts are, or if it reads the calendar.
    dated = {
        name: replace(one, timed=True)
        for name, one in spec.chronicles.items()
        if not any(one.delays())
        and (any(it.timed for it in one.all_parts) or any(it.startswith("date:") for it in one.attributes))
    }
    spec = replace(spec, chronicles={**spec.chronicles, **dated})
    unit, resolution = unit_of(spec.log), spec.resolution
    kinds = {chronicle.timed for chronicle in spec.chronicles.values() if any(chronicle.delays())}
    if unit and len(kinds | ({resolution.timed} if resolution else set())) > 1:
        resolution = resolution and Delay(resolution.value * (1 if resolution.timed else unit), timed=True)
        chronicles = {
            name: one if one.timed else one.restated(lambda delay: delay * unit, timed=True)
            for name, one in spec.chronicles.items()
        }
        return replace(spec, chronicles=chronicles, resolution=resolution)
    if resolution is None:
        return spec
    for chronicle in spec.chronicles.values():
        if chronicle.timed != resolution.timed and any(chronicle.delays()):
            raise _mixed_units(chronicle, f"the resolution {resolution}")
    return replace(
        spec, chronicles={n: replace(c, timed=resolution.timed) for n, c in spec.chronicles.items()}
    )


def timed_together(chronicles: Iterable[Chronicle]) -> bool:
    """Whether these chronicles measure delays in seconds. Raises if only some of them do."""
    group = list(chronicles)
    if len({chronicle.timed for chronicle in group}) == 1:
        return group[0].timed
    kinds = {chronicle.timed: chronicle for chronicle in group if any(chronicle.delays())}
    if len(kinds) > 1:
        raise _mixed_units(
            kinds[False], f'the durations of "{kinds[True].name}" ({place(kinds[True].source)})'
        )
    return False not in kinds


def _mixed_units(chronicle: Chronicle, other: str) -> SpecError:
    kind = "durations" if chronicle.timed else "bare numbers"
    return SpecError(
        f'{place(chronicle.source)}: the {kind} of "{chronicle.name}" cannot be compared with {other}.'
        " Use one kind of delay, or say what 1 means: log: {unit: s}."
    )
