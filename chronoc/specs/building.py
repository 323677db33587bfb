"""Chronicles built in Python, with the keys of a spec as keywords."""

from collections.abc import Mapping, Sequence
from typing import Any

from chronoc.model import Chronicle
from chronoc.model.delays import DelayLike
from chronoc.specs.loading import load


def chronicle(
    name: str,
    events: Mapping[str, Any],
    constraints: str | Sequence[str] = (),
    *,
    within: DelayLike | None = None,
    same: str | Sequence[str] = (),
    compare: str | Sequence[str] = (),
    absent: Mapping[str, Any] | Sequence[Mapping[str, Any]] = (),
    count: Mapping[str, Any] | Sequence[Mapping[str, Any]] = (),
    cooldown: DelayLike | None = None,
    signals: str | Sequence[str] = (),
    weights: Mapping[str, float] | None = None,
    description: str = "",
    examples: Mapping[str, Any] | None = None,
) -> Chronicle:
    """Build a chronicle without YAML. Every function that takes a spec takes one, or a list of them.

    Each argument means what the key of its name means in a spec, and is checked in the same way.

    >>> flap = chronicle("flap", {"down": "DOWN", "up": "UP"}, ["down -> up in (0s, 5s]"], same="port")
    >>> flap.bounds()
    [{'from': 'down', 'to': 'up', 'min': '0s', 'max': '5s', 'min_open': True, 'max_open': False}]
    """
    body = {key: value for key, value in locals().items() if key != "name"}
    return next(iter(load({"chronicles": {name: body}}).chronicles.values()))
