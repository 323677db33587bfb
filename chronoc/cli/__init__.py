"""The command line: parse, call the public function, render."""

import atexit
import gc
import sys

from chronoc.errors import ChronocError


def main() -> None:
    # Imports make a great many objects that are never garbage: walking them takes a quarter of a short run.
    gc.set_threshold(200_000)
    atexit.register(gc.freeze)
    from chronoc.cli.app import build_app
    from chronoc.cli.signals import exiting_at_signals
    from chronoc.cli.stderr import reporting, say

    try:
        with exiting_at_signals(), reporting():
            build_app()(prog_name="chronoc")
    except (ChronocError, OSError) as error:
        say(f"error: {error}")
        sys.exit(2)
