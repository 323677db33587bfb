import json
from datetime import datetime, timedelta
from random import Random

import polars as pl
import pytest

import chronoc
from chronoc import Episode, LimitError, OptionError
from chronoc.mining.episodes import search
from chronoc.mining.episodes.search import frequent_orders
from chronoc.model.episode import event_names
from tests.episodes.logs import log_of
from tests.episodes.test_worked_examples import ONE


def test_the_shape_of_each_kind():
    def largest(kind):
        found = chronoc.episodes(log_of("C0 B1 A1"), 2, kind=kind, min_count=1, maximal=True).to_dict()
        return [{key: episode[key] for key in episode if key != "frequency"} for episode in found["episodes"]]

    assert largest("serial")[0] == {
        "events": ["C", "A"],
        "order": [[0, 1]],
        "steps": [["C"], ["A"]],
        "count": 1,
    }
    assert largest("parallel") == [{"events": ["A", "B", "C"], "order": [], "count": 1}]
    assert largest("partial") == [{"events": ["C", "A", "B"], "order": [[0, 1], [0, 2]], "count": 1}]
    assert largest("stepwise") == [{"events": ["C", "A", "B"], "steps": [["C"], ["A", "B"]], "count": 1}]


@pytest.mark.parametrize(
    ("dates", "window", "step", "windows"),
    [
        ([0, 10], 10, 1, 20),
        (["0.0", "2.00"], 2, 1, 4),
        ([0.1, 0.3], 1, 0.1, 12),
        ([0, 1], 2.5, 0.1, 35),
        ([datetime(2024, 1, 1), datetime(2024, 1, 1, 0, 1)], timedelta(minutes=1), "1s", 120),
        ([datetime(2024, 1, 1), datetime(2024, 1, 1, 0, 0, 0, 500_000)], "1s", "1ms", 1500),
    ],
)
def test_the_default_step(dates, window, step, windows):
    result = chronoc.episodes(
        pl.DataFrame({"time": dates, "event": ["A", "B"]}), window, min_count=1
    ).to_dict()
    assert (result["step"], result["windows"]) == (step, windows)


def test_a_share_is_exact_and_each_sequence_has_its_own():
    log = log_of("A0 B9", "A0 A1")  # of 10 and 2 windows

    def found(share, **options):
        return [str(episode) for episode, _ in chronoc.episodes(log, 1, min_frequency=share, **options)]

    assert (found(1 / 12), found(0.25), found(0.26)) == (["A", "B"], ["A"], [])
    assert (found(0.1, in_all=True), found(0.11, in_all=True)) == (["A"], [])


def test_window_counts_pass_64_bits_only_in_total():
    dates = pl.Series([0, 4 * 10**18 + 1] * 3).cast(pl.Datetime("ns"))
    log = pl.DataFrame({"time": dates, "event": ["A", "B"] * 3, "sequence": [1, 1, 2, 2, 3, 3]})
    result = chronoc.episodes(log, "1s", min_count=1)
    assert result.windows == 3 * (4 * 10**18 + 1 + 10**9)
    assert result.to_frame()["count"].to_list() == [3 * 10**9] * 2


@pytest.mark.parametrize("kind", ["serial", "parallel"])
def test_long_episodes(kind):
    log = log_of([(date, "A") for date in range(40)] + [(40, "B")])
    counts = dict(chronoc.episodes(log, 30, kind=kind, frequency="minimal", min_count=1))
    build = getattr(Episode, kind)
    assert counts == {build(*"A" * n): 41 - n for n in range(1, 31)} | {
        build(*"A" * n, "B"): 1 for n in range(30)
    }


