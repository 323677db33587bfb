"""Taking values of the right shape from a tree, and gathering all that is wrong with a file."""

from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, field
from typing import TypeVar
from unicodedata import normalize

from chronoc.errors import ChronocError, LimitError, SpecError, suggestion
from chronoc.model import Source
from chronoc.specs.nodes import MAX_PHRASE, Node

T = TypeVar("T")

MAX_PROBLEMS = 50
"""Reading stops here: nobody reads more, and each costs a search for the nearest name."""

_COLLECTIONS = {"chronicles", "expect", "log", "constraints", "compare", "absent", "count"}
_COLLECTIONS |= {"examples", "match", "reject", "description"}
"""Keys that may be blank, as they are when all their lines are commented out."""


class _EnoughProblems(SpecError):
    pass


@dataclass
class Problems:
    """What is wrong with one file, by line."""

    file: str
    found: list[tuple[int, str]] = field(default_factory=list)
    context: str = ""
    past_limit: bool = False

    def add(self, line: int, message: str) -> None:
        self.found.append((line, self.context + message))
        if len(self.found) >= MAX_PROBLEMS:
            raise _EnoughProblems(f"{self.report()}\nThere may be more.")

    def attempt(self, read: Callable[[Node], T], node: Node | None) -> T | None:
        """`read(node)`; or `None` if there is no such node, or if it is wrong, which is noted."""
        if node is None or node.value is None:
            return None
        try:
            return read(node)
        except _EnoughProblems:
            raise
        except ChronocError as error:
            self.past_limit |= isinstance(error, LimitError)
            self.add(node.line, str(error))
            return None

    def each(self, read: Callable[[Node], T | None], node: Node | None) -> tuple[T, ...]:
        """Read the items of a list, of which one value is the short form."""
        if node is None or node.value is None:
            return ()
        items = node.value if isinstance(node.value, list) else [node]
        results = (self.attempt(read, filled(item)) for item in items)
        return tuple(result for result in results if result is not None)

    def fields(self, node: Node, keys: Collection[str], what: str) -> dict[str, Node]:
        """The entries of a mapping that may only have `keys`, without blank lists and `None`."""
        given = entries(node, what)
        for key, value in given.items():
            if key in keys and value.value is None and value.line and key not in _COLLECTIONS:
                self.add(node.key_lines[key], f"{quoted(key)} has no value. Write one, or remove the key.")
            elif key not in keys:
                remedy = suggestion(key[:MAX_PHRASE], keys) or f" The keys are {', '.join(keys)}."
                self.add(node.key_lines.get(key, 0), f"unknown key {quoted(key)} in {what}.{remedy}")
        return {key: value for key, value in given.items() if key in keys and value.value is not None}

    def source(self, line: int, text: str) -> Source:
        return Source(self.file, line, text)

    def report(self) -> str:
        found = sorted(dict.fromkeys(self.found), key=lambda problem: problem[0])[:MAX_PROBLEMS]
        lines = [f"{place(self.source(line, ''))}: {message}" for line, message in found]
        return lines[0] if len(lines) == 1 else "\n  ".join([f"{len(lines)} errors in {self.file}", *lines])


def place(source: Source | None) -> str:
    """`file:line`, as far as either is known."""
    if source is None:
        return "spec"
    return f"{source.file}:{source.line}" if source.line else source.file


def quoted(value: object) -> str:
    text = str(value)
    return f'"{text}"' if len(text) <= 120 else f'"{text[:117]}..."'


def filled(node: Node) -> Node:
    """`node`, with a blank as empty text, so that it is refused where a value is needed."""
    return Node("", node.line) if node.value is None else node


def entries(node: Node, what: str) -> Mapping[str, Node]:
    if not isinstance(node.value, dict):
        raise SpecError(f"{what} must be a mapping, not {quoted(node)}. Write key: value pairs.")
    return node.value


def text(node: Node) -> str:
    if not isinstance(node.value, str):
        raise SpecError(f"expected one value, not {quoted(node)}. If that is text, put it in quotes.")
    return node.value


def phrase(node: Node) -> str:
    """A name or an expression: text that is neither blank nor very long."""
    written = text(node)
    if not written.strip():
        raise SpecError("a value is missing here. Write one, or remove the entry.")
    if len(written) > MAX_PHRASE:
        raise LimitError(f"{quoted(written)} is past the limit of {MAX_PHRASE:,} characters. Shorten it.")
    return written


def type_name(written: str) -> str:
    """A type as logs have theirs: trimmed, and with each accent joined to its letter."""
    return normalize("NFC", written.strip() or written)
