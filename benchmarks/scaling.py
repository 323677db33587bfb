"""`recognize` on simulated Parquet logs: in memory, in partitions, and on a local Dask cluster.

python -m benchmarks.scaling FOLDER write|machine|cluster MILLIONS [SHAPE...]
"""

import multiprocessing
import os
import resource
import sys
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np
import polars as pl

import chronoc
from benchmarks.timing import best_of, header, row

FILE_ROWS = 50_000_000
WARMING_ROWS = 4_000_000
DEVICES = 10_000
SHAPES = ["one-sorted", "one-shuffled", "many-sorted", "many-by-time", "many-shuffled", "one-dense"]
SPEC = {
    "chronicles": {
        "chain": {
            "events": {name: f"T{code}" for code, name in enumerate("abcd")},
            "constraints": ["a -> b in [1, 30]", "b -> c in [1, 30]", "c -> d in [1, 30]"],
            "absent": [{"type": "T4", "from": "d", "to": "d + 10"}],
        }
    }
}


def named(prefix, codes):
    return pl.Series([f"{prefix}{code}" for code in range(codes.max() + 1)]).gather(codes)


def simulated(shape, events, first):
    """The rows of one file. In every shape a sequence has about one event for each unit of time."""
    random, size = np.random.default_rng(first), min(FILE_ROWS, events - first)
    places = random.integers(0, events, size) if "shuffled" in shape else np.arange(first, first + size)
    columns = {"time": places, "event": named("T", random.integers(0, 5 if "dense" in shape else 50, size))}
    if shape in ("many-sorted", "short"):
        codes, columns["time"] = np.divmod(places, 10 if shape == "short" else events // DEVICES)
        columns["sequence"] = "device" + pl.Series(codes).cast(pl.String)
    elif "many" in shape:
        columns["time"] = places // DEVICES
        columns["sequence"] = named("device", random.integers(0, DEVICES, size))
    return pl.DataFrame(columns | {"severity": random.integers(0, 8, size, np.int8)})


def written(folder, shape, events):
    own = Path(folder, f"{shape}-{events}")
    own.mkdir(parents=True, exist_ok=True)
    for first in range(0, events, FILE_ROWS):
        if not (path := own / f"{first}.parquet").exists():
            simulated(shape, events, first).write_parquet(own / ".unfinished")
            (own / ".unfinished").rename(path)
    return own


def count(path, **means):
    sequence = "none" if path.name.startswith("one") else None  # Else each file would be a sequence.
    return chronoc.recognize(SPEC, path, count=True, sequence=sequence, **means)["chain"].count


def measured(path, warming, memory, repeats):
    count(warming, memory="100MB")  # Loads the kernels.
    seconds, found = best_of(lambda: count(path, memory=memory), repeats)
    return seconds, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024 / 10**9, found


def in_a_process(work, *arguments):
    """Peak memory is a process's own, so each measurement gets a new one."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(work, *arguments).result()


def on_one_machine(logs, events):
    """The rate in memory is that of one file, which fits there, and which the reader is quickest at."""
    header(
        "log", "in memory (M/s)", "in 2GB (s)", "in 2GB (M/s)", "share of the rate", "peak (GB)", "matches"
    )
    for shape, (log, one_file, warming) in logs.items():
        whole, _, expected = in_a_process(measured, one_file, warming, "1TB", 2)
        seconds, peak, found = in_a_process(measured, log, warming, "2GB", 1 + (log == one_file))
        if log == one_file and found != expected:
            raise SystemExit(f"{shape}: {expected:,} matches in memory, and {found:,} in partitions")
        best, rate = FILE_ROWS / whole / 10**6, events / seconds / 10**6
        row(
            shape,
            f"{best:.1f}",
            f"{seconds:.1f}",
            f"{rate:.1f}",
            f"{rate / best:.2f}",
            f"{peak:.2f}",
            f"{found:,}",
        )


def on_workers(workers, log, warming):
    from distributed import Client, LocalCluster

    os.environ.update(POLARS_MAX_THREADS="1", CHRONOC_THREADS="1")
    loopback = {"host": "127.0.0.1", "scheduler_kwargs": {"dashboard_address": "127.0.0.1:0"}}
    cluster = LocalCluster(
        n_workers=workers, threads_per_worker=1, memory_limit="4GB", dashboard_address=None, **loopback
    )
    with cluster, Client(cluster) as client:
        count(warming, scheduler=client, memory="200MB")  # Every worker loads the kernels.
        began = processor_time(client)
        seconds, found = best_of(lambda: count(log, scheduler=client), 1)
        return seconds, (processor_time(client) - began) / seconds, found


def processor_time(client):
    """That of the workers and of this process, which is both the client and the scheduler."""
    return sum(client.run(time.process_time).values()) + time.process_time()


def on_a_cluster(logs, _events):
    header("log", "one worker (s)", "two workers (s)", "speed-up", "cores used with one", "with two")
    for shape, (log, _, warming) in logs.items():
        (one, few, found), (two, more, again) = (on_workers(workers, log, warming) for workers in (1, 2))
        if found != again:
            raise SystemExit(f"{shape}: {found:,} matches on one worker, and {again:,} on two")
        row(shape, f"{one:.1f}", f"{two:.1f}", f"{one / two:.2f}", f"{few:.2f}", f"{more:.2f}")


def main(folder, part, millions, *shapes):
    sizes = int(millions) * 10**6, FILE_ROWS, WARMING_ROWS
    logs = {shape: [in_a_process(written, folder, shape, n) for n in sizes] for shape in shapes or SHAPES}
    if part != "write":
        {"machine": on_one_machine, "cluster": on_a_cluster}[part](logs, sizes[0])


if __name__ == "__main__":
    main(*sys.argv[1:])
