"""Each of `EXTRA_KEYS` against brute force: in memory, in partitions and in a stream."""

from collections import Counter
from dataclasses import replace
from fractions import Fraction
from ipaddress import ip_address
from random import Random

import numpy as np
import polars as pl
import pytest

import chronoc
from chronoc.logs.addresses import in_subnets
from chronoc.recognition import recognizer
from chronoc.recognition.recognizer import Recognizer
from tests.naive import recognition as naive
from tests.partitioned.cases import random_frame, written
from tests.random_cases import (
    EXTRA_KEYS,
    log_of,
    random_chronicle,
    random_rows,
    with_extra_cells,
    with_extra_keys,
)
from tests.streaming.random_streams import incidents, pieces

SELECTIONS = ("all", "disjoint", "first")


def cases(key, number):
    for seed in range(number):
        random = Random(f"{key}{seed}")
        types = random.choice(["A", "AB", "AB", "ABC"])
        rows = random_rows(random, 8 if types == "A" else 13, types, span=random.choice([4, 12]))
        keys = {key, *(other for other in EXTRA_KEYS if random.random() < 0.12)}
        chronicle = with_extra_keys(random, random_chronicle(random, types, bounded=True), keys, types)
        yield random, chronicle, with_extra_cells(random, rows)


def matching_cases(key, number):
    """Cases that have a match if the log is closed, with at most three events."""
    small = (case for case in cases(key, 100 * number) if len(case[1].events) < 4)
    matching = (case for case in small if len(naive.occurrences(*case[1:], closed=True)[0]) > 1)
    return [next(matching) for _ in range(number)]


def expected(chronicle, rows, select, closed):
    matches, undecided = naive.occurrences(chronicle, rows, closed)
    kept = naive.reported(chronicle, naive.selected(matches, rows, select), rows)
    return {match: (repeats, last) for match, repeats, last in kept}, undecided


def listed(outcome):
    matches = [np.asarray(batch.log.row_numbers(batch.positions)).T.tolist() for batch in outcome.batches()]
    return [tuple(match) for batch in matches for match in batch]


@pytest.mark.parametrize("key", EXTRA_KEYS)
def test_in_memory(key):
    matching = 0
    for random, chronicle, rows in cases(key, 50):
        closed = random.random() < 0.4
        matches, undecided = naive.occurrences(chronicle, rows, closed)
        found = Recognizer(log := log_of(rows), closed)
        for select in SELECTIONS:
            kept = naive.reported(chronicle, naive.selected(matches, rows, select), rows)
            positions = found.find(chronicle, select).folded().positions.T.tolist()
            assert positions == [list(match) for match, _, _ in kept], (chronicle, rows)
        tally, names = found.count_all(chronicle), log.sequences.names
        by_sequence = Counter(rows[match[0]]["sequence"] for match in matches)
        assert dict(zip(names.gather(tally.sequences), tally.counts, strict=True)) == by_sequence
        assert set(names.gather(found.undecided(chronicle))) == undecided, (chronicle, rows)
        assert chronoc.loads(chronoc.dump(chronicle)).chronicles["random"].compare == chronicle.compare
        matching += bool(matches)
    assert matching >= 5


def test_a_throttle_over_small_batches(monkeypatch):
    monkeypatch.setattr(recognizer, "BATCH", 3)
    for _, chronicle, rows in matching_cases("throttle", 15):
        outcome = chronoc.recognize(chronicle, log_of(rows), select="all", closed=True)["random"]
        assert listed(outcome) == list(expected(chronicle, rows, "all", closed=True)[0]), (chronicle, rows)


