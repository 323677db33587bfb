from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from chronoc.cli.output import Output, display
from chronoc.errors import OptionError
from chronoc.progress import notes

EXAMPLE = "chronoc convert legacy.crs -o chronicles.yaml\nchronoc convert mined.yaml -o mined.crs --unit s"


def convert(
    spec: Annotated[Path, Argument(metavar="SPEC", help="A .crs file, a .yaml file or a folder.")],
    target: Annotated[Path | None, Argument(metavar="FILE", help="The same as -o FILE.")] = None,
    output: Output = None,
    to: Annotated[
        str | None,
        Option(
            "--to", "--format", metavar="yaml|crs", help="Default: by the ending of -o, or the other one."
        ),
    ] = None,
    unit: Annotated[
        str | None, Option(metavar="DURATION", help="What 1 means in CRS, such as s or ms.")
    ] = None,
    patterns_only: Annotated[
        bool, Option("--patterns-only", help="Leave out signals, examples and expectations.")
    ] = False,
) -> None:
    """Convert chronicles from CRS to YAML, or back. What CRS cannot say is refused."""
    from chronoc.api import conversion

    if target and output:
        raise OptionError(f"both {target} and {output} are named as the output. Convert one spec at a time.")
    if target and target.exists() and target.suffix.lower() == spec.suffix.lower():
        raise OptionError(
            f"{target} would be overwritten. Convert one spec at a time, and name the output with -o."
        )
    destination = target or output
    result = conversion.convert(spec, destination, to=to, unit=unit, patterns_only=patterns_only)
    if destination is None:
        display(result.__rich__())
    else:
        notes.info(f"wrote {destination}")
