import sys
from typing import Annotated, Any, Literal

from typer import Argument, Option

from chronoc.cli.log_options import reads_logs
from chronoc.cli.output import Output, display, sink
from chronoc.cli.spec_options import Chronicles, Closed, SpecFile
from chronoc.errors import OptionError
from chronoc.views.pictures.formats import picture_format

EXAMPLE = """chronoc show specs/network.yaml -o network.svg
chronoc show specs/network.yaml examples/network.csv --chronicle congestion -o congestion.png"""


@reads_logs
def show(
    spec: SpecFile,
    logs: Annotated[
        list[str] | None, Argument(metavar="LOG", help="Files, folders or globs; - is stdin.")
    ] = None,
    view: Annotated[
        list[str] | None,
        Option(
            metavar="NAME",
            help="graph or hierarchy; with a log, delays, timeline, match or miss. Repeatable."
            " Default: graph, and with a log delays and timeline too.",
        ),
    ] = None,
    chronicle: Chronicles = None,
    only: Annotated[
        list[str] | None, Option(metavar="ID", help="Draw this sequence's timeline. Repeatable.")
    ] = None,
    top: Annotated[int | None, Option(metavar="N", help="Only the first N chronicles.")] = None,
    closed: Closed = False,
    format: Annotated[
        Literal["text", "svg", "png", "dot", "mermaid", "json"] | None,
        Option("--format", "-f", help="The form of the output. Default: by the ending of -o, or text."),
    ] = None,
    output: Output = None,
    **log_options: Any,
) -> None:
    """Draw chronicles, and with a log their delays and their matches."""
    if format is None and output is not None and output.suffix.lower() == ".json":
        format = "json"
    chosen = format if format == "json" else picture_format(format, output)
    if chosen == "png" and output is None and sys.stdout.isatty():
        raise OptionError("PNG is not text. Add -o FILE.png.")
    from chronoc.api import showing

    views: Any = view
    picture = showing.show(
        spec, logs or None, view=views, chronicle=chronicle, only=only, top=top, closed=closed, **log_options
    )
    if chosen == "text":
        display(picture.__rich__(), output)
    else:
        with sink(output) as file:
            picture.write(chosen, file)
