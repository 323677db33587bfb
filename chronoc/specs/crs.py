"""Reading and writing CRS, the text format of the Chronicle Recognition System: events and bounds only."""

import re
from collections.abc import Collection, Iterator
from dataclasses import dataclass, field
from fractions import Fraction
from io import BytesIO, TextIOWrapper

from chronoc.errors import SpecError
from chronoc.model import Chronicle, Constraint, Source, Spec
from chronoc.model.delays import format_number
from chronoc.progress import notes
from chronoc.specs.fields import MAX_PROBLEMS, Problems, place
from chronoc.specs.keys import CHRONICLE_KEYS, SETTING_KEYS
from chronoc.specs.nodes import Node
from chronoc.specs.writing import count_text
from chronoc.text import quoted

_NAME = re.compile(r"\w+")
_COMMENT = re.compile(r"//[^\n]*|/\*.*?(?:\*/|\Z)", re.DOTALL)
_SEPARATOR = re.compile(r"[\s;]*")


def _statement(pattern: str) -> re.Pattern[str]:
    """In `pattern`, a space stands for any white space and NAME for a name."""
    return re.compile(pattern.replace(" ", r"\s*+").replace("NAME", r"(\w++)"))


_OPENING = _statement(r"chronicle\s NAME (?:\[ \])? (?:\( \))? \{")
_EVENT = _statement(r"event \( NAME (?:\[ \])? , NAME \)")
_BOUNDS = _statement(r"NAME - NAME in \[([^\]\n]*+)\]")
_ORDER = _statement(r"NAME (<=|<) NAME")
_CLOSING = _statement(r"\}")


@dataclass
class _CrsChronicle:
    name: str
    line: int
    events: dict[str, Node] = field(default_factory=dict)
    constraints: list[Node] = field(default_factory=list)

    def add_event(self, type: str, date: str, line: int) -> None:
        name = date
        if date in self.events:  # two events on one time point are simultaneous
            name = f"{date}.{len(self.events) + 1}"
            self.constraints.append(Node(f"{date} -> {name} in [0, 0]", line))
        self.events[name] = Node(type, line)

    def node(self) -> Node:
        lines = {name: event.line for name, event in self.events.items()}
        events, constraints = Node(self.events, self.line, lines), Node(self.constraints, self.line)
        return Node({"events": events, "constraints": constraints}, self.line)


def parse_crs(content: bytes, problems: Problems) -> Node:
    """The tree that the same chronicles would have in YAML."""
    chronicles: dict[str, Node] = {}
    body: _CrsChronicle | None = None
    for line, found in _statements(_decoded(content, problems.file), problems.file):
        if (found.re is _OPENING) != (body is None):
            remedy = (
                "Close the chronicle before it with }." if body else "Put it inside chronicle NAME[]() { }."
            )
            raise SpecError(f"{problems.file}:{line}: {quoted(found[0])} is out of place. {remedy}")
        if body is None:
            if found[1] in chronicles:
                problems.add(line, f"there is already a chronicle {quoted(found[1])}. Rename one.")
            body = _CrsChronicle(found[1], line)
        elif found.re is _EVENT:
            body.add_event(found[1], found[2], line)
        elif found.re is _BOUNDS:
            body.constraints.append(Node(f"{found[2]} -> {found[1]} in [{found[3]}]", line))
        elif found.re is _ORDER:
            body.constraints.append(
                Node(f"{found[1]} -> {found[3]}" + " in [0, inf)" * (found[2] == "<="), line)
            )
        else:
            chronicles[body.name] = body.node()
            body = None
    if body is not None:
        raise SpecError(f"{problems.file}:{body.line}: this chronicle does not end. Close it with }}.")
    if not chronicles:
        raise SpecError(f"{problems.file}:1: there is no chronicle. One starts with chronicle NAME[]() {{.")
    return Node(
        {"chronicles": Node(chronicles, 1, {name: node.line for name, node in chronicles.items()})}, 1
    )


def _decoded(content: bytes, file: str) -> str:
    try:
        return TextIOWrapper(BytesIO(content), "utf-8-sig").read()
    except UnicodeDecodeError as error:
        line = content.count(b"\n", 0, error.start) + 1
        raise SpecError(f"{file}:{line}: this is not UTF-8 text. Save the file as UTF-8.") from None


def _statements(source: str, file: str) -> Iterator[tuple[int, re.Match[str]]]:
    text = _COMMENT.sub(lambda comment: " " + "\n" * comment[0].count("\n"), source)
    line, counted_to, at = 1, 0, 0
    while (gap := _SEPARATOR.match(text, at)) and (at := gap.end()) < len(text):
        line, counted_to = line + text.count("\n", counted_to, at), at
        attempts = (pattern.match(text, at) for pattern in (_EVENT, _BOUNDS, _CLOSING, _OPENING, _ORDER))
        found = next(filter(None, attempts), None)
        if found is None:
            raise SpecError(
                f"{file}:{line}: cannot read {quoted(text[at : at + 200].splitlines()[0])}. Of CRS, chronoc"
                " reads event(TYPE[], t1), t2-t1 in [5,30] and t1 < t2. Write anything else in YAML."
            )
        yield line, found
        at = found.end()


