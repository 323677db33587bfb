"""The placeholders of a chronicle's `summary`."""

import re
from collections.abc import Collection, Iterator
from typing import NamedTuple

from chronoc.errors import SpecError
from chronoc.text import quoted

_BRACES = re.compile(r"(\{\{|\}\}|\{[^{}]*\})")


class Placeholder(NamedTuple):
    """`{EVENT.ATTRIBUTE}`, or `{sequence}` if `event` is `None`."""

    event: str | None
    attribute: str


def summary_pieces(summary: str, events: Collection[str]) -> Iterator[str | Placeholder]:
    """The fixed text and the placeholders of a summary, in order. A doubled brace is that brace.

    `events` tell where a name with dots in it ends. A placeholder may still name another event.

    >>> list(summary_pieces("port {up.port} {{flaps}}", ["up"]))
    ['port ', Placeholder(event='up', attribute='port'), ' ', '{', 'flaps', '}']
    """
    for number, piece in enumerate(_BRACES.split(summary)):
        if number % 2:
            yield piece[0] if piece in ("{{", "}}") else _placeholder(piece, events)
        elif piece:
            yield piece


def _placeholder(written: str, events: Collection[str]) -> Placeholder:
    name = written[1:-1].strip()
    if name == "sequence":
        return Placeholder(None, name)
    event = max((event for event in events if name.startswith(f"{event}.")), key=len, default=None)
    if event is not None and (attribute := name[len(event) + 1 :].strip()):
        return Placeholder(event, attribute)
    first, _, attribute = name.partition(".")
    if attribute:
        return Placeholder(first, attribute)
    raise SpecError(
        f"the summary cannot fill in {quoted(written)}. Write {{sequence}} or {{EVENT.ATTRIBUTE}},"
        " or double a brace to keep it as text."
    )
