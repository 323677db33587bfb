"""Choosing some of a spec's chronicles, and some of a log's sequences."""

from collections.abc import Iterable
from fractions import Fraction

from chronoc.errors import OptionError, require_choice
from chronoc.logs.eventlog import EventLog
from chronoc.mining.options import share
from chronoc.model import Chronicle, Spec
from chronoc.options import Names, listed
from chronoc.progress import notes


def one_name(option: str, names: Names) -> str | None:
    if len(given := listed(names)) > 1:
        raise OptionError(f"{option} takes one name, not {len(given):,}. Make a call for each.")
    return given[0] if given else None


def chosen_event(chronicles: Iterable[Chronicle], per: Names) -> str | None:
    """The event that `--per` names."""
    if (name := one_name("--per", per)) is not None:
        require_choice("--per", name, dict.fromkeys(event for one in chronicles for event in one.positions))
    return name


def chosen_chronicles(spec: Spec, names: Names) -> list[Chronicle]:
    if not spec.chronicles:
        notes.warning("the spec has no chronicle")
    for name in listed(names):
        require_choice("--chronicle", name, spec.chronicles)
    if spec.chronicles and not spec.reported and not listed(names):
        notes.warning("every chronicle of the spec is `internal`. Name one with --chronicle.")
    return [spec.chronicles[name] for name in listed(names)] or spec.reported


def quorum_share(quorum: float | Fraction | str | None) -> Fraction:
    if not (part := share(1 if quorum is None else quorum, "--quorum")):
        raise OptionError("--quorum cannot be 0. Write a share above 0 and up to 1, such as 0.9.")
    return part


def chosen_sequences(log: EventLog, names: Names) -> EventLog:
    """The log with only these sequences. Its observed period and its row numbers stay."""
    if names is None:
        return log
    wanted = listed(names)
    for name in wanted:
        if name not in log.sequences.code_of:
            require_choice("--only", name, log.sequences.code_of)
    return log.of_sequences(wanted)