@pytest.mark.parametrize("key", EXTRA_KEYS)
def test_in_a_stream(key):
    for number, (random, chronicle, rows) in enumerate(matching_cases(key, 6)):
        select, closed, lateness = SELECTIONS[number % 3], random.random() < 0.6, random.choice([0, 2])
        rows.sort(key=lambda row: row["time"] + random.randint(0, lateness))
        options = {"lateness": lateness, "select": select, "closed": closed}
        watcher = chronoc.watch(chronicle, **options)
        frames = [pl.DataFrame(piece, dict.fromkeys(rows[0], pl.String)) for piece in pieces(random, rows)]
        results = [*map(watcher.push, frames), watcher.close()]
        matches, undecided = expected(chronicle, rows, select, closed)
        assert incidents(r for result in results for r in result.records) == matches, (chronicle, rows)
        assert watcher.undecided == {"random": len(undecided)}, (chronicle, rows)


@pytest.mark.parametrize("select", SELECTIONS)
def test_in_partitions(select, tmp_path, caplog):
    random = Random(select)
    frame = random_frame(random, size=70, sequences=["s", "s", "s", "s", "t"]).sort(
        "time", maintain_order=True
    )
    rows = with_extra_cells(random, frame.to_dicts())
    chronicles = []
    for key in (*EXTRA_KEYS, "throttle"):
        drawn = (with_extra_keys(random, random_chronicle(random, bounded=True), {key}) for _ in range(999))
        small = (one for one in drawn if len(one.events) < 3)
        matching = next(one for one in small if len(naive.occurrences(one, rows)[0]) > 3)
        chronicles.append(replace(matching, name=f"{key}{len(chronicles)}"))
    log = written(pl.DataFrame(rows), tmp_path, random, ["parquet"])
    with caplog.at_level("INFO", "chronoc"):
        result = chronoc.recognize(chronicles, log, select=select, sequence="sequence", memory=9_000)
    assert "partition" in caplog.text
    for chronicle in chronicles:
        dated = [
            tuple(dates) for batch in result[chronicle.name].batches() for dates in batch.dates.T.tolist()
        ]
        matches, _ = expected(chronicle, rows, select, closed=False)
        assert dated == [tuple(rows[n]["time"] for n in match) for match in matches], chronicle


def test_the_sum_that_explain_reports():
    for _, chronicle, rows in matching_cases("sum", 12):
        count, matches = (
            replace(chronicle.counts[0], compare=(), same=()),
            naive.occurrences(chronicle, rows, True)[0],
        )
        results = Recognizer(log_of(rows)).evaluate_count(chronicle, count, np.array(matches, np.int32).T)
        for match, found in zip(matches, results.found, strict=True):
            named = dict(zip(chronicle.positions, (rows[n] for n in match), strict=True))
            others = [
                r
                for n, r in enumerate(rows)
                if n not in match and r["sequence"] == rows[match[0]]["sequence"]
            ]
            near = replace(
                count, min=Fraction(found) * Fraction("0.999999"), max=Fraction(found) * Fraction("1.000001")
            )
            assert naive.count_status(chronicle, near, named, others, chronoc.model.Interval()) == "holds"


def test_addresses_as_the_standard_library_reads_them():
    random = Random(0)
    subnets = [
        "10.0.0.0/9",
        "10.0.0.0/24",
        "255.255.255.255/32",
        "0.0.0.0/8",
        "::/112",
        "a:0:a::/47",
        "ffff::/16",
    ]

    def address():
        groups = [random.choice(["0", "0", "0", "a", "ffff"]) for _ in range(8)]
        version_6 = ip_address(":".join(groups))
        version_4 = ".".join(
            random.choice(["10", "0", "0", "127", "128", "255", "256", "01"]) for _ in range(4)
        )
        text = random.choice(
            [
                version_4,
                f"::ffff:{version_4}",
                f"a:0:a::{version_4}",
                str(version_6),
                version_6.exploded.upper(),
            ]
        )
        cut = random.randrange(len(text))
        return random.choice(
            [text, text, text, text[:cut], text[cut:], f"{text[:cut]}:{text[cut:]}", f"{text}%e0"]
        )

    cells = [address() for _ in range(3000)]
    inside = [naive.in_subnets(cell, subnets) for cell in cells]
    assert in_subnets(pl.Series(cells), subnets).tolist() == inside
    assert 300 < sum(inside) < 2700