@pytest.mark.parametrize("kind", ["serial", "parallel", "partial", "stepwise"])
def test_an_explosion_is_refused(kind):
    random = Random(0)
    log = log_of([(date // 2, random.choice("ABCDEFGHIJ")) for date in range(400)])
    with pytest.raises(LimitError, match=r"explodes.*min_count= above 1.*window=.*max_size="):
        chronoc.episodes(log, 30, kind=kind, min_count=1, max_episodes=3_000)
    assert len(chronoc.episodes(log, 30, kind=kind, top=100, max_episodes=30_000)) == 100


@pytest.mark.parametrize("frequency", ["windows", "minimal"])
def test_the_forecast_of_partial_orders_is_close(monkeypatch, frequency):
    random, forecasts = Random(1), {}

    def noting(counter, multisets, floor):
        forecasts[multisets.size] = frequent_orders(counter, multisets, floor)
        return 0

    monkeypatch.setattr(search, "frequent_orders", noting)
    log = log_of([(date // 2, random.choice("ABCD")) for date in range(200)])
    found = chronoc.episodes(log, 4, kind="partial", frequency=frequency, min_count=6, max_size=5)
    ordered = sum(len(one["events"]) == 5 and bool(one["order"]) for one in found.to_dict()["episodes"])
    assert ordered / 1.5 < forecasts[5] < ordered * 1.5


def test_an_explosion_of_partial_orders_is_refused_before_any_is_listed(monkeypatch):
    monkeypatch.delattr(search.EpisodeSearch, "_search_orders")
    with pytest.raises(LimitError, match="explodes"):
        chronoc.episodes(log_of(list(enumerate("ABCDEFGHIJ"))), 20, kind="partial", min_count=1)


def test_a_long_common_window_is_shown_in_outline():
    text = repr(chronoc.common(log_of(*[list(enumerate("AB" * 150))] * 2)))
    assert ("hold 300 events" in text, "A x150, B x150" in text, "A1 -> A2" in text) == (True, True, False)


def test_a_result_at_the_limit_is_whole():
    whole = chronoc.episodes(ONE, 12, min_count=1, max_size=6)
    assert len(chronoc.episodes(ONE, 12, min_count=1, max_size=6, max_episodes=len(whole))) == len(whole)
    with pytest.raises(LimitError):
        chronoc.episodes(ONE, 12, min_count=1, max_size=6, max_episodes=len(whole) - 1)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({}, "min_count=N"),
        ({"min_count": 0}, "min_count= cannot be 0"),
        ({"min_frequency": 5}, "min_frequency= cannot be 5"),
        ({"min_count": 1, "min_frequency": 0.1}, "Keep one"),
        ({"top": 1, "kind": "paralel"}, 'Did you mean "parallel"'),
        ({"top": 1, "kind": "partial", "frequency": "head"}, "serial.*stepwise"),
        ({"top": 1, "frequency": "minimal"}, "confidence can pass 1"),
        ({"top": 1, "window": 0}, "window= cannot be 0"),
        ({"top": 1, "window": "5s"}, "unit="),
        ({"top": 1, "step": -1}, "step= cannot be -1"),
        ({"top": 1, "min_confidence": 80}, "min_confidence= cannot be 80"),
    ],
)
def test_bad_options(options, message):
    with pytest.raises(OptionError, match=message):
        chronoc.rules(ONE, **{"window": 5} | options)


@pytest.mark.parametrize("command", ["episodes", "rules"])
@pytest.mark.parametrize("threshold", [5, 500])
def test_every_format_has_every_row(cli, command, threshold):
    arguments = command, ONE, "--window", 5, "--min-count", threshold, "--kind", "partial"
    result = getattr(chronoc, command)(ONE, 5, min_count=threshold, kind="partial")
    assert json.loads(cli(*arguments, "--format", "json").out)[command] == result.to_frame().to_dicts()
    assert len(cli(*arguments, "--format", "csv").out.splitlines()) == len(result) + 1
    assert cli(*arguments).out.startswith(f"{len(result)} ")


@pytest.mark.parametrize("kind", ["partial", "stepwise"])
def test_the_spec_is_recognised_where_the_episodes_are(kind):
    log = log_of("A0 B0 A1 B5", "A0 A0 B2", "B0 A3 B3", "A0 B4")
    result = chronoc.episodes(log, 4, kind=kind, frequency="sequences", min_count=1)
    recognised = chronoc.recognize(result.spec, log, count=True).to_dict()["chronicles"]
    assert [one["sequences"] for one in recognised.values()] == result.to_frame()["count"].to_list()


@pytest.mark.parametrize("command", ["episodes", "rules"])
def test_tighten_writes_real_bounds(cli, tmp_path, command):
    arguments = ONE, "--window", 5, "--min-count", 14, "--tighten", "-o", tmp_path / "found.yaml"
    assert "E -> F in [1, 4]" in cli(command, *arguments).out
    assert chronoc.recognize(tmp_path / "found.yaml", ONE).to_dict()["chronicles"]["e-f"]["count"] == 4
    assert cli("check", tmp_path / "found.yaml").status == 0


def test_nothing_in_common_and_a_quorum():
    log = log_of("A0 B1", "B0 A4", "C0")
    nothing = chronoc.common(log)
    assert (nothing.length, nothing.to_dict()["results"], nothing.to_frame().height) == (0, [], 0)
    assert "Nothing in common" in repr(nothing)
    assert chronoc.common(log, quorum=2 / 3).to_frame().rows() == [(0, "s0", 0, 1, 2), (0, "s1", 0, 4, 2)]


def test_an_empty_log():
    log = pl.DataFrame(schema={"time": pl.Int64, "event": pl.String})
    assert len(chronoc.episodes(log, 5, min_count=1)) == len(chronoc.rules(log, 5, top=3, in_all=True)) == 0
    assert chronoc.common(log).length == 0


def test_event_names_never_clash():
    names = event_names(["A", "A", "A1", "a b", "a->b", "", "!"])
    assert len(set(names)) == len(names)


def test_an_order_with_a_cycle_is_refused():
    with pytest.raises(OptionError, match="before itself"):
        Episode(["A", "B"], [(0, 1)], together=[(0, 1)])


def test_the_microwave_alarms(data):
    columns = {"time": "start_timestamp", "event": "alarm_id", "sequence": "none"}
    options = {"kind": "stepwise", "frequency": "head", "min_count": 200}
    assert (
        len(chronoc.episodes(data / "telecom-alarms" / "microwave.csv", 60, **options, **columns)) == 36_127
    )
