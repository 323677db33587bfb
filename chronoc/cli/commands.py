"""The commands. Each calls the public function of its name and writes the result.

The options are declared in `chronoc.options`. A function is imported when `chronoc.NAME` is first used,
so a command loads only what it needs.
"""

import json
import shlex
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any, Literal, NamedTuple

from typer import Argument, Exit, Option

import chronoc
from chronoc import options as declared
from chronoc.cli.options import LOGS_HELP, Format, Logs, Output, SpecFile, with_options
from chronoc.cli.output import display, emit, format_of, sink
from chronoc.cli.watch import watch
from chronoc.errors import OptionError
from chronoc.progress import notes
from chronoc.views.pictures.formats import picture_format, require_report

Run = Callable[..., None]


class Command(NamedTuple):
    run: Run
    examples: tuple[str, ...]


COMMANDS: dict[str, Command] = {}


def command(*declarations: Any, examples: list[str]) -> Callable[[Run], Run]:
    """Add a command with these declared options. Each example is what follows the command's name."""

    def add(run: Run) -> Run:
        lines = tuple(line if "chronoc " in line else f"chronoc {run.__name__} {line}" for line in examples)
        COMMANDS[run.__name__] = Command(with_options(run, declarations), lines)
        return run

    return add


_FORMAT_OPTION = Option(
    "--format", "-f", help="The form of the output. Default: by the ending of -o, or text."
)
_EpisodeWindow = Annotated[
    str, Option(metavar="DELAY", help="An occurrence spans less than this, such as 60 or 5min.")
]


@command(declared.LogOptions, examples=["alarms.csv", "routers/ --pattern cisco --year 2024"])
def inspect(logs: Logs, format: Format = None, output: Output = None, **options: Any) -> None:
    """Show how a log is read, and what is in it."""
    emit(chronoc.inspect(logs, **options), format, output)


@command(
    declared.MineKeywords,
    examples=[
        "examples/network.csv --sequence router -o mined.yaml",
        "examples/network.csv --sequence router --target ACK_TIMEOUT",
    ],
)
def mine(logs: Logs, format: Format = None, output: Output = None, **options: Any) -> None:
    """Find chronicles that recur far more often than by chance."""
    emit(chronoc.mine(logs, **options), format, output)


@command(
    declared.TightenKeywords,
    examples=["draft.yaml alarms.csv -o tight.yaml", "draft.yaml alarms.csv --per down --quorum 0.95"],
)
def tighten(spec: SpecFile, logs: Logs, format: Format = None, output: Output = None, **options: Any) -> None:
    """Narrow the bounds of chronicles to fit a log.

    Each sequence keeps a match, or with --per each row of that event.
    """
    emit(chronoc.tighten(spec, logs, **options), format, output)


@command(declared.CheckKeywords, examples=["specs/network.yaml", "specs/ --strict --format github"])
def check(
    specs: Annotated[list[Path], Argument(metavar="SPEC", help="Files or folders, which make one set.")],
    brief: Annotated[bool, Option("--brief", help="Show only errors, warnings and the summary.")] = False,
    verbose: Annotated[
        bool, Option("--verbose", help="Also show each chronicle's tightest bounds, and the witnesses.")
    ] = False,
    format: Annotated[
        Literal["text", "table", "json", "github", "jsonl", "csv", "parquet"] | None, _FORMAT_OPTION
    ] = None,
    output: Output = None,
    **options: Any,
) -> None:
    """Prove that chronicles can occur and agree with one another.

    If the set fails, a history shows why, and the exit status is 1.
    """
    chosen = format_of("table" if format == "text" else format, output)
    if brief and verbose:
        raise chronoc.OptionError("--brief and --verbose ask for opposite things. Keep one.")
    from chronoc.views.checking import github_annotations

    witnesses = options.pop("witnesses", None)
    result = chronoc.check(specs, **options)
    if witnesses is not None:
        saved = result.save_witnesses(witnesses)
        notes.info(f"wrote {len(saved):,} logs to {witnesses}. Run recognize on them with --closed.")
    if chosen == "github":
        with sink(output) as file:
            file.writelines(f"{line}\n".encode() for line in github_annotations(result.diagnostics))
    elif chosen == "table":
        display(result.__rich__(brief, verbose), output)
    else:
        emit(result, None if format == "text" else format, output)
    if not result.ok:
        raise Exit(1)


