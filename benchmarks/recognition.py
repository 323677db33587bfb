"""`recognize` beside Polars, DuckDB, ClickHouse and pychronicles, on simulated logs.

Name parts on the command line to run only those.
"""

import sys
import tracemalloc
from functools import partial

import duckdb
import numpy as np
import polars as pl

import chronoc
from benchmarks.timing import best_of, header, row

EVENTS = 10_000_000
TYPES = ["T1", "T2", "T3", "T4"]

# A bound (i, j, least, most) puts event j from `least` to `most` ticks after event i.
CHAIN = [(0, 1, 1, 30), (1, 2, 1, 30), (2, 3, 1, 30)]
CYCLE = [*CHAIN, (0, 3, 0, 50)]
SHAPES = {
    "triangle": (TYPES[:3], [*CHAIN[:2], (0, 2, 10, 40)]),
    "cycle of five": ([*TYPES, "T5"], [*CHAIN, (3, 4, 1, 30), (0, 4, 0, 60)]),
    "diamond": (TYPES, [(0, 1, 1, 30), (0, 2, 5, 40), (1, 3, 1, 30), (2, 3, 1, 20)]),
    "cycle with a chord": (TYPES, [*CYCLE, (1, 3, 10, 35)]),
    "every pair bound": (TYPES, [*CYCLE, (1, 3, 10, 35), (0, 2, 10, 35)]),
    "cycle of A, B, A, B": (TYPES[:2] * 2, CYCLE),
    "the same, with delays from 0": (TYPES[:2] * 2, [(i, j, 0, most) for i, j, _, most in CYCLE]),
}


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


def chronicle(types, bounds=CHAIN, **more):
    constraints = [f"e{i} -> e{j} in [{least}, {most}]" for i, j, least, most in bounds]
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


def polars_join(frame, types, bounds=CHAIN, key=None):
    """Join each event on its first bound, and filter by its others at once."""
    # Two events of one type could take the same row, unless each event is later than the one before.
    repeats = len(set(types)) < len(types) and any(j == i + 1 and least <= 0 for i, j, least, _ in bounds)

    def rows(n):
        own = frame.lazy().filter(pl.col("event") == types[n])
        own = own.select(pl.col("time").alias(f"t{n}"), *([pl.col(key).alias(f"k{n}")] if key else []))
        return own.with_row_index(f"r{n}") if repeats else own

    joined = rows(0)
    for n in range(1, len(types)):
        later, own = (
            pl.col(f"t{n}"),
            [(pl.col(f"t{i}"), least, most) for i, j, least, most in bounds if j == n],
        )
        (earlier, least, most), *others = own
        same = [pl.col(f"k{n}") == pl.col("k0")] if key else []
        joined = joined.join_where(rows(n), later >= earlier + least, later <= earlier + most, *same)
        tests = [(later - earlier).is_between(least, most) for earlier, least, most in others]
        tests += [pl.col(f"r{i}") != pl.col(f"r{n}") for i in range(n) if repeats and types[i] == types[n]]
        joined = joined.filter(tests) if tests else joined
    return joined


def polars_count(frame, types, bounds=CHAIN, key=None):
    return polars_join(frame, types, bounds, key).select(pl.len()).collect().item()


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
    for n, (_, _, low, high) in enumerate(CHAIN, 2):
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


def table(title, counted, *peers):
    """Print a table's header, and return a function that prints each of its rows."""
    print(f"\n{title}\n")
    header("Case", counted, "chronoc", *peers, "Against the fastest")

    def compare(case, ours, *theirs, repeats=3):
        """Time chronoc and the peers, of which some may be None. Their answers must be the same."""
        ours()
        seconds, found = best_of(ours, 7)
        timed = [peer and best_of(peer, repeats) for peer in theirs] + [None] * (len(peers) - len(theirs))
        if any(answer != found for _, answer in filter(None, timed)):
            raise SystemExit(f"{case}: a peer's answer is not chronoc's")
        fastest = min((time for time, _ in filter(None, timed)), default=None)
        row(
            case,
            f"{found if isinstance(found, int) else len(found):,}",
            f"{seconds * 1e3:,.1f}",
            *(f"{peer[0] * 1e3:,.0f}" if peer else "" for peer in timed),
            f"{fastest / seconds:.1f}x" if fastest else "",
        )

    return compare


