"""Streams: events a second through `push` and through a pipe, the delay of a match, and memory.

Run as `python -m benchmarks.streaming [small] [push] [fleets] [pipe] [delay] [memory]`.
The streams are simulated.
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
}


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


def small():
    """CPU time, without the first two pushes, which load the kernels and compile the problem."""
    header("Chronicle", "Pushes of", "By ones", "By hundreds", "By thousands")
    log = events(400_000)
    rule = {"events": {"a": "A", "b": "B"}, "constraints": ["a -> b in [1, 20000]"], "trigger": "a"}
    cases = [("chain", "tuples"), ("chain", "frames"), ("chain", "tuples, with `.records` read")]
    cases += [(name, "frames") for name in [*list(CHRONICLES)[1:], "a deadline with a trigger"]]
    for name, form in cases:
        spec, rates = spec_of(CHRONICLES.get(name, rule)), []
        is_fast = name in ("chain", "with an absence") and "records" not in form
        for batch, number in ((1, 10_000), (100, 1_500), (1_000, 400)):
            part = log.head(batch * (number if is_fast else number // 5))
            pushes = list(part.iter_slices(batch))
            if form.startswith("tuples"):
                pushes = [frame.select("time", "event", "sequence").rows() for frame in pushes]
            seconds, matches = min(_small_pushes(spec, pushes, "records" in form) for _ in range(2))
            assert matches == chronoc.recognize(spec, part, count=True)["chain"].count
            rates.append(f"{(len(part) - 2 * batch) / seconds:,.0f}")
        row(name, form, *rates)


def _small_pushes(spec, pushes, reads_records):
    watcher = chronoc.watch(spec)
    results, began = [watcher.push(rows) for rows in pushes[:2]], time.process_time()
    for rows in pushes[2:]:
        result = watcher.push(rows)
        if result.records if reads_records else result:
            results.append(result)
    seconds = time.process_time() - began
    return seconds, sum(result.counts["match"] for result in [*results, watcher.close()])


def push(size=4_000_000):
    header("Chronicle", "Rows a push", "Matches", "Events a second", "With `.records` read")
    log = events(size)
    cases = [("chain", batch) for batch in (10_000, 30_000, 100_000)]
    for name, batch in cases + [(name, 100_000) for name in list(CHRONICLES)[1:]]:
        spec, part = spec_of(CHRONICLES[name]), log.head(200 * batch)

        def run(listed, spec=spec, part=part, batch=batch):
            watcher, matches = chronoc.watch(spec), 0
            for piece in (*part.iter_slices(batch), None):
                result = watcher.close() if piece is None else watcher.push(piece)
                matches += (
                    sum(r["kind"] == "match" for r in result.records) if listed else result.counts["match"]
                )
            return matches

        (counting, matches), (listing, listed) = (best_of(lambda it=it: run(it), 2) for it in (False, True))
        assert matches == listed == chronoc.recognize(spec, part, count=True)["chain"].count
        row(name, f"{batch:,}", f"{matches:,}", *(f"{len(part) / it:,.0f}" for it in (counting, listing)))


def fleets(size=4_000_000, batch=100_000):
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

        seconds, (held, matches) = best_of(run, 2)
        assert matches == chronoc.recognize(spec, log, count=True)["chain"].count
        row(f"{fleet:,}", f"{matches:,}", f"{held:,}", f"{size / seconds:,.0f}")


def pipe(size=5_000_000):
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
        row(title, f"{size:,}", f"{seconds:.1f}", f"{size / seconds:,.0f}")


def delay(matches=100):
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


def memory(size=100_000_000, batch=100_000):
    header("Events", "Devices seen", "Matches", "Rows held", "Peak MB")
    # The key is the device again, so that ever-new text is held as an attribute too.
    watcher, matches = chronoc.watch(spec_of(CHAIN | {"same": ["sequence"], "cooldown": 5000})), 0
    for done in range(batch, size + 1, batch):
        matches += watcher.push(events(batch, done - batch, new_keys=True)).counts["match"]
        if done % (size // 5) == 0 or done == size // 20:
            peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
            row(f"{done:,}", f"{done // 100:,}", f"{matches:,}", f"{watcher.held:,}", f"{peak:.0f}")


if __name__ == "__main__":
    # Memory comes first, since a process's peak never falls.
    for part in (memory, small, push, fleets, pipe, delay):
        if part.__name__ in sys.argv[1:] or not sys.argv[1:]:
            part()
            print()
