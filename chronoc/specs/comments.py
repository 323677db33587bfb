"""Carrying the comments of a YAML spec over to the text that replaces it."""

import re
from collections import defaultdict
from collections.abc import Iterator
from itertools import pairwise
from typing import Any

import yaml

from chronoc.specs.nodes import Node, compose

Place = tuple[str | int, ...]
"""The keys and items that lead to an entry. A constraint is known by its pair of events."""

_BOUNDS = re.compile(r"\sin\s*[\[(].*")
_COMMENT = re.compile(r"#[^\r\n]*")


def with_comments(text: str, old: str) -> str:
    """`text` with every comment of `old`, at the same entry, or else above the nearest that encloses it.

    >>> print(with_comments("a:\\n  b: 2\\n", "# Agreed.\\na:\\n  b: 1  # Seconds.\\n"), end="")
    # Agreed.
    a:
      b: 2  # Seconds.
    """
    lines, line_of = text.removesuffix("\n").split("\n"), dict(_places(_tree(text)))
    entries: dict[int, Place] = {}
    for place, line in _places(_tree(old)):
        entries.setdefault(line, place)
    comments = dict(_comments(old))
    above: dict[int, list[str]] = defaultdict(list)
    beside: dict[int, str] = {}
    waiting: list[str] = []
    for line in sorted(entries.keys() | comments.keys()):
        if line not in entries:
            waiting.append(comments[line])
            continue
        place = entries[line]
        if line == min(entries):  # what opens the file speaks of all of it
            above[1], waiting = waiting, []
        nearest = next((place[:depth] for depth in range(len(place), 0, -1) if place[:depth] in line_of), ())
        target = line_of.get(nearest, 1)
        if line in comments and nearest == place and target not in beside:
            beside[target] = f"  {comments[line]}"
        elif line in comments:
            waiting.append(comments[line])
        above[target] += waiting
        waiting = []
    written = []
    for number, content in enumerate(lines, 1):
        indent = " " * (len(content) - len(content.lstrip(" ")))
        written += [*(indent + comment for comment in above[number]), content + beside.get(number, "")]
    return "".join(f"{content}\n" for content in (*written, *waiting))


def _tree(text: str) -> Node:
    return compose(text.encode(), "the spec", [])


def _places(node: Node, place: Place = ()) -> Iterator[tuple[Place, int]]:
    """Each entry with its line, the outer ones first."""
    children: list[tuple[str | int, Node, int]] = []
    if isinstance(node.value, dict):
        children = [(key, child, node.key_lines[key]) for key, child in node.value.items()]
    elif isinstance(node.value, list):
        children = [(_item_key(child, number), child, child.line) for number, child in enumerate(node.value)]
    for key, child, line in children:
        yield (*place, key), line
        yield from _places(child, (*place, key))


def _item_key(item: Node, number: int) -> str | int:
    return "".join(_BOUNDS.sub("", item.value).split()) if isinstance(item.value, str) else number


def _comments(text: str) -> Iterator[tuple[int, str]]:
    """Each comment with its line. A comment is what the scanner skips between two tokens."""
    tokens: Iterator[Any] = yaml.scan(text, yaml.BaseLoader)
    for before, after in pairwise(tokens):
        skipped = text[before.end_mark.index : after.start_mark.index]
        if getattr(after, "style", None) in ("|", ">"):  # the line that opens a block of text may have one
            skipped += text[after.start_mark.index : after.end_mark.index].partition("\n")[0]
        for offset, part in enumerate(skipped.split("\n"), 1):
            if found := _COMMENT.search(part):
                yield before.end_mark.line + offset, found[0].rstrip()