def dump_crs(spec: Spec, unit: Fraction | None = None) -> str:
    """The CRS text of a spec, or an error that lists what CRS cannot say.

    CRS has no durations, so they are written as multiples of `unit`, which is in seconds.
    """
    refused = [f"{place(source)}: {what}" for source, what in _unsupported(spec, unit)]
    if refused:
        raise SpecError("\n  ".join(["CRS cannot say all of this spec:", *refused[:MAX_PROBLEMS]]))
    names = _identifiers(spec.chronicles, "c")
    if any(name != written for name, written in names.items()):
        notes.info("a name in CRS has only letters, digits and _, so some chronicles are renamed")
    return "\n".join(_chronicle_text(names[name], one, unit) for name, one in spec.chronicles.items())


def _chronicle_text(name: str, chronicle: Chronicle, unit: Fraction | None) -> str:
    dates = _identifiers(chronicle.positions, "t")
    lines = [f"event({event.selector.types[0]}[], {dates[event.name]})" for event in chronicle.events]
    for constraint in chronicle.constraints:
        ends = ",".join(map(format_number, _ends(constraint, unit if chronicle.timed else None)))
        lines.append(f"{dates[constraint.end]}-{dates[constraint.start]} in [{ends}]")
    return f"chronicle {name}[]()\n{{\n" + "".join(f"    {line}\n" for line in lines) + "}\n"


def _identifiers(names: Collection[str], prefix: str) -> dict[str, str]:
    """A distinct CRS identifier for each name. A name that is already an identifier is kept."""
    taken, identifiers = set(names), {}
    for name in names:
        written = prefix * name[0].isdigit() + re.sub(r"\W", "_", name)
        while written != name and written in taken:
            written += "_"
        taken.add(written)
        identifiers[name] = written
    return identifiers


def _ends(constraint: Constraint, unit: Fraction | None) -> list[Fraction]:
    return [
        end / (unit or 1) for end in (constraint.interval.min, constraint.interval.max) if end is not None
    ]


_LEAVE_OUT = "Remove it, or use --patterns-only."
_BARE = Chronicle("", ())
_HANDLED_KEYS = {"description", "events", "constraints", "within", "absent", "count"}
"""The keys that are written, dropped or given a message of their own. Any other key is refused."""


def _unsupported(spec: Spec, unit: Fraction | None) -> Iterator[tuple[Source | None, str]]:
    yield from ((expectation.source, f"expect. {_LEAVE_OUT}") for expectation in spec.expect)
    yield from ((None, f"{key}. {_LEAVE_OUT}") for key in SETTING_KEYS if getattr(spec, key))
    for chronicle in spec.chronicles.values():
        yield from _unsupported_keys(chronicle)
        yield from _unsupported_events(chronicle)
        yield from _unsupported_bounds(chronicle, unit)


def _unsupported_keys(chronicle: Chronicle) -> Iterator[tuple[Source | None, str]]:
    owner = f"of {quoted(chronicle.name)}"
    keys = [key for key in CHRONICLE_KEYS if key not in _HANDLED_KEYS]
    given = [key for key in keys if getattr(chronicle, key) != getattr(_BARE, key)]
    matching = chronicle.without_descriptive_fields()
    descriptive = [key for key in given if getattr(matching, key) != getattr(chronicle, key)]
    yield from ((chronicle.source, f"the {key} {owner}. {_LEAVE_OUT}") for key in descriptive)
    yield from ((chronicle.source, f'"{key}" {owner}. Remove it.') for key in given if key not in descriptive)
    if chronicle.within:
        yield chronicle.within_source, f'"within" {owner}. Bound each pair of events instead.'
    yield from (
        (count.source, f"{count_text(count, chronicle.timed)}. Remove it.") for count in chronicle.counts
    )


def _unsupported_events(chronicle: Chronicle) -> Iterator[tuple[Source | None, str]]:
    for event in chronicle.events:
        if not event.selector.types or event.selector.at_neighbour:
            yield event.source, f"the rows of {quoted(event.name)}. Give it one type and nothing else."
        elif event.selector.where or len(event.selector.types) > 1:
            what = '"where"' if event.selector.where else "the list of types"
            yield event.source, f"{what} of {quoted(event.name)}. Give it one type and nothing else."
        elif not _NAME.fullmatch(event.selector.types[0]):
            yield event.source, f"the type {quoted(event.selector.types[0])}. It takes letters, digits and _."


def _unsupported_bounds(chronicle: Chronicle, unit: Fraction | None) -> Iterator[tuple[Source | None, str]]:
    for constraint in chronicle.constraints:
        written = quoted(constraint.text(chronicle.timed))
        if constraint.interval.min_open or constraint.interval.max_open:
            yield constraint.source, f"the open or unbounded end of {written}. Write [min, max]."
        elif chronicle.timed and unit is None:
            yield constraint.source, f"the durations of {written}. Say what 1 means, with --unit s."
        elif chronicle.timed and any(10**200 % end.denominator for end in _ends(constraint, unit)):
            yield constraint.source, f"{written} as exact decimals. Choose a smaller --unit."
