import json
import random

import pytest

import chronoc

LOSS = {
    "default_state": "healthy",
    "chronicles": {
        "drops": {"signals": "loss", "events": {"d": "D"}},
        "queue": {
            "signals": ["loss", "congestion"],
            "events": {"q": "Q", "d": "D"},
            "constraints": "q -> d in [0, 5]",
        },
        "link": {
            "signals": ["loss", "outage"],
            "events": {"l": "L", "d": "D"},
            "constraints": "l -> d in [0, 5]",
        },
        "helper": {"events": {"x": "X"}},
    },
}


def rows(**histories):
    return [
        {"sequence": id, "time": int(word[1:]), "event": word[0]}
        for id, history in histories.items()
        for word in history.split()
    ]


def test_every_sequence_gets_its_state_candidates_and_evidence():
    log = rows(quiet="X0", plain="D3", queued="Q0 D2", both="Q0 D1 L20 D21 L40 D41")
    result = chronoc.diagnose(LOSS, log).to_dict()["sequences"]
    assert {id: one["states"] for id, one in result.items()} == {
        "quiet": [],
        "plain": ["loss"],
        "queued": ["congestion", "loss"],
        "both": ["outage", "congestion", "loss"],
    }
    assert [result[id]["state"] for id in ("quiet", "plain", "both")] == ["healthy", "loss", "outage"]
    [_, queue] = result["queued"]["evidence"]
    assert (queue["chronicle"], queue["events"]) == (
        "queue",
        {"q": {"time": 0, "row": 2}, "d": {"time": 2, "row": 3}},
    )


def test_with_no_signals_chronicles_are_states_and_no_match_is_none():
    spec = {"chronicles": {"boot": {"events": {"b": "B"}}}}
    assert chronoc.diagnose(spec, rows(a="B0", b="X0")).states == {"a": "boot", "b": None}
    assert chronoc.diagnose({"chronicles": {}}, rows(a="B0")).states == {"a": None}


def test_weights_and_priors_survive_yaml():
    text = """version: 1
default_state: ok
priors: {ok: 1.5, bad: 0}
chronicles:
  a:
    signals: bad
    weights: {bad: 1}
    events: {e: A}
  b:
    signals: bad
    weights: {bad: 0.2, ok: -0.4}
    events: {e: B}
"""
    assert chronoc.dump(chronoc.loads(text)) == text
    result = chronoc.diagnose(chronoc.loads(text), rows(one="A0 A1", two="A0 B0"))
    assert result.states == {"one": "ok", "two": "bad"}
    assert result.to_dict()["sequences"]["two"]["support"] == {"bad": 1.2, "ok": 1.1}


def test_an_absence_past_the_edge_is_no_evidence_unless_closed():
    absent = {"type": "R", "from": "a", "to": "a + 10"}
    spec = {"chronicles": {"lost": {"signals": "down", "events": {"a": "A"}, "absent": absent}}}
    [open_ended] = chronoc.diagnose(spec, rows(s="A0 X3")).to_dict()["sequences"].values()
    assert (open_ended["state"], open_ended["undecided"]) == (None, ["lost"])
    assert chronoc.diagnose(spec, rows(s="A0 X3"), closed=True).states == {"s": "down"}


def test_timeline():
    frame = chronoc.diagnose(LOSS, rows(r="X0 Q10 D12 D30 X50", s="X9"), timeline=True).to_frame()
    assert frame.rows() == [
        ("r", "healthy", 0, 10, []),
        ("r", "congestion", 10, 12, ["drops", "queue"]),
        ("r", "healthy", 12, 30, []),
        ("r", "loss", 30, 30, ["drops"]),
        ("r", "healthy", 30, 50, []),
        ("s", "healthy", 0, 50, []),
    ]
    assert (
        chronoc.diagnose(LOSS, frame.select(time="start", event="state").clear(), timeline=True)
        .to_frame()
        .is_empty()
    )


