"""Choosing some of a spec's chronicles, and some of a log's sequences."""

from collections.abc import Iterable
from dataclasses import replace

import numpy as np

from chronoc.errors import require_choice
from chronoc.logs.eventlog import EventLog
from chronoc.logs.labels import Labels
from chronoc.model import Chronicle, Spec

Names = str | int | Iterable[str | int] | None
"""One name, several, or `None` for all."""


def listed(names: Names) -> list[str]:
    if names is None:
        return []
    several = names if isinstance(names, Iterable) and not isinstance(names, str) else [names]
    return list(dict.fromkeys(map(str, several)))


def chosen_chronicles(spec: Spec, names: Names) -> list[Chronicle]:
    for name in listed(names):
        require_choice("--chronicle", name, spec.chronicles)
    return [spec.chronicles[name] for name in listed(names) or spec.chronicles]


def chosen_sequences(log: EventLog, names: Names) -> EventLog:
    """The log with only these sequences. Its observed period and its row numbers stay."""
    if names is None:
        return log
    wanted = listed(names)
    for name in wanted:
        if name not in log.sequences.code_of:
            require_choice("--only", name, log.sequences.code_of)
    codes = np.array(sorted(log.sequences.code_of[name] for name in wanted), np.int64)
    part = log.take(np.flatnonzero(np.isin(log.sequences.codes, codes)).astype(np.int32))
    renumbered = np.searchsorted(codes, part.sequences.codes).astype(np.int32)
    return replace(part, sequences=Labels(renumbered, log.sequences.names.gather(codes)))
