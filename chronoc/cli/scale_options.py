"""The options for logs that are larger than memory, declared once for the commands that take them."""

from typing import Annotated

from typer import Option

Memory = Annotated[
    str | None,
    Option(
        metavar="SIZE", help="Work in partitions within this, such as 2GB. Default: half of the machine's."
    ),
]
Scheduler = Annotated[
    str | None, Option(metavar="ADDRESS", help="Work on the Dask cluster there, such as tcp://HOST:8786.")
]
