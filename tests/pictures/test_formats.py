"""Each format, and the command."""

import html
import json
import re
import subprocess
import sys
from xml.etree import ElementTree

import matplotlib
import pytest

import chronoc


def svg_texts(svg):
    return [element.text for element in ElementTree.fromstring(svg).iterfind(".//{*}text")]


def dot_texts(dot):
    labels = re.findall(r'label="((?:[^"\\]|\\.)*)"', dot)
    lines = (re.sub(r"\\(.)", lambda found: found[1].replace("n", "\n"), label) for label in labels)
    return [html.unescape(line) for text in lines for line in text.split("\n")]


def mermaid_texts(mermaid):
    lines = [line for label in re.findall(r'"([^"]*)"', mermaid) for line in label.split("<br>")]
    assert not re.search("[<>&]", "".join(lines))
    return [re.sub(r"#(\d+);", lambda found: chr(int(found[1])), line) for line in lines]


@pytest.mark.parametrize(
    ("format", "texts"),
    [("text", str.splitlines), ("svg", svg_texts), ("dot", dot_texts), ("mermaid", mermaid_texts)],
)
def test_names_appear_as_typed(awkward, format, texts):
    names, spec, _ = awkward
    assert set(names) <= set(texts(chronoc.show(spec).to_text(format)))


def test_control_characters_are_spelled_out():
    picture = chronoc.show(chronoc.chronicle("c", {"a": "red\x1b[31m\nline"}))
    assert r"red\x1b[31m\nline" in svg_texts(picture.to_text("svg"))
    assert r"red\x1b[31m\nline" in picture.to_text()


def test_a_png_says_which_characters_no_font_has(tmp_path, caplog):
    chronoc.show(chronoc.chronicle("$x_$", {"a": "Обрыв \U0010fffd"}), output=tmp_path / "a.png")
    assert (tmp_path / "a.png").read_bytes().startswith(b"\x89PNG")
    assert 'has "\U0010fffd"' in caplog.text


def test_the_same_bytes_whatever_the_users_style(network):
    picture = chronoc.show(*network, top=1, view=["graph", "delays"])
    with matplotlib.rc_context({"font.size": 30, "savefig.bbox": "tight", "svg.fonttype": "path"}):
        styled = picture.to_text("svg")
    assert styled == picture.to_text("svg")


@pytest.mark.parametrize(
    ("ending", "start"),
    [("svg", "<?xml"), ("dot", "digraph"), ("mmd", "flowchart"), ("txt", "data_loss"), ("json", "{")],
)
def test_the_ending_chooses_the_format(cli, network, tmp_path, ending, start):
    assert cli("show", network[0], "--top", 1, "-o", tmp_path / f"a.{ending}").status == 0
    assert (tmp_path / f"a.{ending}").read_text().startswith(start)


def test_with_a_log(cli, network):
    arguments = "show", *network, "--chronicle", "data_loss", "--only", "r4"
    parts = json.loads(cli(*arguments, "-f", "json").out)["parts"]
    assert [part["kind"] for part in parts] == ["graph", *["histogram"] * 2, *["timeline"] * 2]
    assert "data_loss in sequence r4" in cli(*arguments).out


def test_another_command_draws_its_result_and_still_prints_it(cli, network, tmp_path):
    run = cli("check", network[0], "-o", tmp_path / "hierarchy.dot")
    assert "ok: 4 chronicles" in run.out
    assert (tmp_path / "hierarchy.dot").read_text().count("->") == 3


@pytest.mark.parametrize(
    ("with_log", "options", "message"),
    [
        (False, ["--view", "delays"], "drawn from a log"),
        (False, ["--view", "hierachy"], 'Did you mean "hierarchy"'),
        (False, ["-o", "a.jpg"], "End it in .svg"),
        (False, ["--top", "0"], "--top cannot be 0"),
        (True, ["--only", "r44"], 'Did you mean "r4"'),
        (True, ["--view", "match", "-f", "dot"], "graphs only"),
    ],
)
def test_bad_requests(cli, network, with_log, options, message):
    run = cli("show", *network[: 1 + with_log], *options)
    assert run.status == 2
    assert message in run.err


WITHOUT_THE_EXTRA = """
import sys
sys.modules["matplotlib"] = sys.modules["jinja2"] = None
import chronoc
spec = chronoc.load(sys.argv[1])
picture = chronoc.show(spec)
print([len(picture.to_text(format)) > 100 for format in ("text", "dot", "mermaid")], spec._repr_svg_())
for attempt in (lambda: picture.to_text("svg"), picture.plot, lambda: chronoc.report(spec, "unread.csv")):
    try:
        attempt()
    except chronoc.OptionError as error:
        print(error)
"""


def test_without_the_plot_extra(network):
    printed = subprocess.check_output([sys.executable, "-c", WITHOUT_THE_EXTRA, network[0]], text=True)
    assert printed.startswith("[True, True, True] None")
    assert printed.count('pip install "chronoc[plot]"') == 3
