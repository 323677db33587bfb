"""`diagnose`, and its result."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from math import ceil, floor
from typing import TYPE_CHECKING, Any, Unpack

import numpy as np
import polars as pl

from chronoc.api.choosing import chosen_sequences
from chronoc.api.keywords import checks_keywords
from chronoc.api.result import Result
from chronoc.diagnosis.evidence import gather_evidence
from chronoc.diagnosis.labels import label_columns
from chronoc.diagnosis.scoring import (
    Ranking,
    StateEvidence,
    StateScorer,
    confusion,
    rank_sequences,
    reports_undecided,
)
from chronoc.diagnosis.timeline import Periods, periods_of
from chronoc.errors import OptionError
from chronoc.jit import Int32s, Int64s, even_slices
from chronoc.logs.eventlog import EventLog
from chronoc.logs.plain_values import json_rows
from chronoc.logs.reading import LogSource
from chronoc.options import DiagnoseKeywords, listed, log_options_in
from chronoc.partitioned.engine import Resources, open_engine
from chronoc.recognition.matches import nested_frame
from chronoc.specs.loading import SpecSource, load
from chronoc.views.json_documents import (
    Members,
    array_of,
    as_python,
    encoded,
    member,
    object_of,
    with_members,
)

if TYPE_CHECKING:
    from rich.console import RenderableType

_OBJECTS_AT_ONCE = 200_000
_NO_TEXT = pl.DataFrame(schema={"case": pl.Int64, "text": pl.String})


@dataclass(frozen=True, eq=False, repr=False)
class DiagnosisResult(Result):
    """The state of each sequence, and the evidence for it.

    Attributes
    ----------
    states : dict of str to str or None
        The state of each sequence, by its id.
    accuracy : float or None
        With labels, the share of the labelled sequences whose state is their label.
    confusion : dict or None
        With labels, for each label, how many of its sequences were given each state.
    """

    scorer: StateScorer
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
        return dict(as_python(self._document()))

    def _document(self) -> dict[str, Any]:
        cases, matches = len(self.log.sequences), sum(len(counts) for _, counts in self.evidence)
        parts = even_slices(cases, min(ceil((cases + matches) / _OBJECTS_AT_ONCE), cases))
        document = {"sequences": Members(map(self._members, parts))}
        if self.labels is None:
            return document
        return {**document, "accuracy": self.accuracy, "confusion": self._plain_confusion()}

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

    def _members(self, part: slice) -> pl.Series:
        """The JSON of these sequences, with their ids as keys."""

        def by_case(texts: pl.DataFrame) -> pl.Expr:
            return pl.lit(_listed_by_case(texts, part)["text"])

        sequences, candidates = self._sequences[part], self._candidates
        candidates = candidates[_within(candidates["case"].to_numpy(), part)]
        support = candidates.select("case", text=member(pl.col("states"), pl.col("support")))
        evidence = pl.concat([_NO_TEXT, *(_evidence_json(one, part) for one in self.evidence)])
        nested = {"support": object_of(by_case(support)), "evidence": array_of(by_case(evidence))}
        if self.periods is not None:
            own = _within(self.periods.sequences, part)
            periods = Periods(*(column[own] for column in self.periods))  # type: ignore[arg-type]
            rows = self._timeline(periods, plain=True).drop("sequence")
            nested["timeline"] = array_of(by_case(_objects(rows, periods.sequences)))
        flat = encoded(pl.struct(pl.exclude("sequence", "support", "chronicles")))
        return sequences.select(member(pl.col("sequence"), with_members(flat, nested))).to_series()

    @cached_property
    def _best(self) -> pl.Series:
        return self.scorer.verdicts(self.ranking)

    @cached_property
    def _candidates(self) -> pl.DataFrame:
        """A row for each sequence and candidate state, best first."""
        ranking = self.ranking
        case, rank = np.nonzero(np.arange(ranking.order.shape[1]) < ranking.candidates[:, None])
        state = ranking.order[case, rank]
        return pl.DataFrame(
            {"case": case, "states": self.scorer.names(state), "support": ranking.support[case, state]}
        )

    @cached_property
    def _sequences(self) -> pl.DataFrame:
        ranking, names = self.ranking, self.log.sequences.names
        chronicles = self.scorer.chronicles
        matched = [(c.name, first.sequences) for c, (first, _) in zip(chronicles, self.evidence, strict=True)]
        undecided = [
            (c.name, cases)
            for c, cases in zip(chronicles, self.undecided, strict=True)
            if reports_undecided(c)
        ]
        columns = {"sequence": names, "state": self._best}
        frame = pl.DataFrame(columns | ({} if self.labels is None else {"label": self.labels}))
        evidence = _named("chronicles", matched)
        weights = self.scorer.weights[evidence["which"].to_numpy(), ranking.best[evidence["case"].to_numpy()]]
        for lists in (
            self._candidates,
            evidence[np.argsort(-weights, kind="stable")],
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
def diagnose(spec: SpecSource, log: LogSource, **options: Unpack[DiagnoseKeywords]) -> DiagnosisResult:
    """Say which state each sequence is most likely in, which others it may be in, and on what evidence.

    Each chronicle that matches adds its `weights`, or else 1 to each state that it `signals`. Where nothing
    matches, the state is the spec's `default_state`, or `None`. It takes about as long as `recognize`.

    Parameters
    ----------
    spec : path, Spec, Chronicle, mapping or result
        The chronicles. Several may be given as a list.
    log : path, frame, list of rows or EventLog
        The events. A path may be a folder or a glob, and several may be given as a list.

    Returns
    -------
    DiagnosisResult
        The states. With `label` or `label_event`, also the accuracy and the confusion matrix.

    Raises
    ------
    SpecError, LogError, OptionError
        If the spec, the log or an option is not valid.

    Examples
    --------
    >>> spec = {"default_state": "up", "chronicles": {"flap": {
    ...     "signals": "unstable", "events": {"a": "DOWN", "b": "DOWN"}, "within": 5}}}
    >>> rows = [("r1", 0), ("r1", 3), ("r2", 0), ("r2", 60)]
    >>> diagnose(spec, [{"sequence": s, "time": t, "event": "DOWN"} for s, t in rows]).states
    {'r1': 'unstable', 'r2': 'up'}
    """
    hold, timeline = options["hold"], options["timeline"]
    label, label_events = options["label"], listed(options["label_event"])
    if hold is not None and not timeline:
        raise OptionError("--hold needs --timeline. Add that, or leave --hold out.")
    scorer = StateScorer(load(spec))
    needed = {*label_columns(label), *(name for c in scorer.chronicles for name in c.attributes)}
    types = {name for c in scorer.chronicles for name in c.types}
    resources = Resources(options["memory"], options["scheduler"])
    kept_types = None if label_columns(label) or label_events else types
    with open_engine(log, scorer.spec, log_options_in(options), resources, needed, kept_types) as engine:
        events = chosen_sequences(engine.outline, options["only"])
        held = 0 if hold is None else floor(events.clock.ticks(hold, "--hold"))
        if held < 0:
            raise OptionError(f"--hold cannot be {hold}: give a delay of 0 or more.")
        evidence, found, undecided, labels = gather_evidence(
            engine.restricted_to(events), scorer.chronicles, options["closed"], timeline, label, label_events
        )
    ranking = rank_sequences(scorer, evidence, len(events.sequences))
    periods = None if found is None else periods_of(scorer, found, events, held)
    return DiagnosisResult(scorer, events, evidence, undecided, ranking, labels, periods)
