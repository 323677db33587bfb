"""Episodes beside Desbordante's AFEM; the other frequencies and kinds; many types; `common`.

    python -m benchmarks.episodes [peer] [frequencies] [kinds] [types] [explosion] [common]

The real log needs CHRONOC_DATA. The others are simulated.
"""

import os
import sys
import tempfile
from pathlib import Path

import numpy as np
import polars as pl

import chronoc
from benchmarks.timing import best_of, command, header, row

EVENTS = 1_000_000


def zipf(types, exponent=1.0):
    """An event at each tick, of which type k has a chance in proportion to 1 / k."""
    chances = 1 / np.arange(1, types + 1) ** exponent
    events = np.random.default_rng(0).choice(types, EVENTS, p=chances / chances.sum()) + 1
    return pl.DataFrame({"time": np.arange(EVENTS), "event": events})


def microwave():
    alarms = pl.read_csv(Path(os.environ["CHRONOC_DATA"]) / "telecom-alarms" / "microwave.csv")
    return alarms.select(time="start_timestamp", event="alarm_id").unique().sort("time", "event")


def cases():
    fifty = zipf(50)
    yield "Zipf, window 10, count 2,000", fifty, 10, 2_000
    yield "Zipf, window 20, count 10,000", fifty, 20, 10_000
    if os.environ.get("CHRONOC_DATA"):
        yield "microwave, window 60, count 200", microwave(), 60, 200


def afem(path, window, count):
    """The seconds that the search alone takes, and its episodes."""
    import desbordante

    miner = desbordante.fem.AFEM()
    miner.load_data(sequence=str(path))
    seconds, _ = best_of(lambda: miner.execute(minsup=count, window_size=window, threads=2), repeats=1)
    return seconds, {tuple(map(tuple, steps)): n for steps, n in miner.get_frequent_episodes()}


def timed(log, window, repeats=3, **options):
    chronoc.episodes(log.take(np.arange(20, dtype=np.int32)), window, **options)  # loads the kernels
    return best_of(lambda: chronoc.episodes(log, window, **options), repeats)


def peer(folder):
    header("Log", "Episodes", "AFEM", "chronoc", "Ratio", "Command, CSV to JSON")
    for name, frame, window, count in cases():
        dates = frame.group_by("time", maintain_order=True).agg(pl.col("event").cast(pl.String).str.join(" "))
        dates.select(pl.format("{}|{}", "event", "time")).write_csv(folder / "log.txt", include_header=False)
        frame.write_csv(folder / "log.csv")
        theirs, expected = afem(folder / "log.txt", window, count)
        ours, result = timed(
            chronoc.read_log(frame), window, kind="stepwise", frequency="head", min_count=count
        )
        listed = result.to_frame().select("steps", "count").iter_rows()
        if {tuple(tuple(map(int, step)) for step in steps): n for steps, n in listed} != expected:
            sys.exit(f"{name}: the episodes differ")
        options = "--kind", "stepwise", "--frequency", "head", "--window", window, "--min-count", count
        whole, _ = command("episodes", folder / "log.csv", *options, "--format", "json")
        row(
            name,
            f"{len(result):,}",
            f"{theirs:.2f} s",
            f"{ours:.2f} s",
            f"{theirs / ours:.1f}x",
            f"{whole:.2f} s",
        )


