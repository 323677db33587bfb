"""The command line: parse, call the public function, render."""

import atexit
import gc
import sys

from chronoc.errors import ChronocError, naming_flags


def main() -> None:
    # Imports create many long-lived objects. Scanning them for garbage takes a quarter of a short run.
    gc.set_threshold(200_000)
    atexit.register(gc.freeze)
    from chronoc.cli.app import build_app, exiting_at_signals
    from chronoc.cli.stderr import reporting, say

    with naming_flags():
        try:
            with exiting_at_signals(), reporting():
                build_app()(prog_name="chronoc")
        except (ChronocError, OSError) as error:
            say(f"error: {error}")
            sys.exit(2)
