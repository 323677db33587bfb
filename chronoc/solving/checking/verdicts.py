"""All the verdicts on a spec: its chronicles, their pairs, its expectations and its examples."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import combinations, permutations
from typing import NamedTuple

from chronoc.errors import SpecError
from chronoc.jit import on_threads
from chronoc.model import Chronicle, Example, Expectation, Spec
from chronoc.progress import stage
from chronoc.solving.checking.candidate_pairs import candidates
from chronoc.solving.checking.composed_relations import ComposedRelations
from chronoc.solving.checking.composition import Composer
from chronoc.solving.checking.conflicts import conflict_of, redundant_lines
from chronoc.solving.checking.consistency import find_history, outer_bounds, tight_bounds
from chronoc.solving.checking.coverage import Clash, Gap, find_clash, find_clashes, find_gap, trigger_rows
from chronoc.solving.checking.difference_constraints import Bounds
from chronoc.solving.checking.relations import Relation, RelationSolver
from chronoc.solving.checking.replay import (
    Embedding,
    History,
    first_matches,
    first_matches_together,
    fits_a_log,
    holds,
)
from chronoc.solving.checking.settings import NOT_CONFIRMED, CheckSettings, Undecided, timed_together
from chronoc.solving.checking.translation import Translation, is_computed, with_real_columns
from chronoc.solving.spec_lines import SpecLine, timing_parts, value_parts
from chronoc.specs.fields import place

_FEW_CLAIMS = 6
_REPLAYED_AT_ONCE = 50
"""The chronicles that are handed to a thread together, because a hand-over costs as much as a replay."""


@dataclass(slots=True)
class Consistency:
    """Whether some chronicles can hold at once; `None` means unknown. Dates are seconds if `timed`.

    `reason` says why it is unknown, or that a limit kept the conflict or the bounds from being proven
    minimal. `core` is the witness in the core language.
    """

    holds: bool | None
    timed: bool
    witness: History | None = None
    conflict: list[SpecLine] = field(default_factory=list)
    reason: str | None = None
    core: History | None = None


class ChronicleVerdict(NamedTuple):
    """What is known of one chronicle by itself."""

    consistency: Consistency
    redundant: list[SpecLine]
    bounds: Bounds


class ExpectationVerdict(NamedTuple):
    """Whether an expectation holds; `None` means unknown. `against` lists the pairs at fault."""

    expectation: Expectation
    holds: bool | None
    against: list[Relation]
    joint: Consistency | None = None
    reason: str | None = None
    gap: Gap | None = None
    clash: Clash | None = None


class ExampleVerdict(NamedTuple):
    """Whether a chronicle matches or rejects an example as it should; `None` means unknown."""

    chronicle: Chronicle
    example: Example
    holds: bool | None
    reason: str | None = None


@dataclass(frozen=True)
class Verdicts:
    """The verdicts on each chronicle (`findings`), pair, expectation (`outcomes`) and example (`trials`).

    `relations` leaves out the pairs that exclude each other by their types alone. `clashes` has the rivals
    that can share a trigger's row, apart from those that one bare match already confuses.
    """

    spec: Spec
    findings: Mapping[str, ChronicleVerdict]
    relations: Mapping[tuple[str, str], Relation]
    outcomes: Sequence[ExpectationVerdict]
    trials: Sequence[ExampleVerdict]
    clashes: Sequence[Clash]

    @classmethod
    def of(cls, spec: Spec, settings: CheckSettings) -> "Verdicts":
        """Decide everything, and replay the witnesses. `spec` must come from `in_one_unit`."""
        _require_triggers(spec)
        chronicles = spec.chronicles
        composer = Composer(Translation(chronicles.values(), not spec.log.get("unit")), settings)
        with stage("checking chronicles", len(chronicles)) as advance:
            findings = {}
            for name, chronicle in chronicles.items():
                findings[name] = _chronicle_verdict(chronicle, composer)
                advance(1)
        relations = {(one.a, one.b): one for one in _relations(spec, findings, composer)}
        _replay(chronicles, findings, list(relations.values()))
        outcomes = [
            _expectation_verdict(expectation, spec, findings, relations, composer)
            for expectation in spec.expect
        ]
        trials = [trial for chronicle in chronicles.values() for trial in _example_verdicts(chronicle)]
        clashes = list(find_clashes(_rivals_on_a_trigger(spec, findings, relations, composer), composer))
        return cls(spec, findings, relations, outcomes, trials, clashes)

    @property
    def unknown(self) -> int:
        """The number of questions that were not decided."""
        return (
            sum(one.consistency.holds is None for one in self.findings.values())
            + sum(one.verdict == "unknown" for one in self.relations.values())
            + sum(one.holds is None for one in self.outcomes)
            + sum(one.holds is None for one in self.trials)
            + sum(one.history is None for one in self.clashes)
        )


class Rivalry:
    """Tells which pairs must not be confused: each signals a state that the other does not."""

    def __init__(self, spec: Spec) -> None:
        groups = (one.chronicles for one in spec.expect if one.kind == "may_overlap")
        self._accepted = {frozenset(pair) for group in groups for pair in combinations(group, 2)}

    def between(self, a: Chronicle, b: Chronicle) -> bool:
        first, second = set(a.signals), set(b.signals)
        exempt = a.internal or b.internal or frozenset((a.name, b.name)) in self._accepted
        return not (exempt or first <= second or second <= first)


def _require_triggers(spec: Spec) -> None:
    for expectation in (one for one in spec.expect if one.kind in ("covers", "partition")):
        for chronicle in (spec.chronicles[name] for name in expectation.chronicles):
            if chronicle.trigger is None:
                raise SpecError(
                    f'{place(expectation.source)}: {expectation.kind} needs triggers, and "{chronicle.name}"'
                    f" has none. Give it one, such as trigger: {chronicle.events[0].name}."
                )


def consistency_of(chronicles: Sequence[Chronicle], settings: CheckSettings) -> Consistency:
    """Whether the chronicles can hold at once. The caller replays the witness."""
    return _consistency(chronicles, Composer(Translation(chronicles), settings))


def _consistency(chronicles: Sequence[Chronicle], composer: Composer) -> Consistency:
    timed, settings = timed_together(chronicles), composer.settings
    cores = [composer.translation.core(chronicle) for chronicle in chronicles]
    try:
        for chronicle in chronicles:
            if found := _impossible_part(chronicle, composer):
                return Consistency(False, timed, None, [found[0]], f'Its part "{found[1]}" can never occur.')
        core = find_history(cores, settings)
        if core is None:
            return Consistency(False, timed, None, *conflict_of(chronicles, cores, settings))
        witness = composer.real(core) if len(chronicles) > 1 else composer.witness(chronicles[0], core)
    except Undecided as undecided:
        return Consistency(None, timed, reason=str(undecided))
    return Consistency(True, timed, witness, core=core)


def _impossible_part(chronicle: Chronicle, composer: Composer) -> tuple[SpecLine, str] | None:
    """A line that needs a match of a part that can never occur, and the part's name."""
    if not chronicle.parts:
        return None
    needed = [*(True for _ in chronicle.events), *(bool(count.min) for count in chronicle.counts)]
    lines = [
        line
        for line in (*value_parts(chronicle), *timing_parts(chronicle))
        if line.kind in ("event", "count")
    ]
    for selector, line, is_needed in zip(chronicle.selectors, lines, needed, strict=True):
        if is_needed and selector.part and composer.never_occurs(selector.part):
            return line, selector.part.name
    return None


