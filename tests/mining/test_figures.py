"""Confidence, typical delays, the share explained, triggers, and how the table words them."""

from pathlib import Path
from random import Random
from statistics import median_low

import pytest

import chronoc
from chronoc.mining.drafts import events_of, name_for

NETWORK = Path(__file__).parents[2] / "examples" / "network.csv"


def rows_of(sequences):
    return [
        {"sequence": number, "time": date, "event": event}
        for number, rows in enumerate(sequences)
        for date, event in rows
    ]


def mine_pair(sequences, bounds):
    return chronoc.mine(rows_of(sequences), interval=f"A -> B in {bounds}", min_count=2, max_size=2)


@pytest.mark.parametrize("seed", range(4))
def test_figures_against_plain_loops(seed):
    random = Random(seed)
    sequences = [[(random.randrange(40), random.choice("ABC")) for _ in range(12)] for _ in range(9)]
    mined = mine_pair(sequences, "[1, 6]")
    [(name, found)] = mined.to_dict()["chronicles"].items()
    rows = list(enumerate(rows_of(sequences)))
    pairs = [
        (i, j)
        for i, a in rows
        for j, b in rows
        if (a["event"], b["event"], a["sequence"]) == ("A", "B", b["sequence"])
        and 1 <= b["time"] - a["time"] <= 6
    ]
    for place, event in enumerate("AB"):
        share = len({pair[place] for pair in pairs}) / sum(row["event"] == event for _, row in rows)
        assert found["confidence"][event] == round(share, 4)
    assert mined.explained == len({row for pair in pairs for row in pair}) / len(rows)
    [matches] = chronoc.recognize(mined.spec, rows_of(sequences))[name].batches()
    assert found["typical"] == {"A -> B": median_low(matches.dates[1] - matches.dates[0])}


@pytest.mark.parametrize(("answered", "trigger"), [(9, "A"), (8, None)])
def test_the_trigger_needs_a_confidence_of_nine_tenths(answered, trigger):
    sequences = [[(0, "A"), (3 if number < answered else 50, "B"), (90, "B")] for number in range(10)]
    [chronicle] = chronoc.loads(chronoc.dump(mine_pair(sequences, "[1, 6]").spec)).chronicles.values()
    assert chronicle.trigger == trigger


def test_a_target_gives_no_trigger():
    mined = chronoc.mine(NETWORK, sequence="router", target="ROUTE_WITHDRAWN", top=1)
    [finding] = mined.findings.values()
    assert finding.most_confident[1] == 1 and finding.chronicle.trigger is None


def test_the_table_the_frame_and_the_report():
    sequences = [[(0, "A"), (0, "B"), (9, "B")]] * 3
    mined = mine_pair(sequences, "[0, 0]")
    table = repr(mined)
    assert "100% of the A rows come with B, and 50% the other way round" in table
    assert "A and B together" in table and "->" not in table and "explains 67% of the log's rows" in table
    assert mined.to_frame().select("confidence", "confidence_of", "explained").rows() == [(1, "A", 0.6667)]
    [figures] = chronoc.report(mined, rows_of(sequences)).to_dict()["chronicles"].values()
    assert (figures["confidence"], figures["typical"], figures["explained"]) == (1, "A -> B: 0", 0.6667)
    assert "together" in repr(chronoc.show(mined.spec)) and "▶" not in repr(chronoc.show(mined.spec))


@pytest.mark.parametrize(
    ("text", "word"),
    [
        ("ROUTING-BGP-5-NSR_STATE_CHANGE+Not NSR-Ready", "not"),
        ("Unable to reach the remote host", "unable"),
        ("Failed password for some known user", "failed"),
        ("There is no reply from the remote peer", "no"),
        ("The non-redundant power supply mode", "non"),
        ("LinkDown on the first uplink port", "linkdown"),
        ("The peer doesn't accept the session", "not"),
        ("The nightly backup of the customer database to the remote archive has failed", "failed"),
    ],
)
def test_a_short_name_keeps_a_negation(text, word):
    assert word in name_for([text, "Some other long message about a card"]).split("-")[0].split("_")
    assert word in events_of([text])[0].name.lower().split("_") or "'" in text
