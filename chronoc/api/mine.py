"""`mine`, and its result."""

from collections.abc import Sequence
from dataclasses import dataclass, field, fields, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any, Unpack

import polars as pl

from chronoc.api.choosing import one_name
from chronoc.api.keywords import checks_keywords
from chronoc.api.result import ByChronicle, Result
from chronoc.errors import OptionError
from chronoc.logs.clock import duration_column
from chronoc.logs.reading import LogSource
from chronoc.logs.settings import Inference
from chronoc.mining.miners import miner_for
from chronoc.mining.options import MiningOptions
from chronoc.mining.results import SHARE_PLACES, MinedChronicle, MiningRun, WarningFigures
from chronoc.model import Spec
from chronoc.options import LogOptions, MineKeywords, Names, keywords_of, listed, log_options_in
from chronoc.partitioned.engine import Resources, open_engine
from chronoc.partitioned.mining import mine_with
from chronoc.progress import notes
from chronoc.specs.loading import load
from chronoc.views.pictures.formats import require_report

if TYPE_CHECKING:
    from rich.console import RenderableType

    from chronoc.views.pictures.diagrams import Diagram


@dataclass(frozen=True, repr=False)
class Finding(MinedChronicle, Result):
    """One chronicle of a `MiningResult`. It prints, saves and serves as a spec, as the whole result does."""

    whole: "MiningResult" = field(kw_only=True, compare=False)

    @property
    def _alone(self) -> "MiningResult":
        return replace(self.whole, run=replace(self.whole.run, chronicles={self.chronicle.name: self}))

    @property
    def spec(self) -> Spec:
        return self._alone.spec

    def to_frame(self) -> pl.DataFrame:
        return self._alone.to_frame()

    def _diagrams(self, top: int | None) -> "Sequence[Diagram]":
        return self._alone._diagrams(top)

    def __rich__(self) -> "RenderableType":
        from chronoc.views.mining import finding_view

        return finding_view(self.chronicle.name, self)

    __repr__ = Result.__repr__


@dataclass(frozen=True, repr=False)
class MiningResult(ByChronicle[Finding]):
    """The chronicles that were found, best first. `result[NAME]` is one of them.

    Attributes
    ----------
    findings : dict of str to Finding
        Each chronicle with its count, its score and its other figures.
    explained : float
        The share of the log's rows that are in a match of some chronicle.
    spec : Spec
        The chronicles, with the options that the log was read with.
    remedies : tuple of str
        What to try if nothing was found.
    """

    run: MiningRun
    log_options: LogOptions
    remedies: tuple[str, ...] = ()

    @cached_property
    def findings(self) -> dict[str, Finding]:
        findings = {}
        for name, mined in self.run.chronicles.items():
            own = {one.name: getattr(mined, one.name) for one in fields(MinedChronicle)}
            findings[name] = Finding(**own, whole=self)
            object.__setattr__(findings[name], "inputs", self.inputs)
        return findings

    def __len__(self) -> int:
        return len(self.run.chronicles)

    @property
    def explained(self) -> float:
        return self.run.explained

    @property
    def _entries(self) -> dict[str, Finding]:
        return self.findings

    @property
    def spec(self) -> Spec:
        chronicles = {name: finding.chronicle for name, finding in self.findings.items()}
        return Spec(chronicles, self.log_options, **self.run.summary.spec_fields())

    def to_dict(self) -> dict[str, Any]:
        return self.run.to_dict()

    def to_frame(self) -> pl.DataFrame:
        """A row for each chronicle. `confidence` is its highest, which is that of `confidence_of`.

        `explained` counts the chronicles above it too.
        """
        rows = [_row(name, finding) for name, finding in self.findings.items()]
        if not rows:
            return pl.DataFrame(schema={"chronicle": str, "count": int, "sequences": int, "score": float})
        frame = pl.DataFrame(rows, infer_schema_length=None)
        figures = [finding.figures for finding in self.findings.values()]
        delays = [one.warning_time for one in figures if isinstance(one, WarningFigures)]
        if delays and all(delay.timed for delay in delays):
            frame = frame.with_columns(warning_time=duration_column(delay.value for delay in delays))
        return frame if frame["signals"].count() else frame.drop("signals")

    def _diagrams(self, top: int | None) -> "Sequence[Diagram]":
        from chronoc.api.diagrams import spec_graphs

        return spec_graphs(self.spec, top)

    def __rich__(self) -> "RenderableType":
        from chronoc.views.mining import findings_view

        return findings_view(self.run, self.remedies)


