"""`recognize`, and its result."""

import json
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from io import BytesIO
from typing import IO, TYPE_CHECKING, Any, Literal, Unpack, get_args

import polars as pl

from chronoc.api.choosing import Names, chosen_chronicles, chosen_event, chosen_sequences, listed
from chronoc.api.keywords import checks_keywords
from chronoc.api.result import ByChronicle
from chronoc.errors import LimitError, OptionError, require_choice
from chronoc.logs.eventlog import EventLog
from chronoc.logs.reading import LogSource
from chronoc.model import LogOptions
from chronoc.partitioned.engine import Memory, Resources, Scheduler, opened, outline_of
from chronoc.progress import notes
from chronoc.recognition.matches import Matches, flat_frame, nested_frame
from chronoc.recognition.mismatches import warn_of_mismatches
from chronoc.recognition.outcomes import Recognition, RowCounts, outcomes_of
from chronoc.recognition.recognizer import BATCH, Recognizer, Selection
from chronoc.specs.loading import SpecSource, load
from chronoc.views.export import write_frames, write_json_items

if TYPE_CHECKING:
    from rich.console import RenderableType

Listing = Literal["matching", "unmatched"]

MOST_IN_A_FRAME = 100_000_000
MOST_IN_A_DICT = 10_000_000
_NO_CHRONICLE = {"chronicle": pl.String, "sequence": pl.String}