def frequencies(_folder):
    """Thresholds are set so that each frequency finds as many episodes as `head`, ties aside."""
    header("Log", "Frequency", "Count", "Episodes", "Time", "Each", "Against head")
    for name, frame, window, count in cases():
        whole = chronoc.read_log(frame)
        pieces = chronoc.read_log(frame.with_columns(sequence=pl.col("time") // (10 * window)))
        seconds, result = timed(whole, window, 2, kind="stepwise", frequency="head", min_count=count)
        episodes, head = len(result), seconds / len(result)
        for frequency in ("head", "windows", "minimal", "nonoverlapping", "sequences"):
            log, options = (
                pieces if frequency == "sequences" else whole,
                {"kind": "stepwise", "frequency": frequency},
            )
            if frequency != "head":
                count = chronoc.episodes(log, window, top=episodes, **options).to_frame()["count"].min()
                seconds, result = timed(log, window, 1, min_count=count, **options)
            each = seconds / len(result)
            figures = f"{seconds:.2f} s", f"{each * 1e6:.0f} µs", f"{each / head:.1f}x"
            row(name.split(", count")[0], frequency, f"{count:,}", f"{len(result):,}", *figures)


def _report(name, log, window, **options):
    seconds, result = timed(log, window, 1, **options)
    settings = ", ".join(f"{key} {value}" for key, value in options.items())
    each = seconds / len(result) * 1e6
    row(name, f"window {window}, {settings}", f"{len(result):,}", f"{seconds:.2f} s", f"{each:.0f} µs")


def kinds(_folder):
    header("Log", "Options", "Episodes", "Time", "Each")
    for kind in ("serial", "parallel", "partial"):
        _report("Zipf", chronoc.read_log(zipf(50)), 10, kind=kind, min_count=20_000, max_size=3)
        if os.environ.get("CHRONOC_DATA"):
            _report("microwave", chronoc.read_log(microwave()), 60, kind=kind, min_count=10_000, max_size=4)


def types(_folder):
    header("Log", "Options", "Episodes", "Time", "Each")
    skewed, even = chronoc.read_log(zipf(10_000)), chronoc.read_log(zipf(10_000, exponent=0))
    _report("10,000 Zipf types", skewed, 10, kind="stepwise", frequency="head", min_count=100)
    _report("10,000 Zipf types", skewed, 10, kind="serial", min_count=100)
    _report("10,000 Zipf types", skewed, 10, kind="parallel", min_count=1_000)
    _report("10,000 even types", even, 10, kind="serial", min_count=20)
    _report("10,000 even types", even, 10, kind="parallel", min_count=25)


def explosion(folder):
    header("Options, on 50 Zipf types", "Refused after", "Peak memory")
    zipf(50).write_csv(folder / "log.csv")
    for kind, window in (("serial", 20), ("serial", 1000), ("parallel", 20), ("partial", 20)):
        options = "--kind", kind, "--window", window, "--min-count", 1
        seconds, megabytes = command("episodes", folder / "log.csv", *options, statuses=(2,))
        row(" ".join(map(str, options)), f"{seconds:.1f} s", f"{megabytes:,.0f} MB")


def common(_folder):
    header("Sequences", "Events in each", "Quorum", "Length found", "Time")
    short = (3, 300, 1), (1_000, 1_000, 1), (1_000, 1_000, 0.9)
    for sequences, events, quorum in (*short, (10, 100_000, 1), (2, 1_000_000, 1)):
        random = np.random.default_rng(0)
        kinds, planted = random.integers(20, size=(sequences, events)), random.integers(20, size=200)
        for sequence in kinds:
            start = random.integers(events - len(planted))
            sequence[start : start + len(planted)] = random.permutation(planted)
        ids, dates = np.divmod(np.arange(kinds.size), events)
        log = chronoc.read_log(pl.DataFrame({"sequence": ids, "time": dates, "event": kinds.ravel()}))
        seconds, result = best_of(
            lambda log=log, quorum=quorum: chronoc.common(log, quorum=quorum).to_dict(), 1
        )
        if events > 300:  # the first only loads the kernels
            row(f"{sequences:,}", f"{events:,}", quorum, result["length"], f"{seconds:.2f} s")


if __name__ == "__main__":
    parts = {part.__name__: part for part in (peer, frequencies, kinds, types, explosion, common)}
    with tempfile.TemporaryDirectory() as scratch:
        for chosen in sys.argv[1:] or parts:
            parts[chosen](Path(scratch))
            print()
