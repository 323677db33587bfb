"""`recognize` beside Polars' chained `join_where`, DuckDB and pychronicles, on simulated logs."""

import sys
import tracemalloc
from functools import partial

import duckdb
import numpy as np
import polars as pl

import chronoc
from benchmarks.timing import best_of, header, row

EVENTS = 10_000_000
BOUNDS = [(1, 30), (1, 30), (1, 30)]


def simulated(events=EVENTS, types=50, sequences=1, keys=0, text=True, seed=0):
    random = np.random.default_rng(seed)
    codes = random.integers(0, types, events)
    columns = {
        "time": np.cumsum(random.integers(0, 3, events)),
        "event": pl.Series([f"T{code}" for code in range(types)]).gather(codes) if text else codes,
    }
    if sequences > 1:
        columns["sequence"] = np.arange(events) * sequences // events
    if keys:  # a key is live for a while, as a session is
        columns["key"] = np.arange(events) * keys // events + random.integers(0, 2, events)
    return pl.DataFrame(columns)


def chain(types, **more):
    constraints = [f"e{n} -> e{n + 1} in [{low}, {high}]" for n, (low, high) in enumerate(BOUNDS)]
    return {
        "events": {f"e{n}": str(name) for n, name in enumerate(types)},
        "constraints": constraints,
        **more,
    }


def spec_of(*chronicles):
    return chronoc.load({"version": 1, "chronicles": {f"c{n}": body for n, body in enumerate(chronicles)}})


def count(spec, log, select="all"):
    result = chronoc.recognize(spec, log, select=select, count=True, closed=True)
    return sum(outcome.count for outcome in result.chronicles.values())


def polars_join(frame, types, key=None):
    def rows(n):
        keys = [pl.col(key).alias(f"k{n}")] if key else []
        return frame.lazy().filter(pl.col("event") == types[n]).select(pl.col("time").alias(f"t{n}"), *keys)

    joined = rows(0)
    for n, (low, high) in enumerate(BOUNDS, 1):
        later, earlier = pl.col(f"t{n}"), pl.col(f"t{n - 1}")
        same = [pl.col(f"k{n}") == pl.col("k0")] if key else []
        joined = joined.join_where(rows(n), later >= earlier + low, later <= earlier + high, *same)
    return joined


def polars_count(frame, types, key=None):
    return polars_join(frame, types, key).select(pl.len()).collect().item()


def polars_within(frame, types, within):
    joined = polars_join(frame, types).filter(pl.col("t3") - pl.col("t0") <= within)
    return joined.select(pl.len()).collect().item()


def polars_absence(frame, types, absent):
    blockers = frame.lazy().filter(pl.col("event") == absent).select(pl.col("time").alias("x"))
    nearest = (
        polars_join(frame, types)
        .sort("t0")
        .join_asof(blockers, left_on="t0", right_on="x", strategy="forward")
    )
    return (
        nearest.filter(pl.col("x").is_null() | (pl.col("x") > pl.col("t3"))).select(pl.len()).collect().item()
    )


def duckdb_count(database, types, key=None):
    """Equi-joins on buckets as wide as the bound, which is far quicker than DuckDB's own range join."""
    k = key or "0"
    query = f"select time t, {k} k from log where event = $1"
    for n, (low, high) in enumerate(BOUNDS, 2):
        query = f"""select b.time t, a.k from
            (select t, k, unnest([t // {high}, t // {high} + 1]) bucket from ({query})) a
            join (select time, {k} k from log where event = ${n}) b
            on b.time // {high} = a.bucket and a.k = b.k and b.time between a.t + {low} and a.t + {high}"""
    return database.execute(f"select count(*) from ({query})", list(types)).fetchone()[0]


def in_duckdb(frame):
    database = duckdb.connect()
    database.register("frame", frame.to_arrow())
    database.execute("create table log as select * from frame")
    return database


def compare(case, ours, repeats=3, **peers):
    ours()
    seconds, found = best_of(ours, 5)
    times = {}
    for name, peer in peers.items():
        times[name], answer = best_of(peer, repeats)
        if answer != found:
            raise SystemExit(f"{case}: {name} counts {answer:,} and chronoc {found:,}")
    cells = (
        f"{times[name] * 1e3:,.0f}" if name in times else "" for name in ("polars", "duckdb", "pychronicles")
    )
    row(
        case,
        f"{found:,}",
        f"{seconds * 1e3:,.1f}",
        *cells,
        f"{min(times.values()) / seconds:.1f}x" if times else "",
    )


def against_peers(case, frame, types, key=None, from_frame=False, repeats=3):
    spec, database = spec_of(chain(types, **({"same": ["key"]} if key == "key" else {}))), in_duckdb(frame)
    peers = {
        "polars": lambda: polars_count(frame, types, key),
        "duckdb": lambda: duckdb_count(database, types, key),
    }
    log = chronoc.read_log(frame)
    compare(case, lambda: count(spec, log), repeats, **peers)
    if from_frame:
        compare("the same from a frame, indexing included", lambda: count(spec, frame), **peers)


TYPES = ["T1", "T2", "T3", "T4"]


