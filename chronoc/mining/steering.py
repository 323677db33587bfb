"""What the analyst asks of every mined chronicle, whatever the mode."""

from collections.abc import Collection
from dataclasses import dataclass
from math import ceil

from chronoc.errors import OptionError, suggestion
from chronoc.logs.eventlog import EventLog
from chronoc.mining.options import require_positive, share
from chronoc.model import Chronicle
from chronoc.model.delays import DelayLike
from chronoc.progress import notes

HANDFUL = 20
"""With at most so many sequences, a pattern in most of them may still be too rare to be significant."""


@dataclass(frozen=True)
class Steering:
    """Each result has all the `require`d types, none of those to `exclude`, and the whole of `extend`.

    It lasts at most `window`, and its events agree on the attributes in `same`. `min_support` is a share of
    the sequences. Where a limit is `None`, each mode has its own default.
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

    def __post_init__(self) -> None:
        require_positive(max_size=self.max_size, min_count=self.min_count, top=self.top)
        if self.min_support is not None:
            share(self.min_support, "--min-support", " For a number of matches, use --min-count.")
        if both := [name for name in self.require if name in self.exclude]:
            raise OptionError(f'"{both[0]}" is both required and excluded. Drop one of the two.')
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
        return len(self.extend.events if self.extend else ()) + len(self.missing(self.given_types))

    @property
    def attributes(self) -> tuple[str, ...]:
        """The attributes that have to be read."""
        return (*self.same, *(self.extend.attributes if self.extend else ()))

    def missing(self, types: Collection[str]) -> set[str]:
        """The required types that are not among these."""
        return set(self.require).difference(types)

    def least_sequences(self, sequences: int) -> int:
        """How many of so many sequences `min_support` asks for."""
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
        few = 1 < len(log.sequences) <= HANDFUL and self.min_support is None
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
        for name in self.same:
            if not log.has_attribute(name):
                hint = suggestion(name, log.columns) or f" Its columns are {', '.join(log.columns)}."
                raise OptionError(f'--same: the log has no column "{name}".{hint}')
        for name in (*self.require, *self.exclude, *self.given_types):
            note_if_absent(name, log)


def note_if_absent(type_: str, log: EventLog) -> None:
    if type_ not in log.types.code_of:
        notes.warning(f'the log has no event of type "{type_}".{suggestion(type_, log.types.code_of)}')
