from typing import Annotated, Any

from typer import Option

from chronoc.cli.episode_options import Tighten
from chronoc.cli.log_options import Logs, reads_logs
from chronoc.cli.output import Format, Output, emit

EXAMPLE = "chronoc common runs/ --quorum 0.9 -o shared.yaml"


@reads_logs
def common(
    logs: Logs,
    quorum: Annotated[
        float | None,
        Option(metavar="SHARE", help="Only this share of the sequences need agree, such as 0.9."),
    ] = None,
    tighten: Tighten = False,
    format: Format = None,
    output: Output = None,
    **log_options: Any,
) -> None:
    """Find the longest stretch of events that all sequences share."""
    from chronoc.api import common as api

    emit(api.common(logs, quorum=quorum, tighten=tighten, **log_options), format, output)
