"""`diagnose`, and its result."""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from io import BytesIO
from math import ceil, floor
from typing import IO, TYPE_CHECKING, Any, Unpack

import numpy as np
import polars as pl

from chronoc.api.choosing import Names, chosen_sequences, listed
from chronoc.api.keywords import checks_keywords
from chronoc.api.result import Result
from chronoc.diagnosis.labels import LabelSource, label_columns, labelled
from chronoc.diagnosis.scoring import (
    Grounds,
    Ranking,
    StateEvidence,
    StateScorer,
    confusion,
    may_wait,
    rank_sequences,
)
from chronoc.diagnosis.timeline import Periods, periods_of
from chronoc.errors import OptionError
from chronoc.jit import Int32s, Int64s, even_slices
from chronoc.logs.eventlog import EventLog
from chronoc.logs.plain_values import json_rows
from chronoc.logs.reading import LogSource
from chronoc.model import Chronicle, LogOptions
from chronoc.model.delays import DelayLike
from chronoc.partitioned.engine import Memory, Resources, Scheduler, opened, outline_of
from chronoc.recognition.matches import nested_frame
from chronoc.recognition.mismatches import warn_of_mismatches
from chronoc.recognition.recognizer import Recognizer
from chronoc.specs.loading import SpecSource, load

if TYPE_CHECKING:
    from rich.console import RenderableType

_OBJECTS_AT_ONCE = 200_000
_NO_TEXT = pl.DataFrame(schema={"case": pl.Int64, "text": pl.String})


