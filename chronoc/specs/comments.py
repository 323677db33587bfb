"""Copying the comments of a YAML spec into the text that replaces it."""

import re
from collections import defaultdict
from collections.abc import Iterator
from itertools import pairwise
from typing import Any

import yaml

from chronoc.specs.nodes import Node, compose

_EntryPath = tuple[str | int, ...]
"""The keys and items that lead to an entry. A constraint is identified by its pair of events."""

_BOUNDS = re.compile(r"\sin\s*[\[(].*")
_COMMENT = re.compile(r"#[^\r\n]*")


def with_comments(text: str, old: str) -> str:
    r"""`text` with every comment of `old`. One whose entry is gone goes above the nearest enclosing entry.

    >>> print(with_comments("a:\n  b: 2\n", "# Agreed.\na:\n  b: 1  # Seconds.\n"), end="")
    # Agreed.
    a:
      b: 2  # Seconds.
    """
    lines, line_of = text.removesuffix("\n").split("\n"), dict(_entry_paths(_tree(text)))
    entries: dict[int, _EntryPath] = {}
    for path, line in _entry_paths(_tree(old)):
        entries.setdefault(line, path)
    comments = dict(_comments(old))
    above: dict[int, list[str]] = defaultdict(list)
    beside: dict[int, str] = {}
    waiting: list[str] = []
    for line in sorted(entries.keys() | comments.keys()):
        if line not in entries:
            waiting.append(comments[line])
            continue
        path = entries[line]
        if line == min(entries):  # a comment at the top is about the whole file
            above[1], waiting = waiting, []
        nearest = next((path[:depth] for depth in range(len(path), 0, -1) if path[:depth] in line_of), ())
        target = line_of.get(nearest, 1)
        if line in comments and nearest == path and target not in beside:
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


def _entry_paths(node: Node, path: _EntryPath = ()) -> Iterator[tuple[_EntryPath, int]]:
    """Each entry with its line, the outer ones first."""
    children: list[tuple[str | int, Node, int]] = []
    if isinstance(node.value, dict):
        children = [(key, child, node.key_lines[key]) for key, child in node.value.items()]
    elif isinstance(node.value, list):
        children = [(_item_key(child, number), child, child.line) for number, child in enumerate(node.value)]
    for key, child, line in children:
        yield (*path, key), line
        yield from _entry_paths(child, (*path, key))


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