@command(
    declared.RecognizeKeywords,
    examples=["specs/network.yaml examples/network.csv", "sla.yaml visits.csv --per triage --count"],
)
def recognize(
    spec: SpecFile, logs: Logs, format: Format = None, output: Output = None, **options: Any
) -> None:
    """Find the matches of chronicles in logs."""
    emit(chronoc.recognize(spec, logs, **options), format, output)


@command(
    declared.ConformKeywords,
    examples=["sla.yaml visits.csv --by date:month", "sla.yaml visits.csv --fail-under 0.95 -o triggers.csv"],
)
def conform(spec: SpecFile, logs: Logs, format: Format = None, output: Output = None, **options: Any) -> None:
    """Measure how often rules are met, and list the violations.

    The exit status is 1 if a rate is under --fail-under.
    """
    if options.get("reasons") and format_of(format, output) not in ("csv", "jsonl", "parquet"):
        raise OptionError(
            "--reasons adds a column to the rows of triggers. Add -o FILE.csv, or --format jsonl."
        )
    result = chronoc.conform(spec, logs, **options)
    emit(result, format, output)
    if not result.ok:
        if output is not None or format not in (None, "table"):
            notes.warning(f"under --fail-under: {', '.join(result.failing)}")
        raise Exit(1)


@command(
    declared.ExplainKeywords,
    examples=[
        "specs/network.yaml examples/network.csv --chronicle congestion",
        "sla.yaml visits.csv --only case17",
    ],
)
def explain(spec: SpecFile, logs: Logs, format: Format = None, output: Output = None, **options: Any) -> None:
    """Say why a chronicle does not match, and which line is at fault."""
    emit(chronoc.explain(spec, logs, **options), format, output)


@command(
    declared.DiagnoseKeywords,
    examples=["specs/network.yaml examples/network.csv --timeline", "mined.yaml unseen.csv --label fault"],
)
def diagnose(
    spec: SpecFile, logs: Logs, format: Format = None, output: Output = None, **options: Any
) -> None:
    """Give each sequence the state that its matches best support."""
    emit(chronoc.diagnose(spec, logs, **options), format, output)


command(
    declared.FollowKeywords,
    declared.WatchKeywords,
    examples=[
        "tail -F router.log | chronoc watch rules.yaml --pattern cisco --wall-clock",
        "specs/network.yaml examples/network.csv --no-follow",
        "specs/network.yaml 'logs/*.csv' -o alerts.jsonl --checkpoint watch.json",
    ],
)(watch)


@command(
    declared.EpisodesKeywords,
    examples=[
        "alarms.csv --window 5min --top 50",
        "alarms.csv --window 5min --min-frequency 0.01 --maximal --tighten -o found.yaml",
    ],
)
def episodes(
    logs: Logs, window: _EpisodeWindow, format: Format = None, output: Output = None, **options: Any
) -> None:
    """List every frequent order of events within a time window."""
    emit(chronoc.episodes(logs, window, **options), format, output)


@command(
    declared.RulesKeywords, examples=["alarms.csv --window 5min --min-frequency 0.01 --min-confidence 0.8"]
)
def rules(
    logs: Logs, window: _EpisodeWindow, format: Format = None, output: Output = None, **options: Any
) -> None:
    """List episode rules: which events predict which others."""
    emit(chronoc.rules(logs, window, **options), format, output)


@command(declared.CommonKeywords, examples=["runs/ --quorum 0.9 -o shared.yaml"])
def common(logs: Logs, format: Format = None, output: Output = None, **options: Any) -> None:
    """Find the longest stretch of events that all sequences share."""
    emit(chronoc.common(logs, **options), format, output)


