"""`incidents`, and `mine --topology`, on simulated networks."""

import json

import numpy as np
import polars as pl
import pytest

import chronoc
from benchmarks.incidents import SHAPES, network, recovery, rotated
from chronoc.triggering import alarms, links
from tests.naive import triggering as naive


def pairs(delays, types=("X", "Y"), across=False):
    """300 faults on a ring of 10 devices, each with two alarms, and that ring."""
    rng = np.random.default_rng(0)
    first = pl.DataFrame({"sequence": rng.integers(10, size=300), "time": rng.integers(10**7, size=300)})
    second = first.select((pl.col("sequence") + int(across)) % 10, pl.col("time") + rng.choice(delays, 300))
    log = pl.concat([first.with_columns(event=pl.lit(types[0])), second.with_columns(event=pl.lit(types[1]))])
    return log, pl.DataFrame({"a": range(10), "b": [*range(1, 10), 0]})


def arrows(result):
    return [(link["cause"], link["effect"], link["directed"]) for link in result.to_dict()["links"]]


@pytest.mark.parametrize("seed", range(10))
def test_the_triggers_are_those_of_brute_force(seed):
    rng = np.random.default_rng(seed)
    rows = pl.DataFrame(
        {name: rng.integers(n, size=50) for name, n in {"sequence": 4, "time": 90, "event": 3}.items()}
    )
    log = chronoc.read_log(rows, topology=pl.DataFrame({"a": [0, 0, 2], "b": [1, 2, 3]}))
    code = log.sequences.code_of
    folded, _ = alarms.folded_alarms(log, log.topology.adjacency(log.sequences.names), reach=seed * 3)
    found = folded.candidates()
    listed = zip(np.repeat(found.effects, np.diff(found.starts)), found.parents, found.features, strict=True)
    expected = naive.triggers(folded, {(code[a], code[b]) for a, b in log.topology.links.rows()})
    assert sorted(listed) == sorted(expected)


@pytest.mark.parametrize("seed", range(10))
def test_the_fit_is_that_of_dense_algebra(seed):
    rng = np.random.default_rng(seed)
    counts, devices = rng.integers(3, size=(20, 5)), rng.integers(3, size=20).astype(np.int32)
    features = np.repeat(np.tile(np.arange(5, dtype=np.int32), 20), counts.ravel())
    exposure, weights, background = rng.uniform(1, 9, 5), rng.random(5), rng.random(3)
    expected = naive.fitted(counts, devices, exposure, 50.0, weights, background, seed)
    starts = np.append(0, np.cumsum(counts.sum(axis=1)))
    rates = links.fit_rates(starts, features, devices, exposure, 50.0, weights, background, seed)
    assert np.hstack([weights, background, rates]) == pytest.approx(np.hstack(expected))


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("scale", [{}, {"delays": (1200, 3600), "days": 1500}])
def test_chains_and_forks_come_back(shape, scale):
    exact, score = recovery(shape, *network(shape, 77, **scale))
    assert exact and score > 0.95


def test_a_sample_of_a_large_log_gives_the_same_links(monkeypatch):
    monkeypatch.setattr(links, "_MOST_WORK", 3000)
    exact, score = recovery("chain", *network("chain", 77))
    assert exact and score > 0.95


def test_types_that_are_moved_apart_have_no_link():
    log, topology = network("chain", 77)
    assert arrows(chronoc.incidents(rotated(log, 1), topology=topology)) == []


def test_a_link_with_no_delay_is_undirected_until_an_order_settles_it():
    log, _ = pairs([0])
    assert arrows(chronoc.incidents(log)) in ([("X", "Y", False)], [("Y", "X", False)])
    for order in ("XY", "YX"):
        result = chronoc.incidents(log, order=list(order))
        assert arrows(result) == [(*order, True)]
        assert set(result.to_frame().filter("is_root")["event"]) == {order[0]}