@dataclass(frozen=True, eq=False, repr=False)
class RecognitionResult(ByChronicle[Recognition]):
    """`result[NAME]` is one chronicle's outcome, with its `count`, `matching` and `undecided` sequences."""

    chronicles: Mapping[str, Recognition]
    all_sequences: pl.Series
    shows: Literal["matches", "counts"] | Listing
    attributes: Sequence[str] = ()

    @property
    def _entries(self) -> Mapping[str, Recognition]:
        return self.chronicles

    def to_dict(self) -> dict[str, Any]:
        if self.shows != "matches":
            return {"chronicles": {name: self._figures(one) for name, one in self.chronicles.items()}}
        self._refuse_more_than(MOST_IN_A_DICT)
        self._write_json(text := BytesIO())  # so that an attribute of any type is as JSON has it
        return dict(json.loads(text.getvalue()))

    def to_frame(self) -> pl.DataFrame:
        """A row for each match; or for each chronicle with `count`, or each sequence with `sequences`."""
        if not self.chronicles:
            return pl.DataFrame(schema=_NO_CHRONICLE)
        if self.shows == "matches":
            self._refuse_more_than(MOST_IN_A_FRAME)
            return pl.concat(self.batches())
        if self.shows == "counts":
            rows = [
                {"chronicle": name, **self._figures(outcome)} for name, outcome in self.chronicles.items()
            ]
            for row in rows:
                row |= {f"per.{key}": value for key, value in row.pop("per", {}).items()}
            return pl.DataFrame(rows, infer_schema_length=None, schema_overrides=self._count_type())
        return pl.concat((self._listed(outcome) for outcome in self.chronicles.values()), how="diagonal")

    def batches(self) -> Iterator[pl.DataFrame]:
        """The matches as frames of bounded size with the same columns, found as they are asked for."""
        empty = [flat_frame(outcome.none, self.attributes) for outcome in self.chronicles.values()]
        columns = pl.concat([pl.DataFrame(schema=_NO_CHRONICLE), *empty], how="diagonal")
        for matches in self._all_batches():
            yield pl.concat([columns, flat_frame(matches, self.attributes)], how="diagonal")

    def write(self, format: str, sink: IO[bytes]) -> None:
        if self.shows == "matches" and format != "json":  # rows of matches have no place for the share
            for name, outcome in self.chronicles.items():
                if outcome.share:
                    notes.info(f"{name}: {outcome.share}")
        if self.shows != "matches" or not self.chronicles:
            super().write(format, sink)
        elif format == "json":
            self._write_json(sink)
        elif format == "jsonl":
            write_frames(
                (nested_frame(matches, self.attributes) for matches in self._all_batches()), format, sink
            )
        else:
            write_frames(self.batches(), format, sink)

    def __rich__(self) -> "RenderableType":
        from chronoc.views import recognition

        outcomes = list(self.chronicles.values())
        if self.shows in ("matches", "counts"):
            return recognition.summary(
                outcomes, len(self.all_sequences), self.shows == "matches", self.attributes
            )
        return recognition.sequence_lists(outcomes, self.to_frame(), len(self.all_sequences), self.shows)

    def _figures(self, outcome: Recognition) -> dict[str, Any]:
        figures: dict[str, Any] = {
            "count": outcome.count,
            "sequences": len(outcome.matching),
            "undecided": len(outcome.undecided),
        }
        if share := outcome.share:
            figures["per"] = {**share._asdict(), "share": share.matched / share.rows if share.rows else None}
        if self.shows not in ("matches", "counts"):
            figures[self.shows] = self._listed(outcome)["sequence"].to_list()
        return figures

    def _count_type(self) -> dict[str, pl.DataType]:
        most = max(outcome.count for outcome in self.chronicles.values())
        return {"count": pl.Int64() if most < 2**63 else pl.Int128() if most < 2**127 else pl.Float64()}

    def _listed(self, outcome: Recognition) -> pl.DataFrame:
        if outcome.per:
            return self._listed_by_rows(outcome, outcome.per)
        names, counts = outcome.matching, self._counts(outcome)
        if self.shows == "unmatched":
            names = self.all_sequences.filter(~self.all_sequences.is_in(outcome.matching.implode()))
        listed = pl.DataFrame({"sequence": names}).select(
            pl.lit(outcome.chronicle.name).alias("chronicle"),
            "sequence",
            undecided=pl.col("sequence").is_in(outcome.undecided.implode()),
        )
        return listed if self.shows == "unmatched" else listed.insert_column(2, counts.alias("count"))

    def _listed_by_rows(self, outcome: Recognition, per: RowCounts) -> pl.DataFrame:
        """A sequence matches if every row of the event does, and is in neither list if it has no such row."""
        missed = per.rows - per.matched
        columns = {
            "sequence": self.all_sequences,
            "undecided": (missed > 0) & (missed == per.undecided),
            "per.rows": per.rows,
            "per.matched": per.matched,
        }
        chosen = missed > 0 if self.shows == "unmatched" else (missed == 0) & (per.rows > 0)
        listed = pl.DataFrame(columns).filter(chosen)
        listed = listed.select(pl.lit(outcome.chronicle.name).alias("chronicle"), pl.all())
        if self.shows == "unmatched":
            return listed
        counts = listed["sequence"].replace_strict(outcome.matching, self._counts(outcome), default=0)
        return listed.insert_column(2, counts.cast(self._count_type()["count"]).alias("count"))

    def _counts(self, outcome: Recognition) -> pl.Series:
        return pl.Series(outcome.counts.tolist(), dtype=self._count_type()["count"])

    def _all_batches(self) -> Iterator[Matches]:
        return (matches for outcome in self.chronicles.values() for matches in self._batches(outcome))

    def _batches(self, outcome: Recognition) -> Iterator[Matches]:
        for matches in outcome.batches():
            for begin in range(0, max(len(matches), 1), BATCH):
                yield matches.at(slice(begin, begin + BATCH))

    def _occurrences(self, outcome: Recognition) -> Iterator[pl.DataFrame]:
        return (
            nested_frame(matches, self.attributes).drop("chronicle") for matches in self._batches(outcome)
        )

    def _write_json(self, sink: IO[bytes]) -> None:
        sink.write(b'{"chronicles": {')
        for number, (name, outcome) in enumerate(self.chronicles.items()):
            figures = json.dumps(self._figures(outcome)).removesuffix("}")
            sink.write(f'{", " * bool(number)}{json.dumps(name)}: {figures}, "occurrences": ['.encode())
            write_json_items(self._occurrences(outcome), sink)
            sink.write(b"]}")
        sink.write(b"}}\n")

    def _refuse_more_than(self, most: int) -> None:
        total = sum(outcome.count for outcome in self.chronicles.values())
        if total > most:
            raise LimitError(
                f"{total:,} matches are too many to hold at once (the limit is {most:,})."
                " Go through .batches(), or ask for count=True."
            )


