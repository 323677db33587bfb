"""What the pictures say."""

from itertools import pairwise
from pathlib import Path
from random import Random

import numpy as np
import pytest

import chronoc
from chronoc.model.episode import Episode
from chronoc.recognition import delay_counts
from tests.naive import pictures as naive
from tests.random_cases import log_of, random_chronicle, random_rows

FAULTY = Path(__file__).parents[2] / "specs/faulty"
REPLY = chronoc.chronicle("reply", {"ask": "ASK", "answer": "ANSWER"}, "ask -> answer in [1, 5]")


def arrows(picture):
    return picture.to_frame().select("from", "to", "label").rows()


def history(text):
    return [(int(word[1:]), word[0]) for word in text.split()]


def test_bounds_absences_and_counts_as_text():
    assert chronoc.show(Path(__file__).with_name("long_names.yaml"), top=1).to_text().splitlines()[2:10] == [
        "  stall: FAN_STALL",
        "  ├─ [0s, 8s] ─▶ hot: TEMP_HIGH, level ≥ 3, sensor = inlet or asic",
        "  │  ├─ (0s, 1min] ─▶ halt: CARD_HALT or CARD_RELOAD",
        "  │  └╌ ≥ 3 \xd7 THROTTLE, after hot before halt, distinct core ╌▶ halt (above)",
        "  ├─▶ halt (above)",
        "  ├╌ no FAN_OK, from stall to halt + 45s ╌▶ halt (above)",
        "  └╌▶ no TRAY_PULLED: from stall - 1s to stall + 1s, same sequence only",
        "  within 2min",
    ]


def test_only_the_cycle_of_a_conflict_is_marked():
    bounds = ["a -> b in [2, 5]", "b -> c in [1, 4]", "c -> d in [0, 1]", "a -> c in [10, 20]"]
    [graph] = chronoc.show(chronoc.chronicle("never", {name: name for name in "abcd"}, bounds)).parts
    assert [edge.marked for edge in graph.edges] == [True, True, False, True]
    assert "at most 9" in graph.notes[-1].text


def test_a_check_shows_its_conflicts_and_its_hierarchy():
    conflict, hierarchy = chronoc.show(chronoc.check(FAULTY)).parts
    assert conflict.title == "handover"
    assert ["flap", "= bounce"] in [node.lines for node in hierarchy.nodes]


def test_hierarchy(network):
    causes = ["congestion", "lost_connectivity", "interface_change"]
    assert arrows(chronoc.show(network[0], view="hierarchy")) == [
        (cause, "data_loss", "") for cause in causes
    ]


def test_a_hierarchy_of_unrelated_chronicles_gives_their_number():
    unrelated = [chronoc.chronicle(f"c{n}", {"a": f"T{n}"}) for n in range(20)]
    assert "20 chronicles in no implication" in chronoc.show(unrelated, view="hierarchy").to_text("svg")


def test_episodes_and_rules():
    assert arrows(chronoc.show(Episode("ABC", [(0, 2), (1, 2)]))) == [("A", "C", ""), ("B", "C", "")]
    log = history("A0 B1 A10 B11 A20 B21")
    assert arrows(chronoc.show(chronoc.episodes(log, window=5, min_count=3))) == [("A", "B", "")]
    rules = chronoc.rules(log, window=5, min_count=3, min_confidence=0.5)
    assert "⇒" in chronoc.show(rules).parts[0].title


def test_the_layered_graph_of_the_paper():
    texts = ["A0 B1 B2 C3 C4 B5 D6", "A0 C1 B2 C3 B4 B5 D7", "A1 B2 B3 C4 C6 D8"]
    log = [{"sequence": text, "time": t, "event": e} for text in texts for t, e in history(text)]
    picture = chronoc.show(chronoc.common(log))
    assert [node.lines[0] for node in picture.parts[0].nodes] == list("ABCBCBC")
    assert sorted(label for _, _, label in arrows(picture)) == ["[1, 1]"] * 6 + ["[1, 2]"]


