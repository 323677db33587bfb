"""The keys of a spec, in the order in which they are written. Reading and writing both follow these tables.

Each key has a *form*: the kind of value that it takes. `chronicles.py` and `documents.py` have a reader for
each form, and `writing.py` a writer. A new key that has an existing form needs only a line here, a field of
the same name in the model, and an entry in `spec.schema.json`.
"""

from typing import Literal, get_args

from chronoc.model.spec import ExpectationKind

Form = Literal[
    "text",
    "flag",
    "event",
    "labels",
    "summary",
    "name",
    "names",
    "name or names",
    "weights",
    "delay",
    "resolution",
    "events",
    "comparisons",
    "constraints",
    "within",
    "absences",
    "counts",
    "examples",
]

VERSION = 1

SETTING_KEYS: dict[str, Form] = {"resolution": "resolution", "default_state": "name", "priors": "weights"}
"""The top-level keys that have one value for a whole set of files."""
SPEC_KEYS = tuple(dict.fromkeys(["version", "resolution", "log", *SETTING_KEYS, "chronicles", "expect"]))
EXPECTATION_KEYS: tuple[ExpectationKind, ...] = get_args(ExpectationKind)

CHRONICLE_KEYS: dict[str, Form] = {
    "description": "text",
    "internal": "flag",
    "signals": "name or names",
    "weights": "weights",
    "events": "events",
    "trigger": "event",
    "same": "names",
    "compare": "comparisons",
    "constraints": "constraints",
    "within": "within",
    "absent": "absences",
    "count": "counts",
    "cooldown": "delay",
    "throttle": "delay",
    "severity": "name",
    "summary": "summary",
    "labels": "labels",
    "examples": "examples",
}
"""`events` must come before the keys that name events."""

TYPE_KEYS = ("type", "except", "chronicle")
"""A selector has exactly one of these."""
SELECTOR_KEYS = (*TYPE_KEYS, "at", "where")
RANGE_KEYS = ("min", "max", "above", "below")
CONDITION_KEYS = (*RANGE_KEYS, "in", "not", "matches", "subnet")
ABSENT_KEYS = (*SELECTOR_KEYS, "from", "after", "to", "before", "same", "compare", "distinct")
COUNT_KEYS = (*ABSENT_KEYS, "min", "max", "own", "sum")
EXAMPLE_KEYS = ("match", "reject")


def field_of(key: str) -> str:
    """The field of `Chronicle` that holds a key's value. Absences and counts share one."""
    return "counts" if key in ("absent", "count") else key
