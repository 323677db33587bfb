"""`conform`, and its result."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from fractions import Fraction
from typing import TYPE_CHECKING, Any, Unpack

import polars as pl

from chronoc.api.choosing import chosen_chronicles, chosen_event, chosen_sequences
from chronoc.api.keywords import checks_keywords
from chronoc.api.result import ByChronicle
from chronoc.conformance.groups import Factor, factors_of, groups_of
from chronoc.conformance.query import ConformanceQuery
from chronoc.conformance.rule import Conformance
from chronoc.conformance.summary import delay_summaries
from chronoc.errors import OptionError, SpecError, suggestion
from chronoc.logs.computed import DATE_PARTS, with_sources
from chronoc.logs.eventlog import EventLog
from chronoc.logs.reading import LogSource
from chronoc.mining.options import share
from chronoc.model import Chronicle
from chronoc.options import ConformKeywords, Names, listed, log_options_in
from chronoc.partitioned.engine import Resources, open_engine
from chronoc.progress import notes
from chronoc.recognition.derived import derived_attributes
from chronoc.specs.loading import SpecSource, load
from chronoc.text import first_few, quoted

if TYPE_CHECKING:
    from rich.console import RenderableType


@dataclass(frozen=True, eq=False, repr=False)
class ConformanceResult(ByChronicle[Conformance]):
    """The outcome of each trigger of each rule. `result[NAME].tally` has one rule's numbers.

    Attributes
    ----------
    chronicles : mapping of str to Conformance
        Each rule's triggers, by the chronicle's name.
    by : sequence of str
        The attributes by which triggers are grouped.
    fail_under : Fraction or None
        The lowest acceptable rate.
    """

    chronicles: Mapping[str, Conformance]
    by: Sequence[str] = ()
    fail_under: Fraction | None = None
    with_reasons: bool = False
    has_all_attributes: bool = True

    @property
    def _entries(self) -> Mapping[str, Conformance]:
        return self.chronicles

    @property
    def failing(self) -> list[str]:
        """The rules whose rate is under `fail_under`. One with no met or violated trigger has no rate."""
        rates = {name: rule.tally.rate for name, rule in self.chronicles.items()}
        return [name for name, rate in rates.items() if rate is not None and rate < (self.fail_under or 0)]

    @property
    def ok(self) -> bool:
        """Whether every rate reaches `fail_under`, if that was given."""
        return not self.failing

    def __bool__(self) -> bool:
        return self.ok

    def __len__(self) -> int:
        return sum(rule.tally.triggers for rule in self.chronicles.values())

    def factors(self, name: str) -> list[Factor]:
        """The attribute values under which this rule's rate differs most, strongest first."""
        return factors_of(self[name]).found

    def to_dict(self) -> dict[str, Any]:
        found: dict[str, Any] = {"chronicles": {name: self._figures(self[name]) for name in self}}
        return found if self.fail_under is None else {**found, "failing": self.failing}

    def _figures(self, rule: Conformance) -> dict[str, Any]:
        tally, clock = rule.tally, rule.log.clock
        return {
            "triggers": tally.triggers,
            **tally._asdict(),
            "groups": [{"by": group.by, **group.tally._asdict()} for group in groups_of(rule, self.by)],
            "rate": None if tally.rate is None else float(tally.rate),
            "faults": rule.fault_counts,
            "delays": {
                one.name: {
                    "triggers": one.triggers,
                    "median": clock.plain_delay(one.median),
                    "p90": clock.plain_delay(one.p90),
                }
                for one in delay_summaries(rule)
            },
        }

    def to_frame(self, reasons: bool = False) -> pl.DataFrame:
        """A row for each trigger. With `reasons`, the column `reason` has each nearest miss in words."""
        frames = [rule.to_frame(self.by, reasons or self.with_reasons) for rule in self.chronicles.values()]
        self._warn_of_unproven()
        if len(frames) == 1:
            return frames[0]
        events = pl.Enum(
            list(dict.fromkeys(e for rule in self.chronicles.values() for e in rule.chronicle.positions))
        )
        missing = pl.col("missing").cast(pl.String).cast(events)
        return pl.concat((frame.with_columns(missing) for frame in frames), how="diagonal_relaxed")

    def __rich__(self) -> "RenderableType":
        from chronoc.views.conformance import summary

        self._warn_of_unproven()
        return summary(list(self.chronicles.values()), self.by, self.fail_under, self.has_all_attributes)

    def _warn_of_unproven(self) -> None:
        for name, rule in self.chronicles.items():
            if unproven := int((~rule.explanation.choice.proven).sum()):
                notes.warning(
                    f'for {unproven:,} of the violations of "{name}" a nearer miss may exist, with another'
                    " fault. The outcomes are exact."
                )


