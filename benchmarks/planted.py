"""Simulated logs with known chronicles in them, and how well a result of `mine` recovers those."""

from dataclasses import dataclass
from itertools import permutations

import numpy as np
import polars as pl

from chronoc.model import Chronicle


@dataclass(frozen=True)
class Planted:
    """A tree: event `e + 1` comes from `low` to `high` after `parent`, as `links[e]` says."""

    types: tuple[int, ...]
    links: tuple[tuple[int, int, int], ...]
    share: float


@dataclass(frozen=True)
class Setting:
    """`uneven` is the busiest sequence's noise over the quietest's. `storms` are for each sequence."""

    sequences: int = 2_000
    chronicles: int = 5
    noise: int = 100
    types: int = 50
    span: int = 10_000
    uneven: float = 1
    storms: float = 0
    repeated_type: bool = False
    lost: float = 0
    day: int | None = None


def plant(rng, setting):
    """Chronicles of 3 to 6 events, with bounds 20 to 60 wide, of which some are negative or span 0."""
    planted = []
    for number in range(setting.chronicles):
        size = rng.integers(3, 7)
        types = rng.choice(setting.types, size, replace=False).tolist()
        lows = rng.integers(-60, 120, size - 1).tolist()
        links = [
            (int(rng.integers(e + 1)), low, low + int(rng.integers(20, 61))) for e, low in enumerate(lows)
        ]
        if setting.repeated_type and number == 0:
            types[-1] = types[0]
        planted.append(Planted(tuple(types), tuple(links), rng.uniform(0.3, 0.6)))
    return planted


def noise_dates(rng, setting, size):
    """Uniform dates, or with a `day`, dates of which nine in ten fall in its first third."""
    dates = rng.integers(setting.span, size=size)
    if setting.day is None:
        return dates
    by_day = dates // setting.day * setting.day + dates % setting.day // 3
    return np.where(rng.random(size) < 0.85, by_day, dates)


def simulate(rng, setting, planted):
    """A log as a frame, and for each chronicle the sequences in which all of its events were kept."""
    zipf = 1 / np.arange(1, setting.types + 1)
    zipf /= zipf.sum()
    rates = setting.uneven ** rng.random(setting.sequences)
    sequences = np.repeat(np.arange(setting.sequences), rng.poisson(setting.noise * rates / rates.mean()))
    size = len(sequences)
    parts = [(sequences, noise_dates(rng, setting, size), rng.choice(setting.types, size, p=zipf))]
    for _ in range(round(setting.storms * setting.sequences)):
        size = rng.integers(30, 300)
        dates = noise_dates(rng, setting, 1) + np.cumsum(rng.integers(0, 4, size))
        stormy = rng.choice(setting.types, p=zipf)
        parts.append((np.full(size, rng.integers(setting.sequences)), dates, np.full(size, stormy)))
    complete = []
    for chronicle in planted:
        hosts = np.flatnonzero(rng.random(setting.sequences) < chronicle.share)
        dates = [noise_dates(rng, setting, len(hosts))]
        for parent, low, high in chronicle.links:
            dates.append(dates[parent] + rng.integers(low, high + 1, len(hosts)))
        kept = rng.random((len(dates), len(hosts))) >= setting.lost
        for type_, own, keep in zip(chronicle.types, dates, kept, strict=True):
            parts.append((hosts[keep], own[keep], np.full(keep.sum(), type_)))
        complete.append(hosts[kept.all(axis=0)])
    columns = map(np.concatenate, zip(*parts, strict=True))
    return pl.DataFrame(dict(zip(("sequence", "time", "event"), columns, strict=True))), complete


def end_to_end(log, setting):
    """The sequences one after another, as one."""
    return log.select(time=pl.col("time") + pl.col("sequence") * setting.span, event="event")


def overlap(planted, mined: Chronicle, scale=1):
    """The least intersection over union of a planted bound and the mined one; 0 if the types differ."""
    types = [int(event.selector.types[0]) for event in mined.events]
    if sorted(types) != sorted(planted.types):
        return 0

    def of_link(order, child, parent, low, high):
        bound = mined.network.bound(order[parent], order[child])
        ends = bound.min / scale, bound.max / scale
        return (min(high, ends[1]) - max(low, ends[0])) / (max(high, ends[1]) - min(low, ends[0]))

    return max(
        min(of_link(order, child, *link) for child, link in enumerate(planted.links, 1))
        for order in permutations(range(len(types)))
        if tuple(types[place] for place in order) == planted.types
    )


def recovered(planted, spec, scale=1):
    """For each planted chronicle, the one among the top ten that overlaps it by 0.8, or None."""
    top = list(spec.chronicles.values())[:10]
    return [next((one for one in top if overlap(truth, one, scale) >= 0.8), None) for truth in planted]


def across_types(spec):
    return [chronicle for chronicle in spec.chronicles.values() if len(chronicle.types) > 1]


SCALES = {"fast": 100, "middle": 600_000, "slow": 20 * 86_400_000}
"""The typical delay, in milliseconds, of each chronicle of `three_scales`."""
HOUR = 3_600_000


def dated(parts):
    """A log from arrays of sequences and of milliseconds since a Monday, with the name of their type."""
    frames = [pl.DataFrame({"sequence": own, "time": dates, "event": name}) for own, dates, name in parts]
    log = pl.concat(frame for frame in frames if len(frame))
    return log.with_columns(pl.col("time").add(96 * HOUR).cast(pl.Datetime("ms")))


def three_scales(rng, sequences=200, noise=40, spread=0.3, fast_kinds=1):
    """A chain of three events at each of `SCALES`, whose delays vary by `spread` each way, among noise.

    The fast chain comes in `fast_kinds` versions, each ten times as common as the slower chains.
    """
    span, parts = 200 * 24 * HOUR, []
    for type_ in range(10):
        size = sequences * noise // 10
        parts.append((rng.integers(sequences, size=size), rng.integers(span, size=size), f"noise{type_}"))
    for name in ["middle", "slow", "fast", *(f"fast{kind}_" for kind in range(1, fast_kinds))]:
        delay = SCALES.get(name, SCALES["fast"])
        size = sequences * (7 if name.startswith("fast") else 0.7)
        hosts, dates = rng.integers(sequences, size=int(size)), rng.integers(span * 3 // 4, size=int(size))
        for step in "ABC":
            strays = len(hosts) // 5
            parts.append((hosts, dates, name + step))
            parts.append((rng.integers(sequences, size=strays), rng.integers(span, size=strays), name + step))
            dates = dates + (delay * rng.uniform(1 - spread, 1 + spread, len(hosts))).astype(int)
    return dated(parts)


def office(rng, cases=1_500, steps=6):
    """Cases whose steps take smooth, log-normal amounts of working time, from 9 to 17 on weekdays."""
    worked, parts = rng.integers(50 * 40 * HOUR, size=cases), []
    for step in range(steps):
        days, rest = np.divmod(worked, 8 * HOUR)
        parts.append(
            (np.arange(cases), (days // 5 * 7 + days % 5) * 24 * HOUR + 9 * HOUR + rest, f"step{step}")
        )
        typical = HOUR * np.exp(rng.uniform(np.log(0.5), np.log(100)))
        worked = worked + (typical * rng.lognormal(0, rng.uniform(0.5, 1.2), cases)).astype(int)
    return dated(parts)