def test_a_type_that_spreads_groups_rows_and_is_listed_apart():
    log, ring = pairs(range(11), "XX", across=True)
    found = chronoc.incidents(log, topology=ring).to_dict()
    assert not found["links"] and [link["at"] for link in found["self_links"]] == ["neighbour"]
    assert sum((one["rows"], one["sequences"]) == (2, 2) for one in found["incidents"]) >= 297


def test_repeats_join_their_first_alarm():
    rows = chronoc.incidents(pairs(range(1, 60), "XX")[0]).to_frame()
    assert rows["parent"].to_list() == [None] * 300 + list(range(300))


def test_the_links_are_chronicles_that_match():
    log, ring = pairs(range(2, 9), across=True)
    spec = chronoc.incidents(log, topology=ring).spec
    assert chronoc.recognize(spec, log, topology=ring)["x-y-at-neighbour"].count == 300


@pytest.mark.parametrize("times", [[5], [5, 5, 5], [0, 1], [0, 10**15]])
def test_a_tiny_log_has_one_root_for_each_incident(times, tmp_path):
    result = chronoc.incidents([{"time": time, "event": "AB"[n % 2]} for n, time in enumerate(times)])
    rows = result.to_frame()
    assert rows.height == len(times) and rows["is_root"].sum() == rows["incident"].n_unique()
    result.save(tmp_path / "picture.svg")


def test_the_command(cli, tmp_path):
    log, ring, order = (tmp_path / name for name in ("log.csv", "ring.csv", "order.txt"))
    for frame, path in zip(pairs([3], across=True), (log, ring), strict=True):
        frame.write_csv(path)
    order.write_bytes(b"\xef\xbb\xbfX \r\n\r\nY\r\n")
    command = "incidents", log, "--topology", ring, "--order", order
    shown = cli(*command).out
    assert "600 alarms in 300 incidents" in shown and "probable root" in shown and "cause" not in shown
    [one] = json.loads(cli(*command, "--incident", "7", "-f", "json").out)["incidents"]
    assert (one["incident"], one["root"]["event"], one["last"] - one["first"]) == (7, "X", 3)
    assert cli(*command, "-o", tmp_path / "links.svg").status == 0
    assert "at a neighbour" in (tmp_path / "links.svg").read_text()
    assert "would overwrite the order" in cli(*command, "-o", order).err
    assert "has 300 incidents" in cli(*command, "--incident", "300").err


@pytest.mark.parametrize(
    ("order", "message"),
    [("missing.txt", "cannot read"), (["X", "X"], "twice"), (["X,Y"], "no type of the log"), ([], "no type")],
)
def test_a_bad_order_is_refused(order, message):
    with pytest.raises(chronoc.OptionError, match=message):
        chronoc.incidents(pairs([3])[0], order=order)


@pytest.mark.parametrize("limit", ["MOST_PAIRS", "MOST_VISITS"])
def test_too_dense_a_network_is_refused(limit, monkeypatch):
    monkeypatch.setattr(alarms, limit, 100)
    log, ring = pairs([3])
    with pytest.raises(chronoc.LimitError, match="over 100 "):
        chronoc.incidents(log, topology=ring)


@pytest.mark.parametrize(("types", "delays"), [("XX", range(11)), ("XY", range(1, 11))])
def test_mine_lists_a_pattern_across_a_link_once(types, delays):
    log, ring = pairs(delays, types, across=True)
    result = chronoc.mine(log, topology=ring)
    [(name, found)] = result.findings.items()
    assert [event.selector.at_neighbour for event in found.chronicle.events] == [False, True]
    assert found.chronicle.constraints[0].interval == chronoc.Interval(delays[0], 10)
    assert chronoc.recognize(result.spec, log, topology=ring)[name].count == found.count >= 300
    assert result.explained == 1 and "at: neighbour" in repr(result)


def test_mine_honours_its_limits_across_links_or_refuses():
    log, ring = pairs(range(5, 11), across=True)
    for limit in ({"exclude": "Y"}, {"min_count": 301}, {"window": 4}):
        assert not chronoc.mine(log, topology=ring, **limit).findings
    with pytest.raises(chronoc.OptionError, match="does not look across links"):
        chronoc.mine(log, topology=ring, target="Y")
