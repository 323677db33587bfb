"""Computed attributes and `where`, in memory, in partitions and in a stream."""

from datetime import datetime
from random import Random

import polars as pl
import pytest

import chronoc

VISITS = (
    "sequence,time,event,age\nc1,5,TRIAGE,\nc1,0,ARRIVAL,81\nc2,0,ARRIVAL,40\nc2,5,TRIAGE,\nc3,9,TRIAGE,75\n"
)


@pytest.fixture
def visits(tmp_path):
    (tmp_path / "visits.csv").write_text(VISITS)
    return tmp_path / "visits.csv"


def triage(where):
    return chronoc.chronicle("c", {"t": {"type": "TRIAGE", "where": where}})


def test_parts_of_the_date_are_in_the_zone_given():
    log = chronoc.read_log([("2024-03-31T22:30:00Z", "A")], timezone="Europe/Paris")
    parts = [log.attribute(f"date:{part}")[0] for part in ("hour", "weekday", "day", "month", "year")]
    assert parts == [0, "mon", "2024-04-01", "2024-04", 2024]


def test_letter_case_is_folded_and_a_column_of_that_name_wins():
    log = chronoc.read_log([{"time": datetime(2024, 1, 1), "event": "A", "u": "STRAßE", "date:hour": "x"}])
    assert (log.attribute("lower:u")[0], log.attribute("date:hour")[0]) == ("strasse", "x")


@pytest.mark.parametrize("options", [{}, {"since": 3}, {"where": "event == TRIAGE"}, {"memory": "1KB"}])
def test_a_case_value_comes_before_any_filter(visits, options):
    found = chronoc.recognize(triage({"case:age": {"min": 70}}), visits, **options).to_frame()
    assert found.select("sequence", "t.row").rows() == [("c1", 0), ("c3", 4)]


def test_where_keeps_row_numbers_and_the_observed_period(visits):
    whole = chronoc.read_log(visits)
    for where in (["case:age < 70", "event != ARRIVAL"], {"case:age": {"below": 70}, "event": "TRIAGE"}):
        for log in (chronoc.read_log(visits, where=where), chronoc.read_log(whole, where=where)):
            assert (log.row_numbers().tolist(), log.observed) == ([3], whole.observed)


def test_a_spec_holds_its_filter(visits):
    spec = chronoc.loads("log: {where: {case:age: {min: 80}}}\nchronicles: {c: {events: {t: TRIAGE}}}")
    assert chronoc.loads(chronoc.dump(spec)) == spec
    assert [chronoc.recognize(spec, log)["c"].count for log in (visits, chronoc.read_log(visits))] == [1, 1]


@pytest.mark.parametrize(
    ("where", "message"),
    [
        ("agee > 3", 'Did you mean "age"'),
        ("age", "ATTRIBUTE OP VALUE"),
        ("age > old", "old"),
        ("date:hour > 3", "plain numbers"),
    ],
)
def test_a_wrong_filter_is_refused(cli, visits, where, message):
    run = cli("inspect", visits, "--where", where)
    assert (run.status, message in run.err) == (2, True)


def test_a_condition_that_most_rows_cannot_meet_is_pointed_out(visits, caplog):
    assert chronoc.recognize(triage({"age": {"min": 70}}), visits)["c"].count == 1
    assert 'most "TRIAGE" rows have no "age"' in caplog.text and '"case:age"' in caplog.text


@pytest.mark.parametrize("seed", range(4))
def test_memory_partitions_and_streams_follow_the_definitions(seed, tmp_path):
    random = Random(seed)
    rows = [
        (date, f"s{random.randrange(30)}", random.choice("AB"), random.choice([None] * 5 + ["x", "X", "y"]))
        for date in range(400)
    ]
    first, whole, so_far = {}, [], []
    for number, (_, sequence, event, user) in enumerate(rows):
        if user:
            first.setdefault(sequence, user.lower())
        so_far += [number] * (event == "A" and first.get(sequence) == "x")
    whole = [number for number, row in enumerate(rows) if row[2] == "A" and first.get(row[1]) == "x"]
    frame = pl.DataFrame(rows, ["time", "sequence", "event", "user"], orient="row")
    frame.write_csv(tmp_path / "log.csv")
    spec, where = chronoc.chronicle("c", {"a": "A"}), "lower:case:user == x"
    for memory in (None, "20KB"):
        found = chronoc.recognize(spec, tmp_path / "log.csv", where=where, memory=memory)
        assert sorted(found.to_frame()["a.row"]) == whole != so_far
    streamed = []
    for piece in frame.iter_slices(random.randint(30, 90)):
        with chronoc.watch(spec, where=where, checkpoint=tmp_path / "state") as watcher:
            streamed += [record["events"]["a"]["row"] for record in watcher.push(piece).records]
            watcher.save()
    assert sorted(streamed) == so_far
