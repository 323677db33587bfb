import sys
from typing import Annotated, Any

from typer import Option

from chronoc.cli.log_options import Logs, reads_logs
from chronoc.cli.output import Output, sink
from chronoc.cli.spec_options import Chronicles, Closed, SpecFile
from chronoc.errors import OptionError
from chronoc.views.pictures.formats import require_report

EXAMPLE = "chronoc report specs/network.yaml examples/network.csv -o report.html"


@reads_logs
def report(
    spec: SpecFile,
    logs: Logs,
    title: Annotated[str | None, Option(metavar="TEXT", help="The heading of the page.")] = None,
    chronicle: Chronicles = None,
    top: Annotated[
        int | None, Option(metavar="N", help="Draw pictures for the first N chronicles. Default: 50.")
    ] = None,
    closed: Closed = False,
    output: Output = None,
    **log_options: Any,
) -> None:
    """Write one HTML page on chronicles in a log: figures, pictures and the findings of check."""
    require_report(output)
    if output is None and sys.stdout.isatty():
        raise OptionError("the report is a page for a browser. Add -o report.html.")
    from chronoc.api import reporting

    result = reporting.report(
        spec, logs, title=title, chronicle=chronicle, top=top, closed=closed, **log_options
    )
    with sink(output) as file:
        file.write(result.html.encode())