@command(
    declared.IncidentsKeywords,
    examples=["alarms.csv --topology links.csv", "alarms.csv --topology links.csv --incident 0 -o first.svg"],
)
def incidents(logs: Logs, format: Format = None, output: Output = None, **options: Any) -> None:
    """Group alarms into incidents, each with a probable root."""
    emit(chronoc.incidents(logs, **options), format, output)


@command(
    declared.ShowKeywords,
    examples=[
        "specs/network.yaml -o network.svg",
        "specs/network.yaml examples/network.csv --chronicle congestion -o congestion.png",
    ],
)
def show(
    spec: SpecFile,
    logs: Annotated[list[str] | None, Argument(metavar="LOG", help=LOGS_HELP)] = None,
    format: Annotated[Literal["text", "svg", "png", "dot", "mermaid", "json"] | None, _FORMAT_OPTION] = None,
    output: Output = None,
    **options: Any,
) -> None:
    """Draw chronicles, their delays and their matches."""
    if format is None and output is not None and output.suffix.lower() == ".json":
        format = "json"
    chosen = format if format == "json" else picture_format(format, output)
    if chosen == "png" and output is None and sys.stdout.isatty():
        raise OptionError("PNG is not text. Add -o FILE.png.")
    picture = chronoc.show(spec, logs or None, **options)
    if chosen == "text":
        display(picture.__rich__(), output)
    else:
        with sink(output) as file:
            picture.write(chosen, file)


@command(declared.ReportKeywords, examples=["specs/network.yaml examples/network.csv -o report.html"])
def report(spec: SpecFile, logs: Logs, output: Output = None, **options: Any) -> None:
    """Write an HTML page about chronicles in a log."""
    require_report(output)
    if output is None and sys.stdout.isatty():
        raise OptionError("the report is a page for a browser. Add -o report.html.")
    result = chronoc.report(spec, logs, **options)
    with sink(output) as file:
        file.write(result.html.encode())


@command(declared.GenerateKeywords, examples=["specs/network.yaml --chronicle congestion -o simulated.csv"])
def generate(spec: SpecFile, format: Format = None, output: Output = None, **options: Any) -> None:
    """Simulate a log with planted matches, near misses and noise."""
    emit(chronoc.generate(spec, **options), format, output)


@command(
    declared.ConvertKeywords, examples=["legacy.crs -o chronicles.yaml", "mined.yaml -o mined.crs --unit s"]
)
def convert(
    spec: Annotated[Path, Argument(metavar="SPEC", help="A .crs file, a .yaml file or a folder.")],
    target: Annotated[Path | None, Argument(metavar="FILE", help="The same as -o FILE.")] = None,
    output: Output = None,
    **options: Any,
) -> None:
    """Convert chronicles from CRS to YAML, or back."""
    if target and output:
        raise OptionError(f"both {target} and {output} are named as the output. Convert one spec at a time.")
    if target and target.exists() and target.suffix.lower() == spec.suffix.lower():
        raise OptionError(
            f"{target} would be overwritten. Convert one spec at a time, and name the output with -o."
        )
    destination = target or output
    result = chronoc.convert(spec, destination, **options)
    if destination is None:
        display(result.__rich__())
    else:
        notes.info(f"wrote {destination}")


@command(examples=["-o spec.schema.json"])
def schema(output: Output = None) -> None:
    """Print the JSON Schema of specs, for use in an editor."""
    with sink(output) as file:
        file.write(json.dumps(chronoc.schema(), indent=2).encode() + b"\n")


@command(examples=["demo"])
def example(folder: Annotated[Path, Argument(metavar="FOLDER", help="Where to write it.")] = Path()) -> None:
    """Write a simulated router log and its chronicles, to try."""
    log, spec = (shlex.quote(str(path)) for path in chronoc.example(folder))
    notes.info(f"wrote {log} and {spec}. Now try:")
    print(f"chronoc mine {log} --sequence router -o mined.yaml")
    print(f"chronoc check {spec}")
    print(f"chronoc recognize {spec} {log}")