def _chronicle_verdict(chronicle: Chronicle, composer: Composer) -> ChronicleVerdict:
    consistency, settings = _consistency([chronicle], composer), composer.settings
    if not consistency.holds:
        return ChronicleVerdict(consistency, [], {})
    core = composer.translation.core(chronicle)
    try:
        if chronicle.is_derived or any(name.startswith("date:") for name in chronicle.attributes):
            raise Undecided("they take no account of parts or of the calendar")
        bounds = tight_bounds(core, settings)
    except Undecided as undecided:
        bounds = outer_bounds(core, settings)
        consistency.reason = f"These may not be tight: {undecided}." if bounds else None
    return ChronicleVerdict(consistency, redundant_lines(chronicle, core, settings), bounds)


def _pairs_of(expectation: Expectation) -> list[tuple[str, str]]:
    """The ordered pairs whose verdicts settle an expectation."""
    pairs = (
        list(permutations(expectation.chronicles, 2)) if expectation.kind in ("implies", "exclusive") else []
    )
    return pairs[:1] if expectation.kind == "implies" else pairs


def _relations(
    spec: Spec, findings: Mapping[str, ChronicleVerdict], composer: Composer
) -> Iterator[Relation]:
    possible = {
        name: one for name, one in spec.chronicles.items() if findings[name].consistency.holds is not False
    }
    chronicles = list(possible.values())
    pairs = dict.fromkeys(
        (
            (a.name, chronicles[b].name)
            for a, others in zip(chronicles, candidates(chronicles, composer.translation), strict=True)
            for b in others
        ),
        True,
    )
    for pair in (pair for one in spec.expect for pair in _pairs_of(one) if possible.keys() >= set(pair)):
        pairs.setdefault(pair, False)
    cores = {name: composer.translation.core(one) for name, one in possible.items()}
    parts = [composer.translation.core(part) for part in composer.translation.parts.values()]
    solver = RelationSolver([*cores.values(), *parts], composer.settings)
    composed, of_composed = (
        {one.name for one in chronicles if one.is_derived},
        ComposedRelations(composer, solver),
    )
    with stage("comparing chronicles", len(pairs)) as advance:
        for (a, b), types_allow in pairs.items():
            witness, core = findings[a].consistency.witness, findings[a].consistency.core
            if witness and not types_allow:
                yield Relation(
                    a, b, "excludes", only_a=witness, timed=timed_together([possible[a], possible[b]])
                )
            elif not (witness and core and findings[b].consistency.holds):
                yield Relation(
                    a, b, "unknown", reason=f'it is not known whether "{b if witness else a}" can occur'
                )
            elif a in composed or b in composed:
                yield of_composed.relation(possible[a], possible[b], witness, core)
            else:
                relation = solver.relation(cores[a], cores[b], core)
                if any(map(is_computed, (*cores[a].attributes, *cores[b].attributes))):
                    relation.both = relation.both and with_real_columns(relation.both)
                    relation.only_a = relation.only_a and with_real_columns(relation.only_a)
                yield relation
            advance(1)