@dataclass(frozen=True, eq=False, repr=False)
class DiagnosisResult(Result):
    """`states` maps each sequence to its state. Given labels, `accuracy` and `confusion` are set."""

    scales: StateScorer
    log: EventLog
    evidence: Sequence[StateEvidence]
    undecided: Sequence[Int32s | Int64s]
    ranking: Ranking
    labels: pl.Series | None
    periods: Periods | None

    @property
    def states(self) -> dict[str, str | None]:
        return dict(zip(self.log.sequences.names.to_list(), self._best.to_list(), strict=True))

    @property
    def accuracy(self) -> float | None:
        """The share of the labelled sequences whose state is their label. No state, or a tie, is wrong."""
        if self.labels is None or not self.labels.count():
            return None
        return float((self.labels == self._best).sum() / self.labels.count())

    @property
    def confusion(self) -> dict[str, dict[str | None, int]] | None:
        """For each label, how many of its sequences were given each state."""
        return None if self.labels is None else confusion(self.labels, self._best)

    def to_dict(self) -> dict[str, Any]:
        document = BytesIO()
        self.write("json", document)
        parsed: dict[str, Any] = json.loads(document.getvalue())
        return parsed

    def write(self, format: str, sink: IO[bytes]) -> None:
        if format != "json":
            super().write(format, sink)
            return
        sink.write(b'{"sequences": {')
        cases, matches = len(self.log.sequences), sum(len(counts) for _, counts in self.evidence)
        for part in even_slices(cases, min(ceil((cases + matches) / _OBJECTS_AT_ONCE), cases)):
            sink.write(b"," * (part.start > 0) + self._entries(part).str.join(",").item().encode())
        scores = {"accuracy": self.accuracy, "confusion": self._plain_confusion()}
        sink.write(b"}}\n" if self.labels is None else f"}}, {json.dumps(scores)[1:]}\n".encode())

    def to_frame(self) -> pl.DataFrame:
        """A row for each sequence, or with `timeline` for each period."""
        return self._sequences if self.periods is None else self._timeline(self.periods, plain=False)

    def __rich__(self) -> "RenderableType":
        from chronoc.views.diagnosis import report

        timeline = None if self.periods is None else self._timeline(self.periods, plain=True)
        return report(self._sequences, self._matches, timeline, self.accuracy, self.confusion)

    def _matches(self, case: int, chronicle: str) -> int:
        """How many matches a chronicle has in a sequence that has any."""
        first, counts = next(one for one in self.evidence if one.first.chronicle.name == chronicle)
        return int(counts[np.searchsorted(first.sequences, case)])

    def _entries(self, part: slice) -> pl.Series:
        """These sequences' members of the JSON object, built by columns, since their keys vary."""
        sequences, candidates = self._sequences[part], self._candidates
        candidates = candidates[_within(candidates["case"].to_numpy(), part)]
        pair = pl.concat_str(_json(pl.col("states")), pl.lit(":"), pl.col("support"))
        members = {"support": ("{", candidates.select("case", text=pair), "}")}
        members["evidence"] = (
            "[",
            pl.concat([_NO_TEXT, *(_evidence_json(e, part) for e in self.evidence)]),
            "]",
        )
        if self.periods is not None:
            own = _within(self.periods.sequences, part)
            periods = Periods(*(column[own] for column in self.periods))  # type: ignore[arg-type]
            rows = self._timeline(periods, plain=True).drop("sequence")
            members["timeline"] = ("[", _objects(rows, periods.sequences), "]")
        plain = sequences.drop("sequence", "support", "chronicles").to_struct().struct.json_encode()
        parts = [_json(pl.col("sequence")), pl.lit(":"), pl.lit(plain).str.strip_suffix("}")]
        for key, (opening, texts, closing) in members.items():
            joined = _listed_by_case(texts, part)["text"].list.join(",")
            parts += [pl.lit(f',"{key}":{opening}'), pl.lit(joined), pl.lit(closing)]
        return sequences.select(pl.concat_str(*parts, pl.lit("}"))).to_series()

    @cached_property
    def _best(self) -> pl.Series:
        return self.scales.verdicts(self.ranking)

    @cached_property
    def _candidates(self) -> pl.DataFrame:
        """A row for each sequence and candidate state, best first."""
        ranking = self.ranking
        case, rank = np.nonzero(np.arange(ranking.order.shape[1]) < ranking.candidates[:, None])
        state = ranking.order[case, rank]
        return pl.DataFrame(
            {"case": case, "states": self.scales.names(state), "support": ranking.support[case, state]}
        )

    @cached_property
    def _sequences(self) -> pl.DataFrame:
        ranking, names = self.ranking, self.log.sequences.names
        chronicles = self.scales.chronicles
        matched = [(c.name, first.sequences) for c, (first, _) in zip(chronicles, self.evidence, strict=True)]
        undecided = [
            (c.name, cases) for c, cases in zip(chronicles, self.undecided, strict=True) if may_wait(c)
        ]
        columns = {"sequence": names, "state": self._best}
        frame = pl.DataFrame(columns | ({} if self.labels is None else {"label": self.labels}))
        evidence = _named("chronicles", matched)
        votes = self.scales.votes[evidence["which"].to_numpy(), ranking.best[evidence["case"].to_numpy()]]
        for lists in (
            self._candidates,
            evidence[np.argsort(-votes, kind="stable")],
            _named("undecided", undecided),
        ):
            frame = frame.hstack(_listed_by_case(lists.drop("which", strict=False), slice(0, len(names))))
        return frame.with_columns(tied=pl.col("states").list.head(pl.lit(pl.Series(ranking.tied))))

    def _timeline(self, periods: Periods, plain: bool) -> pl.DataFrame:
        log = self.log
        dates = log.clock.plain_dates if plain else log.clock.dates
        return pl.DataFrame(
            {
                "sequence": log.sequences.names.gather(periods.sequences),
                "state": periods.states,
                "start": dates(periods.starts),
                "end": dates(periods.ends),
                "chronicles": periods.chronicles,
            }
        )

    def _plain_confusion(self) -> dict[str, dict[str, int]]:
        """JSON's keys are text, so no state is the empty name."""
        rows = (self.confusion or {}).items()
        return {label: {state or "": count for state, count in row.items()} for label, row in rows}


def _json(cells: pl.Expr) -> pl.Expr:
    return pl.struct(v=cells).struct.json_encode().str.strip_prefix('{"v":').str.strip_suffix("}")


def _objects(rows: pl.DataFrame, cases: Int32s) -> pl.DataFrame:
    return pl.DataFrame({"case": cases.astype(np.int64), "text": json_rows(rows)})


def _within(cases: Int32s | Int64s, part: slice) -> slice:
    return slice(*np.searchsorted(cases, [part.start, part.stop]).tolist())


def _evidence_json(evidence: StateEvidence, part: slice) -> pl.DataFrame:
    own = _within(evidence.first.sequences, part)
    first, counts = evidence.first.at(np.arange(own.start, own.stop)), evidence.counts[own]
    signals = pl.lit(list(first.chronicle.signals), pl.List(pl.String))
    return _objects(
        nested_frame(first).drop("sequence").with_columns(count=counts, signals=signals), first.sequences
    )


