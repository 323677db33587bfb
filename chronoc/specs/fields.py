"""Reading typed values from a spec's tree, and collecting all the errors of a file."""

from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, field
from typing import TypeVar
from unicodedata import normalize

from chronoc.errors import ChronocError, LimitError, SpecError, suggestion
from chronoc.model import Source
from chronoc.specs.nodes import MAX_PHRASE, Node
from chronoc.text import quoted

T = TypeVar("T")

MAX_PROBLEMS = 50
"""Reading stops after this many errors, because each may cost a search for a similar name."""

_MAY_BE_BLANK = {"chronicles", "expect", "log", "constraints", "compare", "absent", "count"}
_MAY_BE_BLANK |= {"examples", "match", "reject", "description"}
"""Keys that may be blank, as they are when all their lines are commented out."""


class _TooManyProblems(SpecError):
    pass


@dataclass
class Problems:
    """The errors of one file, by line. `context` is put before each new message."""

    file: str
    found: list[tuple[int, str]] = field(default_factory=list)
    context: str = ""
    past_limit: bool = False

    def add(self, line: int, message: str) -> None:
        self.found.append((line, self.context + message))
        if len(self.found) >= MAX_PROBLEMS:
            raise _TooManyProblems(f"{self.report()}\nThere may be more.")

    def attempt(self, read: Callable[[Node], T], node: Node | None) -> T | None:
        """Return `read(node)`, or `None` if the node is absent. If `read` fails, record the error instead."""
        if node is None or node.value is None:
            return None
        try:
            return read(node)
        except _TooManyProblems:
            raise
        except ChronocError as error:
            self.past_limit |= isinstance(error, LimitError)
            self.add(node.line, str(error))
            return None

    def each(self, read: Callable[[Node], T | None], node: Node | None) -> tuple[T, ...]:
        """Read each item of a list. A single value counts as a list of one."""
        if node is None or node.value is None:
            return ()
        items = node.value if isinstance(node.value, list) else [node]
        results = (self.attempt(read, filled(item)) for item in items)
        return tuple(result for result in results if result is not None)

    def fields(self, node: Node, keys: Collection[str], what: str) -> dict[str, Node]:
        """The entries of a mapping, without those that are blank. Keys outside `keys` are errors."""
        given = entries(node, what)
        for key, value in given.items():
            if key in keys and value.value is None and value.line and key not in _MAY_BE_BLANK:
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


def filled(node: Node) -> Node:
    """`node`, with a blank replaced by empty text so that a reader that needs a value refuses it."""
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


def flag(key: str, node: Node) -> bool:
    if text(node).lower() not in ("true", "false"):
        raise SpecError(f"{key} cannot be {quoted(node)}. Write true or false.")
    return text(node).lower() == "true"


def type_name(written: str) -> str:
    """An event type normalised as in logs: trimmed, and in Unicode's NFC form."""
    return normalize("NFC", written.strip() or written)
