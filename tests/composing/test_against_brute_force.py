"""Parts and neighbours give what brute force gives: in memory, in partitions and in a stream."""

from dataclasses import replace
from itertools import pairwise
from random import Random

import polars as pl
import pytest

import chronoc
from tests.composing.cases import SELECTIONS, random_case
from tests.naive.composing import recognized, shapes_in_json

KINDS = ["parts", "neighbours", "both"]


def check(spec, rows, links, log, **options):
    [whole] = spec.reported
    expected, undecided = recognized(whole, rows, links, options["select"], options["closed"])
    result = chronoc.recognize(spec, log, **options)
    found = result.to_dict()["chronicles"][whole.name]
    assert shapes_in_json(found["occurrences"]) == expected, chronoc.dump(spec)
    assert found["count"] == len(expected) == len(result.to_frame())
    assert set(result[whole.name].undecided) == undecided, chronoc.dump(spec)
    return len(expected)


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("select", SELECTIONS)
def test_in_memory(kind, select, cases=8):
    matches = 0
    for seed in range(cases):
        random = Random(f"{kind} {select} {seed}")
        spec, rows, links, options = random_case(random, kind, bounded=seed % 4 > 0)
        matches += check(spec, rows, links, rows, select=select, closed=random.random() < 0.3, **options)
    assert matches


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("select", SELECTIONS)
def test_in_partitions(kind, select, tmp_path, caplog, cases=1):
    caplog.set_level("INFO", "chronoc")
    for seed in range(cases):
        random = Random(f"{kind} {select} {seed} in partitions")
        spec, rows, links, options = random_case(random, kind, size=70)
        pl.DataFrame(rows).write_parquet(path := tmp_path / f"{seed}.parquet")
        options |= {
            "select": select,
            "closed": random.random() < 0.3,
            "memory": random.randint(9_000, 16_000),
        }
        caplog.clear()
        check(spec, rows, links, path, **options)
        assert "partitions" in caplog.text


def streamed(random, spec, rows, checkpoint, **options):
    """The records of the rows in random batches, with a restart from a checkpoint after some of them."""
    watcher, records = chronoc.watch(spec, checkpoint=checkpoint, **options), []
    cuts = [0, *sorted(random.sample(range(1, len(rows)), random.choice([1, 4, 10]))), len(rows)]
    for begin, end in pairwise(cuts):
        records += watcher.push(rows[begin:end]).records
        if random.random() < 0.25:
            watcher.save()
            watcher = chronoc.watch(spec, checkpoint=checkpoint, **options)
    return records + watcher.close().records, watcher


def in_order_of_arrival(random, rows, lateness):
    return sorted(rows, key=lambda row: row["time"] + random.uniform(0, lateness))


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("select", SELECTIONS)
def test_in_a_stream(kind, select, tmp_path, cases=1):
    for seed in range(cases):
        random = Random(f"{kind} {select} {seed} in a stream")
        spec, rows, links, options = random_case(random, kind, size=40)
        lateness, closed, [whole] = random.choice([0, 0, 2]), random.random() < 0.3, spec.reported
        rows = in_order_of_arrival(random, rows, lateness)
        options |= {
            "select": select,
            "closed": closed,
            "lateness": lateness,
            "forecast": random.random() < 0.2,
        }
        records, watcher = streamed(random, spec, rows, tmp_path / f"{seed}.json", **options)
        expected, undecided = recognized(whole, rows, links, select, closed)
        found = shapes_in_json(record for record in records if record["kind"] == "match")
        assert sorted(found) == sorted(expected), chronoc.dump(spec)
        assert watcher.undecided == {whole.name: len(undecided)}


@pytest.mark.parametrize("kind", KINDS)
def test_a_stream_finds_the_violations_that_conform_does(kind, tmp_path, cases=1):
    for seed in range(cases):
        random = Random(f"{kind} {seed} violated")
        spec, rows, links, options = random_case(random, kind, size=40)
        [whole], rows = spec.reported, in_order_of_arrival(random, rows, 0)
        trigger = next(event.name for event in whole.events if not event.selector.at_neighbour)
        whole, options["closed"] = replace(whole, trigger=trigger), random.random() < 0.3
        outcomes = chronoc.conform(whole, rows, **options).to_frame()
        matches, _ = recognized(
            replace(whole, cooldown=None, throttle=None), rows, links, "all", options["closed"]
        )
        met = {shapes[whole.positions[trigger]][1] for _, shapes in matches}
        assert set(outcomes.filter(outcome="met")["row"]) == met, chronoc.dump(whole)
        records, _ = streamed(random, whole, rows, tmp_path / f"{seed}.json", **options)
        found = [record["events"][trigger]["row"] for record in records if record["kind"] == "violation"]
        assert sorted(found) == sorted(outcomes.filter(outcome="violated")["row"]), chronoc.dump(whole)