@checks_keywords
def recognize(
    spec: SpecSource,
    log: LogSource,
    *,
    select: Selection = "disjoint",
    count: bool = False,
    closed: bool = False,
    chronicle: Names = None,
    only: Names = None,
    per: str | None = None,
    sequences: Listing | None = None,
    attribute: Names = None,
    memory: Memory = None,
    scheduler: Scheduler = None,
    **log_options: Unpack[LogOptions],
) -> RecognitionResult:
    """Find the matches of a spec's chronicles in a log.

    `select` keeps, in each sequence, the matches that share no row (`disjoint`), the `first`, or `all`.
    `count` leaves the matches out, and `sequences` lists the `matching` or the `unmatched` sequences in
    their place. `closed` says that nothing happened outside the log. `chronicle` and `only` choose
    chronicles and sequences. `per` names an event, and gives the share of its rows that are in some match.
    With `per`, a sequence is `unmatched` if one of those rows is in none, and `matching` if all are in some.
    `attribute` names columns to show with each event. Files that would take more than `memory` are worked
    on in partitions; with a `scheduler`, which is an address or a Dask client, on that cluster.

    With `disjoint` and `first` the time is linear in the rows of the chronicles' types. With `all`, matches
    are counted at once and listed only when asked for.

    >>> spec = {"version": 1, "chronicles": {"reply": {
    ...     "events": {"a": "ASK", "b": "ANSWER"}, "constraints": ["a -> b in [1, 5]"]}}}
    >>> log = [{"time": t, "event": e} for t, e in [(1, "ASK"), (2, "ASK"), (3, "ANSWER"), (4, "ANSWER")]]
    >>> recognize(spec, log)["reply"].count, recognize(spec, log, select="all")["reply"].count
    (2, 4)
    """
    require_choice("--select", select, get_args(Selection))
    if sequences is not None:
        require_choice("--sequences", sequences, get_args(Listing))
    loaded, shown = load(spec), listed(attribute)
    chronicles = chosen_chronicles(loaded, chronicle)
    per = chosen_event(chronicles, per)
    if per is not None and (lacking := [one.name for one in chronicles if per not in one.positions]):
        others = f" and {len(lacking) - 1:,} more" * (len(lacking) > 1)
        problem = f'--per cannot apply to "{lacking[0]}"{others}, which has no event "{per}"'
        if sequences is not None:  # its list would answer another question
            raise OptionError(f"{problem}. Choose the chronicles that have it with --chronicle.")
        notes.warning(problem)
    needed = {*shown, *(name for c in chronicles for name in c.attributes)}
    types = {name for c in chronicles for name in c.types}
    with opened(log, loaded, log_options, Resources(memory, scheduler), needed, types) as whole:
        events = chosen_sequences(outline_of(whole), only)
        for name in shown:
            if not events.has_attribute(name):
                require_choice("--attribute", name, dict.fromkeys([*events.columns, *events.attribute_names]))
        if isinstance(whole, EventLog):
            recognizer = Recognizer(events, closed)
            recognizer.prepare(chronicles)
            warn_of_mismatches(chronicles, recognizer.domains)
            outcomes = outcomes_of(chronicles, recognizer, select, per)
        else:
            from chronoc.partitioned.recognition import Recognitions, RecognitionTask

            question = RecognitionTask(
                chronicles, select, closed, per, "a few" if count or sequences else "every"
            )
            outcomes = Recognitions.of(whole, events, question).outcomes()
    return RecognitionResult(
        outcomes,
        events.sequences.names,
        "counts" if count and not sequences else sequences or "matches",
        shown,
    )
