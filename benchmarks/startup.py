"""How soon the command answers: `--help`, a small `recognize`, the first run ever, and Ctrl-C."""

import os
import signal
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import chronoc
from benchmarks.everything import SHAPES, simulated, spec_of
from benchmarks.timing import best_of, command, header, row

FLOOR = """
import numba, numpy, polars

@numba.njit(cache=True)
def total(values):
    return values.sum()

total(numpy.arange(3))
"""
SMALL = {
    "recognize": ("recognize", "specs/network.yaml", "examples/network.csv"),
    "check": ("check", "specs/network.yaml"),
    "mine": ("mine", "examples/network.csv", "--sequence=router"),
}


def warm(folder):
    (floor := folder / "floor.py").write_text(FLOOR)
    row("`chronoc --help`", f"{best_of(lambda: command('--help'), 7)[0]:.2f}")
    least = best_of(lambda: subprocess.run([sys.executable, floor], check=True), 7)[0]
    row("the floor", f"{least:.2f}")
    for name, arguments in SMALL.items():
        seconds = best_of(lambda arguments=arguments: command(*arguments), 7)[0]
        row(f"`{name}` on the example", f"{seconds:.2f} ({seconds / least:.2f}x the floor)")


def cold(folder):
    for name, arguments in SMALL.items():
        seconds, _ = command(*arguments, env=os.environ | {"NUMBA_CACHE_DIR": str(folder / name)})
        row(f"the first `{name}` ever", f"{seconds:.1f}")


def interrupted(folder):
    log, spec = folder / "log.csv", folder / "spec.yaml"
    simulated(SHAPES["12-events"], 5_000_000).write_csv(log)
    spec.write_text(chronoc.dump(spec_of(SHAPES["12-events"])))
    long_runs = [
        ("mine", log),
        ("tighten", spec, log, "--quorum=0.8"),
        ("episodes", log, "--window=300", "--kind=partial", "--min-count=20000"),
        ("watch", spec, log, "--forecast", "--no-follow"),
    ]
    for arguments in long_runs:
        quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
        with subprocess.Popen([sys.executable, "-m", "chronoc", *arguments], **quiet) as process:
            time.sleep(3)
            running, began = process.poll() is None, time.perf_counter()
            process.send_signal(signal.SIGINT)
        row(
            f"Ctrl-C, 3 s into a long `{arguments[0]}`",
            f"{time.perf_counter() - began:.2f}" if running else "had ended",
        )


if __name__ == "__main__":
    header("What", "Seconds")
    with tempfile.TemporaryDirectory() as scratch:
        for part in (warm, cold, interrupted):
            if part.__name__ in sys.argv or len(sys.argv) == 1:
                part(Path(scratch))
