"""The options of `mine`: their checks, and what they mean for a particular log."""

from collections.abc import Collection
from dataclasses import dataclass, replace
from fractions import Fraction
from itertools import product
from math import ceil
from numbers import Integral
from typing import Any

import numpy as np
import polars as pl

from chronoc.arrays import order_by, run_starts
from chronoc.diagnosis.labels import LabelSource, label_columns
from chronoc.errors import OptionError, suggestion
from chronoc.jit import Int32s
from chronoc.logs.categorical import Categorical
from chronoc.logs.cells import EMPTY
from chronoc.logs.clock import Clock
from chronoc.logs.eventlog import EventLog
from chronoc.logs.names import find
from chronoc.model import Chronicle
from chronoc.options import DelayLike
from chronoc.progress import notes
from chronoc.recognition.domains import Rows, key_codes

IntervalSource = Any
"""Lines such as `A -> B in [0, 5]`, files of them, or a mapping from pairs of types to their bounds."""


def share(value: float | Fraction | str, option: str, hint: str = "") -> Fraction:
    """The fraction from 0 to 1 that `value` stands for.

    >>> share(0.1, "--quorum"), share(1 / 3, "--quorum")
    (Fraction(1, 10), Fraction(1, 3))
    """
    try:
        number = float(value)
    except (TypeError, ValueError):
        number = -1
    if not 0 <= number <= 1:
        raise OptionError(f"{option} cannot be {value}. Write a share from 0 to 1, such as 0.25.{hint}")
    simple = Fraction(number).limit_denominator(10**9)
    return simple if float(simple) == number else Fraction(str(number))


def require_positive(**options: object) -> None:
    """Refuse any of these options that is given and is not a whole number, 1 or more."""
    for name, value in options.items():
        if value is not None and not (isinstance(value, Integral) and int(value) >= 1):
            raise OptionError(
                f"--{name.replace('_', '-')} cannot be {value!r}. Write a whole number, 1 or more."
            )


_EXTRA_PLACES = 6
"""A rounded delay has this many more decimal places than the log's dates."""


def decimal_delay(clock: Clock, ticks: Fraction) -> Fraction:
    """As `clock.delay`, but a delay with no finite decimal form is rounded, so that a spec can hold it.

    >>> decimal_delay(Clock(), Fraction(1, 6)), decimal_delay(Clock(), Fraction(1, 8))
    (Fraction(166667, 1000000), Fraction(1, 8))
    """
    delay = clock.delay(ticks)
    is_decimal = 10 ** delay.denominator.bit_length() % delay.denominator == 0
    return delay if is_decimal else round(delay, clock.places + _EXTRA_PLACES)


def in_unit_of(clock: Clock, chronicle: Chronicle) -> Chronicle:
    """The same chronicle with delays as `clock.delay` gives them: in a numeric log, as numbers."""
    scale = clock.ticks_per_unit(chronicle)
    return replace(chronicle, examples=()).restated(
        lambda delay: decimal_delay(clock, delay * scale), clock.timed
    )


FEW_SEQUENCES = 20
"""With this many sequences or fewer, a pattern can occur in most of them and still not be significant."""


