import re
import shutil
from pathlib import Path

import pytest

import chronoc
from tests.pictures.browser import new_tab

CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser")


def texts(tab, selector):
    return tab.evaluate(f"[...document.querySelectorAll({selector!r})].map(element => element.textContent)")


@pytest.mark.skipif(CHROMIUM is None, reason="chromium is not on the PATH")
def test_in_a_browser(awkward, tmp_path):
    names, spec, rows = awkward
    page = tmp_path / "report.html"
    report = chronoc.report(spec, rows, title=names[0], output=page, top=3)
    counts = [str(count) for count in sorted(report.to_frame()["count"])]
    with new_tab(CHROMIUM, tmp_path / "profile") as tab:
        tab.open(page)
        assert texts(tab, "title, h1") == [names[0]] * 2
        assert texts(tab, "tbody a") == texts(tab, "section h2")[:-1] == names
        assert {*names[:3], f"{names[1]} in sequence {names[0]}"} <= set(texts(tab, "svg text"))
        assert texts(tab, "b") == []
        assert counts != sorted(counts), "sorting them as text must not pass"
        for expected in (counts[::-1], counts):
            tab.evaluate("document.querySelectorAll('th button')[2].click()")
            assert texts(tab, "tbody td:nth-child(3)") == expected
        assert [sent["request"]["url"] for sent in tab.reported("Network.requestWillBeSent")] == [
            page.as_uri()
        ]
        assert tab.reported("Log.entryAdded", "Runtime.exceptionThrown", "Runtime.consoleAPICalled") == []


def test_the_command_gives_the_figures_of_recognize_and_the_findings_of_check(cli, network, tmp_path):
    options = "--chronicle", "data_loss", "--chronicle", "congestion", "--top", 1
    assert cli("report", *network, *options, "-o", tmp_path / "report.html").status == 0
    page = (tmp_path / "report.html").read_text()
    counts = [outcome.count for outcome in chronoc.recognize(*network).chronicles.values()][:2]
    assert re.findall(r"<dt>matches</dt><dd>(\d+)", page) == list(map(str, counts))
    assert page.count("<svg") == 4, "a graph, delays and examples; and the hierarchy"
    assert "ok: 2 chronicles, 1 expectation" in page
    assert "- drop -&gt; resend in [1s, 4s]" in page


def test_a_chronicle_that_cannot_occur_in_an_empty_log():
    never = chronoc.chronicle("never", {"a": "A", "b": "B"}, ["a -> b", "b -> a"])
    report = chronoc.report(never, [(0, "A")], since=5, until=9)
    assert report.to_dict() == {
        "ok": False,
        "chronicles": {"never": {"events": 2, "count": 0, "sequences": 0, "median_duration": None}},
    }
    assert "It can never occur" in report.html
    assert "The log has no event of type" in report.html


def test_mine_writes_a_report_with_its_scores(cli, network, tmp_path):
    run = cli("mine", network[1], "--sequence", "router", "--top", 1, "--report", tmp_path / "mined.html")
    page = (tmp_path / "mined.html").read_text()
    assert f"<h2>{run.out.split()[1]}</h2>" in page
    assert "<dt>score</dt>" in page


@pytest.mark.parametrize("option", ["report -o", "mine --report"])
def test_a_report_never_takes_the_place_of_a_log(cli, network, tmp_path, option):
    (command, flag), log = option.split(), shutil.copy(network[1], tmp_path)
    run = cli(command, *network[: command == "report"], log, flag, log)
    assert (run.status, Path(log).read_bytes()) == (2, Path(network[1]).read_bytes())


def test_a_rule_comes_first_and_is_not_called_ok():
    rule = chronoc.chronicle("reply", {"ask": "ASK", "answer": "ANSWER"}, "ask -> answer in [0, 5]")
    rows = [
        {"sequence": f"<i>{case}", "time": 1_000 * case + time, "event": event, "team": f"<i>{case % 2}"}
        for case, delay in enumerate([1, 8, 9, 700])
        for time, event in [(0, "ASK"), (delay, "ANSWER")]
    ]
    report = chronoc.report(rule, rows, per="ask", by="team")
    page = report.html.partition("<body>")[2]
    order = ["25.0% met (1 of 4)", "Rate in each", "Rate by team", "695 past", "logarithmic", 'id="overview"']
    assert sorted(order, key=page.index) == order
    assert not re.search(r"\bok\b|<i>", page)
    assert report.to_dict()["chronicles"]["reply"]["rate"] == 0.25
    with pytest.raises(chronoc.OptionError, match="trigger"):
        chronoc.report(rule, rows, by="team")
