"""The arguments and options that the commands which recognise a spec's chronicles share."""

from typing import Annotated, Literal

from typer import Argument, Option

SpecFile = Annotated[str, Argument(metavar="SPEC", help="A YAML file of chronicles, or a folder of them.")]
Chronicles = Annotated[list[str] | None, Option(metavar="NAME", help="Only this chronicle. Repeatable.")]
Only = Annotated[list[str] | None, Option(metavar="ID", help="Only this sequence. Repeatable.")]
Closed = Annotated[bool, Option("--closed", help="Nothing happened outside the log.")]
Select = Annotated[
    Literal["disjoint", "first", "all"],
    Option(help="In each sequence: the matches that share no row, the first, or all."),
]
