"""The topology: how it is read, what is said of its ids, and `at: neighbour` in each command."""

import json
from random import Random

import polars as pl
import pytest

import chronoc
from chronoc.errors import LimitError, LogError, OptionError
from chronoc.logs.reading import read_topology
from tests.composing.cases import frame_of, random_rows

LINK = {
    "trigger": "here",
    "events": {"here": "DOWN", "there": {"type": "DOWN", "at": "neighbour"}},
    "constraints": ["here -> there in [-3, 3]"],
}
SPEC = {"chronicles": {"link": LINK}}
LINKS = frame_of([("a", "b"), ("c", "b")])


def rows_of(text):
    return [{"sequence": s, "time": int(t), "event": e} for s, t, e in (w.split(":") for w in text.split())]


ROWS = rows_of("a:0:DOWN b:2:DOWN c:4:DOWN a:20:DOWN c:21:DOWN b:40:UP")


def pairs(result):
    return result.to_frame().select("sequence", "there.neighbour:id", "there.row").rows()


def test_two_sequences_may_use_the_same_row_of_a_neighbour():
    expected = [("a", "b", 1), ("b", "a", 0), ("c", "b", 1)]
    assert pairs(chronoc.recognize(SPEC, ROWS, topology=LINKS)) == expected
    assert pairs(chronoc.recognize(SPEC, chronoc.read_log(ROWS), topology=LINKS)) == expected
    assert pairs(chronoc.recognize(SPEC, chronoc.read_log(ROWS, topology=LINKS))) == expected
    assert pairs(chronoc.recognize(SPEC, ROWS, topology=LINKS, only="c")) == expected[2:]


@pytest.mark.parametrize(
    "text",
    [
        "device,peer\n1,2\n2,1\n3,2\n3,3\n",
        "\ufeffdevice;peer;cost\r\n 1 ;2;0,5\r\n2;3;1\r\n4;;\r\n",
        "2,1\n1,2\n2,3\n",
        "from\tto\n2\t1\n2\t3\n",
    ],
)
def test_a_file_as_it_is_saved(text, tmp_path):
    (tmp_path / "links.csv").write_text(text, newline="")
    assert read_topology(tmp_path / "links.csv").links.rows() == [
        ("1", "2"),
        ("2", "1"),
        ("2", "3"),
        ("3", "2"),
    ]


def test_a_spec_names_its_topology_from_its_own_folder(tmp_path):
    LINKS.write_csv(tmp_path / "links.csv")
    (tmp_path / "spec.yaml").write_text(json.dumps({"log": {"topology": "links.csv"}, **SPEC}))
    for log in (ROWS, chronoc.read_log(ROWS)):
        assert chronoc.recognize(tmp_path / "spec.yaml", log)["link"].count == 3


def test_ids_that_are_not_shared_are_pointed_out(caplog):
    links = frame_of([("a", "b"), ("b", "z")])
    chronoc.recognize(SPEC, ROWS, topology=links)
    assert "gives no neighbour to 1 sequence of the log: c" in caplog.text
    assert "the log has no row for 1 id of the topology: z" in caplog.text
    caplog.clear()
    watcher = chronoc.watch(SPEC, topology=links)
    watcher.push(ROWS), watcher.close()
    assert 'no neighbour to sequence "c"' in caplog.text and "1 id of the topology: z" in caplog.text


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("a,b\nb,c\n", "has no header"),
        ("device\na\n", "needs two columns"),
        ("device,peer\n", "has no link"),
        ("device,peer\nx,y\n", "no sequence of the log is in"),
    ],
)
def test_a_topology_that_cannot_be_used_is_refused(text, message, tmp_path):
    (tmp_path / "links.csv").write_text(text)
    with pytest.raises(LogError, match=message):
        chronoc.recognize(SPEC, ROWS, topology=tmp_path / "links.csv")


@pytest.mark.parametrize(
    "command", ["recognize", "conform", "explain", "diagnose", "tighten", "show", "watch"]
)
def test_each_command_asks_for_a_topology(command):
    with pytest.raises(OptionError, match=r'"link" has `at: neighbour`.*topology'):
        getattr(chronoc, command)(SPEC, *[ROWS] * (command != "watch"))


