"""Streams: events a second through `push` and through a pipe, the delay of a match, and memory.

Run as `python -m benchmarks.streaming [memory] [rate] [fleets] [pipe] [delay]`. The streams are simulated.
"""

import json
import os
import resource
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import polars as pl

import chronoc
from benchmarks.timing import best_of, command, header, row

TYPES = pl.Series([*"ABCD", *(f"N{number}" for number in range(16))])
CHAIN = {
    "events": dict(zip("abcd", "ABCD", strict=True)),
    "constraints": [f"{a} -> {b} in [1, 1000]" for a, b in ("ab", "bc", "cd")],
}
CHRONICLES = {
    "chain": CHAIN,
    "with a key": CHAIN | {"same": ["port"]},
    "with an absence": CHAIN | {"absent": [{"type": "N0", "after": "a", "to": "a + 2000"}]},
    "with a cooldown": CHAIN | {"cooldown": 5000},
    "with a key and a cooldown": CHAIN | {"same": ["port"], "cooldown": 5000},
    "with a comparison": CHAIN | {"compare": ["d.port != a.port"]},
    "deadline with a trigger": {
        "events": {"a": "A", "b": "B"},
        "constraints": ["a -> b in [1, 20000]"],
        "trigger": "a",
    },
}
PUSHES = {1: 10_000, 100: 1_000, 1_000: 300, 100_000: 20}
"""The number of pushes of each size."""


def spec_of(chronicle):
    return {"version": 1, "chronicles": {"chain": chronicle}}


