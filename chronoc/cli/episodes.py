from typing import Any

from chronoc.cli.episode_options import finds_episodes
from chronoc.cli.log_options import Logs, reads_logs
from chronoc.cli.output import Format, Output, emit

EXAMPLE = """chronoc episodes alarms.csv --window 5min --top 50
chronoc episodes alarms.csv --window 5min --min-frequency 0.01 --maximal --tighten -o found.yaml"""


@reads_logs
@finds_episodes
def episodes(logs: Logs, format: Format = None, output: Output = None, **options: Any) -> None:
    """List every frequent episode: events that recur in some order within a window."""
    from chronoc.api import episodes as api

    emit(api.episodes(logs, **options), format, output)
