from collections import Counter
from random import Random

import numpy as np

from chronoc.recognition.recognizer import Recognizer
from tests.naive.recognition import agree, compares, count_status, selects
from tests.random_cases import log_of, random_chronicle, random_rows


def test_counts_and_comparisons_on_rows_that_need_not_match():
    random, seen = Random(0), Counter()
    for _ in range(400):
        chronicle, rows = random_chronicle(random), random_rows(random, span=12)
        log, chosen = log_of(rows), {}
        for event in chronicle.events:
            fitting = [
                number
                for number, row in enumerate(rows)
                if number not in chosen.values()
                and selects(event.selector, row)
                and agree([row, *(rows[other] for other in chosen.values())], ("sequence", *chronicle.same))
            ]
            if fitting and random.random() < 0.9:
                chosen[event.name] = random.choice(fitting)
        if not chosen:
            continue
        position_of = {row: place for place, row in enumerate(log.row_numbers(np.arange(len(log))).tolist())}
        positions = np.array(
            [[position_of.get(chosen.get(name), -1)] for name in chronicle.positions], np.int32
        )
        named, recognizer = {name: rows[number] for name, number in chosen.items()}, Recognizer(log)
        sequence = next(iter(named.values()))["sequence"]
        others = [
            row for n, row in enumerate(rows) if n not in chosen.values() and row["sequence"] == sequence
        ]

        for comparison in chronicle.compare:
            if {comparison.left, comparison.right} <= set(named):
                [holds] = recognizer.evaluate_comparison(chronicle, comparison, positions).tolist()
                assert holds == bool(compares(comparison, named)), (comparison, named)
                seen[holds] += 1
        for count in chronicle.counts:
            needed = {anchor.event for anchor in (count.start, count.end) if anchor}
            if needed.union(*((c.left, c.right) for c in count.compare)) <= {*named, "it"}:
                result = recognizer.evaluate_count(chronicle, count, positions)
                status = "holds" if result.holds[0] else "fails" if result.fails[0] else "undecided"
                assert status == count_status(chronicle, count, named, others, log.observed), (count, named)
                assert (result.first_position[0] >= 0) == (result.found[0] > 0)
                seen[status] += 1
    assert set(seen) == {True, False, "holds", "fails", "undecided"}
