"""The errors and warnings that `check` reports, as data, and their wording. The codes are stable."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from fractions import Fraction
from typing import Literal, NamedTuple

from chronoc.model import (
    Chronicle,
    Constraint,
    Count,
    Event,
    Expectation,
    Interval,
    Network,
    Row,
    Source,
    spell_delay,
)
from chronoc.model.network import Edge
from chronoc.solving.checking.coverage import Clash, Gap
from chronoc.solving.checking.difference_constraints import bounds_of, period_edges, shared_edges
from chronoc.solving.checking.relations import Hierarchy, Relation
from chronoc.solving.checking.replay import Embedding, History
from chronoc.solving.checking.translation import is_computed
from chronoc.solving.checking.verdicts import (
    ChronicleVerdict,
    ExampleVerdict,
    ExpectationVerdict,
    Rivalry,
    Verdicts,
)
from chronoc.solving.spec_lines import SpecLine, with_only
from chronoc.specs.writing import history_text
from chronoc.text import listed


def in_order(history: History) -> History:
    return tuple(sorted(history, key=lambda row: row.date))


def history_line(history: History, timed: bool, most: int = 24) -> str:
    """A history on one line, cut after `most` rows."""
    rest = f" ... and {len(history) - most:,} more rows" if len(history) > most else ""
    return history_text(in_order(history)[:most], timed) + rest


def explain_conflict(chronicles: Sequence[Chronicle], conflict: Sequence[SpecLine], timed: bool) -> str:
    """Explain in words why the lines of a minimal conflict cannot hold together."""
    if any(line.kind not in ("constraint", "within") for line in conflict):
        if len(conflict) == 1:
            return "No history satisfies this."
        return "No history satisfies all of these. Without any one of them, the rest can hold."
    if _network(chronicles, conflict)[1].consistent:
        return "Some real-valued dates satisfy this, but no multiples of the resolution do."
    last = next((line for line in reversed(conflict) if line.kind == "constraint"), None)
    if last is None or len(conflict) == 1:
        return "This allows no delay at all."
    others = [line for line in conflict if line is not last]
    constraint = next(one for one in chronicles if one.name == last.chronicle).constraints[last.place]
    places, network = _network(chronicles, others)
    allowed, needed = network.bound(places[constraint.start], places[constraint.end]), constraint.interval
    start, end = constraint.start, constraint.end
    early = (Interval(max=allowed.max, max_open=allowed.max_open) & needed).empty
    has, needs = _end_of(allowed, upper=early), _end_of(needed, upper=not early)
    if (has[0] or needs[0] or (-1 if early else 1)) < 0:  # it reads better from the other event
        start, end, early = end, start, not early
        has, needs = (-has[0], has[1]), (-needs[0], needs[1])
    rest, final = _sentence_subjects(others, last)
    return (
        f"{rest} {end} {_amount(*has, early, timed)} after {start}."
        f" {final} needs {_amount(*needs, not early, timed)}."
    )


def _end_of(interval: Interval, upper: bool) -> tuple[Fraction, bool]:
    limit, open = (interval.max, interval.max_open) if upper else (interval.min, interval.min_open)
    return limit or Fraction(0), open


def _amount(limit: Fraction, open: bool, upper: bool, timed: bool) -> str:
    words = ("at most", "less than") if upper else ("at least", "more than")
    return f"{words[open]} {spell_delay(limit, timed)}"


def _sentence_subjects(others: Sequence[SpecLine], last: SpecLine) -> tuple[str, str]:
    """The subjects of the two sentences. Line numbers are used if they tell the lines apart."""
    sources = [line.source for line in (*others, last) if line.source and line.source.line]
    numbers = [source.line for source in sources]
    if len(set(numbers)) <= len(others) or len({source.file for source in sources}) > 1:
        return "The others put" if others[1:] else f'"{others[0].text}" puts', f'"{last.text}"'
    rest = f"Lines {listed(sorted(numbers[:-1]))} put" if others[1:] else f"Line {numbers[0]} puts"
    return rest, f"Line {numbers[-1]}"


def _network(chronicles: Sequence[Chronicle], lines: Sequence[SpecLine]) -> tuple[dict[str, int], Network]:
    places, edges = shared_edges(with_only(chronicles, lines))
    return places, Network(len(places), edges)


_MAX_DISTINCT_ROWS = 100


def shared_delays(verdicts: Verdicts, relation: Relation) -> list[Constraint] | None:
    """The bounds of A that tighten when its rows must also match B, embedded as in the witness.

    The result is `None` if there is no witness, it has too many distinct rows, or more than bounds decide.
    """
    history, embedding, spec = relation.both, relation.embedding, verdicts.spec
    if history is None or embedding is None:
        return None
    a, b = spec.chronicles[relation.a], spec.chronicles[relation.b]
    if any(one.is_derived or any(map(is_computed, one.attributes)) for one in (a, b)):
        return None
    own = tuple(range(len(a.events)))
    taken = dict.fromkeys((*own, *embedding))
    # Identical rows can share one date variable.
    others: dict[Row, int] = {row: number for number, row in enumerate(history) if number not in taken}
    places = {number: place for place, number in enumerate((*taken, *others.values()))}
    if len(places) > max(_MAX_DISTINCT_ROWS, len(own)):
        return None
    edges = [
        *_match_preserving_edges(a, own, history, places),
        *_match_preserving_edges(b, embedding, history, places),
    ]
    together = bounds_of(
        Network(len(places), edges), len(own), spec.resolution.value if spec.resolution else None
    )
    return [
        Constraint(a.events[i].name, a.events[j].name, interval)
        for (i, j), interval in together.items()
        if interval != verdicts.findings[a.name].bounds[i, j]
    ]


def _match_preserving_edges(
    chronicle: Chronicle, rows: Embedding, history: History, places: Mapping[int, int]
) -> Iterator[Edge]:
    """Bounds under which a match stays valid: no count loses a needed row or gains a forbidden one."""
    yield from ((places[rows[i]], places[rows[j]], interval) for i, j, interval in chronicle.network.edges)
    for count in chronicle.counts:
        others = (row for row in places if count.own or row not in rows)
        for row in (row for row in others if count.selector.takes(history[row].type)):
            ends = [(rows[event], interval) for event, _, interval in period_edges(chronicle, count, row)]
            passed = [
                (anchor, _complement(interval))
                for anchor, interval in ends
                if history[row].date - history[anchor].date not in interval
            ]
            kept = passed[: count.max is not None] if passed else ends * (count.min > 0)
            yield from ((places[anchor], places[row], interval) for anchor, interval in kept)


def _complement(half: Interval) -> Interval:
    """The complement of an interval that is bounded on one side."""
    return Interval(half.max, half.min, not half.max_open, not half.min_open)


Severity = Literal["error", "warning"]
Code = Literal[
    "inconsistent", "ambiguous", "expectation", "example", "equivalent", "redundant", "type", "unknown"
]

_NO_SOURCE = Source("<spec>", 0, "")
_WEIGHTED_NOTE = "This is no error, since both have weights, by which `diagnose` chooses."


class Diagnostic(NamedTuple):
    """`places` are the lines at fault, the main one first. `notes` say why, and what to do."""

    severity: Severity
    code: Code
    message: str
    chronicles: tuple[str, ...]
    places: tuple[Source, ...]
    notes: tuple[str, ...] = ()


def diagnostics_of(verdicts: Verdicts, hierarchy: Hierarchy) -> list[Diagnostic]:
    """The errors, then the warnings."""
    chronicles = verdicts.spec.chronicles
    found = [
        *(
            one
            for name, verdict in verdicts.findings.items()
            for one in _chronicle_diagnostics(chronicles[name], verdict)
        ),
        *(_failed_example(tested) for tested in verdicts.trials if not tested.holds),
        *_ambiguities(verdicts),
        *(_failed_expectation(expected, verdicts) for expected in verdicts.outcomes if not expected.holds),
        *(one for group in hierarchy.equivalent for one in _equivalences([chronicles[n] for n in group])),
        *(
            one
            for chronicle in chronicles.values()
            for one in _types_named_as_chronicles(chronicle, chronicles)
        ),
    ]
    return sorted(found, key=lambda diagnostic: diagnostic.severity)


def _sources_of_lines(lines: Iterable[SpecLine]) -> tuple[Source, ...]:
    sources = (line.source or _NO_SOURCE._replace(text=line.text) for line in lines)
    return tuple(sorted(sources, key=lambda source: source[:2]))


def _sources_of(chronicles: Iterable[Chronicle]) -> tuple[Source, ...]:
    return tuple(one.source or _NO_SOURCE._replace(text=one.name) for one in chronicles)


def _quoted(names: Iterable[str]) -> str:
    return listed(f'"{name}"' for name in names)


def _chronicle_diagnostics(chronicle: Chronicle, verdict: ChronicleVerdict) -> Iterator[Diagnostic]:
    name, consistency = chronicle.name, verdict.consistency
    if consistency.holds is False:
        why = consistency.reason or explain_conflict([chronicle], consistency.conflict, consistency.timed)
        message = f'chronicle "{name}" can never occur'
        yield Diagnostic(
            "error", "inconsistent", message, (name,), _sources_of_lines(consistency.conflict), (why,)
        )
    elif consistency.holds is None:
        message = f'it is not known whether "{name}" can occur: {consistency.reason}'
        yield Diagnostic("warning", "unknown", message, (name,), _sources_of([chronicle]))
    for line in verdict.redundant:
        message = (
            f'a count or an absence of "{name}" holds whenever the rest does'
            if line.kind == "count"
            else f'a bound of "{name}" follows from its other bounds'
        )
        yield Diagnostic(
            "warning",
            "redundant",
            message,
            (name,),
            _sources_of_lines([line]),
            ("Remove it, or tighten it.",),
        )


def _failed_example(tested: ExampleVerdict) -> Diagnostic:
    name, example = tested.chronicle.name, tested.example
    if tested.holds is None:
        message = f'an example of "{name}" cannot be run: {tested.reason}'
    elif example.matches:
        message = f'chronicle "{name}" misses an example that it should match'
    else:
        message = f'chronicle "{name}" matches an example that it should reject'
    place = example.source or _NO_SOURCE._replace(text=history_line(example.history, tested.chronicle.timed))
    return Diagnostic("error", "example", message, (name,), (place,))


def _equivalences(group: Sequence[Chronicle]) -> Iterator[Diagnostic]:
    """A warning for those that serve the same purpose. A part, or a rule on other triggers, does not."""
    parts = {part.name for one in group for part in one.all_parts}
    alike: dict[object, list[Chronicle]] = {}
    for one in (one for one in group if one.name not in parts):
        alike.setdefault(one.trigger and one.events[one.positions[one.trigger]].selector, []).append(one)
    for same in (same for same in alike.values() if len(same) > 1):
        names = tuple(one.name for one in same)
        note = "Every history that holds one holds the other" + "s" * (len(same) > 2) + ". Keep one."
        message = f"{_quoted(names)} are equivalent"
        yield Diagnostic("warning", "equivalent", message, names, _sources_of(same), (note,))


def _types_named_as_chronicles(
    chronicle: Chronicle, chronicles: Mapping[str, Chronicle]
) -> Iterator[Diagnostic]:
    lines: tuple[Event | Count, ...] = (*chronicle.events, *chronicle.counts)
    for line in lines:
        for name in line.selector.types:
            if name in chronicles and name != chronicle.name:
                message = f'the type "{name}" in "{chronicle.name}" is also the name of a chronicle'
                note = (
                    f"A type takes rows of the log. To take the chronicle's matches, write chronicle: {name}."
                )
                places = (line.source,) if line.source else _sources_of([chronicle])
                yield Diagnostic("warning", "type", message, (chronicle.name, name), places, (note,))


def _ambiguities(verdicts: Verdicts) -> Iterator[Diagnostic]:
    """One diagnostic for each pair of rivals that a bare match, or a shared trigger, can confuse."""
    chronicles, rivalry = verdicts.spec.chronicles, Rivalry(verdicts.spec)
    by_pair: dict[frozenset[str], list[Relation]] = {}
    for pair, relation in verdicts.relations.items():
        if relation.verdict != "excludes" and rivalry.between(chronicles[pair[0]], chronicles[pair[1]]):
            by_pair.setdefault(frozenset(pair), []).append(relation)
    clashes = {frozenset((clash.a, clash.b)): clash for clash in verdicts.clashes}
    for names, relations in by_pair.items():
        relation = min(relations, key=_strongest_first)
        a, b = chronicles[relation.a], chronicles[relation.b]
        if relation.verdict != "unknown" or relation.both:
            yield _ambiguity(a, b, list(_overlap_notes(relation, verdicts)), None)
        elif names not in clashes:
            yield _ambiguity(a, b, [], relation.reason)
    for clash in clashes.values():
        a, b = chronicles[clash.a], chronicles[clash.b]
        remedy = (
            f"Set them apart with an absence. If both can be true, expect may_overlap: [{a.name}, {b.name}]."
        )
        yield _ambiguity(a, b, [*_clash_notes(clash), remedy], clash.reason)


def _ambiguity(a: Chronicle, b: Chronicle, notes: Sequence[str], unknown: str | None) -> Diagnostic:
    states = (
        next(state for state in one.signals if state not in other.signals) for one, other in ((a, b), (b, a))
    )
    claim = f"one incident can pass for both {_quoted(states)}"
    names, places = (a.name, b.name), _sources_of([a, b])
    if unknown:
        return Diagnostic("warning", "unknown", f"it is not known whether {claim}: {unknown}", names, places)
    weighted = bool(a.weights and b.weights)
    all_notes = *notes, *[_WEIGHTED_NOTE] * weighted
    return Diagnostic("warning" if weighted else "error", "ambiguous", claim, names, places, all_notes)


def _clash_notes(clash: Clash) -> Iterator[str]:
    if clash.history:
        row = _trigger_in(clash.history, clash.timed, clash.part)
        yield f"The {row} is the trigger of both {_quoted([clash.a, clash.b])}."
        yield f"This history holds both: {history_line(clash.history, clash.timed)}"


def _gap_notes(gap: Gap) -> Iterator[str]:
    """The gap in words and as bounds, then its history."""
    trigger, *others = gap.history
    if not others and not gap.part:
        yield f"Here nothing covers {_described(trigger)}{_own_cells(trigger)} if no other row comes."
    for place, intervals in gap.delays.items():
        row = gap.history[place]
        given = ", with the other rows as shown below" * (len(others) > 1)
        for interval in intervals:
            when = f"{_when(interval, gap.timed)} {trigger.type}{_own_cells(trigger, row)}"
            bounds = Constraint(trigger.type, row.type, interval).text(gap.timed)
            yield f"Here nothing covers {_described(row)}{_own_cells(row, trigger)} {when}{given}: {bounds}."
    row_text = _trigger_in(gap.history, gap.timed, gap.part) if others or gap.part else "row"
    yield f"In this history, the {row_text} triggers no match: {history_line(gap.history, gap.timed)}"


def _trigger_in(history: History, timed: bool, part: str | None) -> str:
    row = history_line(history[:1], timed)
    return f'match of "{part}" that ends with {row}' if part else f"row {row}"


def _described(row: Row) -> str:
    return f"{'an' if row.type[:1].lower() in 'aeiou' else 'a'} {row.type}"


def _own_cells(row: Row, other: Row | None = None) -> str:
    """The values that a gap may depend on. Those that both rows have are their key, and are left out."""
    cells = [
        f"{name}={text}" for name, text in row.attributes if not other or (name, text) not in other.attributes
    ]
    return f" with {listed(cells)}" if cells else ""


def _when(interval: Interval, timed: bool) -> str:
    """Words for the delays of a row, to be followed by the row that they are measured from.

    >>> _when(Interval(Fraction(5), Fraction(9)), True), _when(Interval(None, Fraction(-2)), False)
    ('between 5s and 9s after', 'at least 2 before')
    """
    if interval.min == interval.max:
        if not interval.min:
            return "at any date before or after" if interval.min is None else "at the same date as"
        return f"exactly {spell_delay(abs(interval.min), timed)} {'after' if interval.min > 0 else 'before'}"
    side = "after"
    if interval.min is None or (interval.max is not None and interval.max <= 0):
        interval, side = -interval, "before"
    low, high, opposite = interval.min or Fraction(0), interval.max, "before" if side == "after" else "after"
    if low < 0:
        until = "any date" if high is None else spell_delay(high, timed)
        return f"between {spell_delay(-low, timed)} {opposite} and {until} {side}"
    if high is None:
        return f"{_amount(low, interval.min_open, False, timed)} {side}"
    return f"between {spell_delay(low, timed)} and {spell_delay(high, timed)} {side}"


def meaning_of(expectation: Expectation) -> str:
    """What is proved when the expectation holds."""
    names = expectation.chronicles
    return {
        "implies": f'every history that holds "{names[0]}" holds "{names[-1]}"',
        "exclusive": "the rows that make up a match of one never hold another, though with further rows"
        " both can match",
        "compatible": "one history holds them all",
        "covers": f'each row that the trigger of "{names[0]}" can take triggers at least one of them',
        "partition": f'each row that the trigger of "{names[0]}" can take triggers exactly one of them',
        "may_overlap": "an ambiguity between them is accepted",
    }[expectation.kind]


def _strongest_first(relation: Relation) -> int:
    return ("implies", "overlaps", "unknown").index(relation.verdict) + (relation.both is None)


def _overlap_notes(relation: Relation, verdicts: Verdicts) -> Iterator[str]:
    """Notes that show how a bare match of A also matches B."""
    a, b = verdicts.spec.chronicles[relation.a], verdicts.spec.chronicles[relation.b]
    if relation.both:
        yield f"This history holds both: {history_line(relation.both, relation.timed)}"
    if relation.verdict == "implies":
        yield f'Every history that holds "{a.name}" holds "{b.name}".'
        return
    if delays := shared_delays(verdicts, relation):
        bounds = listed(one.text(relation.timed) for one in delays)
        yield f'They share these rows when "{a.name}" has {bounds}.'
    elif delays is not None:
        yield f'No delay of "{a.name}" sets them apart.'


def _failed_expectation(expected: ExpectationVerdict, verdicts: Verdicts) -> Diagnostic:
    kind, names, source = (
        expected.expectation.kind,
        expected.expectation.chronicles,
        expected.expectation.source,
    )
    places: tuple[Source, ...] = (source or _NO_SOURCE._replace(text=f"{kind}: [{', '.join(names)}]"),)
    claim = {
        "implies": f'"{names[0]}" implies "{names[-1]}"',
        "covers": f"{_quoted(names)} cover{'s' * (len(names) == 1)} every case",
        "partition": f"{_quoted(names)} are a partition",
    }.get(kind, f"{_quoted(names)} are {kind}")
    if expected.holds is None:
        return Diagnostic(
            "error", "unknown", f"it is not known whether {claim}: {expected.reason}", names, places
        )
    notes = [f"{expected.reason}."] if expected.reason else []
    if kind == "exclusive" and expected.against:
        notes.append("Exclusive means that the rows that make up a match of one never hold another.")
    notes += _gap_notes(expected.gap) if expected.gap else ()
    notes += _clash_notes(expected.clash) if expected.clash else ()
    if expected.joint:
        group = [verdicts.spec.chronicles[name] for name in names]
        places += _sources_of_lines(expected.joint.conflict)
        notes.append(
            expected.joint.reason or explain_conflict(group, expected.joint.conflict, expected.joint.timed)
        )
    for relation in {frozenset((one.a, one.b)): one for one in reversed(expected.against)}.values():
        if kind == "exclusive":
            notes += [f"{_quoted([relation.a, relation.b])} are not."] * (len(names) > 2)
            notes += _overlap_notes(relation, verdicts)
        elif relation.only_a:
            notes.append(
                f'This history holds "{relation.a}" alone: {history_line(relation.only_a, relation.timed)}'
            )
    return Diagnostic("error", "expectation", f"it is not true that {claim}", names, places, tuple(notes))
