"""The entry point of mining: the list of miners, and the choice of one from the options."""

from collections.abc import Callable
from typing import NamedTuple

from chronoc.errors import OptionError
from chronoc.logs.eventlog import EventLog
from chronoc.mining.options import MiningOptions
from chronoc.mining.results import MiningRun
from chronoc.mining.surprise.discovery import mine_by_surprise


class Miner(NamedTuple):
    """A way of mining. It is used if `is_chosen` holds, and `flags` names the options that choose it.

    If it `can_sample`, a log too large for memory is searched on a sample. Otherwise such a log is refused.
    """

    flags: str
    is_chosen: Callable[[MiningOptions], bool]
    run: Callable[[EventLog, MiningOptions], MiningRun]
    can_sample: bool = False


# The default miner does not wait for the other two to be imported.
def _discriminating(log: EventLog, options: MiningOptions) -> MiningRun:
    from chronoc.mining.discriminating.discovery import mine_discriminating

    return mine_discriminating(log, options)


def _complete(log: EventLog, options: MiningOptions) -> MiningRun:
    from chronoc.mining.complete.discovery import mine_complete

    return mine_complete(log, options)


DEFAULT_MINER = Miner(
    "--target", lambda options: options.target is not None, mine_by_surprise, can_sample=True
)
MINERS = (
    Miner("--label or --label-event", lambda options: options.has_labels, _discriminating),
    Miner("--complete", lambda options: options.complete or options.interval is not None, _complete),
    DEFAULT_MINER,
)


def miner_for(options: MiningOptions) -> Miner:
    """The miner that the options choose. Options that choose several are refused."""
    chosen = [miner for miner in MINERS if miner.is_chosen(options)]
    if len(chosen) > 1:
        *others, last = (miner.flags for miner in MINERS)
        raise OptionError(f"{', '.join(others)} and {last} cannot be combined. Choose one.")
    return chosen[0] if chosen else DEFAULT_MINER


def mine_log(log: EventLog, options: MiningOptions) -> MiningRun:
    """Mine a log that is in memory."""
    miner = miner_for(options)
    options.check_against(log)
    return miner.run(log, options)
