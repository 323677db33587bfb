"""The result of `diagnose`."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
import polars as pl

from chronoc.api.result import Result
from chronoc.jit import Int32s, Int64s
from chronoc.logs.eventlog import EventLog
from chronoc.mining.diagnosis import Evidence, Ranking, Scales, confusion
from chronoc.mining.diagnosis_timeline import Periods
from chronoc.recognition.tables import nested_frame

if TYPE_CHECKING:
    from rich.console import RenderableType


@dataclass(frozen=True, eq=False, repr=False)
class Diagnosed(Result):
    """`states` maps each sequence to its state. Given labels, `accuracy` and `confusion` are set."""

    scales: Scales
    log: EventLog
    evidence: Sequence[Evidence]
    undecided: Sequence[Int32s | Int64s]
    ranking: Ranking
    labels: pl.Series | None
    periods: Periods | None

    @property
    def states(self) -> dict[str, str | None]:
        return dict(self._sequences.select("sequence", "state").iter_rows())

    @property
    def accuracy(self) -> float | None:
        """The share of the labelled sequences whose state is their label. No state counts as wrong."""
        if self.labels is None or not self.labels.count():
            return None
        return float((self.labels == self._sequences["state"]).sum() / self.labels.count())

    @property
    def confusion(self) -> dict[str, dict[str | None, int]] | None:
        """For each label, how many of its sequences were given each state."""
        return None if self.labels is None else confusion(self.labels, self._sequences["state"])

    def to_dict(self) -> dict[str, Any]:
        entries = self._sequences.drop("support", "chronicles").to_dicts()
        supports = np.take_along_axis(self.ranking.support, self.ranking.order, axis=1).tolist()
        for entry, support in zip(entries, supports, strict=True):
            entry |= {"support": dict(zip(entry["states"], support, strict=False)), "evidence": []}
        for first, counts in self.evidence:
            shared = {"signals": list(first.chronicle.signals)}
            matches = nested_frame(first).drop("sequence").with_columns(count=counts).to_dicts()
            for sequence, match in zip(first.sequences.tolist(), matches, strict=True):
                entries[sequence]["evidence"].append(match | shared)
        by_id = {entry.pop("sequence"): entry for entry in entries}
        if self.periods is not None:
            for period in self._timeline(self.periods, plain=True).iter_rows(named=True):
                by_id[period.pop("sequence")].setdefault("timeline", []).append(period)
        scores = {"accuracy": self.accuracy, "confusion": self._plain_confusion()}
        return {"sequences": by_id} | (scores if self.labels is not None else {})

    def to_frame(self) -> pl.DataFrame:
        """A row for each sequence, or with `timeline` for each period."""
        return self._sequences if self.periods is None else self._timeline(self.periods, plain=False)

    def __rich__(self) -> "RenderableType":
        from chronoc.views.diagnosis import report

        timeline = None if self.periods is None else self._timeline(self.periods, plain=True)
        return report(self._sequences, timeline, self.accuracy, self.confusion)

    @cached_property
    def _sequences(self) -> pl.DataFrame:
        ranking, names = self.ranking, self.log.sequences.names
        case, rank = np.nonzero(np.arange(ranking.order.shape[1]) < ranking.candidates[:, None])
        state = ranking.order[case, rank]
        candidates = pl.DataFrame(
            {"case": case, "states": self.scales.names(state), "support": ranking.support[case, state]}
        )
        chronicles = self.scales.chronicles
        matched = [(c.name, first.sequences) for c, (first, _) in zip(chronicles, self.evidence, strict=True)]
        undecided = [(c.name, cases) for c, cases in zip(chronicles, self.undecided, strict=True)]
        columns = {"sequence": names, "state": self.scales.names(ranking.best)}
        frame = pl.DataFrame(columns | ({} if self.labels is None else {"label": self.labels}))
        evidence = _named("chronicles", matched)
        votes = self.scales.votes[evidence["which"].to_numpy(), ranking.best[evidence["case"].to_numpy()]]
        for lists in (
            candidates,
            evidence[np.argsort(-votes, kind="stable")],
            _named("undecided", undecided),
        ):
            frame = frame.hstack(_listed_by_case(lists.drop("which", strict=False), len(names)))
        return frame

    def _timeline(self, periods: Periods, plain: bool) -> pl.DataFrame:
        log = self.log
        dates = log.clock.plain_dates if plain else log.clock.dates
        return pl.DataFrame(
            {
                "sequence": log.sequences.names.gather(periods.sequences),
                "state": self.scales.names(periods.states),
                "start": dates(periods.starts),
                "end": dates(periods.ends),
                "chronicles": periods.chronicles,
            }
        )

    def _plain_confusion(self) -> dict[str, dict[str, int]]:
        """JSON's keys are text, so no state is the empty name."""
        rows = (self.confusion or {}).items()
        return {label: {state or "": count for state, count in row.items()} for label, row in rows}


def _named(column: str, cases_of: Sequence[tuple[str, Any]]) -> pl.DataFrame:
    names = pl.Series([name for name, _ in cases_of], dtype=pl.String)
    cases = [np.zeros(0, np.int64), *(cases for _, cases in cases_of)]
    which = np.repeat(np.arange(len(names)), [len(part) for part in cases[1:]])
    return pl.DataFrame({"case": np.concatenate(cases), "which": which, column: names.gather(which)})


def _listed_by_case(rows: pl.DataFrame, cases: int) -> pl.DataFrame:
    """A row for each case, with the cells that `rows` has for it as lists."""
    every = pl.DataFrame({"case": np.arange(cases)})
    lists = every.join(rows.group_by("case").all(), on="case", how="left", maintain_order="left")
    return lists.drop("case").select(pl.all().fill_null([]))
