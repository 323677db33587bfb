import shlex
from pathlib import Path
from typing import Annotated

from typer import Argument

from chronoc.progress import notes

EXAMPLE = "chronoc example demo"


def example(
    folder: Annotated[Path, Argument(metavar="FOLDER", help="Where to write it.")] = Path(),
) -> None:
    """Write out a simulated router log and its chronicles, to try chronoc on."""
    from chronoc.api.conversion import example

    log, spec = (shlex.quote(str(path)) for path in example(folder))
    notes.info(f"wrote {log} and {spec}. Now try:")
    print(f"chronoc mine {log} --sequence router -o mined.yaml")
    print(f"chronoc check {spec}")
    print(f"chronoc recognize {spec} {log}")