def test_histograms_against_every_pair():
    pairs_inside = 0
    for seed in range(60):
        random = Random(seed)
        rows, (start, end) = random_rows(random, size=40, span=60), random.choices("ABC", k=2)
        key, low = random.choice([None, "host"]), random.randint(-20, 10)
        high = low + random.randint(0, 30)
        pair = chronoc.chronicle("c", {"a": start, "b": end}, f"a -> b in [{low}, {high}]", same=key or ())
        [histogram] = chronoc.show(pair, log_of(rows), view="delays").parts
        found = naive.delays(rows, start, end, key)
        assert histogram.pairs == [
            sum(a < delay < b for delay in found) for a, b in pairwise(histogram.edges)
        ]
        assert histogram.inside == sum(low <= delay <= high for delay in found)
        assert sum(histogram.matched) == chronoc.recognize(pair, log_of(rows))["c"].count
        pairs_inside += histogram.inside
    assert pairs_inside > 100


def test_within_closes_an_open_bound():
    episode = Episode.serial("A", "B").to_chronicle(5)
    [histogram] = chronoc.show(episode, history("A0 B4 B5"), view="delays").parts
    assert (histogram.interval, histogram.bounds, histogram.inside) == ("(0, 5)", (0.5, 4.5), 1)


def test_independent_types_are_at_chance_and_a_sample_says_so(monkeypatch):
    random = np.random.default_rng(0)
    log = chronoc.read_log(
        list(zip(random.integers(0, 20_000, 8000).tolist(), ["ASK", "ANSWER"] * 4000, strict=True))
    )
    [exact] = chronoc.show(REPLY, log, view="delays").parts
    assert exact.inside == pytest.approx(exact.inside_by_chance, rel=0.05)
    monkeypatch.setattr(delay_counts, "MOST_START_ROWS", 2000)
    [estimate] = chronoc.show(REPLY, log, view="delays").parts
    assert estimate.inside == pytest.approx(exact.inside, rel=0.05)
    assert "about" in estimate.summary and "about" not in exact.summary


def test_a_timeline_links_each_match_and_keeps_the_other_rows():
    log = [(10, "ASK"), (12, "ANSWER"), (15, "NOISE"), (20, "ASK"), (30, "ASK"), (35, "ANSWER")]
    [timeline] = chronoc.show(REPLY, log, view="timeline").parts
    assert timeline.origin == "10"
    assert [link[:4] for link in timeline.links] == [(0, 0, 1, 2), (0, 20, 1, 25)]
    assert [lane[:2] for lane in timeline.lanes] == [
        ("ask", [0, 10, 20]),
        ("answer", [2, 25]),
        ("NOISE", [5]),
    ]


def test_a_numeric_log_with_a_unit_is_drawn_in_durations():
    timed = chronoc.chronicle("reply", {"ask": "ASK", "answer": "ANSWER"}, "ask -> answer in [1s, 5s]")
    [match] = chronoc.show(timed, [(0, "ASK"), (2500, "ANSWER")], unit="ms", view="match").parts
    assert (match.lanes[1].remark, match.bands[0][:3]) == ("+2.5s", (1, 1, 5))


def test_the_nearest_misses_come_first_with_their_broken_bound():
    answers = {"fine": 3, "far": 60, "near": 7}
    log = [{"sequence": name, "time": time, "event": "ANSWER"} for name, time in answers.items()]
    log += [{"sequence": name, "time": 0, "event": "ASK"} for name in (*answers, "silent")]
    picture = chronoc.show(REPLY, log, view="miss")
    near, _, silent = picture.parts
    assert [part.title.split()[-1] for part in picture.parts] == ["near", "far", "silent"]
    assert (near.links, near.bands) == ([(0, 0, 1, 7, True)], [(1, 1, 5, "plain", True)])
    assert "2 past the bound [1, 5]" in near.notes[0].text
    assert (silent.lanes[1].remark, silent.links) == ("missing", [])
    assert chronoc.show(REPLY, log, view="timeline", only="near").parts == [near]
    assert chronoc.show(chronoc.explain(REPLY, log)).parts == picture.parts


