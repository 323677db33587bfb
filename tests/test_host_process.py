"""Importing or calling chronoc changes nothing else in the process."""

import os
import subprocess
import sys

import pytest

PROGRAM = """
import csv, decimal, gc, logging, os, random, signal, sys, warnings
import matplotlib.figure, networkx, numba.experimental, numpy, polars, rich.style, sklearn.base
from numba.core import event
from ortools.sat.python import cp_model

numba.njit(lambda: numpy.zeros(1))()  # what the libraries do when they start is not chronoc's doing

def state():
    loggers = {"": logging.root, **logging.root.manager.loggerDict}
    return {
        "listeners": {kind: list(some) for kind, some in event._registered.items() if some},
        "signals": [signal.getsignal(number) for number in signal.valid_signals()],
        "warnings": list(warnings.filters),
        "matplotlib": dict(dict.items(matplotlib.rcParams)),
        "environment": dict(os.environ),
        "logging": {
            name: (one.level, list(one.filters), list(one.handlers))
            for name, one in loggers.items()
            if isinstance(one, logging.Logger) and (one.level or one.filters) and name != "chronoc"
        },
        "random": (random.getstate(), numpy.random.get_state()[1].tolist(), numpy.random.get_state()[2]),
        "limits": (csv.field_size_limit(), decimal.getcontext().prec, sys.getrecursionlimit()),
        "garbage": gc.get_threshold(),
        "polars": polars.Config.state(),
    }

def refuse(*_):
    raise AssertionError("signals were changed")

before = state()
signal.siginterrupt = signal.signal = refuse
import chronoc
log, spec = chronoc.example()
chronoc.recognize(spec, log).save("matches.csv")
chronoc.check(spec)
chronoc.show(chronoc.chronicle("one", {"a": "\\u8b66"})).save("picture.png")
chronoc.watch(chronoc.chronicle("one", {"a": "A"})).push([(1, "A")])

@numba.experimental.jitclass([("x", numba.int64)])
class Box:
    def __init__(self, x):
        self.x = x

print(Box(7).x, {key: (before[key], now) for key, now in state().items() if now != before[key]})
"""


def run(folder, *arguments, **environment):
    command = [sys.executable, *arguments]
    return subprocess.run(command, cwd=folder, env=os.environ | environment, capture_output=True, text=True)


def test_the_library_leaves_the_process_as_it_was(tmp_path):
    ended = run(tmp_path, "-c", PROGRAM)
    assert ended.stdout == "7 {}\n", ended.stderr


@pytest.mark.parametrize(("threads", "status"), [("auto", 0), ("0", 2), ("two", 2)])
def test_the_number_of_threads_is_used_or_refused_by_name(tmp_path, threads, status):
    (tmp_path / "log.csv").write_text("time,event\n1,A\n")
    ended = run(tmp_path, "-m", "chronoc", "inspect", "log.csv", CHRONOC_THREADS=threads)
    assert (ended.returncode, ended.stderr.startswith("error: CHRONOC_THREADS")) == (status, status == 2)
