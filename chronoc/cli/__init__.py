"""The command line: parse, call the public function, render."""

import os
import sys

from chronoc.errors import ChronocError


def main() -> None:
    from chronoc.cli.app import build_app
    from chronoc.cli.stderr import reporting, say

    try:
        with reporting():
            build_app()(prog_name="chronoc")
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())  # or the last flush complains
    except (ChronocError, OSError) as error:
        say(f"error: {error}")
        sys.exit(2)