def _row(name: str, finding: MinedChronicle) -> dict[str, Any]:
    chronicle, (event, confidence) = finding.chronicle, finding.most_confident
    flat = {key: value for key, value in finding.to_dict().items() if not isinstance(value, dict | list)}
    return {
        "chronicle": name,
        **flat,
        "confidence": round(confidence, SHARE_PLACES),
        "confidence_of": event,
        "explained": round(finding.explained, SHARE_PLACES),
        **({"same": ", ".join(chronicle.same)} if chronicle.same else {}),
        "signals": " ".join(chronicle.signals) or None,
        "constraints": "; ".join(one.text(chronicle.timed) for one in chronicle.constraints),
        "typical": finding.typical_text(),
    }


@checks_keywords
def mine(log: LogSource, **options: Unpack[MineKeywords]) -> MiningResult:
    """Find the chronicles that recur in a log far more often than by chance, best first.

    Three options each choose another way of mining:

    - With `target`, each result ends in that type, and has a precision, a recall and a warning time.
    - With `label` or `label_event`, the results tell classes of sequences apart, and `.spec` is a
      classifier for `diagnose`.
    - With `complete`, the results are all the strictest frequent chronicles over the candidates in
      `interval`. Candidates are proposed from the log if none is given.

    A log that does not fit in `memory` is searched on a sample. The results are then counted and tightened
    on the whole log.

    Parameters
    ----------
    log : path, frame, list of rows or EventLog
        The events. A path may be a folder or a glob, and several may be given as a list.

    Returns
    -------
    MiningResult
        The chronicles and their figures.

    Raises
    ------
    LogError, OptionError
        If the log cannot be read, or an option is not valid.
    LimitError
        If `label` or `complete` is given for a log that does not fit in memory.

    Examples
    --------
    >>> starts = [(device, 37 * device) for device in range(40)]
    >>> rows = [{"sequence": s, "time": t, "event": "DOWN"} for s, t in starts]
    >>> rows += [{"sequence": s, "time": t + 20 + s % 3, "event": "UP"} for s, t in starts]
    >>> [chronicle] = mine(rows).spec.chronicles.values()
    >>> chronicle.name, chronicle.constraints[0].text(timed=False)
    ('down-up', 'DOWN -> UP in [20, 22]')
    """
    if (report := options["report"]) is not None:
        require_report(report)
    extended = None if options["extend"] is None else load(options["extend"])
    search = _mining_options(options, extended)
    miner_for(search)  # Refuses two ways of mining before the log is read.
    resources = Resources(options["memory"], options["scheduler"])
    attributes = None if search.seeks_keys else search.attributes
    inference = Inference.FINER_TYPES if extended is None else Inference.MORE_TEMPLATES
    with open_engine(
        log, extended, log_options_in(options), resources, attributes, inference=inference
    ) as engine:
        events, run = mine_with(engine, search)
    result = MiningResult(run, events.options, search.remedies(events))
    if report is not None:
        from chronoc.api.report import report as write_report

        write_report(result, events, output=report, closed=options["closed"])
    return result


def _mining_options(options: MineKeywords, extended: Spec | None) -> MiningOptions:
    """Each field of `MiningOptions` takes the keyword of its name, with lists of names as tuples."""
    given: dict[str, Any] = dict(options)
    given |= {
        one.name: tuple(listed(given[one.name])) for one in keywords_of(MineKeywords) if one.type == Names
    }
    given["target"] = one_name("--target", options["target"])
    if extended is not None and "templates" in extended.log and len(extended.chronicles) != 1:
        notes.info("--extend keeps this spec's templates. It has several chronicles, so none is grown.")
        given["extend"] = None
    elif extended is not None:
        if (number := len(extended.chronicles)) != 1:
            raise OptionError(f"--extend takes a spec with one chronicle, and this has {number}.")
        [given["extend"]] = extended.chronicles.values()
    return MiningOptions(**{field.name: given[field.name] for field in fields(MiningOptions) if field.init})
