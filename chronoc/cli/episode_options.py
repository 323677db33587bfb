"""The options that `episodes` and `rules` share."""

import inspect
from collections.abc import Callable
from typing import Annotated, Literal

from typer import Option

from chronoc.cli.scale_options import Memory, Scheduler

Tighten = Annotated[bool, Option("--tighten", help="Give each result the narrowest bounds on its delays.")]


def _episode_options(
    window: Annotated[
        str, Option(metavar="DELAY", help="An occurrence spans less than this, such as 60 or 5min.")
    ],
    kind: Annotated[
        Literal["serial", "parallel", "partial", "stepwise"],
        Option(help="A total order, none, any partial order, or a series of sets of simultaneous types."),
    ] = "serial",
    frequency: Annotated[
        Literal["windows", "minimal", "nonoverlapping", "head", "sequences"], Option(help="What is counted.")
    ] = "windows",
    step: Annotated[
        str | None,
        Option(metavar="DELAY", help="How far windows slide. Default: the precision of the dates."),
    ] = None,
    min_count: Annotated[int | None, Option(metavar="N", help="The threshold, as a count.")] = None,
    min_frequency: Annotated[
        float | None, Option(metavar="SHARE", help="The threshold, as a share such as 0.05.")
    ] = None,
    top: Annotated[
        int | None, Option(metavar="K", help="The K most frequent episodes, in place of a threshold.")
    ] = None,
    in_all: Annotated[
        bool, Option("--in-all", help="Each sequence must meet the threshold by itself.")
    ] = False,
    max_size: Annotated[
        int | None, Option(metavar="N", help="At most this many events in an episode.")
    ] = None,
    maximal: Annotated[
        bool, Option("--maximal", help="Only episodes that are part of no other, or rules that conclude one.")
    ] = False,
    tighten: Tighten = False,
    max_episodes: Annotated[
        int | None, Option(metavar="N", help="Give up past this many results. Default: 2000000, within 1 GB.")
    ] = None,
    memory: Memory = None,
    scheduler: Scheduler = None,
) -> None:
    """Only the signature is used."""


def finds_episodes(command: Callable[..., None]) -> Callable[..., None]:
    """Give a command those options, after its logs. They arrive in its `**options`."""
    logs, *own = inspect.signature(command).parameters.values()
    shared = inspect.signature(_episode_options).parameters.values()
    command.__signature__ = inspect.Signature([logs, *shared, *own])  # type: ignore[attr-defined]
    return command
