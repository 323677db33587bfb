from typing import Annotated, Any

from typer import Option

from chronoc.cli.log_options import Logs, reads_logs
from chronoc.cli.output import Format, Output, emit
from chronoc.cli.scale_options import Memory, Scheduler
from chronoc.cli.spec_options import Closed, Only, SpecFile

EXAMPLE = """chronoc diagnose specs/network.yaml examples/network.csv --timeline
chronoc diagnose mined.yaml unseen.csv --label fault"""

Label = Annotated[
    str | None,
    Option(
        metavar="COLUMN|FILE",
        help="The class of each sequence: a column of the log, or a file with the columns sequence,label.",
    ),
]
LabelEvent = Annotated[
    list[str] | None,
    Option(metavar="TYPE", help="Class sequences by this event, hiding rows from its date on. Repeatable."),
]


@reads_logs
def diagnose(
    spec: SpecFile,
    logs: Logs,
    timeline: Annotated[bool, Option("--timeline", help="Give each sequence's state over time.")] = False,
    hold: Annotated[
        str | None, Option(metavar="DELAY", help="In a timeline, keep a state this long after its match.")
    ] = None,
    label: Label = None,
    label_event: LabelEvent = None,
    closed: Closed = False,
    only: Only = None,
    memory: Memory = None,
    scheduler: Scheduler = None,
    format: Format = None,
    output: Output = None,
    **log_options: Any,
) -> None:
    """Give each sequence the state that its matches best support."""
    from chronoc.api import diagnosis

    result = diagnosis.diagnose(
        spec,
        logs,
        label=label,
        label_event=label_event,
        timeline=timeline,
        hold=hold,
        closed=closed,
        only=only,
        memory=memory,
        scheduler=scheduler,
        **log_options,
    )
    emit(result, format, output)
