from dataclasses import replace
from random import Random

import pytest

import chronoc
from chronoc.solving.explaining import search
from tests.naive.explaining import broken_bounds, broken_rules, nearest
from tests.naive.recognition import agree, occurrences, selects
from tests.random_cases import (
    EXTRA_KEYS,
    log_of,
    random_chronicle,
    random_rows,
    with_extra_cells,
    with_extra_keys,
)


@pytest.mark.parametrize(("solver", "cases"), [("kernel", 150), ("cp-sat", 60)])
def test_the_miss_is_the_nearest_and_its_faults_are_true(monkeypatch, solver, cases):
    if solver == "cp-sat":
        monkeypatch.setattr(search, "STEPS", 0)
        monkeypatch.setattr(search, "STEPS_FOR_A_ROW", 0)
    random, sequences = Random(solver), 0
    for number in range(cases):
        chronicle, rows = random_chronicle(random), random_rows(random, span=random.choice([8, 30]))
        if number % 3 == 2:
            chronicle = with_extra_keys(random, chronicle, random.sample(EXTRA_KEYS, 2))
            rows = with_extra_cells(random, rows)
        chronicle = replace(
            chronicle, constraints=tuple(c for c in chronicle.constraints if not c.interval.empty)
        )
        log = log_of(rows)
        matching = {rows[match[0]]["sequence"] for match in occurrences(chronicle, rows)[0]}
        for name, found in chronoc.explain(chronicle, log).to_dict()["sequences"].items():
            sequences += 1
            own = [row for row in rows if row["sequence"] == name]
            named = {event: rows[at["row"]] for event, at in found["events"].items()}
            assert found["proven"]
            assert found["matched"] == (name in matching) == (not found["reasons"])
            assert len({at["row"] for at in found["events"].values()}) == len(named)
            assert all(selects(e.selector, named[e.name]) for e in chronicle.events if e.name in named)
            assert not named or agree(named.values(), chronicle.same)
            assert found["missing"] == [event for event in chronicle.positions if event not in named]

            late = [violation["by"] for violation in found["violations"] if violation["by"] is not None]
            assert (len(found["missing"]), sum(late)) == nearest(chronicle, own), (chronicle, own)
            assert late == broken_bounds(chronicle, named)
            others = [v for v in found["violations"] if v["by"] is None]
            statuses = sorted("undecided" if violation.get("undecided") else "fails" for violation in others)
            assert statuses == sorted(broken_rules(chronicle, named, own, log.observed)), (chronicle, own)
    assert sequences >= cases
