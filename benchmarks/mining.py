"""How well and how fast `mine` finds what is there, and nothing else.

python -m benchmarks.mining [planted] [scales] [offices] [noise] [pages] [real] [shifted] [causes] [large]
    [many_types] [--seeds N]
"""

import argparse
import json
import os
import tempfile
from dataclasses import replace
from pathlib import Path

import numpy as np
import polars as pl

import chronoc
from benchmarks.everything import SHAPES, simulated
from benchmarks.planted import (
    SCALES,
    Setting,
    across_types,
    end_to_end,
    office,
    plant,
    recovered,
    simulate,
    three_scales,
)
from benchmarks.timing import best_of, command, header, row

CLEAN = Setting()
MESSY = Setting(uneven=10, storms=0.1, repeated_type=True, lost=0.03)
PLANTED = {
    "2,000 clean sequences": CLEAN,
    "2,000 messy sequences": MESSY,
    "500 messy sequences as one": replace(MESSY, sequences=500),
    "100 clean sequences": Setting(sequences=100),
    "50 clean sequences": Setting(sequences=50),
    "20 clean sequences": Setting(sequences=20),
}
NOISE = {
    "clean": CLEAN,
    "messy": MESSY,
    "messy, 2 days": replace(MESSY, day=5_000),
    "messy, 7 days": replace(MESSY, day=1_430),
    "messy, 25 days": replace(MESSY, day=400),
    "50 clean sequences": Setting(sequences=50),
}
ALARMS = {"time": "start_timestamp", "event": "alarm_id", "sequence": "device_id"}


def timed_mine(log, **options):
    seconds, result = best_of(lambda: chronoc.mine(log, **options), repeats=1)
    return result.spec, seconds


def planted(seeds):
    header("Log", "Recovered", "Others across types", "Planted occurrences found in a fresh log", "Slowest")
    for title, setting in PLANTED.items():
        back, others, found, fresh, slowest = 0, 0, 0, 0, 0
        for seed in range(seeds):
            rng = np.random.default_rng(seed)
            truth = plant(rng, setting)
            log, _ = simulate(rng, setting, truth)
            spec, seconds = timed_mine(end_to_end(log, setting) if title.endswith("as one") else log)
            mined, slowest = recovered(truth, spec), max(slowest, seconds)
            back += sum(one is not None for one in mined)
            others += len([one for one in across_types(spec) if one not in mined])
            for one, chronicle in zip(truth, mined, strict=True):
                if chronicle:  # with no noise, which could stand in for a planted event
                    alone, [hosts] = simulate(rng, Setting(noise=0), [one])
                    result = chronoc.recognize(chronicle, alone, count=True).to_dict()
                    found += result["chronicles"][chronicle.name]["sequences"]
                    fresh += len(hosts)
        total = seeds * setting.chronicles
        row(title, f"{back} of {total}", others, f"{found / max(fresh, 1):.1%}", f"{slowest:.1f} s")


def scales(seeds):
    header("Log", *(f"{name.capitalize()} in the top five" for name in SCALES), "Others", "Slowest")
    settings = {
        "delays within 30%": {},
        "delays within 5%": {"spread": 0.05},
        "delays within 80%": {"spread": 0.8},
        "eight fast chains": {"fast_kinds": 8},
        "no noise types": {"noise": 0},
        "40 sequences": {"sequences": 40},
    }
    for title, setting in settings.items():
        runs = [timed_mine(three_scales(np.random.default_rng(seed), **setting)) for seed in range(seeds)]
        found = [[sorted(one.types) for one in spec.chronicles.values()] for spec, _ in runs]
        chains = [[types[0][:-1] if is_chain(types) else "" for types in page] for page in found]
        hits = (sum(any(one.startswith(name) for one in page[:5]) for page in chains) for name in SCALES)
        others, slowest = sum(page.count("") for page in chains), max(seconds for _, seconds in runs)
        row(title, *(f"{hit} of {seeds}" for hit in hits), others, f"{slowest:.1f} s")


def is_chain(types):
    return types == [types[0][:-1] + step for step in "ABC"]


def offices(seeds):
    header("Logs", "Timers", "Other results")
    pages = [chronoc.mine(office(np.random.default_rng(seed))).findings for seed in range(seeds)]
    kinds = [one.kind for page in pages for one in page.values()]
    row(seeds, kinds.count("timer"), len(kinds) - kinds.count("timer"))


def pages(_seeds):
    """A link is a repeat if a constraint between the same two types comes in an earlier result."""
    data = Path(os.environ["CHRONOC_DATA"])
    logs = {
        "loans/bpic2012.xes.gz": {},
        "sepsis/SEPSIS.xes.gz": {},
        "telecom-alarms/microwave.csv": ALARMS,
        "telecom-alarms/wireless.csv": ALARMS,
        "router-syslog": {"year": 2017},
        "plant-alarms": {"event": ["tag", "type"]},
        "maintenance": {"event": ["errorID", "failure"]},
        "free-text/OpenStack_2k.log": {},
    }
    header("Log", "Results", "Timers in the top ten", "Repeats among their links", "Whole command")
    for name, options in logs.items():
        flags = [f"--{key}={one}" for key, value in options.items() for one in np.atleast_1d(value)]
        with tempfile.TemporaryFile() as output:
            seconds, _ = command("mine", data / name, *flags, "--format=json", stdout=output)
            output.seek(0)
            found = list(json.load(output)["chronicles"].values())
        seen, repeats = set(), []
        for one in found[:10]:
            links = [frozenset(one["events"][end] for end in pair.split(" -> ")) for pair in one["typical"]]
            repeats += [link in seen for link in links]
            seen.update(links)
        timers = sum(one.get("kind") == "timer" for one in found[:10])
        row(name, len(found), timers, f"{sum(repeats)} of {len(repeats)}", f"{seconds:.1f} s")