def hundred(bounds):
    """Functions with which chronoc and Polars count 100 chronicles from one frame."""
    frame, random = simulated(), np.random.default_rng(1)
    each = [[f"T{code}" for code in random.choice(50, 4, replace=False)] for _ in range(100)]
    spec = spec_of(*(chronicle(types, bounds) for types in each))
    return partial(count, spec, frame), lambda: sum(polars_count(frame, types, bounds) for types in each)


def chains():
    compare = table("Chains", "Matches", "Polars", "DuckDB")
    for case, frame, types, key in (
        ("types as text", simulated, TYPES, None),
        ("types as integers", partial(simulated, text=False), [1, 2, 3, 4], None),
        ("100,000 sequences", partial(simulated, sequences=100_000), TYPES, "sequence"),
        ("`same` with 100,000 keys", partial(simulated, keys=100_000), TYPES, "key"),
    ):
        frame = frame()
        spec = spec_of(chronicle(types, **({"same": ["key"]} if key == "key" else {})))
        peers = (
            partial(polars_count, frame, types, CHAIN, key),
            partial(duckdb_count, in_duckdb(frame), types, key),
        )
        compare(f"{case}, loaded", partial(count, spec, chronoc.read_log(frame)), *peers)
        compare(f"{case}, from a frame", partial(count, spec, frame), *peers)
    compare("100 chronicles, from a frame", *hundred(CHAIN), repeats=1)
    dense, spec = simulated(types=10), spec_of(chronicle(TYPES))
    peers = partial(polars_count, dense, TYPES), partial(duckdb_count, in_duckdb(dense), TYPES)
    compare("dense, loaded", partial(count, spec, chronoc.read_log(dense)), *peers, repeats=1)


def cycles():
    compare = table("Cycles", "Matches", "Polars")
    for kind, frame, repeats in (("", simulated(), 3), ("dense: ", simulated(types=10), 1)):
        log = chronoc.read_log(frame)
        for case, (types, bounds) in {"cycle of four": (TYPES, CYCLE), **SHAPES}.items():
            ours = partial(count, spec_of(chronicle(types, bounds)), log)
            compare(kind + case, ours, partial(polars_count, frame, types, bounds), repeats=repeats)
    frame = simulated(sequences=100_000)
    compare(
        "cycle of four, 100,000 sequences",
        partial(count, spec_of(chronicle(TYPES, within=50)), chronoc.read_log(frame)),
        partial(polars_count, frame, TYPES, CYCLE, "sequence"),
    )
    compare("100 cycles of four, from a frame", *hundred(CYCLE), repeats=1)


def other_questions():
    compare = table("Other questions", "Matches", "Polars")
    frame, spec = simulated(), spec_of(chronicle(TYPES))
    log = chronoc.read_log(frame)
    absence = spec_of(chronicle(TYPES, absent=[{"type": "T5", "from": "e0", "to": "e3"}]))
    compare(
        "counting with an absence", lambda: count(absence, log), lambda: polars_absence(frame, TYPES, "T5")
    )
    compare("`disjoint`, which no peer has", lambda: count(spec, log, "disjoint"))
    compare(
        "listing as a frame",
        lambda: chronoc.recognize(spec, log, select="all").to_frame().height,
        lambda: polars_join(frame, TYPES).collect().height,
    )
    frame = simulated(types=10)
    log = chronoc.read_log(frame)
    compare(
        "dense: listing in batches",
        lambda: sum(batch.height for batch in chronoc.recognize(spec, log, select="all").batches()),
        lambda: polars_join(frame, TYPES).collect().height,
        repeats=2,
    )


def asof_funnel(frame, types, within):
    """The sequences that have these types in order, within a window.

    From a row of the first type, taking the next row of each type in turn ends as early as is possible.
    With no window, only each sequence's first such row needs trying.
    """

    def rows(n):
        return (
            frame.lazy().filter(pl.col("event") == types[n]).select("sequence", pl.col("time").alias(f"t{n}"))
        )

    joined = rows(0) if within else rows(0).group_by("sequence", maintain_order=True).first()
    for n in range(1, len(types)):
        joined = joined.join_asof(
            rows(n),
            left_on=f"t{n - 1}",
            right_on=f"t{n}",
            by="sequence",
            strategy="forward",
            check_sortedness=False,
        ).filter(pl.col(f"t{n}") - pl.col("t0") <= (within or 2**31))
    return joined.select(pl.col("sequence").unique()).collect().to_series()