def _named(column: str, cases_of: Sequence[tuple[str, Any]]) -> pl.DataFrame:
    names = pl.Series([name for name, _ in cases_of], dtype=pl.String)
    cases = [np.zeros(0, np.int64), *(cases for _, cases in cases_of)]
    which = np.repeat(np.arange(len(names)), [len(part) for part in cases[1:]])
    return pl.DataFrame({"case": np.concatenate(cases), "which": which, column: names.gather(which)})


def _listed_by_case(rows: pl.DataFrame, cases: slice) -> pl.DataFrame:
    """A row for each case, with the cells that `rows` has for it as lists."""
    every = pl.DataFrame({"case": np.arange(cases.start, cases.stop)})
    lists = every.join(rows.group_by("case").all(), on="case", how="left", maintain_order="left")
    return lists.drop("case").select(pl.all().fill_null([]))


@checks_keywords
def diagnose(
    spec: SpecSource,
    log: LogSource,
    *,
    label: LabelSource = None,
    label_event: Names = None,
    timeline: bool = False,
    hold: DelayLike | None = None,
    closed: bool = False,
    only: Names = None,
    memory: Memory = None,
    scheduler: Scheduler = None,
    **log_options: Unpack[LogOptions],
) -> DiagnosisResult:
    """Say which state each sequence is most likely in, which others it may be in, and on what evidence.

    Each chronicle that matches adds its `weights`, or else 1 to each state that it `signals`. Where nothing
    matches, the state is the spec's `default_state`, or `None`. `timeline` adds each sequence's state over
    time, in which a match stays in force for `hold` after its end. With `label` or `label_event`, as for
    `mine`, the result has the accuracy and the confusion matrix. It costs what `recognize` does, and
    takes `memory` and `scheduler` as that does.

    >>> spec = {"default_state": "up", "chronicles": {"flap": {
    ...     "signals": "unstable", "events": {"a": "DOWN", "b": "DOWN"}, "within": 5}}}
    >>> rows = [("r1", 0), ("r1", 3), ("r2", 0), ("r2", 60)]
    >>> diagnose(spec, [{"sequence": s, "time": t, "event": "DOWN"} for s, t in rows]).states
    {'r1': 'unstable', 'r2': 'up'}
    """
    if hold is not None and not timeline:
        raise OptionError("--hold only bears on --timeline. Add that, or leave --hold out.")
    scales = StateScorer(load(spec))
    needed = {*label_columns(label), *(name for c in scales.chronicles for name in c.attributes)}
    types = {*listed(label_event), *(name for c in scales.chronicles for name in c.types)}
    means = Resources(memory, scheduler)
    with opened(
        log, scales.spec, log_options, means, needed, None if label_columns(label) else types
    ) as whole:
        events = chosen_sequences(outline_of(whole), only)
        held = 0 if hold is None else floor(events.clock.ticks(hold, "--hold"))
        if held < 0:
            raise OptionError(f"--hold cannot be {hold}: give a delay of 0 or more.")
        asked = events, scales.chronicles, closed, timeline, label, listed(label_event)
        if isinstance(whole, EventLog):
            evidence, found, undecided, labels = _grounds(*asked)
        else:
            from chronoc.partitioned.diagnosis import grounds_in_partitions

            evidence, found, undecided, labels = grounds_in_partitions(whole, *asked)
    ranking = rank_sequences(scales, evidence, len(events.sequences))
    periods = None if found is None else periods_of(scales, found, events, held)
    return DiagnosisResult(scales, events, evidence, undecided, ranking, labels, periods)


def _grounds(
    log: EventLog,
    chronicles: Sequence[Chronicle],
    closed: bool,
    timeline: bool,
    label: LabelSource,
    label_events: Sequence[str],
) -> Grounds:
    labels = None
    if label is not None or label_events:
        log, classes = labelled(log, label, label_events)
        labels = classes.text()
    recognizer = Recognizer(log, closed)
    recognizer.prepare(chronicles)
    warn_of_mismatches(chronicles, recognizer.domains)
    evidence, found, undecided = [], [], []
    for chronicle in chronicles:
        matches = recognizer.find(chronicle).folded()
        evidence.append(StateEvidence.of(matches))
        found += [matches] * timeline
        undecided.append(recognizer.undecided(chronicle) if may_wait(chronicle) else matches.sequences[:0])
    return Grounds(evidence, found if timeline else None, undecided, labels)
