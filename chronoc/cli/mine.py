from typing import Annotated, Any

from typer import Option

from chronoc.cli.diagnose import Label, LabelEvent
from chronoc.cli.log_options import Logs, reads_logs
from chronoc.cli.output import Format, Output, emit
from chronoc.cli.scale_options import Memory, Scheduler
from chronoc.cli.spec_options import Closed

EXAMPLE = """chronoc mine examples/network.csv --sequence router -o mined.yaml
chronoc mine examples/network.csv --sequence router --target ACK_TIMEOUT"""


@reads_logs
def mine(
    logs: Logs,
    window: Annotated[
        str | None, Option(metavar="DELAY", help="The longest a chronicle may last. Default: from the log.")
    ] = None,
    top: Annotated[int | None, Option(metavar="N", help="List at most N chronicles. Default: 20.")] = None,
    max_size: Annotated[
        int | None, Option(metavar="N", help="At most N events. Default: 8. With 2, every significant pair.")
    ] = None,
    min_support: Annotated[
        float | None, Option(metavar="SHARE", help="Found in this share of the sequences; 1 is all.")
    ] = None,
    min_count: Annotated[int | None, Option(metavar="N", help="Found at least N times.")] = None,
    target: Annotated[str | None, Option(metavar="TYPE", help="Find what comes before this type.")] = None,
    label: Label = None,
    label_event: LabelEvent = None,
    complete: Annotated[
        bool, Option("--complete", help="Every frequent chronicle that no stricter frequent one implies.")
    ] = False,
    interval: Annotated[
        list[str] | None,
        Option(
            metavar="LINE|FILE",
            help="A candidate for --complete, such as 'A -> B in [0, 5]', or a file of them. Repeatable.",
        ),
    ] = None,
    closed: Closed = False,
    require: Annotated[
        list[str] | None, Option(metavar="TYPE", help="Each chronicle has this type. Repeatable.")
    ] = None,
    exclude: Annotated[list[str] | None, Option(metavar="TYPE", help="Ignore this type. Repeatable.")] = None,
    extend: Annotated[str | None, Option(metavar="SPEC", help="Add events to this chronicle.")] = None,
    same: Annotated[
        list[str] | None, Option(metavar="COLUMN", help="Events agree on this column. Repeatable.")
    ] = None,
    report: Annotated[str | None, Option(metavar="FILE", help="Also write an HTML report.")] = None,
    memory: Memory = None,
    scheduler: Scheduler = None,
    format: Format = None,
    output: Output = None,
    **log_options: Any,
) -> None:
    """Find the chronicles that recur in logs far more often than by chance."""
    from chronoc.api import mining

    result = mining.mine(
        logs,
        window=window,
        top=top,
        max_size=max_size,
        min_support=min_support,
        min_count=min_count,
        target=target,
        label=label,
        label_event=label_event,
        complete=complete,
        interval=interval or None,
        closed=closed,
        require=require,
        exclude=exclude,
        extend=extend,
        same=same,
        report=report,
        memory=memory,
        scheduler=scheduler,
        **log_options,
    )
    emit(result, format, output)