def test_whatever_is_drawn_lies_inside_its_period():
    drawn = 0
    for seed in range(40):
        random = Random(seed)
        spec, log = chronoc.Spec({"random": random_chronicle(random)}), log_of(random_rows(random, size=30))
        for timeline in chronoc.show(spec, log, view=["timeline", "match", "miss"]).parts:
            dates = [date for lane in timeline.lanes for date in (*lane.dates, *lane.taken)]
            dates += [end for band in timeline.bands for end in band[1:3]]
            assert all(timeline.period[0] <= date <= timeline.period[1] for date in dates)
            drawn += len(dates)
    assert drawn > 500


@pytest.mark.parametrize(
    ("more", "log", "caption"),
    [
        ({"within": 1}, "A0 B3", "2 past the limit of 1"),
        ({"absent": [{"type": "X", "from": "a", "to": "b"}]}, "A0 X1 B3", "(row 1) broke the absence"),
        ({"absent": [{"type": "X", "from": "a", "to": "b + 9"}]}, "A0 B3", "the absence is undecided"),
        ({"count": [{"type": "X", "from": "a", "to": "b", "min": 2}]}, "A0 B3", "the count needs 2"),
        ({"compare": ["a.time > b.time"]}, "A0 B3", "against a.time > b.time"),
    ],
)
def test_the_caption_of_a_miss_quotes_no_yaml(more, log, caption):
    [miss] = chronoc.show(
        chronoc.chronicle("c", {"a": "A", "b": "B"}, **more), history(log), view="miss"
    ).parts
    assert caption in miss.notes[0].text
    assert "`" not in miss.notes[0].text


@pytest.mark.parametrize(
    ("more", "far", "near"),
    [
        ({"count": [{"type": "X", "from": "a", "to": "b", "min": 3}]}, "A0 B9", "A0 X1 X2 B9"),
        ({"within": 1}, "A0 B9", "A0 B2"),
    ],
)
def test_misses_are_ranked_by_counts_and_by_within_too(more, far, near):
    texts = {"far": far, "near": near}
    log = [{"sequence": name, "time": t, "event": e} for name in texts for t, e in history(texts[name])]
    picture = chronoc.show(chronoc.chronicle("c", {"a": "A", "b": "B"}, **more), log, view="miss")
    assert [part.title.split()[-1] for part in picture.parts] == ["near", "far"]


def test_the_timeline_of_a_lone_event_shows_the_period_of_its_absence():
    silent = chronoc.chronicle("c", {"a": "A"}, absent=[{"type": "B", "from": "a", "to": "a + 5"}])
    _, close_up = chronoc.show(silent, history("A0 B6 C9000"), view="timeline").parts
    assert close_up.bands == [(1, 0, 5, "absent", False)]


def test_the_gap_between_two_rows_does_not_move_the_bounds():
    pair = chronoc.chronicle("c", {"a": "A", "b": "B"}, "a -> b in [90, 110]")
    assert chronoc.show(pair, history("A0 B100"), view="delays").parts[0].bounds == (89.5, 110.5)


def test_an_empty_result_is_a_picture_that_says_so():
    picture = chronoc.show(chronoc.recognize(REPLY, [(0, "ASK")]))
    assert all("nothing to draw" in picture.to_text(form) for form in ("text", "svg", "dot", "mermaid"))


def test_a_result_without_a_spec_has_no_other_view():
    with pytest.raises(chronoc.OptionError, match="give the spec instead"):
        chronoc.show(chronoc.recognize(REPLY, [(0, "ASK")]), view="graph")
