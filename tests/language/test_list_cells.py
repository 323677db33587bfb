"""A cell that is a list passes a test if any item does, and passes `not` if no item does."""

import json
from random import Random

import pytest

import chronoc

TESTS = [
    ("red", lambda item: item == "red"),
    (["red", "7"], lambda item: str(item) in ("red", "7")),
    ({"matches": "^b"}, lambda item: str(item).startswith("b")),
    ({"min": 5}, lambda item: isinstance(item, int) and item >= 5),
    ({"subnet": "192.0.2.0/25"}, lambda item: item == "192.0.2.1"),
]
ITEMS = ["red", "blue", "red, blue", 'a "b"', 3, 7, "192.0.2.1", "192.0.2.200"]


@pytest.mark.parametrize(("condition", "passes"), TESTS)
@pytest.mark.parametrize("negated", [False, True])
def test_random_lists_against_a_loop_over_their_items(condition, passes, negated, tmp_path):
    random = Random(0)
    cells = [random.sample(ITEMS, random.randint(1, 3)) if random.random() < 0.9 else None for _ in range(80)]
    rows = ({"time": time, "event": "A", "tags": cell} for time, cell in enumerate(cells))
    (log := tmp_path / "log.jsonl").write_text("\n".join(map(json.dumps, rows)))
    where = {"tags": {"not": condition} if negated else condition}
    found = chronoc.recognize(chronoc.chronicle("c", {"a": {"type": "A", "where": where}}), log)
    times = found.to_frame()["a.time"].to_list()
    assert times == [time for time, cell in enumerate(cells) if cell and any(map(passes, cell)) != negated]
