from typing import Annotated, Any, Literal

from typer import Option

from chronoc.cli.log_options import Logs, reads_logs
from chronoc.cli.output import Format, Output, emit
from chronoc.cli.scale_options import Memory, Scheduler
from chronoc.cli.spec_options import Chronicles, Closed, Only, Select, SpecFile

EXAMPLE = """chronoc recognize specs/network.yaml examples/network.csv
chronoc recognize sla.yaml visits.csv --per triage --count"""


@reads_logs
def recognize(
    spec: SpecFile,
    logs: Logs,
    select: Select = "disjoint",
    count: Annotated[bool, Option("--count", help="Count the matches without listing them.")] = False,
    closed: Closed = False,
    chronicle: Chronicles = None,
    only: Only = None,
    per: Annotated[
        str | None, Option(metavar="EVENT", help="Give the share of this event's rows that match.")
    ] = None,
    sequences: Annotated[
        Literal["matching", "unmatched"] | None, Option(help="List these sequences in place of the matches.")
    ] = None,
    attribute: Annotated[
        list[str] | None, Option(metavar="COLUMN", help="Show this column with each event. Repeatable.")
    ] = None,
    memory: Memory = None,
    scheduler: Scheduler = None,
    format: Format = None,
    output: Output = None,
    **log_options: Any,
) -> None:
    """Find the matches of chronicles in logs."""
    from chronoc.api import recognition

    result = recognition.recognize(
        spec,
        logs,
        select=select,
        count=count,
        closed=closed,
        chronicle=chronicle,
        only=only,
        per=per,
        sequences=sequences,
        attribute=attribute,
        memory=memory,
        scheduler=scheduler,
        **log_options,
    )
    emit(result, format, output)
