"""A stream, however it is shuffled and cut, against brute force on the whole log."""

import pytest

import chronoc
from chronoc.model import Spec
from chronoc.streaming import tracker
from tests.streaming.random_streams import CASES, case, expected, frame, incidents, pieces


@pytest.mark.parametrize("select", ["disjoint", "first", "all"])
def test_a_shuffled_stream_in_any_batches_gives_the_batch_result(select, monkeypatch):
    monkeypatch.setattr(tracker, "_FEW_ROWS", 2)
    matching = 0
    for seed in range(CASES):
        random, chronicle, rows, lateness = case(3 * seed + len(select))
        closed = random.random() < 0.25
        watcher = chronoc.watch(chronicle, lateness=lateness, select=select, closed=closed)
        results = [watcher.push(frame(piece)) for piece in pieces(random, rows)] + [watcher.close()]
        matches, undecided = expected(chronicle, rows, select, closed)
        assert incidents(r for result in results for r in result.records) == matches, (seed, chronicle, rows)
        assert watcher.undecided == {"random": len(undecided)}, (seed, chronicle, rows)
        matching += bool(matches)
    assert matching > CASES / 4


def test_a_checkpoint_between_any_two_batches_changes_nothing(tmp_path):
    for seed in range(CASES // 4):
        random, chronicle, rows, lateness = case(seed)
        select = random.choice(["disjoint", "first", "all"])
        options = {"lateness": lateness, "select": select, "forecast": seed % 2 == 0}
        spec, path = Spec({"random": chronicle}), tmp_path / f"{seed}.json"
        steady = chronoc.watch(spec, **options)
        for piece in pieces(random, rows):
            restarted = chronoc.watch(spec, checkpoint=path, **options)
            assert restarted.push(frame(piece)).records == steady.push(frame(piece)).records, seed
            restarted.save()
        restarted = chronoc.watch(spec, checkpoint=path, **options)
        assert (restarted.close().records, restarted.undecided) == (steady.close().records, steady.undecided)