def _rivals_on_a_trigger(
    spec: Spec,
    findings: Mapping[str, ChronicleVerdict],
    relations: Mapping[tuple[str, str], Relation],
    composer: Composer,
) -> list[tuple[Chronicle, Chronicle]]:
    """The rivals whose triggers have a type in common, and that are not yet known to be ambiguous."""
    chronicles = [
        one
        for name, one in spec.chronicles.items()
        if one.trigger and one.signals and findings[name].consistency.holds is not False
    ]
    by_type = defaultdict(list)
    for number, chronicle in enumerate(chronicles):
        for name in trigger_rows(composer.translation.core(chronicle)).types:
            by_type[name].append(number)
    confused = {frozenset(pair) for pair, one in relations.items() if one.both or one.verdict == "implies"}
    sharing, rivalry = {pair for group in by_type.values() for pair in combinations(group, 2)}, Rivalry(spec)
    pairs = ((chronicles[i], chronicles[j]) for i, j in sorted(sharing))
    return [(a, b) for a, b in pairs if rivalry.between(a, b) and frozenset((a.name, b.name)) not in confused]


class _Claim(NamedTuple):
    """The verdict `owner` relies on a chronicle matching `history`, or not matching it, as `holds` says."""

    history: History
    holds: bool
    owner: Consistency | Relation


def _replay(
    chronicles: Mapping[str, Chronicle],
    findings: Mapping[str, ChronicleVerdict],
    relations: Sequence[Relation],
) -> None:
    """Run each chronicle once over all its witnesses. A witness that fails makes its verdict unknown."""
    claims: dict[str, list[_Claim]] = defaultdict(list)
    for name, (consistency, _, _) in findings.items():
        consistency.witness = _replayable(consistency.witness)
        if consistency.witness:
            claims[name].append(_Claim(consistency.witness, True, consistency))
    for relation in relations:
        relation.both, relation.only_a = _replayable(relation.both), _replayable(relation.only_a)
        for history, holds_b in ((relation.both, True), (relation.only_a, False)):
            if history:
                claims[relation.a].append(_Claim(history, True, relation))
                claims[relation.b].append(_Claim(history, holds_b, relation))

    def replay(names: Sequence[str]) -> None:
        # A log costs more to build than to search, so chronicles that have few claims share one.
        together = [
            one
            for one in (chronicles[name] for name in names)
            if len(claims[one.name]) <= _FEW_CLAIMS and not one.attributes and not one.is_derived
        ]
        histories = {id(claim.history): claim.history for one in together for claim in claims[one.name]}
        settled = set()
        with suppress(Undecided):
            found = first_matches_together(together, [*histories.values()]) if together else []
            places = {key: place for place, key in enumerate(histories)}
            for one, matches in zip(together, found, strict=True):
                settled.add(one.name)
                for claim in claims[one.name]:
                    _settle(claim, one.name, matches[places[id(claim.history)]])
        for name in (name for name in names if name not in settled):
            _replay_claims(chronicles[name], claims[name])

    names = list(claims)
    with stage("replaying witnesses", len(names)) as advance:
        for start in range(0, len(names), _REPLAYED_AT_ONCE):
            batch = names[start : start + _REPLAYED_AT_ONCE]
            on_threads(replay, [batch])
            advance(len(batch))


