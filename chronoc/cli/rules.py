from typing import Annotated, Any

from typer import Option

from chronoc.cli import episode_options as shared
from chronoc.cli.log_options import Logs, reads_logs
from chronoc.cli.output import Format, Output, emit, format_of
from chronoc.cli.scale_options import Memory, Scheduler

EXAMPLE = """chronoc rules alarms.csv --window 5min --min-frequency 0.01 --min-confidence 0.8"""


@reads_logs
def rules(
    logs: Logs,
    window: shared.Window,
    min_confidence: Annotated[float, Option(metavar="SHARE", help="How often a rule must hold.")] = 0.5,
    all_rules: Annotated[bool, Option("--all-rules", help="Keep the rules that others imply.")] = False,
    kind: shared.Kind = "serial",
    frequency: shared.Frequency = "windows",
    step: shared.Step = None,
    min_count: shared.MinCount = None,
    min_frequency: shared.MinFrequency = None,
    top: shared.Top = None,
    in_all: shared.InAll = False,
    max_size: shared.MaxSize = None,
    maximal: Annotated[bool, Option("--maximal", help="Only rules that conclude a maximal episode.")] = False,
    tighten: shared.Tighten = False,
    max_episodes: shared.MaxEpisodes = None,
    memory: Memory = None,
    scheduler: Scheduler = None,
    format: Format = None,
    output: Output = None,
    **log_options: Any,
) -> None:
    """List the rules by which one episode comes with a larger one."""
    from chronoc.api import episodes as api

    format_of(format, output)
    result = api.rules(
        logs,
        window,
        min_confidence=min_confidence,
        all_rules=all_rules,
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