@checks_keywords
def conform(spec: SpecSource, log: LogSource, **options: Unpack[ConformKeywords]) -> ConformanceResult:
    """Find the cases that broke a rule, and how often each rule is met.

    A rule is a chronicle with a `trigger`: an event whose every row ought to be in a match. Each such row is
    *met* if it is, *pending* if rows outside the observed period could still meet it, and *violated*
    otherwise. Chronicles with no trigger are left out. For bounds and absences, the time is linear in the
    number of rows.

    Parameters
    ----------
    spec : path, Spec, Chronicle, mapping or result
        The rules. Several may be given as a list.
    log : path, frame, list of rows or EventLog
        The events. A path may be a folder or a glob, and several may be given as a list.

    Returns
    -------
    ConformanceResult
        The outcome of each trigger. Its `ok` is false if a rate is under `fail_under`.

    Raises
    ------
    SpecError, LogError, OptionError
        If the spec, the log or an option is not valid, or no chronicle has a trigger.

    Examples
    --------
    >>> spec = {"version": 1, "chronicles": {"reply": {"trigger": "ask",
    ...     "events": {"ask": "ASK", "answer": "ANSWER"}, "constraints": ["ask -> answer in [1, 5]"]}}}
    >>> log = [(1, "ASK"), (3, "ANSWER"), (20, "ASK"), (28, "ANSWER"), (30, "ASK")]
    >>> conform(spec, log)["reply"].tally
    Tally(met=1, violated=1, pending=1)
    """
    least = None if options["fail_under"] is None else share(options["fail_under"], "--fail-under")
    loaded = load(spec)
    chronicles = chosen_chronicles(loaded, options["chronicle"])
    rules = rules_among(chronicles, options["per"])
    lacking = [one.name for one in chronicles if one.name not in {rule.name for rule in rules}]
    if not rules or (lacking and options["chronicle"] is not None):
        raise _no_trigger(loaded.chronicles[lacking[0]] if lacking else None)
    if lacking:
        notes.info(f"left out because they have no trigger: {first_few(lacking)}")
    query = ConformanceQuery(rules, options["closed"], listed(options["by"]))
    types = None if any(one.has_except for one in rules) else {name for one in rules for name in one.types}
    resources = Resources(options["memory"], options["scheduler"])
    with open_engine(
        log, loaded, log_options_in(options), resources, query.attributes, types, all_if_they_fit=True
    ) as engine:
        events = chosen_sequences(engine.outline, options["only"])
        require_groupings(events, query)
        found = engine.restricted_to(events).conform(query)
    return ConformanceResult(found, query.by, least, options["reasons"], engine.has_all_attributes)


def rules_among(chronicles: Sequence[Chronicle], per: Names) -> list[Chronicle]:
    """The chronicles that have a trigger. The event `per` stands in for a missing one."""
    event = chosen_event(chronicles, per)
    rules = [
        replace(one, trigger=one.trigger or event)
        for one in chronicles
        if one.trigger is not None or event in one.positions
    ]
    if event is not None and not any(one.trigger == event for one in rules):
        notes.warning(f"--per {event} changes nothing: each chronicle with that event has its own trigger")
    return rules


def _no_trigger(chronicle: Chronicle | None) -> SpecError:
    if chronicle is None:
        return SpecError("the spec has no chronicle to test the log against. Add one under `chronicles`.")
    event = chronicle.events[0].name
    return SpecError(
        f'"{chronicle.name}" has no trigger. Name the event whose rows should each be in a match:'
        f" add `trigger: {event}` to it, for example, or give --per {event}."
    )


def require_groupings(log: EventLog, query: ConformanceQuery) -> None:
    for name in query.by:
        if not log.has_attribute(name) and name not in derived_attributes(query.chronicles):
            known = [*log.columns, *log.attribute_names, *(f"date:{part}" for part in DATE_PARTS)]
            hint = suggestion(with_sources([name])[0], known)
            if name.lower().startswith("date:") and not log.clock.timed:
                hint = " Its dates are plain numbers."
            raise OptionError(f"--by: the log has no attribute {quoted(name)}.{hint}")
