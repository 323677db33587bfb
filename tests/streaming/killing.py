"""Run `chronoc ARGUMENTS` once to its end, and again with a `kill -9` at 20 random moments. Print the kills.

Each run is forked from this process, which has loaded the modules and kernels that the first run needed.
It has run none of them, since a fork would lose their threads.
"""

import os
import pickle
import signal
import sys
import time
from importlib import import_module
from pathlib import Path
from random import Random

from numba.extending import is_jitted

from chronoc.api import watch_loop
from chronoc.cli import main
from chronoc.streaming import following, sources

KILLS = 20


def started(arguments, output, before_exit=lambda: None):
    if process := os.fork():
        return process
    sys.argv = ["chronoc", *arguments, "-o", str(output), "--checkpoint", str(output.with_suffix(".state"))]
    try:
        main()
    except SystemExit as ended:
        before_exit()
        os._exit(ended.code or 0)
    finally:
        os._exit(1)


def loaded_kernels():
    """For each imported module of chronoc, the signatures of its kernels that have been used."""
    modules = {name: vars(module) for name, module in sys.modules.items() if name.startswith("chronoc.")}
    return {
        name: [(key, one) for key, value in members.items() if is_jitted(value) for one in value.signatures]
        for name, members in modules.items()
    }


def load(kernels):
    for name, signatures in kernels.items():
        module = import_module(name)
        for key, signature in signatures:
            getattr(module, key).compile(signature)


def size(path):
    return path.stat().st_size if path.exists() else 0


def kill_and_restart(folder, arguments):
    # Small batches and frequent checkpoints put every step of a run within reach of a kill.
    following.CHUNK, watch_loop.SAVE_SECONDS = 1_000, 0.0
    sources._BATCH_ROWS = 50
    steady, killed, random, kills = folder / "steady.jsonl", folder / "killed.jsonl", Random(8), 0
    listed = folder / "kernels.pickle"
    first = started(arguments, steady, lambda: listed.write_bytes(pickle.dumps(loaded_kernels())))
    assert os.waitpid(first, 0)[1] == 0
    load(pickle.loads(listed.read_bytes()))
    for goal in sorted(random.sample(range(size(steady) // 2), KILLS)):
        process, goal = started(arguments, killed), max(goal, size(killed) + (kills % 4 > 0))
        while size(killed) < goal and not os.waitid(os.P_PID, process, os.WEXITED | os.WNOHANG | os.WNOWAIT):
            time.sleep(0.001)
        time.sleep(random.uniform(0, 0.01))
        os.kill(process, signal.SIGKILL)
        kills += os.WIFSIGNALED(os.waitpid(process, 0)[1])
        if kills % 5 == 0 and size(killed):
            with killed.open("ab") as file:
                file.write(b'{"kind":"mat')  # as a kill in the middle of a write leaves it
    assert os.waitpid(started(arguments, killed), 0)[1] == 0
    return kills


if __name__ == "__main__":
    print(kill_and_restart(Path(sys.argv[1]), sys.argv[2:]))
