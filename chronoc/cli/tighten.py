from typing import Annotated, Any

from typer import Option

from chronoc.cli.log_options import Logs, reads_logs
from chronoc.cli.output import Format, Output, emit
from chronoc.cli.scale_options import Memory, Scheduler
from chronoc.cli.spec_options import Chronicles, Closed, SpecFile

EXAMPLE = """chronoc tighten draft.yaml alarms.csv -o tight.yaml
chronoc tighten draft.yaml alarms.csv --per down --quorum 0.95"""


@reads_logs
def tighten(
    spec: SpecFile,
    logs: Logs,
    quorum: Annotated[
        str | None, Option(metavar="SHARE", help="Keep only this share, such as 0.95, and drop the outliers.")
    ] = None,
    per: Annotated[
        str | None,
        Option(metavar="EVENT", help="Keep a match for each row of this event, not one in each sequence."),
    ] = None,
    time_limit: Annotated[
        str | None, Option(metavar="SECONDS", help="Search this long. Default: a fixed, repeatable effort.")
    ] = None,
    closed: Closed = False,
    chronicle: Chronicles = None,
    memory: Memory = None,
    scheduler: Scheduler = None,
    format: Format = None,
    output: Output = None,
    **log_options: Any,
) -> None:
    """Find the narrowest bounds that keep a match in each sequence."""
    from chronoc.api import tightening

    result = tightening.tighten(
        spec,
        logs,
        quorum=quorum,
        per=per,
        time_limit=time_limit,
        closed=closed,
        chronicle=chronicle,
        memory=memory,
        scheduler=scheduler,
        **log_options,
    )
    emit(result, format, output)
