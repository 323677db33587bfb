"""The list of commands. Each is the function of its name in the module of its name."""

from importlib import import_module
from typing import Annotated

import typer

from chronoc import __version__
from chronoc.cli.paths import checks_paths

COMMANDS = [
    "inspect",
    "mine",
    "tighten",
    "check",
    "recognize",
    "explain",
    "diagnose",
    "watch",
    "episodes",
    "rules",
    "common",
    "show",
    "report",
    "convert",
    "schema",
    "example",
]


def _print_version(asked: bool) -> None:
    if asked:
        print(f"chronoc {__version__}")
        raise typer.Exit


def _chronoc(
    version: Annotated[
        bool, typer.Option("--version", help="Show the version.", callback=_print_version, is_eager=True)
    ] = False,
) -> None:
    """Mine, tighten, check and recognise chronicles: timed patterns in event logs."""


def build_app() -> typer.Typer:
    app = typer.Typer(
        callback=_chronoc,
        epilog="\b\nExample:\n  chronoc inspect alarms.csv\n  chronoc mine alarms.csv -o mined.yaml"
        "\n  chronoc recognize mined.yaml alarms.csv",
        add_completion=False,
        no_args_is_help=True,
        pretty_exceptions_enable=False,
        rich_markup_mode=None,
        context_settings={"help_option_names": ["-h", "--help"]},
    )
    for name in COMMANDS:
        module = import_module(f"chronoc.cli.{name}")
        command, example = getattr(module, name), module.EXAMPLE.replace("\n", "\n  ")
        summary = command.__doc__.partition("\n")[0]
        app.command(name, short_help=summary, epilog=f"\b\nExample:\n  {example}")(checks_paths(command))
    return app