@pytest.mark.parametrize("seed", range(5))
def test_timeline_agrees_with_the_matches_in_force_at_each_date(seed):
    rng = random.Random(seed)
    log = rows(**{id: " ".join(f"{rng.choice('AB')}{rng.randrange(60)}" for _ in range(12)) for id in "rs"})
    pair = {"events": {"a": "A", "b": "B"}, "constraints": "a -> b in [0, 6]", "weights": {"pair": 2}}
    spec = {"chronicles": {"single": {"events": {"a": "A"}, "signals": "single"}, "pair": pair}}
    spans = [
        (name, match["sequence"], min(dates), max(dates) + 2)
        for name, found in chronoc.recognize(spec, log).to_dict()["chronicles"].items()
        for match in found["occurrences"]
        for dates in [[event["time"] for event in match["events"].values()]]
    ]
    periods = chronoc.diagnose(spec, log, timeline=True, hold=2).to_frame()
    assert {"pair", None} <= set(periods["state"])
    assert (periods["end"] - periods["start"]).sum() == 2 * (periods["end"].max() - periods["start"].min())
    for sequence, state, start, end, _ in periods.rows():
        for date in range(start, end):
            active = [name for name, id, first, last in spans if id == sequence and first <= date < last]
            assert state == min(active, default=None)


@pytest.fixture
def files(tmp_path):
    spec, log = tmp_path / "spec.yaml", tmp_path / "log.csv"
    spec.write_text(chronoc.dump(chronoc.load(LOSS)))
    log.write_text(
        "sequence,time,event,truth\n007,0,Q,congestion\n007,1,D,\n7,0,D,outage\nNA,0,X,healthy\nfree,0,X,\n"
    )
    return spec, log


def test_accuracy_and_confusion(cli, files):
    run = cli("diagnose", *files, "--label", "truth")
    assert "accuracy 66.7% over 3 labelled sequences" in run.out
    assert "1 of the 4 sequences have no label" in run.err
    scores = json.loads(cli("diagnose", *files, "--label", "truth", "-f", "json").out)
    assert scores["confusion"] == {
        "congestion": {"congestion": 1},
        "healthy": {"healthy": 1},
        "outage": {"loss": 1},
    }


@pytest.mark.parametrize(
    "text",
    [
        "sequence,label\n007,congestion\n7,outage\nNA,healthy\n",
        "\ufeffFault;Router\r\ncongestion;007\r\noutage;7\r\nhealthy;NA\r\n".replace("Router", "Sequence"),
        "id,note,class\n007,x,congestion\n7,y,outage\nNA,z,healthy\nother,z,healthy\n",
        "who,what\n007,congestion\n 7 , outage\nNA,healthy\n",
    ],
)
def test_a_file_of_labels(files, tmp_path, text):
    (tmp_path / "labels.csv").write_text(text, newline="")
    assert chronoc.diagnose(*files, label=tmp_path / "labels.csv").accuracy == 2 / 3


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("007,congestion\n7,outage\n", "no header"),
        ("sequence,label\nx,a\n", "no sequence of the log"),
        ("sequence,label\n7,a\n7,b\n", '"7" is both "a" and "b"'),
        ("sequence,x,y\n7,a,b\n", "which of"),
    ],
)
def test_bad_files_of_labels(cli, files, tmp_path, text, message):
    (tmp_path / "labels.csv").write_text(text)
    run = cli("diagnose", *files, "--label", tmp_path / "labels.csv")
    assert run.status == 2
    assert message in run.err


def test_bad_options(files):
    with pytest.raises(chronoc.OptionError, match='Did you mean "truth"'):
        chronoc.diagnose(*files, label="truht")
    with pytest.raises(chronoc.OptionError, match="timeline=True"):
        chronoc.diagnose(*files, hold=3)


def test_json_is_the_same_in_slices(monkeypatch):
    result = chronoc.diagnose("specs/network.yaml", "examples/network.csv", timeline=True)
    whole = result.to_dict()
    assert len(whole["sequences"]) > 1
    monkeypatch.setattr("chronoc.api.diagnose._OBJECTS_AT_ONCE", 9)
    assert result.to_dict() == whole
