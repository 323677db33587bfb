"""`check`, and its result."""

import os
import time
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, Unpack

import polars as pl

from chronoc.api.keywords import checks_keywords
from chronoc.api.result import Result
from chronoc.errors import OptionError, require_choice
from chronoc.files import replacing
from chronoc.model import Spec
from chronoc.options import CheckKeywords
from chronoc.solving.checking import relations
from chronoc.solving.checking.diagnostics import (
    Diagnostic,
    diagnostics_of,
    history_line,
    meaning_of,
    shared_delays,
)
from chronoc.solving.checking.relations import Hierarchy
from chronoc.solving.checking.settings import CheckSettings, in_one_unit
from chronoc.solving.checking.verdicts import ExpectationVerdict, Verdicts
from chronoc.solving.checking.witnesses import as_logs, as_records
from chronoc.solving.solver import seconds_in
from chronoc.specs.loading import SpecSource, load_for_checking
from chronoc.specs.writing import history_text

if TYPE_CHECKING:
    from rich.console import RenderableType

    from chronoc.views.pictures.diagrams import Diagram


@dataclass(frozen=True, repr=False)
class CheckResult(Result):
    """The verdicts on a set of chronicles. The result is false if the set fails.

    Attributes
    ----------
    ok : bool
        Whether the set passes.
    diagnostics : list of Diagnostic
        The errors and warnings, with their places in the spec.
    hierarchy : Hierarchy
        Which chronicles imply which.
    spec : Spec
        The chronicles that were checked.
    """

    ok: bool
    diagnostics: list[Diagnostic]
    hierarchy: Hierarchy
    verdicts: Verdicts

    def __bool__(self) -> bool:
        return self.ok

    @property
    def spec(self) -> Spec:
        return self.verdicts.spec

    def verdict(self, a: str, b: str) -> relations.Verdict | None:
        """The verdict on any ordered pair of chronicles, or `None` if either can never occur."""
        for name in (a, b):
            require_choice("the chronicle", name, self.spec.chronicles)
        if any(self.verdicts.findings[name].consistency.holds is False for name in (a, b)):
            return None
        relation = self.verdicts.relations.get((a, b))
        return relation.verdict if relation else "implies" if a == b else "excludes"

    def save_witnesses(self, folder: str | os.PathLike[str]) -> list[Path]:
        """Write each witness as a log, and return the paths. Recognise them with `closed`.

        A witness is CSV, or JSON Lines if it holds text that a spreadsheet would run as a formula.
        """
        from chronoc.views.export import holds_formulas, write_frames

        try:
            Path(folder).mkdir(parents=True, exist_ok=True)
        except OSError as error:
            raise OptionError(f"cannot make the folder {folder}: {error.strerror}. Choose another.") from None
        paths = []
        for name, frame in as_logs(self.verdicts):
            format = "jsonl" if holds_formulas(frame) else "csv"
            paths.append(Path(folder, f"{name}.{format}"))
            with replacing(paths[-1]) as file:
                write_frames([frame], format, file)
        return paths

    def to_dict(self) -> dict[str, Any]:
        return {
            "ok": self.ok,
            "unknown": self.verdicts.unknown,
            "chronicles": {name: self._chronicle(name) for name in self.spec.chronicles},
            "relations": [self._relation(relation) for relation in self.verdicts.relations.values()],
            "clashes": [
                {"a": one.a, "b": one.b, "clash": as_records(one.history, one.timed), "reason": one.reason}
                for one in self.verdicts.clashes
            ],
            "equivalent": [list(group) for group in self.hierarchy.equivalent],
            "hierarchy": [{"a": a[0], "b": b[0]} for a, b in self.hierarchy.links],
            "expectations": [self._expectation(outcome) for outcome in self.verdicts.outcomes],
            "examples": [
                {
                    "chronicle": chronicle.name,
                    "kind": "match" if example.matches else "reject",
                    "history": history_text(example.history, chronicle.timed),
                    "ok": bool(holds),
                }
                for chronicle, example, holds, _ in self.verdicts.trials
            ],
            "diagnostics": [_plain(diagnostic) for diagnostic in self.diagnostics],
        }

    def _chronicle(self, name: str) -> dict[str, Any]:
        (consistency, redundant, bounds), chronicle = self.verdicts.findings[name], self.spec.chronicles[name]
        events = list(chronicle.positions)
        return {
            "consistent": consistency.holds,
            "conflict": [part.text for part in consistency.conflict],
            "redundant": [part.text for part in redundant],
            "bounds": [
                {"from": events[i], "to": events[j], **interval.to_dict(chronicle.timed)}
                for (i, j), interval in bounds.items()
            ],
            "witness": as_records(consistency.witness, consistency.timed),
            "reason": consistency.reason,
        }

    def _relation(self, relation: relations.Relation) -> dict[str, Any]:
        a, b = self.spec.chronicles[relation.a], self.spec.chronicles[relation.b]
        plain: dict[str, Any] = {
            "a": a.name,
            "b": b.name,
            "verdict": relation.verdict,
            "both": as_records(relation.both, relation.timed),
            "only_a": as_records(relation.only_a, relation.timed),
            "reason": relation.reason,
        }
        if relation.verdict == "overlaps" and a.signals and b.signals:
            delays = shared_delays(self.verdicts, relation)
            plain["delays"] = delays and [
                {"from": c.start, "to": c.end, **c.interval.to_dict(relation.timed)} for c in delays
            ]
        return plain

    def _expectation(self, outcome: ExpectationVerdict) -> dict[str, Any]:
        joint, gap, clash = outcome.joint, outcome.gap, outcome.clash
        return {
            "kind": outcome.expectation.kind,
            "chronicles": list(outcome.expectation.chronicles),
            "ok": bool(outcome.holds),
            "verdict": {True: "holds", False: "fails", None: "unknown"}[outcome.holds],
            "against": [self._relation(relation) for relation in outcome.against],
            "conflict": [f"{part.chronicle}: {part.text}" for part in joint.conflict] if joint else [],
            "witness": joint and as_records(joint.witness, joint.timed),
            "reason": outcome.reason,
            "meaning": meaning_of(outcome.expectation),
            "gap": gap and as_records(gap.history, gap.timed),
            "gap_bounds": gap
            and [
                {"from": gap.history[0].type, "to": gap.history[place].type, **interval.to_dict(gap.timed)}
                for place, intervals in gap.delays.items()
                for interval in intervals
            ],
            "clash": clash and as_records(clash.history, clash.timed),
            "clash_between": clash and [clash.a, clash.b],
        }

    def to_frame(self) -> pl.DataFrame:
        """A row for each chronicle, with the others that it implies or overlaps."""
        others: dict[tuple[str, str], list[str]] = defaultdict(list)
        for relation in self.verdicts.relations.values():
            others[relation.a, relation.verdict].append(relation.b)
        verdicts = ("implies", "overlaps", "unknown")
        rows = [
            (
                name,
                consistency.holds,
                consistency.witness
                and history_line(consistency.witness, consistency.timed, len(consistency.witness)),
                [part.text for part in consistency.conflict],
                [part.text for part in redundant],
                *(others[name, verdict] for verdict in verdicts),
            )
            for name, (consistency, redundant, _) in self.verdicts.findings.items()
        ]
        lists = dict.fromkeys(("conflict", "redundant", *verdicts), pl.List(pl.String))
        schema = pl.Schema(
            {"chronicle": pl.String(), "consistent": pl.Boolean(), "witness": pl.String(), **lists}
        )
        return pl.DataFrame(rows, schema, orient="row")

    def _diagrams(self, top: int | None) -> "Sequence[Diagram]":
        from chronoc.api.diagrams import check_graphs

        return check_graphs(self.verdicts, self.hierarchy, top)

    def __rich__(self, brief: bool = False, verbose: bool = False) -> "RenderableType":
        from chronoc.views.checking import check_view

        return check_view(self.verdicts, self.hierarchy, self.diagnostics, self.ok, brief, verbose)