def in_clickhouse(frame):
    from chdb.session import Session

    session, events = Session(), frame.to_arrow()  # noqa: F841 (the query reads `events` by its name)
    session.query("set max_threads = 2")
    session.query(
        """create or replace table log engine = Memory as select toUInt32(assumeNotNull(sequence)) sequence,
        toUInt32(assumeNotNull(time)) time, toLowCardinality(assumeNotNull(event)) event
        from Python(events)"""
    )
    return session


def window_funnel(session, types, within):
    steps = ", ".join(f"event = '{name}'" for name in types)
    query = f"""select sequence from log where event in {tuple(types)} group by sequence
        having windowFunnel({within or 2**31})(time, {steps}) = {len(types)}"""
    return pl.from_arrow(session.query(query, "ArrowTable")).to_series()


def first_matches(spec, log):
    return chronoc.recognize(spec, log, select="first", count=True)["c0"].matching


def first():
    """No two rows share a date here, because `windowFunnel` and `join_asof` order such rows differently."""
    compare = table("`--select first`", "Sequences", "`join_asof`", "`windowFunnel`")

    def ids(find, *arguments):
        return lambda: _Ids(find(*arguments))

    for sequences, kinds in ((100_000, 50), (100_000, 10), (1_000, 50)):
        frame = simulated(types=kinds, sequences=sequences).with_columns(time=pl.int_range(EVENTS))
        log, session = chronoc.read_log(frame), in_clickhouse(frame)
        for within in (50, None):
            steps = [f"e{n} -> e{n + 1}" for n in range(3)]
            spec = spec_of(chronicle(TYPES, constraints=steps, **({"within": within} if within else {})))
            case = f"{sequences:,} sequences, {kinds} types, " + (
                f"within {within}" if within else "no window"
            )
            peers = ids(asof_funnel, frame, TYPES, within), ids(window_funnel, session, TYPES, within)
            compare(f"{case}, loaded", ids(first_matches, spec, log), *peers)
            if within:
                compare(f"{case}, from a frame", ids(first_matches, spec, frame), *peers)
        session.close()


class _Ids:
    """Ids of sequences, which are put in one form only when compared, so that this is not timed."""

    def __init__(self, ids):
        self.ids = ids

    def __len__(self):
        return len(self.ids)

    def __ne__(self, other):
        return not self.ids.cast(pl.Int64).sort().equals(other.ids.cast(pl.Int64).sort())


def against_pychronicles():
    from pychronicles import Chronicle, TimedSequence

    frame, spec = simulated(1_000_000, text=False), spec_of(chronicle([1, 2, 3, 4]))
    frame = frame.unique(maintain_order=True)  # it tells occurrences apart by their dates alone
    log, peer = chronoc.read_log(frame), Chronicle()
    sequence = TimedSequence(frame["time"].cast(pl.Float64).to_numpy(), frame["event"].to_numpy())
    for n in range(4):
        peer.add_event(n, n + 1)
    for i, j, low, high in CHAIN:
        peer.add_constraint(i, j, (float(low), float(high)))
    table("pychronicles", "Matches", "pychronicles")(
        "a million events, loaded",
        lambda: count(spec, log),
        lambda: len({tuple(occurrence) for occurrence in peer.recognize(sequence)}),
    )


def growth():
    print("\nGrowth\n")
    header("Log", "Chronicle", "Selection", "1 million, ms", "10 million, ms", "Growth")
    open_chain = {"events": {"a": "T1", "b": "T2", "c": "T3"}, "constraints": ["a -> b", "b -> c"]}
    chronicles = {
        "chain": chronicle(TYPES),
        "absence": chronicle(TYPES, absent=[{"type": "T5", "from": "e0", "to": "e3"}]),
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
    for part in (chains, cycles, first, other_questions, against_pychronicles, growth, memory):
        if part.__name__ in sys.argv or len(sys.argv) == 1:
            part()
