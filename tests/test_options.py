"""What is made from the declared options: signatures, docstrings, and the wording of messages."""

import inspect
import json
from datetime import timedelta
from io import BytesIO

import polars as pl
import pytest

import chronoc
from chronoc.cli.commands import COMMANDS
from chronoc.errors import with_keywords
from chronoc.views.export import write_frames
from chronoc.views.json_documents import Items, Members, as_python, encoded, member, write_json


@pytest.mark.parametrize("name", [*COMMANDS, "samples"])
def test_the_docstring_describes_every_parameter(name):
    function = getattr(chronoc, name)
    lines = inspect.getdoc(function).splitlines()
    described = {line.partition(" :")[0] for line in lines}
    assert "Returns" in lines
    assert set(inspect.signature(function).parameters) - described == set()


def test_a_signature_shows_the_keywords_and_their_defaults():
    parameters = inspect.signature(chronoc.recognize).parameters
    assert [parameters[name].default for name in ("select", "closed", "time")] == ["disjoint", False, None]


@pytest.mark.parametrize("name", ["ChronicleClassifier", "ChronicleTransformer"])
def test_an_estimator_is_cloned_with_its_options(name):
    clone = pytest.importorskip("sklearn.base").clone
    estimator = getattr(chronoc, name)
    options = clone(estimator(top=3, same=["port"]).set_params(window=5)).get_params()
    assert [options[key] for key in ("top", "same", "window", "closed")] == [3, ["port"], 5, True]
    assert "max_size : optional" in estimator.__doc__
    with pytest.raises(TypeError, match='Did you mean "window"'):
        estimator(windw=5)


@pytest.mark.parametrize(
    ("written", "in_python"),
    [
        ("--time-limit cannot be 0.", "time_limit= cannot be 0."),
        ("Leave --hold out, or a --unit such as s.", "Leave hold= out, or a unit= such as s."),
        ("Add --unit s, or --top 1,000.", 'Add unit="s", or top=1000.'),
        ("Give --min-count N or --closed.", "Give min_count=N or closed=True."),
        ("the log's end (--no-follow stops here)", "the log's end (follow=False stops here)"),
        ("Say --time-format '%d --top'.", "Say time_format='%d --top'."),
        ("Run chronoc mine a.csv --top 3. Or set --top.", "Run chronoc mine a.csv --top 3. Or set top=."),
    ],
)
def test_python_is_told_the_keyword(written, in_python):
    assert with_keywords(written) == in_python


@pytest.mark.parametrize(
    "text", ['no type "run --top 3"', "`recognize --per a`", "a--top", "logs/--top", "--top.csv", "--other"]
)
def test_other_text_is_left_alone(text):
    assert with_keywords(text) == text


def test_errors_and_notes_suit_the_caller(cli, tmp_path, caplog):
    log = tmp_path / "log.csv"
    log.write_text("time,event\n1,A\n")
    assert "error: --year cannot" in cli("inspect", log, "--year", "24").err
    assert "--time time" in cli("inspect", log).err
    with pytest.raises(chronoc.OptionError, match=r"^year= cannot"):
        chronoc.read_log(log, year=24)
    with caplog.at_level("INFO", "chronoc"):
        chronoc.read_log(log)
    assert 'time="time"' in caplog.text


def test_a_streamed_document_is_the_same_as_its_python_form():
    def document():
        frame = pl.DataFrame({"key": ['a"', "b"], "n": [1, None]})
        members = frame.select(member(pl.col("key"), encoded(pl.col("n")))).to_series()
        return {
            "items": Items([frame.clear(), frame[:1], frame[1:]]),
            "members": Members([{}, {"c": 2}, members]),
        }

    write_json(document(), sink := BytesIO())
    items = [{"key": 'a"', "n": 1}, {"key": "b", "n": None}]
    expected = {"items": items, "members": {"c": 2, 'a"': 1, "b": None}}
    assert json.loads(sink.getvalue()) == as_python(document()) == expected


@pytest.mark.parametrize("unit", ["ms", "us", "ns"])
def test_durations_in_csv_are_exact_seconds(unit):
    delays = [timedelta(milliseconds=ms) for ms in (8601, 5_520_000, -1, 0, 9 * 10**12 + 1)]
    frame = pl.DataFrame({"delay": pl.Series([*delays, None], dtype=pl.Duration(unit)), "n": 1})
    write_frames([frame], "csv", sink := BytesIO())
    cells = [line.removesuffix(",1") for line in sink.getvalue().decode().splitlines()[1:]]
    assert cells == ["8.601", "5520.0", "-0.001", "0.0", "9000000000.001", ""]
