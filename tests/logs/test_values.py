"""Attributes stay as written, and are numbers or lists only where a spec asks."""

import json

import polars as pl
import pytest

import chronoc
from chronoc import LogError, read_log


def matched(log, where, **options):
    spec = {"chronicles": {"one": {"events": {"a": {"type": "A", "where": {"x": where}}}}}}
    return chronoc.recognize(spec, log, **options).to_frame()["sequence"].cast(pl.Int64).to_list()


@pytest.fixture
def column(saved):
    """A file in which row n is sequence n, and has the nth cell in column x."""

    def save(cells, separator=",", name="log.csv", first=0):
        rows = [["time", "sequence", "event", "x"]]
        rows += [[str(n), str(n), "A", f'"{cell}"'] for n, cell in enumerate(cells, first)]
        return saved("".join(separator.join(row) + "\n" for row in rows), name)

    return save


def test_text_stays_as_written(column):
    cells = ["80,443", "443", "22,80", "2\u00a0000"]
    assert read_log(column(cells)).attribute("x").to_list() == cells
    assert matched(column(cells), {"matches": "(^|,)443(,|$)"}) == [0, 1]
    assert matched(column(cells), "80,443") == [0]


@pytest.mark.parametrize(
    ("cells", "separator", "large"),
    [
        (["1.500", "1.200,5", "999,5"], ";", [0, 1]),
        (["1.500", "0,5", "2000"], ",", [0, 2]),
        (["1,500", "0.5", "1,000,000"], ",", [0, 2]),
        (["1,500", "1.500", "5"], ";", [1]),
        (["1.500", "5", "2000"], ",", [2]),
        (["1 500", "1'500.5", "2\u202f000,5", "1 5"], ",", [0, 1, 2]),
        (["1,5e3", "-1.500,5", "n/a"], ";", [0]),
    ],
)
def test_numbers_are_read_in_the_spelling_of_their_column(column, cells, separator, large):
    assert matched(column(cells, separator), {"min": 1000}) == large


def test_equality_with_a_number_goes_by_the_spelling(column):
    log = column(["1.000", "1", "0,5", "1000"], ";")
    assert [matched(log, value) for value in (1, 1000, 0.5, {"not": 1000})] == [[1], [0, 3], [2], [1, 2]]


@pytest.mark.parametrize(("cells", "separator"), [(["5", "2,000"], ","), (["5", "2.000"], ";")])
def test_a_doubt_is_refused_only_if_it_changes_the_answer(column, cells, separator):
    log = column(cells, separator)
    with pytest.raises(LogError, match=r'column "x", "2.000" could be a decimal, or 2000'):
        matched(log, {"min": 1000})
    assert (matched(log, {"min": 1}), matched(log, 5)) == ([0, 1], [0])


def test_one_kind_of_file_does_not_settle_another(column):
    files = [column(["0,5"], ";", "a.csv"), column(["1.500", "2000"], ",", "b.csv", first=1)]
    assert matched(files, {"min": 1000}) == [2]


def test_comparisons_order_by_the_spelling(saved):
    log = saved("time;event;x\n1;A;999,5\n2;B;1.500\n3;A;2.000\n4;B;3,5\n")
    pair = {"events": {"a": "A", "b": "B"}, "constraints": ["a -> b in [1, 1]"], "compare": ["b.x > a.x"]}
    assert chronoc.recognize({"chronicles": {"pair": pair}}, log)["pair"].count == 1


TAGS = [["red"], ["blue", "red"], ["blue"], ["infrared", 'say "red"'], [], None]


@pytest.mark.parametrize("form", ["jsonl", "parquet", "frame", "partitions"])
@pytest.mark.parametrize(
    ("where", "expected"),
    [("red", [0, 1]), ({"not": "red"}, [2, 3, 4]), ({"matches": "^[bi]"}, [1, 2, 3]), ('say "red"', [3])],
)
def test_a_list_passes_if_an_item_does(saved, tmp_path, form, where, expected):
    rows = [{"time": n, "sequence": n, "event": "A", "x": tags} for n, tags in enumerate(TAGS)]
    log = pl.DataFrame(rows)
    if form == "parquet":
        log.write_parquet(log := tmp_path / "log.parquet")
    elif form != "frame":
        rows += [{"time": 9, "sequence": 9, "event": "B", "x": "plain"}] * 100
        log = saved("".join(json.dumps(row) + "\n" for row in rows), "log.jsonl")
    assert matched(log, where, **({"memory": "9kB"} if form == "partitions" else {})) == expected


def test_one_item_must_lie_in_the_range():
    log = pl.DataFrame({"time": [0, 1], "sequence": [0, 1], "event": "A", "x": [[1, 100], [1, 50]]})
    assert (matched(log, {"min": 10, "max": 60}), matched(log, 100)) == ([1], [0])


def test_brackets_in_csv_are_text(column):
    assert (matched(column(["[1]", "1"]), 1), matched(column(["[1]", "1"]), "[1]")) == ([1], [0])


def test_a_checkpoint_keeps_spellings_and_lists(saved, tmp_path, cli):
    spec = saved(
        "chronicles: {c: {events: {a: {type: A, where: {x: {min: 1000}, tags: red}}, b: B},"
        ' constraints: ["a -> b in [1, 9]"]}}',
        "spec.yaml",
    )
    rows = [
        {"time": 1, "event": "C", "x": "1.200,5"},
        {"time": 2, "event": "A", "x": "1.500", "tags": ["blue", "red"]},
        {"time": 3, "event": "C"},
        {"time": 4, "event": "B"},
        {"time": 30, "event": "C"},
    ]
    alerts = tmp_path / "alerts.jsonl"
    for size in (3, 5):
        log = saved("".join(json.dumps(row) + "\n" for row in rows[:size]), "log.jsonl")
        cli("watch", spec, log, "--no-follow", "--checkpoint", tmp_path / "state.json", "-o", alerts)
    assert len(alerts.read_text().splitlines()) == 1