def events(size, first=0, new_keys=False, fleet=100):
    """An event a tick, of 20 types, on a `fleet` of devices. With `new_keys`, each lives 10,000 ticks."""
    random, dates = np.random.default_rng(first), np.arange(first, first + size)
    devices = random.integers(0, fleet, size) + (dates // 100 if new_keys else 0)
    return pl.DataFrame(
        {
            "time": dates,
            "event": TYPES.gather(random.integers(0, len(TYPES), size)),
            "sequence": "device" + pl.Series(devices).cast(pl.String) + ".example" * new_keys,
            "port": random.integers(0, 2, size),
        }
    )


def rate():
    """A short run loads the kernels first. The first two pushes, which compile the problem, are not timed."""
    header("Chronicle", "Pushes of", *(f"By {size:,}" for size in PUSHES))
    log = events(max(size * number for size, number in PUSHES.items()))
    cases = [("chain", "tuples"), *((name, "frames") for name in CHRONICLES), ("with a key", "dictionaries")]
    for name, form in [*cases, *((name, "frames, with `.records` read") for name in ("chain", "with a key"))]:
        spec, rates = spec_of(CHRONICLES[name]), []
        _timed_pushes(spec, [_in_form(frame, form) for frame in log.head(10_000).iter_slices(1_000)], True)
        for size, number in PUSHES.items():
            part = log.head(min(size * number, len(log) if form.startswith("frames") else 600_000))
            pushes = [_in_form(frame, form) for frame in part.iter_slices(size)]
            seconds, matches = _timed_pushes(spec, pushes, "records" in form)
            assert matches == chronoc.recognize(spec, part, count=True)["chain"].count
            rates.append(_rounded((len(part) - 2 * size) / seconds))
        row(name, form, *rates)


def _in_form(frame, form):
    if form == "tuples":
        return frame.select("time", "event", "sequence").rows()
    return frame.to_dicts() if form == "dictionaries" else frame


def _timed_pushes(spec, pushes, reads_records):
    watcher = chronoc.watch(spec)
    results, began = [watcher.push(rows) for rows in pushes[:2]], time.perf_counter()
    for rows in pushes[2:]:
        result = watcher.push(rows)
        if result.records if reads_records else result:
            results.append(result)
    seconds = time.perf_counter() - began
    return seconds, sum(result.counts["match"] for result in [*results, watcher.close()])


def _rounded(rate):
    return f"{float(f'{rate:.2g}'):,.0f}"


def fleets(size=2_000_000, batch=100_000):
    header("Devices, each with a clock up to a year off", "Matches", "Rows held", "Events a second")
    for fleet in (100, 10_000, 200_000):
        log, offsets = events(size, fleet=fleet), np.random.default_rng(0).integers(0, 31_536_000_000, fleet)
        devices = log["sequence"].str.strip_prefix("device").cast(pl.Int64).to_numpy()
        log = log.with_columns(pl.col("time") + offsets[devices])
        spec = spec_of(
            CHAIN | {"constraints": [c.replace("1000", str(10 * fleet)) for c in CHAIN["constraints"]]}
        )

        def run(spec=spec, log=log):
            watcher = chronoc.watch(spec)
            matches = sum(len(watcher.push(piece)) for piece in log.iter_slices(batch))
            return watcher.held, matches + len(watcher.close())

        seconds, (held, matches) = best_of(run, 1)
        assert matches == chronoc.recognize(spec, log, count=True)["chain"].count
        row(f"{fleet:,}", f"{matches:,}", f"{held:,}", _rounded(size / seconds))


def pipe(size=3_000_000):
    header("Through a pipe", "Events", "Seconds, start included", "Events a second")
    log = events(size)
    stamped = log.with_columns((pl.col("time") + 1_772_323_200_000).cast(pl.Datetime("ms")))
    timed = CHAIN | {"constraints": [text.replace("1, 1000", "1ms, 1s") for text in CHAIN["constraints"]]}

    def with_a_field_on_some_lines(path):
        path.write_text(log.write_ndjson().replace(',"port":0', ""))

    for title, chronicle, write in (
        ("JSON Lines", CHAIN, log.write_ndjson),
        ("JSON Lines, ISO date-times", timed, stamped.write_ndjson),
        ("JSON Lines, a field on half of them", CHAIN, with_a_field_on_some_lines),
        ("CSV", CHAIN, log.write_csv),
    ):
        with tempfile.TemporaryDirectory() as name:
            spec, file = Path(name, "spec.yaml"), Path(name, "events")
            spec.write_text(json.dumps(spec_of(chronicle)))
            write(file)
            with subprocess.Popen(["cat", file], stdout=subprocess.PIPE) as source:
                seconds, _ = command("watch", spec, stdin=source.stdout)
        row(title, f"{size:,}", f"{seconds:.1f}", _rounded(size / seconds))


def delay(matches=40):
    header("From a match's last line to its record", "Median ms", "Worst ms")
    with tempfile.TemporaryDirectory() as name:
        spec, file = Path(name, "spec.yaml"), Path(name, "events.jsonl")
        spec.write_text(json.dumps(spec_of(CHAIN)))
        file.touch()
        for title, log in (("a pipe", "-"), ("a followed file", file)):
            arguments = [sys.executable, "-m", "chronoc", "watch", spec, log, "--follow"]
            pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL}
            with subprocess.Popen(arguments, **pipes) as process, file.open("ab") as appended:
                sink = process.stdin if log == "-" else appended
                delays = [_one_delay(sink, process.stdout, 10 * number) for number in range(matches + 1)][1:]
                process.terminate()
            row(title, f"{statistics.median(delays):.1f}", f"{max(delays):.1f}")


def _one_delay(sink, records, first):
    for date, name in enumerate("ABCD", first):
        time.sleep(0.02)
        began = time.perf_counter()
        os.write(sink.fileno(), json.dumps({"time": date, "event": name}).encode() + b"\n")
    assert json.loads(records.readline())["kind"] == "match"
    return 1000 * (time.perf_counter() - began)


def memory(size=30_000_000, batch=100_000):
    header("Events", "Devices seen", "Matches", "Rows held", "Peak MB")
    # The key is the device again, so that ever-new text is held as an attribute too.
    watcher, matches = chronoc.watch(spec_of(CHAIN | {"same": ["sequence"], "cooldown": 5000})), 0
    for done in range(batch, size + 1, batch):
        matches += watcher.push(events(batch, done - batch, new_keys=True)).counts["match"]
        if done % (size // 3) == 0 or done == size // 10:
            peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
            row(f"{done:,}", f"{done // 100:,}", f"{matches:,}", f"{watcher.held:,}", f"{peak:.0f}")


if __name__ == "__main__":
    # Memory comes first, since a process's peak never falls.
    for part in (memory, rate, fleets, pipe, delay):
        if part.__name__ in sys.argv[1:] or not sys.argv[1:]:
            part()
            print()
