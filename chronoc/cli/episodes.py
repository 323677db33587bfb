from typing import Annotated, Any

from typer import Option

from chronoc.cli import episode_options as shared
from chronoc.cli.log_options import Logs, reads_logs
from chronoc.cli.output import Format, Output, emit, format_of
from chronoc.cli.scale_options import Memory, Scheduler

EXAMPLE = """chronoc episodes alarms.csv --window 5min --top 50
chronoc episodes alarms.csv --window 5min --min-frequency 0.01 --maximal --tighten -o found.yaml"""


@reads_logs
def episodes(
    logs: Logs,
    window: shared.Window,
    kind: shared.Kind = "serial",
    frequency: shared.Frequency = "windows",
    step: shared.Step = None,
    min_count: shared.MinCount = None,
    min_frequency: shared.MinFrequency = None,
    top: shared.Top = None,
    in_all: shared.InAll = False,
    max_size: shared.MaxSize = None,
    maximal: Annotated[bool, Option("--maximal", help="Drop the subepisodes of other results.")] = False,
    tighten: shared.Tighten = False,
    max_episodes: shared.MaxEpisodes = None,
    memory: Memory = None,
    scheduler: Scheduler = None,
    format: Format = None,
    output: Output = None,
    **log_options: Any,
) -> None:
    """List every frequent episode: events that recur in some order within a window."""
    from chronoc.api import episodes as api

    format_of(format, output)
    result = api.episodes(
        logs,
        window,
        kind=kind,
        frequency=frequency,
        step=step,
        min_count=min_count,
        min_frequency=min_frequency,
        top=top,
        in_all=in_all,
        max_size=max_size,
        maximal=maximal,
        tighten=tighten,
        max_episodes=max_episodes,
        memory=memory,
        scheduler=scheduler,
        **log_options,
    )
    emit(result, format, output)
