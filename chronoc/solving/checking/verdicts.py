"""All the verdicts on a spec: its chronicles, their pairs, its expectations and its examples."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import permutations
from typing import NamedTuple

from chronoc.model import Chronicle, Example, Expectation, Spec
from chronoc.progress import stage
from chronoc.solving.checking.conflicts import conflict_of, redundant_lines
from chronoc.solving.checking.consistency import find_history, outer_bounds, tight_bounds
from chronoc.solving.checking.difference_constraints import Bounds
from chronoc.solving.checking.relations import Relation, RelationSolver, candidates
from chronoc.solving.checking.replay import Embedding, History, first_matches, fits_a_log, holds
from chronoc.solving.checking.settings import CheckSettings, Undecided, timed_together
from chronoc.solving.spec_lines import SpecLine

_NOT_CONFIRMED = "the recogniser did not confirm the witness"


@dataclass(slots=True)
class Consistency:
    """Whether some chronicles can hold at once; `None` means unknown. Dates are seconds if `timed`.

    `reason` says why it is unknown, or that a limit kept the conflict or the bounds from being proven
    minimal.
    """

    holds: bool | None
    timed: bool
    witness: History | None = None
    conflict: list[SpecLine] = field(default_factory=list)
    reason: str | None = None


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


class ExampleVerdict(NamedTuple):
    """Whether a chronicle matches or rejects an example as it should; `None` means unknown."""

    chronicle: Chronicle
    example: Example
    holds: bool | None


@dataclass(frozen=True)
class Verdicts:
    """The verdicts on each chronicle (`findings`), pair, expectation (`outcomes`) and example (`trials`).

    `relations` leaves out the pairs that exclude each other by their types alone.
    """

    spec: Spec
    findings: Mapping[str, ChronicleVerdict]
    relations: Mapping[tuple[str, str], Relation]
    outcomes: Sequence[ExpectationVerdict]
    trials: Sequence[ExampleVerdict]

    @classmethod
    def of(cls, spec: Spec, settings: CheckSettings) -> "Verdicts":
        """Decide everything, and replay the witnesses. `spec` must come from `in_one_unit`."""
        chronicles = spec.chronicles
        with stage("checking chronicles", len(chronicles)) as advance:
            findings = {}
            for name, chronicle in chronicles.items():
                findings[name] = _chronicle_verdict(chronicle, settings)
                advance(1)
        relations = {(one.a, one.b): one for one in _relations(spec, findings, settings)}
        _replay(chronicles, findings, list(relations.values()))
        outcomes = [
            _expectation_verdict(expectation, spec, findings, relations, settings)
            for expectation in spec.expect
        ]
        trials = [trial for chronicle in chronicles.values() for trial in _example_verdicts(chronicle)]
        return cls(spec, findings, relations, outcomes, trials)


def consistency_of(chronicles: Sequence[Chronicle], settings: CheckSettings) -> Consistency:
    timed = timed_together(chronicles)
    try:
        witness = find_history(chronicles, settings)
    except Undecided as undecided:
        return Consistency(None, timed, reason=str(undecided))
    if witness is None:
        return Consistency(False, timed, None, *conflict_of(chronicles, settings))
    return Consistency(True, timed, witness)


def _chronicle_verdict(chronicle: Chronicle, settings: CheckSettings) -> ChronicleVerdict:
    consistency = consistency_of([chronicle], settings)
    if not consistency.holds:
        return ChronicleVerdict(consistency, [], {})
    try:
        bounds = tight_bounds(chronicle, settings)
    except Undecided as undecided:
        bounds, consistency.reason = (
            outer_bounds(chronicle, settings),
            f"These may not be tight: {undecided}.",
        )
    return ChronicleVerdict(consistency, redundant_lines(chronicle, settings), bounds)


def _pairs_of(expectation: Expectation) -> list[tuple[str, str]]:
    """The ordered pairs whose verdicts settle an expectation."""
    pairs = [] if expectation.kind == "compatible" else list(permutations(expectation.chronicles, 2))
    return pairs[:1] if expectation.kind == "implies" else pairs


def _relations(
    spec: Spec, findings: Mapping[str, ChronicleVerdict], settings: CheckSettings
) -> Iterator[Relation]:
    possible = {
        name: one for name, one in spec.chronicles.items() if findings[name].consistency.holds is not False
    }
    chronicles = list(possible.values())
    pairs = [
        (a.name, chronicles[b].name)
        for a, others in zip(chronicles, candidates(chronicles), strict=True)
        for b in others
    ]
    expected = (pair for one in spec.expect for pair in _pairs_of(one) if possible.keys() >= set(pair))
    pairs = list(dict.fromkeys([*pairs, *expected]))
    solver = RelationSolver(chronicles, settings)
    with stage("comparing chronicles", len(pairs)) as advance:
        for a, b in pairs:
            witness = findings[a].consistency.witness
            if witness and findings[b].consistency.holds:
                yield solver.relation(possible[a], possible[b], witness)
            else:
                yield Relation(
                    a, b, "unknown", reason=f'it is not known whether "{b if witness else a}" can occur'
                )
            advance(1)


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
    with stage("replaying witnesses", len(claims)) as advance:
        for name, made in claims.items():
            histories = {id(claim.history): claim.history for claim in made}  # many claims share one
            matches = dict(
                zip(histories, first_matches(chronicles[name], [*histories.values()]), strict=True)
            )
            for claim in made:
                _settle(claim, name, matches[id(claim.history)])
            advance(1)


def _replayable(history: History | None) -> History | None:
    """Drop a witness whose dates fit no log, since it cannot be replayed. The proof still stands."""
    return history if history and fits_a_log(history) else None


def _settle(claim: _Claim, name: str, match: Embedding | None) -> None:
    owner, confirmed = claim.owner, (match is not None) == claim.holds
    if isinstance(owner, Consistency):
        if not confirmed:
            owner.holds, owner.witness, owner.reason = None, None, _NOT_CONFIRMED
    elif not confirmed:
        owner.verdict, owner.both, owner.only_a, owner.reason = "unknown", None, None, _NOT_CONFIRMED
    elif name == owner.b and match is not None:
        owner.embedding = match


def _expectation_verdict(
    expectation: Expectation,
    spec: Spec,
    findings: Mapping[str, ChronicleVerdict],
    relations: Mapping[tuple[str, str], Relation],
    settings: CheckSettings,
) -> ExpectationVerdict:
    for name in expectation.chronicles:
        if findings[name].consistency.holds is False:
            return ExpectationVerdict(expectation, False, [], reason=f'"{name}" can never occur')
    if expectation.kind == "compatible":
        joint = _joint_consistency([spec.chronicles[name] for name in expectation.chronicles], settings)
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


def _joint_consistency(chronicles: Sequence[Chronicle], settings: CheckSettings) -> Consistency:
    joint = consistency_of(chronicles, settings)
    joint.witness = witness = _replayable(joint.witness)
    if witness and not all(holds(chronicle, witness) for chronicle in chronicles):
        return Consistency(None, joint.timed, reason=_NOT_CONFIRMED)
    return joint


def _example_verdicts(chronicle: Chronicle) -> Iterator[ExampleVerdict]:
    for example in chronicle.examples:
        decided = fits_a_log(example.history)
        yield ExampleVerdict(
            chronicle, example, holds(chronicle, example.history) == example.matches if decided else None
        )