def _replay_claims(chronicle: Chronicle, claims: Sequence[_Claim]) -> None:
    histories = {id(claim.history): claim.history for claim in claims}  # many claims share one
    try:
        matches = dict(zip(histories, first_matches(chronicle, [*histories.values()]), strict=True))
    except Undecided as undecided:
        for claim in claims:
            _withdraw(claim.owner, str(undecided))
        return
    for claim in claims:
        _settle(claim, chronicle.name, matches[id(claim.history)])


def _replayable(history: History | None) -> History | None:
    """Drop a witness whose dates fit no log, since it cannot be replayed. The proof still stands."""
    return history if history and fits_a_log(history) else None


def _settle(claim: _Claim, name: str, match: Embedding | None) -> None:
    owner = claim.owner
    if (match is not None) != claim.holds:
        _withdraw(owner, NOT_CONFIRMED)
    elif isinstance(owner, Relation) and name == owner.b and match is not None:
        owner.embedding = match


def _withdraw(owner: Consistency | Relation, reason: str) -> None:
    if isinstance(owner, Consistency):
        owner.holds, owner.witness, owner.reason = None, None, reason
    else:
        owner.verdict, owner.both, owner.only_a, owner.reason = "unknown", None, None, reason


def _expectation_verdict(
    expectation: Expectation,
    spec: Spec,
    findings: Mapping[str, ChronicleVerdict],
    relations: Mapping[tuple[str, str], Relation],
    composer: Composer,
) -> ExpectationVerdict:
    chronicles = [spec.chronicles[name] for name in expectation.chronicles]
    if expectation.kind == "may_overlap":
        return ExpectationVerdict(expectation, True, [])
    if expectation.kind in ("covers", "partition"):
        return _coverage_verdict(expectation, chronicles, composer)
    for name in expectation.chronicles:
        if findings[name].consistency.holds is False:
            return ExpectationVerdict(expectation, False, [], reason=f'"{name}" can never occur')
    if expectation.kind == "compatible":
        joint = _joint_consistency(chronicles, composer)
        return ExpectationVerdict(
            expectation, joint.holds, [], joint, joint.reason if joint.holds is None else None
        )
    wanted = "implies" if expectation.kind == "implies" else "excludes"
    against = [relations[pair] for pair in _pairs_of(expectation) if relations[pair].verdict != wanted]
    # A bare match that holds both is enough to refute exclusiveness, whatever else is unknown.
    refuting = [one for one in against if one.verdict != "unknown" or (wanted == "excludes" and one.both)]
    if against and not refuting:
        return ExpectationVerdict(expectation, None, against, reason=against[0].reason)
    return ExpectationVerdict(expectation, not refuting, refuting)


def _coverage_verdict(
    expectation: Expectation, chronicles: Sequence[Chronicle], composer: Composer
) -> ExpectationVerdict:
    gap = clash = reason = None
    try:
        gap = find_gap(chronicles, composer)
    except Undecided as undecided:
        reason = str(undecided)
    try:
        clash = find_clash(chronicles, composer) if expectation.kind == "partition" else None
    except Undecided as undecided:
        reason = str(undecided)
    if gap or clash:
        return ExpectationVerdict(expectation, False, [], gap=gap, clash=clash)
    return ExpectationVerdict(expectation, None if reason else True, [], reason=reason)


def _joint_consistency(chronicles: Sequence[Chronicle], composer: Composer) -> Consistency:
    joint = _consistency(chronicles, composer)
    joint.witness = witness = _replayable(joint.witness)
    try:
        if witness and not all(holds(chronicle, witness) for chronicle in chronicles):
            _withdraw(joint, NOT_CONFIRMED)
    except Undecided as undecided:
        _withdraw(joint, str(undecided))
    return joint


def _example_verdicts(chronicle: Chronicle) -> Iterator[ExampleVerdict]:
    for example in chronicle.examples:
        try:
            yield ExampleVerdict(chronicle, example, holds(chronicle, example.history) == example.matches)
        except Undecided as undecided:
            yield ExampleVerdict(chronicle, example, None, str(undecided))
