from typing import Annotated, Any

from typer import Option

from chronoc.cli.log_options import Logs, reads_logs
from chronoc.cli.output import Format, Output, emit
from chronoc.cli.spec_options import Closed, Only, SpecFile

EXAMPLE = """chronoc explain specs/network.yaml examples/network.csv --chronicle congestion
chronoc explain sla.yaml visits.csv --only case17"""


@reads_logs
def explain(
    spec: SpecFile,
    logs: Logs,
    chronicle: Annotated[
        str | None, Option(metavar="NAME", help="The chronicle to explain, if the spec has several.")
    ] = None,
    only: Only = None,
    closed: Closed = False,
    time_limit: Annotated[
        str | None,
        Option(
            metavar="SECONDS", help="Time for the hardest sequences. Default: a fixed, repeatable effort."
        ),
    ] = None,
    format: Format = None,
    output: Output = None,
    **log_options: Any,
) -> None:
    """Say why a chronicle does not match, and which of its lines are most to blame."""
    from chronoc.api import explaining

    result = explaining.explain(
        spec, logs, chronicle=chronicle, only=only, closed=closed, time_limit=time_limit, **log_options
    )
    emit(result, format, output)
