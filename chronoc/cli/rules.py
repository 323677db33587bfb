from typing import Annotated, Any

from typer import Option

from chronoc.cli.episode_options import finds_episodes
from chronoc.cli.log_options import Logs, reads_logs
from chronoc.cli.output import Format, Output, emit

EXAMPLE = """chronoc rules alarms.csv --window 5min --min-frequency 0.01 --min-confidence 0.8"""


@reads_logs
@finds_episodes
def rules(
    logs: Logs,
    min_confidence: Annotated[float, Option(metavar="SHARE", help="How often a rule must hold.")] = 0.5,
    all_rules: Annotated[bool, Option("--all-rules", help="Keep the rules that others imply.")] = False,
    format: Format = None,
    output: Output = None,
    **options: Any,
) -> None:
    """List the rules by which one episode comes with a larger one."""
    from chronoc.api import episodes as api

    emit(api.rules(logs, min_confidence=min_confidence, all_rules=all_rules, **options), format, output)
