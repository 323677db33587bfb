from random import Random

import chronoc
from chronoc.recognition import domains
from chronoc.recognition.domains import TypeIndex
from tests.random_cases import log_of, random_rows


def test_types_added_in_any_order_have_their_rows_sorted(monkeypatch):
    monkeypatch.setattr(domains, "_THREADED_ROWS", 50)
    monkeypatch.setattr(domains, "_BLOCK", 7)
    for seed in range(40):
        random = Random(seed)
        rows = random_rows(random, 200, "ABCDE")
        index = TypeIndex(log_of(rows))
        for _ in range(3):
            index.add(names := random.sample("ABCDEF", 2))
            for name in names:
                own = index.rows.at(index.type_range(name))
                expected = [
                    (row["sequence"], row["time"], at) for at, row in enumerate(rows) if row["event"] == name
                ]
                found = zip((own.dates + index.origin).tolist(), own.positions.tolist(), strict=True)
                assert list(found) == [(time, at) for _, time, at in sorted(expected)]


def test_the_cache_holds_no_more_rows_than_the_log():
    index = TypeIndex(log_of([{"sequence": "s", "time": 0, "event": "A"}] * 10))
    built = [index.cached(key, 4, lambda turn=turn: turn) for turn, key in enumerate("abacba")]
    assert built == [0, 1, 0, 3, 1, 5]


def test_a_loaded_log_keeps_the_groupings_by_different_keys_apart():
    rows = [(0, "A", 1, 1), (1, "B", 1, 2), (2, "B", 1, 1), (3, "B", 2, 3)] + [(9, "C", 0, 0)] * 40
    log = chronoc.read_log([dict(zip(("time", "event", "x", "y"), row, strict=True)) for row in rows])

    def count(**more):
        spec = {"version": 1, "chronicles": {"c": {"events": {"a": "A", "b": "B"}, **more}}}
        return chronoc.recognize(spec, log, select="all", count=True)["c"].count

    assert [count(same=["x"]), count(same=["y"]), count(), count(same=["x"])] == [2, 1, 3, 2]