def plain():
    against_peers("loaded log, types as text", simulated(), TYPES, from_frame=True)
    against_peers("loaded log, types as integers", simulated(text=False), [1, 2, 3, 4], from_frame=True)


def many():
    frame, random = simulated(), np.random.default_rng(1)
    hundred = [[f"T{code}" for code in random.choice(50, 4, replace=False)] for _ in range(100)]
    spec, database = spec_of(*map(chain, hundred)), in_duckdb(frame)
    compare(
        "100 chronicles from a frame, indexing included",
        lambda: count(spec, frame),
        repeats=1,
        polars=lambda: sum(polars_count(frame, types) for types in hundred),
        duckdb=lambda: sum(duckdb_count(database, types) for types in hundred),
    )


def shapes():
    against_peers("dense: 10 types", simulated(types=10), TYPES, repeats=1)
    against_peers("100,000 sequences", simulated(sequences=100_000), TYPES, "sequence", from_frame=True)
    against_peers("`same` with 100,000 keys", simulated(keys=100_000), TYPES, "key")


def modes():
    frame, spec = simulated(), spec_of(chain(TYPES))
    log, absence = (
        chronoc.read_log(frame),
        spec_of(chain(TYPES, absent=[{"type": "T5", "from": "e0", "to": "e3"}])),
    )
    compare(
        "listing the matches as a frame",
        lambda: chronoc.recognize(spec, log, select="all").to_frame().height,
        polars=lambda: polars_join(frame, TYPES).collect().height,
    )
    compare("with an absence", lambda: count(absence, log), polars=lambda: polars_absence(frame, TYPES, "T5"))
    compare("`disjoint`, which no peer has", lambda: count(spec, log, "disjoint"))
    short = spec_of(chain(TYPES, within=50))
    compare("with `within`", lambda: count(short, log), polars=lambda: polars_within(frame, TYPES, 50))
    frame = simulated(types=10)
    log = chronoc.read_log(frame)
    compare("dense, with `within`", lambda: count(short, log), polars=lambda: polars_within(frame, TYPES, 50))
    compare(
        "dense, listing in batches",
        lambda: sum(batch.height for batch in chronoc.recognize(spec, log, select="all").batches()),
        polars=lambda: polars_join(frame, TYPES).collect().height,
    )


def against_pychronicles():
    from pychronicles import Chronicle, TimedSequence

    frame, spec = simulated(1_000_000, text=False), spec_of(chain([1, 2, 3, 4]))
    frame = frame.unique(maintain_order=True)  # it tells occurrences apart by their dates alone
    log, peer = chronoc.read_log(frame), Chronicle()
    sequence = TimedSequence(frame["time"].cast(pl.Float64).to_numpy(), frame["event"].to_numpy())
    for n in range(4):
        peer.add_event(n, n + 1)
    for n, (low, high) in enumerate(BOUNDS):
        peer.add_constraint(n, n + 1, (float(low), float(high)))
    compare(
        "a million events, loaded",
        lambda: count(spec, log),
        pychronicles=lambda: len({tuple(occurrence) for occurrence in peer.recognize(sequence)}),
    )


def growth():
    header("Log", "Chronicle", "Selection", "1 million, ms", "10 million, ms", "Growth")
    open_chain = {"events": {"a": "T1", "b": "T2", "c": "T3"}, "constraints": ["a -> b", "b -> c"]}
    chronicles = {
        "chain": chain(TYPES),
        "absence": chain(TYPES, absent=[{"type": "T5", "from": "e0", "to": "e3"}]),
        "open bounds": open_chain,
    }
    for shape, burst in (("steady", 1), ("bursts of 1,000", 1000)):
        frames = [
            simulated(events, types=10, sequences=events // 10_000) for events in (EVENTS // 10, EVENTS)
        ]
        logs = [chronoc.read_log(frame.with_columns(pl.col("time") // burst)) for frame in frames]
        for name, body in chronicles.items():
            for select in ("disjoint", "first"):
                spec = spec_of(body)
                small, large = (best_of(partial(count, spec, log, select), 5)[0] for log in logs)
                row(shape, name, select, f"{small * 1e3:.1f}", f"{large * 1e3:.1f}", f"{large / small:.1f}x")


def memory():
    frame = simulated(sequences=1000)
    spec = spec_of(*({"events": {"a": f"T{code}"}} for code in range(50)))
    count(spec, frame.head(300_000))
    tracemalloc.start()
    log = chronoc.read_log(frame)
    loaded = tracemalloc.get_traced_memory()[0] + log.dates.nbytes  # the dates are the frame's own
    count(spec, log)
    indexed = tracemalloc.get_traced_memory()[0] + log.dates.nbytes
    print(f"\nBytes an event: {loaded / EVENTS:.1f} loaded, {indexed / EVENTS:.1f} with every type indexed.")


if __name__ == "__main__":
    header("Case", "Matches", "chronoc, ms", "Polars", "DuckDB", "pychronicles", "Against the fastest")
    for part in (plain, many, shapes, modes, against_pychronicles, growth, memory):
        if part.__name__ in sys.argv or len(sys.argv) == 1:
            part()