def test_the_output_may_not_replace_the_topology(cli, tmp_path):
    LINKS.write_csv(links := tmp_path / "links.csv")
    pl.DataFrame(ROWS).write_csv(log := tmp_path / "log.csv")
    (spec := tmp_path / "spec.yaml").write_text(json.dumps(SPEC))
    assert cli("recognize", spec, log, "--topology", links, "-o", links).status == 2
    spec.write_text(json.dumps({"log": {"topology": "links.csv"}, **SPEC}))
    assert "would overwrite the topology" in cli("recognize", spec, log, "-o", links).err
    assert pl.read_csv(links).equals(LINKS)


def test_a_row_keeps_the_attributes_of_its_real_sequence():
    there = {
        "type": "DOWN",
        "at": "neighbour",
        "where": {"case:site": "Lyon", "sequence": "b", "neighbour_id": "x"},
    }
    rows = [{**row, "site": "Lyon" if row["event"] == "UP" else None, "neighbour_id": "x"} for row in ROWS]
    spec = {"chronicles": {"link": {**LINK, "events": {"here": "DOWN", "there": there}}}}
    found = chronoc.recognize(spec, rows, topology=LINKS, sequence="sequence")
    assert pairs(found) == [("a", "b", 1), ("c", "b", 1)]


def test_only_the_types_that_need_it_are_copied_and_too_many_copies_are_refused():
    star = frame_of([("hub", str(number)) for number in range(5_000)])
    rows = rows_of(" ".join(f"{number}:0:DOWN" for number in range(5_000)) + " hub:1:DOWN")
    assert chronoc.recognize(SPEC, rows + rows_of("hub:1:UP") * 3_000, topology=star)["link"].count == 5_001
    with pytest.raises(LimitError, match=r'limit of 10,000,000\. Sequence "hub" makes 15,005,000'):
        chronoc.recognize(SPEC, rows + rows_of("hub:1:DOWN") * 3_000, topology=star)


def test_in_a_stream_a_sequence_waits_for_its_neighbours():
    alone = {
        "events": {"d": "DOWN"},
        "absent": [{"type": "DOWN", "at": "neighbour", "from": "d", "to": "d + 5"}],
    }
    watcher = chronoc.watch({"chronicles": {"alone": alone}}, topology=LINKS)
    assert not watcher.push(rows_of("b:0:UP a:100:DOWN b:1:UP a:110:DOWN b:2:UP a:120:UP")).records
    records = watcher.push(rows_of("b:103:DOWN b:116:UP")).records
    assert [(one["sequence"], one["events"]["d"]["time"]) for one in records] == [("a", 110), ("b", 103)][
        ::-1
    ]


def test_a_quiet_neighbour_does_not_make_a_stream_keep_every_row():
    watcher = chronoc.watch(SPEC, topology=LINKS)
    watcher.push(rows_of("a:0:UP"))
    for begin in range(0, 100_000, 10_000):
        watcher.push(
            [{"sequence": "b", "time": t, "event": "DOWN"} for t in range(begin, begin + 10_000, 100)]
        )
    assert watcher.held < 200


PAIR = {"internal": True, "events": {"a": "A", "b": "B"}, "constraints": ["a -> b in [0, 2]"], "cooldown": 1}
SPREAD = {
    "trigger": "here",
    "events": {"here": {"chronicle": "pair"}, "there": {"chronicle": "pair", "at": "neighbour"}},
    "constraints": ["here -> there in [-6, 6]"],
}


@pytest.mark.parametrize(
    ("command", "options"),
    [
        ("recognize", {"per": "here", "attribute": "level"}),
        ("recognize", {"only": ["t", "u"]}),
        ("conform", {"by": "duration"}),
        ("diagnose", {"label_event": "END", "timeline": True}),
        ("tighten", {"per": "here"}),
    ],
)
def test_partitions_answer_as_memory_does(command, options, tmp_path, caplog):
    caplog.set_level("INFO", "chronoc")
    rows = random_rows(Random(0), 150, "ssstttu", span=120) + rows_of("t:90:END")
    pl.DataFrame(rows).write_parquet(log := tmp_path / "log.parquet")
    spec = {"chronicles": {"pair": PAIR, "spread": SPREAD}}
    options = {**options, "topology": frame_of([("s", "t"), ("s", "u")])}
    whole, parted = (
        getattr(chronoc, command)(spec, log, **options, **more) for more in ({}, {"memory": 16_000})
    )
    assert "partitions" in caplog.text and len(whole.to_frame())
    assert parted.to_dict() == whole.to_dict() and parted.to_frame().equals(whole.to_frame())


def test_mine_refuses_to_extend_a_chronicle_across_neighbours():
    with pytest.raises(OptionError, match='cannot grow "link"'):
        chronoc.mine(ROWS, extend=SPEC, topology=LINKS)
