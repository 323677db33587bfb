from pathlib import Path
from typing import Annotated, Literal

from typer import Argument, Exit, Option

from chronoc.cli.output import Output, display, emit, format_of, sink
from chronoc.progress import notes

EXAMPLE = "chronoc check specs/network.yaml\nchronoc check specs/ --strict --format github"


def check(
    specs: Annotated[list[Path], Argument(metavar="SPEC", help="Files or folders, which make one set.")],
    strict: Annotated[bool, Option("--strict", help="Fail on warnings too.")] = False,
    brief: Annotated[bool, Option("--brief", help="Show only errors, warnings and the summary.")] = False,
    witnesses: Annotated[
        Path | None, Option(metavar="FOLDER", help="Save each witness there, as a log that recognize reads.")
    ] = None,
    time_limit: Annotated[
        str | None, Option(metavar="SECONDS", help="Answer unknown to what is left after this long.")
    ] = None,
    format: Annotated[
        Literal["text", "table", "json", "github", "jsonl", "csv", "parquet"] | None,
        Option("--format", "-f", help="The form of the output. Default: by the ending of -o, or text."),
    ] = None,
    output: Output = None,
) -> None:
    """Prove that chronicles can occur and agree with one another, or show the history that breaks them.

    The exit status is 1 if the set fails.
    """
    chosen = format_of("table" if format == "text" else format, output)
    from chronoc.api import checking
    from chronoc.views.checking import github_annotations

    result = checking.check(specs, strict=strict, time_limit=time_limit)
    if witnesses is not None:
        saved = result.save_witnesses(witnesses)
        notes.info(
            f"wrote {len(saved):,} logs to {witnesses}. Each is a whole history: use recognize --closed."
        )
    if chosen == "github":
        with sink(output) as file:
            file.writelines(
                f"{annotation}\n".encode() for annotation in github_annotations(result.diagnostics)
            )
    elif chosen == "table":
        display(result.__rich__(brief), output)
    else:
        emit(result, None if format == "text" else format, output)
    if not result.ok:
        raise Exit(1)