def noise(seeds):
    header("Noise alone", "Chronicles across types", "Of one type", "Slowest")
    for title, setting in NOISE.items():
        runs = [timed_mine(simulate(np.random.default_rng(seed), setting, [])[0]) for seed in range(seeds)]
        across = sum(len(across_types(spec)) for spec, _ in runs)
        alone = sum(len(spec.chronicles) for spec, _ in runs) - across
        row(title, f"{across} in {seeds} logs", alone, f"{max(seconds for _, seconds in runs):.1f} s")


def alarm_logs():
    folder = Path(os.environ["CHRONOC_DATA"]) / "telecom-alarms"
    return [folder / "wireless.csv", folder / "microwave.csv"]


def real(_seeds):
    header("Log", "mine", "check", "recognize", "Peak memory")
    for log in alarm_logs():
        with tempfile.TemporaryDirectory() as folder:
            spec = Path(folder) / "mined.yaml"
            runs = [command("mine", log, "-o", spec), command("check", spec), command("recognize", spec, log)]
        row(log.name, *(f"{seconds:.1f} s" for seconds, _ in runs), f"{max(peak for _, peak in runs):.0f} MB")


def shifted(seeds):
    """Each type is rotated in time, which keeps its bursts and rhythms and breaks its ties to the others."""
    header("Log", "One shift for each", "Chronicles across types", "Slowest")
    for path in alarm_logs():
        log, date = pl.read_csv(path), pl.col("start_timestamp")
        span = log["start_timestamp"].max() + 1
        for title, keys in {"type": ["alarm_id"], "type and device": ["alarm_id", "device_id"]}.items():
            runs, groups = [], log.select(keys).unique().sort(keys)
            for seed in range(seeds):
                shifts = groups.with_columns(by=np.random.default_rng(seed).integers(span, size=len(groups)))
                moved = log.join(shifts, on=keys).with_columns((date + pl.col("by")) % span)
                runs.append(timed_mine(moved, **ALARMS))
            across = sum(len(across_types(spec)) for spec, _ in runs)
            row(path.name, title, f"{across} in {seeds} logs", f"{max(seconds for _, seconds in runs):.1f} s")


def causes(_seeds):
    wireless = alarm_logs()[0]
    truth = set(pl.read_csv(wireless.with_name("wireless-causes.csv"), infer_schema=False).iter_rows())
    spec, seconds = timed_mine(wireless, window=300, max_size=2, top=1000)
    pairs = set()
    for chronicle in spec.chronicles.values():
        bound = chronicle.network.bound(0, 1)
        pairs.add(chronicle.types if bound.min + bound.max >= 0 else chronicle.types[::-1])
    right = len(pairs & truth)
    header("Pairs", "Precision", "Recall", "F1", "Time")
    shares = right / len(pairs), right / len(truth), 2 * right / (len(pairs) + len(truth))
    row(len(pairs), *(f"{share:.2f}" for share in shares), f"{seconds:.1f} s")


def large(_seeds):
    header("Log, through the command line", "Events", "Recovered", "Time", "Peak memory")
    for setting in (CLEAN, MESSY, Setting(sequences=92_000, types=200)):
        rng = np.random.default_rng(0)
        truth = plant(rng, setting)
        with tempfile.TemporaryDirectory() as folder:
            log, spec = Path(folder) / "log.csv", Path(folder) / "mined.yaml"
            frame = simulate(rng, setting, truth)[0].sort("time")
            frame.write_csv(log)
            seconds, peak = command("mine", log, "-o", spec)
            back = sum(one is not None for one in recovered(truth, chronoc.load(spec)))
        title = (
            f"{setting.sequences:,} {'messy' if setting.storms else 'clean'} sequences, {setting.types} types"
        )
        row(title, f"{len(frame):,}", f"{back} of {len(truth)}", f"{seconds:.1f} s", f"{peak:,.0f} MB")


def many_types(_seeds):
    shape = SHAPES["5000-types"]
    header("Log, through the command line", "Events", "Recovered", "Time", "Peak memory")
    with tempfile.TemporaryDirectory() as folder:
        log, spec = Path(folder) / "log.csv", Path(folder) / "mined.yaml"
        simulated(shape, 2_000_000).write_csv(log)
        seconds, peak = command("mine", log, "-o", spec)
        found = [one.types for one in chronoc.load(spec).chronicles.values()]
    back = int(tuple(f"{shape.prefix}{code}" for code in shape.pattern) in found)
    row("2,000 sequences, 5,000 types", "2,000,000", f"{back} of 1", f"{seconds:.1f} s", f"{peak:,.0f} MB")


def main():
    every = planted, scales, offices, noise, pages, real, shifted, causes, large, many_types
    parts = {part.__name__: part for part in every}
    parser = argparse.ArgumentParser()
    parser.add_argument("parts", nargs="*", default=list(parts))
    parser.add_argument("--seeds", type=int, default=2)
    options = parser.parse_args()
    for name in options.parts:
        parts[name](options.seeds)
        print()


if __name__ == "__main__":
    main()
