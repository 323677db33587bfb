from typing import Annotated, Any, Literal

from typer import Argument, Option

from chronoc.cli.log_options import Logs, reads_logs
from chronoc.cli.output import Format, Output, emit, format_of
from chronoc.cli.scale_options import Memory, Scheduler

EXAMPLE = """chronoc recognize specs/network.yaml examples/network.csv
chronoc recognize sla.yaml visits.csv --per triage --count"""


@reads_logs
def recognize(
    spec: Annotated[str, Argument(metavar="SPEC", help="A YAML file of chronicles, or a folder of them.")],
    logs: Logs,
    select: Annotated[
        Literal["disjoint", "first", "all"],
        Option(help="In each sequence: the matches that share no row, the first, or all."),
    ] = "disjoint",
    count: Annotated[bool, Option("--count", help="Count the matches without listing them.")] = False,
    closed: Annotated[bool, Option("--closed", help="Nothing happened outside the log.")] = False,
    chronicle: Annotated[
        list[str] | None, Option(metavar="NAME", help="Only this chronicle. Repeatable.")
    ] = None,
    only: Annotated[list[str] | None, Option(metavar="ID", help="Only this sequence. Repeatable.")] = None,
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

    format_of(format, output)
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
        attributes=attribute,
        memory=memory,
        scheduler=scheduler,
        **log_options,
    )
    emit(result, format, output)
