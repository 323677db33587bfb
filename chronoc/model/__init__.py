"""What a chronicle is: immutable and exact, with no I/O."""

from chronoc.model.chronicle import (
    Anchor,
    Chronicle,
    Comparison,
    Condition,
    Constraint,
    Count,
    Event,
    Example,
    Row,
    Selector,
    Source,
)
from chronoc.model.delays import Delay, parse_delay, spell_delay
from chronoc.model.interval import Interval
from chronoc.model.network import Network
from chronoc.model.spec import Expectation, Spec
from chronoc.options import LogOptions

__all__ = [
    "Anchor",
    "Chronicle",
    "Comparison",
    "Condition",
    "Constraint",
    "Count",
    "Delay",
    "Event",
    "Example",
    "Expectation",
    "Interval",
    "LogOptions",
    "Network",
    "Row",
    "Selector",
    "Source",
    "Spec",
    "parse_delay",
    "spell_delay",
]
