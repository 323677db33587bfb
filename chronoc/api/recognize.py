"""`recognize`, and its result."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import IO, TYPE_CHECKING, Any, Literal, Unpack, get_args

import polars as pl

from chronoc.api.choosing import chosen_chronicles, chosen_event, chosen_sequences
from chronoc.api.keywords import checks_keywords
from chronoc.api.result import ByChronicle
from chronoc.errors import LimitError, OptionError, require_choice
from chronoc.logs.reading import LogSource
from chronoc.options import Listing, RecognizeKeywords, Selection, listed, log_options_in
from chronoc.partitioned.engine import Resources, open_engine
from chronoc.progress import notes
from chronoc.recognition.derived import derived_attributes
from chronoc.recognition.matches import Matches, flat_frame, nested_frame
from chronoc.recognition.outcomes import Recognition, RowCounts
from chronoc.recognition.query import RecognitionQuery
from chronoc.recognition.recognizer import BATCH
from chronoc.specs.loading import SpecSource, load
from chronoc.text import and_more
from chronoc.views.export import write_frames
from chronoc.views.json_documents import Items, as_python

if TYPE_CHECKING:
    from rich.console import RenderableType

    from chronoc.views.pictures.diagrams import Diagram


MOST_IN_A_FRAME = 100_000_000
MOST_IN_A_DICT = 10_000_000
_NO_CHRONICLE = {"chronicle": pl.String, "sequence": pl.String}


@dataclass(frozen=True, eq=False, repr=False)
class RecognitionResult(ByChronicle[Recognition]):
    """The matches of each chronicle. They are listed only when they are asked for.

    `result[NAME]` is one chronicle's outcome, with its `count`, `matching` and `undecided` sequences.

    Attributes
    ----------
    chronicles : mapping of str to Recognition
        The outcome of each chronicle, by name.
    all_sequences : polars.Series
        The ids of the sequences that were searched.
    """

    chronicles: Mapping[str, Recognition]
    all_sequences: pl.Series
    shows: Literal["matches", "counts"] | Listing
    attributes: Sequence[str] = ()

    @property
    def _entries(self) -> Mapping[str, Recognition]:
        return self.chronicles

    def __len__(self) -> int:
        if self.shows != "matches":
            return super().__len__()
        # `list(result)` reserves memory for `len(result)` items, unless that raises a TypeError.
        if self._total > MOST_IN_A_FRAME:
            raise TypeError(f"{self._total:,} matches are too many for len(). Use result[NAME].count.")
        return self._total

    def __bool__(self) -> bool:
        return bool(self._total if self.shows == "matches" else len(self))

    @property
    def _total(self) -> int:
        return sum(outcome.count for outcome in self.chronicles.values())

    def to_dict(self) -> dict[str, Any]:
        if self.shows == "matches":
            self._refuse_more_than(MOST_IN_A_DICT)
        return dict(as_python(self._document()))

    def _document(self) -> dict[str, Any]:
        entries = {name: self._figures(outcome) for name, outcome in self.chronicles.items()}
        if self.shows == "matches":
            for name, outcome in self.chronicles.items():
                entries[name]["occurrences"] = Items(self._occurrences(outcome))
        return {"chronicles": entries}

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
        if self.shows != "matches" or not self.chronicles or format == "json":
            super().write(format, sink)
        elif format == "jsonl":
            write_frames(
                (nested_frame(matches, self.attributes) for matches in self._all_batches()), format, sink
            )
        else:
            write_frames(self.batches(), format, sink)

    def _diagrams(self, top: int | None) -> "Sequence[Diagram]":
        from chronoc.views.pictures.timelines import first_match_timelines

        return first_match_timelines(self.chronicles.values(), top)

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

    def _refuse_more_than(self, most: int) -> None:
        if self._total > most:
            raise LimitError(
                f"{self._total:,} matches are too many to hold at once (the limit is {most:,})."
                " Go through .batches(), or ask for count=True."
            )


@checks_keywords
def recognize(spec: SpecSource, log: LogSource, **options: Unpack[RecognizeKeywords]) -> RecognitionResult:
    """Find the matches of a spec's chronicles in a log.

    A match gives each event of a chronicle a row of one sequence, so that all its constraints hold. Matches
    are counted at once, and listed only when you ask for them. Unless `select` is `all`, the time is
    usually linear in the number of rows.

    With `per`, a sequence is `matching` if each of its rows of that event is in some match, and `unmatched`
    if one is in none.

    Parameters
    ----------
    spec : path, Spec, Chronicle, mapping or result
        The chronicles. Several may be given as a list.
    log : path, frame, list of rows or EventLog
        The events. A path may be a folder or a glob, and several may be given as a list.

    Returns
    -------
    RecognitionResult
        Each chronicle's count and matches.

    Raises
    ------
    SpecError, LogError, OptionError
        If the spec, the log or an option is not valid.

    Examples
    --------
    >>> spec = {"version": 1, "chronicles": {"reply": {
    ...     "events": {"a": "ASK", "b": "ANSWER"}, "constraints": ["a -> b in [1, 5]"]}}}
    >>> log = [{"time": t, "event": e} for t, e in [(1, "ASK"), (2, "ASK"), (3, "ANSWER"), (4, "ANSWER")]]
    >>> recognize(spec, log)["reply"].count, recognize(spec, log, select="all")["reply"].count
    (2, 4)
    """
    select, sequences, count = options["select"], options["sequences"], options["count"]
    require_choice("--select", select, get_args(Selection))
    if sequences is not None:
        require_choice("--sequences", sequences, get_args(Listing))
    loaded, shown = load(spec), listed(options["attribute"])
    chronicles = chosen_chronicles(loaded, options["chronicle"])
    per = chosen_event(chronicles, options["per"])
    if per is not None and (lacking := [one.name for one in chronicles if per not in one.positions]):
        others = and_more(len(lacking) - 1)
        problem = f'--per cannot apply to "{lacking[0]}"{others}, which has no event "{per}"'
        if sequences is not None:  # Its sequences would be listed by a different rule.
            raise OptionError(f"{problem}. Choose the chronicles that have it with --chronicle.")
        notes.warning(problem)
    needed = {*shown, *(name for c in chronicles for name in c.attributes)}
    types = {name for c in chronicles for name in c.types}
    resources = Resources(options["memory"], options["scheduler"])
    with open_engine(log, loaded, log_options_in(options), resources, needed, types) as engine:
        events = chosen_sequences(engine.outline, options["only"])
        for name in shown:
            if not events.has_attribute(name) and name not in derived_attributes(chronicles):
                require_choice("--attribute", name, dict.fromkeys([*events.columns, *events.attribute_names]))
        query = RecognitionQuery(
            chronicles,
            select,
            options["closed"],
            per,
            "a few" if count or sequences else "every",
            shown=shown,
        )
        outcomes = engine.restricted_to(events).recognize(query)
    return RecognitionResult(
        outcomes,
        events.sequences.names,
        "counts" if count and not sequences else sequences or "matches",
        shown,
    )