def _plain(diagnostic: Diagnostic) -> dict[str, Any]:
    places = [{"file": file, "line": line or None, "text": text} for file, line, text in diagnostic.places]
    lists = {"chronicles": list(diagnostic.chronicles), "places": places, "notes": list(diagnostic.notes)}
    return diagnostic._asdict() | lists


@checks_keywords
def check(spec: SpecSource, **options: Unpack[CheckKeywords]) -> CheckResult:
    """Prove that each chronicle can occur, and find which of them imply, overlap or exclude one another.

    It needs no log. The spec fails if a chronicle can never occur, an expectation or an example is false, or
    the same rows can match two chronicles that signal different states. A question that runs out of time is
    `unknown`. Without `time_limit`, each question gets a fixed effort, so the results are repeatable.

    Parameters
    ----------
    spec : path, Spec, Chronicle, mapping or result
        The chronicles. Several may be given as a list.

    Returns
    -------
    CheckResult
        The verdicts, each with a sequence of rows or the conflicting lines as evidence.

    Raises
    ------
    SpecError, OptionError
        If the spec is malformed, or an option is not valid. A set that fails raises nothing.

    Examples
    --------
    >>> from chronoc import chronicle
    >>> quick = chronicle("quick", {"a": "A", "b": "B"}, "a -> b in [0, 5]", signals="busy")
    >>> slow = chronicle("slow", {"a": "A", "b": "B"}, "a -> b in [5, 9]", signals="down")
    >>> result = check([quick, slow])
    >>> result.ok, result.verdict("quick", "slow"), result.to_dict()["relations"][0]["both"]
    (False, 'overlaps', [{'type': 'A', 'time': 0}, {'type': 'B', 'time': 5}])
    """
    seconds = seconds_in(options["time_limit"])
    deadline = None if seconds is None else time.monotonic() + seconds
    loaded = in_one_unit(load_for_checking(spec))
    verdicts = Verdicts.of(
        loaded, CheckSettings(loaded.resolution.value if loaded.resolution else None, deadline)
    )
    hierarchy = Hierarchy.of(list(loaded.chronicles), verdicts.relations.values())
    diagnostics = diagnostics_of(verdicts, hierarchy)
    ok = not any(options["strict"] or diagnostic.severity == "error" for diagnostic in diagnostics)
    result = CheckResult(ok, diagnostics, hierarchy, verdicts)
    if (witnesses := options["witnesses"]) is not None:
        result.save_witnesses(witnesses)
    return result