@dataclass(frozen=True)
class MiningOptions:
    """What every miner is asked for. Each field is the keyword of `mine` with the same name.

    A limit that is `None` takes the miner's own default.
    """

    require: tuple[str, ...] = ()
    exclude: tuple[str, ...] = ()
    extend: Chronicle | None = None
    same: tuple[str, ...] = ()
    window: DelayLike | None = None
    max_size: int | None = None
    min_support: float | None = None
    min_count: int | None = None
    top: int | None = None
    target: str | None = None
    label: LabelSource = None
    label_event: tuple[str, ...] = ()
    attribute: tuple[str, ...] = ()
    complete: bool = False
    interval: IntervalSource = None
    closed: bool = False

    def __post_init__(self) -> None:
        require_positive(max_size=self.max_size, min_count=self.min_count, top=self.top)
        if self.min_support is not None:
            share(self.min_support, "--min-support", " For a number of matches, use --min-count.")
        if self.attribute and not self.has_labels:
            raise OptionError(
                "--attribute needs --label or --label-event. To link rows by a column, use --same."
            )
        if any(find(column, self.attribute) for column in label_columns(self.label)):
            raise OptionError(
                f'--attribute: "{self.label}" holds the labels, and would give the classes away.'
            )
        if both := [name for name in self.require if name in self.exclude]:
            raise OptionError(f'"{both[0]}" is both required and excluded. Drop one of the two.')
        if self.extend is not None and self.extend.is_derived:
            raise OptionError(
                f'--extend cannot grow "{self.extend.name}", which takes the rows of a part or a neighbour.'
                " Give it a chronicle of the log's own types."
            )
        if self.extend is not None and not self.extend.network.consistent:
            raise OptionError(f'--extend: "{self.extend.name}" can never occur. Run chronoc check on it.')
        if self.max_size is not None and self.max_size < self.least_size:
            raise OptionError(
                f"--max-size {self.max_size} is too small for the {self.least_size} events that are"
                " required or extended. Raise it."
            )

    @property
    def given_types(self) -> tuple[str, ...]:
        """The types of the events of the chronicle to extend."""
        events = self.extend.events if self.extend else ()
        return tuple(name for event in events for name in event.selector.types)

    @property
    def least_size(self) -> int:
        """The number of events that `extend` and `require` call for."""
        return len(self.extend.events if self.extend else ()) + len(self.missing(self.given_types))

    @property
    def attributes(self) -> tuple[str, ...]:
        """The attributes that must be read from the log."""
        return (
            *self.same,
            *self.attribute,
            *(self.extend.attributes if self.extend else ()),
            *label_columns(self.label),
        )

    @property
    def seeks_keys(self) -> bool:
        """Whether any attribute may become a result's `same`. Pairs, and given events, are left as asked."""
        other_miner = self.has_labels or self.complete or self.interval is not None
        return not (other_miner or self.same or self.extend or self.max_size == 2)

    @property
    def has_labels(self) -> bool:
        return self.label is not None or bool(self.label_event)

    @property
    def given(self) -> Chronicle:
        """What every draft starts from: `extend`, or an empty chronicle, with the attributes in `same`."""
        given = self.extend or Chronicle("", ())
        return replace(given, same=tuple(dict.fromkeys((*given.same, *self.same))), examples=())

    def missing(self, types: Collection[str]) -> set[str]:
        """The required types that are not among these."""
        return set(self.require).difference(types)

    def least_sequences(self, sequences: int) -> int:
        """The number of sequences that `min_support` asks for, out of `sequences`."""
        return ceil(share(self.min_support or 0, "--min-support") * sequences)

    def window_ticks(self, log: EventLog) -> int | None:
        """The window in whole ticks of the log's clock."""
        if self.window is None:
            return None
        ticks = log.clock.ticks(self.window, "--window")
        if ticks <= 0:
            raise OptionError(f"--window cannot be {self.window}: give a delay above 0.")
        return int(ticks)

    def remedies(self, log: EventLog) -> tuple[str, ...]:
        """What to try if nothing is found."""
        limits = {
            "--min-support": self.min_support,
            "--min-count": self.min_count,
            "--require": self.require,
            "--extend": self.extend,
            "--same": self.same,
        }
        given = " or ".join(option for option, value in limits.items() if value)
        few = 1 < len(log.sequences) <= FEW_SEQUENCES and self.min_support is None
        remedies = {
            f"Relax {given}.": bool(given),
            "The log is one sequence. If it mixes devices or cases, name their column with --sequence.": (
                len(log.sequences) == 1
            ),
            "--min-support 1 shows what all the sequences share, even if chance could explain it.": few,
            "If related events lie further apart, give a wider --window.": True,
        }
        return tuple(text for text, applies in remedies.items() if applies)

    def check_against(self, log: EventLog) -> None:
        """Refuse attributes that the log lacks, and note types that it lacks."""
        for flag, name in (*product(["--same"], self.same), *product(["--attribute"], self.attribute)):
            if not log.has_attribute(name):
                hint = suggestion(name, log.columns) or f" Its columns are {', '.join(log.columns)}."
                raise OptionError(f'{flag}: the log has no column "{name}".{hint}')
        for name in (*self.require, *self.exclude, *self.given_types, *filter(None, [self.target])):
            note_if_absent(name, log)


def note_if_absent(type_: str, log: EventLog) -> None:
    if type_ not in log.types.code_of:
        notes.warning(f'the log has no event of type "{type_}".{suggestion(type_, log.types.code_of)}')


def grouped(log: EventLog, same: tuple[str, ...]) -> tuple[EventLog, Int32s]:
    """The log sorted, with a sequence for each group of rows that agree on `same`.

    Also returns each group's original sequence. A search on this log can ignore keys.
    """
    positions, keys = np.arange(len(log), dtype=np.int32), log.sequences.codes.astype(np.int64)
    if same:
        [keys] = key_codes(log, [(Rows(log.sequences.codes, log.dates, positions), same)])
        positions = positions[keys != EMPTY]
    positions = positions[order_by(keys[positions], log.dates[positions])]
    starts = run_starts(keys[positions])
    groups = np.repeat(np.arange(len(starts), dtype=np.int32), np.diff(starts, append=len(positions)))
    labels = Categorical(groups, pl.int_range(len(starts), eager=True).cast(pl.String))
    return replace(log.take(positions), sequences=labels), log.sequences.codes[positions[starts]]
