"""What `check` reports, as data. The codes are stable."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Literal, NamedTuple

from chronoc.model import Chronicle, Constraint, Interval, Network, Row, Source
from chronoc.model.network import Edge
from chronoc.solving.checking.matching import bounds_of, period_of
from chronoc.solving.checking.reasons import listed, shown, why_not
from chronoc.solving.checking.relations import Hierarchy, Relation
from chronoc.solving.checking.replay import Embedding, History
from chronoc.solving.checking.verdicts import ChronicleVerdict, ExampleVerdict, ExpectationVerdict, Verdicts
from chronoc.solving.spec_lines import SpecLine

MAX_ROWS = 100


def shared_delays(verdicts: Verdicts, relation: Relation) -> list[Constraint] | None:
    """The bounds that A gains when its rows are also a match of B, in the way that they are in the witness.

    It is `None` without a witness, or with one of too many different rows.
    """
    history, embedding, spec = relation.both, relation.embedding, verdicts.spec
    if history is None or embedding is None:
        return None
    a, b = spec.chronicles[relation.a], spec.chronicles[relation.b]
    own = tuple(range(len(a.events)))
    taken = dict.fromkeys((*own, *embedding))
    # Equal rows can move together, so one stands for them all.
    others: dict[Row, int] = {row: number for number, row in enumerate(history) if number not in taken}
    places = {number: place for place, number in enumerate((*taken, *others.values()))}
    if len(places) > max(MAX_ROWS, len(own)):
        return None
    edges = [*_keeping(a, own, history, places), *_keeping(b, embedding, history, places)]
    together = bounds_of(
        Network(len(places), edges), len(own), spec.resolution.value if spec.resolution else None
    )
    return [
        Constraint(a.events[i].name, a.events[j].name, interval)
        for (i, j), interval in together.items()
        if interval != verdicts.findings[a.name].bounds[i, j]
    ]


def _keeping(
    chronicle: Chronicle, rows: Embedding, history: History, places: Mapping[int, int]
) -> Iterator[Edge]:
    """Bounds within which a match stays one: its counts lose no row that they need, and gain none."""
    yield from ((places[rows[i]], places[rows[j]], interval) for i, j, interval in chronicle.network.edges)
    for count in chronicle.counts:
        for row in (row for row in places if row not in rows and history[row].type in count.selector.types):
            ends = [(rows[event], interval) for event, _, interval in period_of(chronicle, count, row)]
            passed = [
                (anchor, _beyond(interval))
                for anchor, interval in ends
                if history[row].date - history[anchor].date not in interval
            ]
            kept = passed[: count.max is not None] if passed else ends * (count.min > 0)
            yield from ((places[anchor], places[row], interval) for anchor, interval in kept)


def _beyond(half: Interval) -> Interval:
    """The delays that an interval with one end leaves out."""
    return Interval(half.max, half.min, not half.max_open, not half.min_open)


Severity = Literal["error", "warning"]
Code = Literal["inconsistent", "ambiguous", "expectation", "example", "equivalent", "redundant", "unknown"]

NOWHERE = Source("<spec>", 0, "")
_WEIGHED = "This is no error, since both have weights, by which `diagnose` chooses."


class Diagnostic(NamedTuple):
    """`places` are the lines at fault, the main one first. `notes` say why, and what to do."""

    severity: Severity
    code: Code
    message: str
    chronicles: tuple[str, ...]
    places: tuple[Source, ...]
    notes: tuple[str, ...] = ()


def diagnose(verdicts: Verdicts, hierarchy: Hierarchy) -> list[Diagnostic]:
    """The errors, then the warnings."""
    chronicles = verdicts.spec.chronicles
    found = [
        *(one for name, finding in verdicts.findings.items() for one in _alone(chronicles[name], finding)),
        *(_failed_example(trial) for trial in verdicts.trials if not trial.holds),
        *_ambiguities(verdicts),
        *(_failed_expectation(outcome, verdicts) for outcome in verdicts.outcomes if not outcome.holds),
        *(_equivalence([chronicles[name] for name in group]) for group in hierarchy.equivalent),
    ]
    return sorted(found, key=lambda diagnostic: diagnostic.severity)


def _cited(parts: Iterable[SpecLine]) -> tuple[Source, ...]:
    sources = (part.source or NOWHERE._replace(text=part.text) for part in parts)
    return tuple(sorted(sources, key=lambda source: source[:2]))


def _heads(chronicles: Iterable[Chronicle]) -> tuple[Source, ...]:
    return tuple(one.source or NOWHERE._replace(text=one.name) for one in chronicles)


def _names(names: Iterable[str]) -> str:
    return listed(f'"{name}"' for name in names)


def _alone(chronicle: Chronicle, finding: ChronicleVerdict) -> Iterator[Diagnostic]:
    name, consistency = chronicle.name, finding.consistency
    if consistency.holds is False:
        why = consistency.reason or why_not([chronicle], consistency.conflict, consistency.timed)
        message = f'chronicle "{name}" can never occur'
        yield Diagnostic("error", "inconsistent", message, (name,), _cited(consistency.conflict), (why,))
    elif consistency.holds is None:
        message = f'it is not known whether "{name}" can occur: {consistency.reason}'
        yield Diagnostic("warning", "unknown", message, (name,), _heads([chronicle]))
    for part in finding.redundant:
        message = (
            f'a count or an absence of "{name}" holds whenever the rest does'
            if part.kind == "count"
            else f'a bound of "{name}" follows from its other bounds'
        )
        yield Diagnostic(
            "warning", "redundant", message, (name,), _cited([part]), ("Remove it, or tighten it.",)
        )


def _failed_example(trial: ExampleVerdict) -> Diagnostic:
    name, example = trial.chronicle.name, trial.example
    if trial.holds is None:
        message = f'an example of "{name}" cannot be run: its dates need more than 18 digits'
    elif example.matches:
        message = f'chronicle "{name}" misses an example that it should match'
    else:
        message = f'chronicle "{name}" matches an example that it should reject'
    place = example.source or NOWHERE._replace(text=shown(example.history, trial.chronicle.timed))
    return Diagnostic("error", "example", message, (name,), (place,))


def _equivalence(group: Sequence[Chronicle]) -> Diagnostic:
    names = tuple(one.name for one in group)
    note = "Every history that holds one holds the other" + "s" * (len(group) > 2) + ". Keep one."
    return Diagnostic(
        "warning", "equivalent", f"{_names(names)} are equivalent", names, _heads(group), (note,)
    )


def _ambiguities(verdicts: Verdicts) -> Iterator[Diagnostic]:
    """One diagnostic for each two chronicles that signal different states, and are not exclusive."""
    chronicles = verdicts.spec.chronicles
    rivals: dict[frozenset[str], list[Relation]] = {}
    for pair, relation in verdicts.relations.items():
        first, second = (set(chronicles[name].signals) for name in pair)
        if relation.verdict != "excludes" and first - second and second - first:
            rivals.setdefault(frozenset(pair), []).append(relation)
    for relations in rivals.values():
        relation = min(relations, key=_weakness)
        a, b = chronicles[relation.a], chronicles[relation.b]
        states = (
            next(state for state in one.signals if state not in other.signals)
            for one, other in ((a, b), (b, a))
        )
        claim = f"one incident can pass for both {_names(states)}"
        names, places = (a.name, b.name), _heads([a, b])
        if relation.verdict == "unknown" and not relation.both:
            yield Diagnostic(
                "warning", "unknown", f"it is not known whether {claim}: {relation.reason}", names, places
            )
        else:
            weighed = bool(a.weights and b.weights)
            notes = *_sharing(relation, verdicts), *[_WEIGHED] * weighed
            yield Diagnostic("warning" if weighed else "error", "ambiguous", claim, names, places, notes)


def _weakness(relation: Relation) -> int:
    return ("implies", "overlaps", "unknown").index(relation.verdict) + (relation.both is None)


def _sharing(relation: Relation, verdicts: Verdicts) -> Iterator[str]:
    """How a bare match of A holds B."""
    a, b = verdicts.spec.chronicles[relation.a], verdicts.spec.chronicles[relation.b]
    if relation.both:
        yield f"This history holds both: {shown(relation.both, relation.timed)}"
    if relation.verdict == "implies":
        yield f'Every history that holds "{a.name}" holds "{b.name}".'
        return
    if delays := shared_delays(verdicts, relation):
        bounds = listed(one.text(relation.timed) for one in delays)
        yield f'They share these rows when "{a.name}" has {bounds}.'
    elif delays is not None:
        yield f'No delay of "{a.name}" sets them apart.'


def _failed_expectation(outcome: ExpectationVerdict, verdicts: Verdicts) -> Diagnostic:
    kind, names, source = outcome.expectation.kind, outcome.expectation.chronicles, outcome.expectation.source
    places: tuple[Source, ...] = (source or NOWHERE._replace(text=f"{kind}: [{', '.join(names)}]"),)
    claim = f'"{names[0]}" implies "{names[1]}"' if kind == "implies" else f"{_names(names)} are {kind}"
    if outcome.holds is None:
        return Diagnostic(
            "error", "unknown", f"it is not known whether {claim}: {outcome.reason}", names, places
        )
    notes = [f"{outcome.reason}."] if outcome.reason else []
    if outcome.joint:
        group = [verdicts.spec.chronicles[name] for name in names]
        places += _cited(outcome.joint.conflict)
        notes.append(outcome.joint.reason or why_not(group, outcome.joint.conflict, outcome.joint.timed))
    for relation in {frozenset((one.a, one.b)): one for one in reversed(outcome.against)}.values():
        if kind == "exclusive":
            notes += [f"{_names([relation.a, relation.b])} are not."] * (len(names) > 2)
            notes += _sharing(relation, verdicts)
        elif relation.only_a:
            notes.append(f'This history holds "{relation.a}" alone: {shown(relation.only_a, relation.timed)}')
    return Diagnostic("error", "expectation", f"it is not true that {claim}", names, places, tuple(notes))
