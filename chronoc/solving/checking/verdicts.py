"""Every verdict on a set of chronicles, with its evidence replayed."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import permutations
from typing import NamedTuple

from chronoc.model import Chronicle, Example, Expectation, Spec
from chronoc.progress import stage
from chronoc.solving.checking.conflicts import conflict_of, redundant_parts
from chronoc.solving.checking.matching import Bounds, find_history, outer_bounds, tight_bounds
from chronoc.solving.checking.relations import Relation, RelationSolver, candidates
from chronoc.solving.checking.replay import Embedding, History, first_matches, fits_a_log, holds
from chronoc.solving.checking.settings import CheckSettings, Undecided, timed_together
from chronoc.solving.spec_lines import SpecLine

_REFUTED = "the recogniser did not confirm the witness"


@dataclass(slots=True)
class Consistency:
    """Whether some chronicles can hold at once: `None` is unknown. Dates are seconds if `timed`.

    `reason` says why it is unknown, or else what a limit left unproven of the conflict or the bounds.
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
    """Whether an expectation holds: `None` is unknown. `against` are the pairs that keep it from holding."""

    expectation: Expectation
    holds: bool | None
    against: list[Relation]
    joint: Consistency | None = None
    reason: str | None = None


class ExampleVerdict(NamedTuple):
    """Whether a chronicle does with an example what it should: `None` is unknown."""

    chronicle: Chronicle
    example: Example
    holds: bool | None


@dataclass(frozen=True)
class Verdicts:
    """`relations` leaves out the pairs that exclude one another by their types alone."""

    spec: Spec
    findings: Mapping[str, ChronicleVerdict]
    relations: Mapping[tuple[str, str], Relation]
    outcomes: Sequence[ExpectationVerdict]
    trials: Sequence[ExampleVerdict]

    @classmethod
    def of(cls, spec: Spec, terms: CheckSettings) -> "Verdicts":
        """The delays of `spec` are in one unit, as far as they can be."""
        chronicles = spec.chronicles
        with stage("checking chronicles", len(chronicles)) as advance:
            findings = {}
            for name, chronicle in chronicles.items():
                findings[name] = _finding(chronicle, terms)
                advance(1)
        relations = {(one.a, one.b): one for one in _relations(spec, findings, terms)}
        _replay(chronicles, findings, list(relations.values()))
        outcomes = [_outcome(expectation, spec, findings, relations, terms) for expectation in spec.expect]
        trials = [trial for chronicle in chronicles.values() for trial in _trials(chronicle)]
        return cls(spec, findings, relations, outcomes, trials)


def consistency_of(chronicles: Sequence[Chronicle], terms: CheckSettings) -> Consistency:
    timed = timed_together(chronicles)
    try:
        witness = find_history(chronicles, terms)
    except Undecided as undecided:
        return Consistency(None, timed, reason=str(undecided))
    if witness is None:
        return Consistency(False, timed, None, *conflict_of(chronicles, terms))
    return Consistency(True, timed, witness)


def _finding(chronicle: Chronicle, terms: CheckSettings) -> ChronicleVerdict:
    consistency = consistency_of([chronicle], terms)
    if not consistency.holds:
        return ChronicleVerdict(consistency, [], {})
    try:
        bounds = tight_bounds(chronicle, terms)
    except Undecided as undecided:
        bounds, consistency.reason = outer_bounds(chronicle, terms), f"These may not be tight: {undecided}."
    return ChronicleVerdict(consistency, redundant_parts(chronicle, terms), bounds)


def _pairs_of(expectation: Expectation) -> list[tuple[str, str]]:
    """The ordered pairs whose verdicts settle an expectation."""
    pairs = [] if expectation.kind == "compatible" else list(permutations(expectation.chronicles, 2))
    return pairs[:1] if expectation.kind == "implies" else pairs


def _relations(
    spec: Spec, findings: Mapping[str, ChronicleVerdict], terms: CheckSettings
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
    judge = RelationSolver(chronicles, terms)
    with stage("comparing chronicles", len(pairs)) as advance:
        for a, b in pairs:
            witness = findings[a].consistency.witness
            if witness and findings[b].consistency.holds:
                yield judge.relation(possible[a], possible[b], witness)
            else:
                yield Relation(
                    a, b, "unknown", reason=f'it is not known whether "{b if witness else a}" can occur'
                )
            advance(1)


class _Claim(NamedTuple):
    history: History
    holds: bool
    owner: Consistency | Relation


def _replay(
    chronicles: Mapping[str, Chronicle],
    findings: Mapping[str, ChronicleVerdict],
    relations: Sequence[Relation],
) -> None:
    """Run each chronicle once over all the witnesses that speak of it. One that fails voids its verdict."""
    claims: dict[str, list[_Claim]] = defaultdict(list)
    for name, (consistency, _, _) in findings.items():
        consistency.witness = _showable(consistency.witness)
        if consistency.witness:
            claims[name].append(_Claim(consistency.witness, True, consistency))
    for relation in relations:
        relation.both, relation.only_a = _showable(relation.both), _showable(relation.only_a)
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


def _showable(history: History | None) -> History | None:
    """A history that no log can hold cannot be replayed, so it is not shown. The proof stands without it."""
    return history if history and fits_a_log(history) else None


def _settle(claim: _Claim, name: str, match: Embedding | None) -> None:
    owner, confirmed = claim.owner, (match is not None) == claim.holds
    if isinstance(owner, Consistency):
        if not confirmed:
            owner.holds, owner.witness, owner.reason = None, None, _REFUTED
    elif not confirmed:
        owner.verdict, owner.both, owner.only_a, owner.reason = "unknown", None, None, _REFUTED
    elif name == owner.b and match is not None:
        owner.embedding = match


def _outcome(
    expectation: Expectation,
    spec: Spec,
    findings: Mapping[str, ChronicleVerdict],
    relations: Mapping[tuple[str, str], Relation],
    terms: CheckSettings,
) -> ExpectationVerdict:
    for name in expectation.chronicles:
        if findings[name].consistency.holds is False:
            return ExpectationVerdict(expectation, False, [], reason=f'"{name}" can never occur')
    if expectation.kind == "compatible":
        joint = _joint([spec.chronicles[name] for name in expectation.chronicles], terms)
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


def _joint(chronicles: Sequence[Chronicle], terms: CheckSettings) -> Consistency:
    joint = consistency_of(chronicles, terms)
    joint.witness = witness = _showable(joint.witness)
    if witness and not all(holds(chronicle, witness) for chronicle in chronicles):
        return Consistency(None, joint.timed, reason=_REFUTED)
    return joint


def _trials(chronicle: Chronicle) -> Iterator[ExampleVerdict]:
    for example in chronicle.examples:
        decided = fits_a_log(example.history)
        yield ExampleVerdict(
            chronicle, example, holds(chronicle, example.history) == example.matches if decided else None
        )
