"""The command line: parse, call the public function, render."""

import atexit
import gc
import os
import sys

from chronoc.errors import ChronocError

INTERRUPTED = 130


def main() -> None:
    # Imports make a great many objects that are never garbage: walking them takes a quarter of a short run.
    gc.set_threshold(200_000)
    atexit.register(gc.freeze)
    from chronoc.cli.app import build_app
    from chronoc.cli.stderr import reporting, say

    try:
        with reporting():
            build_app()(prog_name="chronoc")
    except (ChronocError, OSError) as error:
        say(f"error: {error}")
        sys.exit(2)
    except SystemExit as ending:
        jit = sys.modules.get("chronoc.jit")
        if ending.code == INTERRUPTED and jit and jit.compilations.under_way:
            os._exit(INTERRUPTED)  # nothing can stop the compiler's thread, and Python would wait for it
        raise
