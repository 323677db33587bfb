"""The default page of `mine`: every time scale, keys, and what is left out."""

from datetime import datetime

import numpy as np
import polars as pl
import pytest

import chronoc
from benchmarks.planted import HOUR, dated, office, three_scales
from chronoc.logs.categorical import Categorical
from chronoc.logs.eventlog import EventLog
from chronoc.mining.surprise import sampling
from chronoc.mining.surprise.search_log import SearchLog
from chronoc.mining.surprise.successions import successions
from tests.naive import successions as naive

DAY = 24 * HOUR
CASES = np.arange(300)


def page(log, **options):
    return list(chronoc.mine(log, **options).findings.values())


def types_of(found):
    return [one.chronicle.types for one in found]


def background(rng, sequences=300, size=6_000, span=100 * DAY):
    return [
        (rng.integers(sequences, size=size // 4), rng.integers(span, size=size // 4), name) for name in "WXYZ"
    ]


@pytest.mark.parametrize("seed", range(20))
def test_successions_equal_their_naive_twin(seed):
    rng = np.random.default_rng(seed)
    types, sequences = (Categorical.encode(pl.Series(rng.integers(n, size=40)).cast(str)) for n in (4, 3))
    search_log = SearchLog(EventLog.of(rng.integers(15, size=40), types, sequences), (), None)
    groups, dates, types = (one.tolist() for one in (search_log.groups, search_log.dates, search_log.types))
    found = [
        (groups[end], one.start, dates[start], types[end], dates[end])
        for one in successions(search_log, np.arange(40, dtype=np.int32))
        for start, end in zip(one.starts, one.ends, strict=True)
    ]
    assert sorted(found) == naive.successions(list(zip(groups, types, dates, strict=True)))


@pytest.mark.parametrize("setting", [{}, {"spread": 0.05}, {"fast_kinds": 6}])
def test_three_scales_share_the_top_five(setting):
    top = types_of(page(three_scales(np.random.default_rng(0), sequences=80, **setting)))[:5]
    assert {("middleA", "middleB", "middleC"), ("slowA", "slowB", "slowC")} <= set(top)
    assert any(types[0].startswith("fast") and len(types) == 3 for types in top)


@pytest.fixture(scope="module")
def offers():
    """An offer is drafted, sent a second later, and expires after 30 days unless it is answered."""
    rng = np.random.default_rng(1)
    opened = rng.integers(200 * DAY, size=300)
    drafted = opened + (HOUR * rng.lognormal(3, 1, 300)).astype(int)
    sent = drafted + rng.integers(900, 1_100, 300)
    answered = sent + (DAY * rng.lognormal(1, 0.8, 300)).astype(int)
    expired = sent + 30 * DAY + rng.integers(6 * HOUR, size=300)
    late = CASES % 3 == 0
    steps = [(CASES, opened, "open"), (CASES, drafted, "draft"), (CASES, sent, "send")]
    ends = [(CASES[~late], answered[~late], "answer"), (CASES[late], expired[late], "expire")]
    return dated([*steps, *ends, (CASES[late], expired[late] + 5, "notify"), (CASES, opened + 9, "notify")])


def test_a_timer_is_listed_once_by_itself_from_its_anchor(offers):
    found = page(offers)
    [timer] = [one for one in found if one.kind == "timer" and one.chronicle.network.bound(0, 1).min > 3_600]
    bound = timer.chronicle.network.bound(0, 1)
    assert (timer.chronicle.types, timer.count) == (("send", "expire"), pytest.approx(100, abs=3))
    assert 29.9 * 86_400 <= bound.min < bound.max <= 30.3 * 86_400
    assert any({"send", "answer"} <= set(types) for types in types_of(found))


def test_a_target_gets_its_slow_precursor(offers):
    assert any("send" in types for types in types_of(page(offers, target="expire"))[:2])


def test_a_window_excludes_longer_timers(offers):
    found = page(offers, window="10d")
    assert found
    assert not any({"send", "expire"} <= set(types) for types in types_of(found))


@pytest.mark.parametrize("seed", range(3))
def test_office_hours_give_hand_overs_and_no_timer(seed):
    found = page(office(np.random.default_rng(seed), cases=600, steps=4))
    assert found
    assert not any(one.kind for one in found)


def timers_of(found):
    return [(one.chronicle.types, one.chronicle.network.bound(0, 1)) for one in found if one.kind == "timer"]


def test_a_timer_between_plain_days_is_found_across_summer_time_and_listed_beside_its_process():
    rng = np.random.default_rng(7)
    days = np.cumsum([rng.integers(700, size=300), rng.integers(1, 30, 300), np.full(300, 60)], axis=0)
    days = [*days, days[-1] + rng.integers(1, 40, 300)]
    names = ["send", "notify", "penalty", "appeal"]
    steps = [
        (CASES, own * DAY - HOUR * (own % 365 > 180), name) for own, name in zip(days, names, strict=True)
    ]
    [(types, bound)] = timers_of(page(dated(steps)))
    assert types == ("notify", "penalty")
    assert 59.9 * 86_400 <= bound.min < bound.max <= 60.1 * 86_400


@pytest.mark.parametrize(("rounds", "expected"), [(2, [("remind",)]), (12, [])])
def test_a_retry_is_a_timer_and_a_periodic_job_is_not(rounds, expected):
    rng = np.random.default_rng(8)
    dates = rng.integers(20 * DAY, size=300) + np.cumsum(7 * DAY + rng.integers(HOUR, size=(rounds, 300)), 0)
    found = page(dated([*background(rng), *((CASES, own, "remind") for own in dates)]))
    assert [types for types, _ in timers_of(found)] == expected


def test_neighbouring_samples_are_no_timer_when_dates_have_rounding_errors():
    rng = np.random.default_rng(9)
    ticks = rng.integers(10**5, size=(5, 300))
    ticks[1] = ticks[0] + 1
    log = pl.DataFrame(
        {
            "sequence": np.tile(CASES, 5),
            "time": pl.Series(ticks.ravel() * 10**10 + rng.integers(3, size=1_500)).cast(pl.Datetime("ns")),
            "event": np.repeat(list("ABXYZ"), 300),
        }
    )
    assert [(one.chronicle.types, one.kind) for one in page(log)] == [(("A", "B"), None)]


def test_events_that_come_together_get_one_line_and_one_link_onwards():
    rng = np.random.default_rng(10)
    starts = rng.integers(100 * DAY, size=300)
    group = [(CASES, starts + (rng.random(300) < 0.15), name) for name in "ABC"]
    [found] = page(dated([*background(rng), *group, (CASES, starts + rng.integers(500, 900, 300), "D")]))
    assert sum(one.end == "D" for one in found.chronicle.constraints) == 1
    assert str(found).count("typically together") == 1


def test_a_very_large_log_is_sampled_with_its_rare_types_and_counted_whole(monkeypatch):
    for name, value in {"SAMPLED_ROWS": 2_000, "LEAST_SEQUENCES": 50, "ROWS_OF_EACH_TYPE": 40}.items():
        monkeypatch.setattr(sampling, name, value)
    rng, every, few = np.random.default_rng(11), np.arange(1_000), np.arange(0, 1_000, 50)
    common, rare = rng.integers(100 * DAY, size=1_000), rng.integers(100 * DAY, size=20)
    pairs = [(every, common, "A"), (every, common + 1_000, "B"), (few, rare, "C"), (few, rare + 2_000, "D")]
    log = dated([*background(rng, sequences=1_000, size=10_000), *pairs])
    result = chronoc.mine(log)
    assert result.to_dict()["sampled_rows"] < 3_000
    counts = {one.chronicle.types: one.count for one in result.findings.values()}
    assert counts == {("A", "B"): 1_000, ("C", "D"): 20}
    assert "sampled_rows" not in chronoc.mine(log, min_count=5).to_dict()


def test_what_one_sequence_supplies_is_listed_only_if_asked():
    rng = np.random.default_rng(2)
    dates, alone = rng.integers(100 * DAY, size=60), np.full(60, 7)
    log = dated([*background(rng), (alone, dates, "A"), (alone, dates + 1_000, "B")])
    assert not page(log)
    assert types_of(page(log, min_count=20)) == [("A", "B")]


def test_a_start_and_its_own_end_are_no_finding():
    rng = np.random.default_rng(3)
    starts = rng.integers(100 * DAY, size=300)
    log = dated([*background(rng), (CASES, starts, "A"), (CASES, starts + 600_000, "B")])
    lasting = pl.Series(rng.integers(50_000, 60_000, len(log))).cast(pl.Duration("ms"))
    found = types_of(page(log.with_columns(cleared=pl.col("time") + lasting), end="cleared"))
    assert found
    assert all({name[0] for name in types} == {"A", "B"} for types in found)


def test_a_lifecycle_is_no_finding():
    rng = np.random.default_rng(4)
    starts = rng.integers(100 * DAY, size=300)
    ends = starts + rng.integers(72 * HOUR, 80 * HOUR, 300)
    log = dated([*background(rng), (CASES, starts, "start"), (CASES, ends, "complete")])
    assert types_of(page(log)) == [("start", "complete")]
    phases = pl.col("event").is_in(["start", "complete"])
    log = log.with_columns(
        pl.col("event").alias("lifecycle:transition"),
        event=pl.when(phases).then(pl.lit("A")).otherwise("event"),
    )
    assert not page(log)
    assert not page(log, event=["event", "lifecycle:transition"])


def test_a_key_is_found_where_sessions_overlap_too_much_to_see_without_it():
    rng = np.random.default_rng(5)
    opens = rng.integers(3_000, size=600)
    log = pl.DataFrame(
        {
            "time": [*opens, *(opens + rng.integers(100, 200, 600))],
            "event": ["open"] * 600 + ["close"] * 600,
            "user": [f"u{number}" for number in range(600)] * 2,
            "colour": rng.choice(["red", "blue"], 1_200),
            "site": "one",
        }
    )
    [found] = page(log)
    assert (found.chronicle.types, found.chronicle.same) == (("open", "close"), ("user",))
    assert found.count >= 540


def test_attributes_that_agree_by_chance_or_by_sequence_are_no_key():
    rng = np.random.default_rng(6)
    starts = rng.integers(100 * DAY, size=300)
    log = dated([*background(rng), (CASES, starts, "A"), (CASES, starts + 1_000, "B")])
    log = log.with_columns(
        site=pl.col("sequence") % 7,
        level=rng.choice(["info", "error"], len(log), p=[0.98, 0.02]),
        cleared=pl.lit(datetime(2026, 1, 1)),
    )
    assert [one.chronicle.same for one in page(log)] == [()]


def test_the_router_page_is_about_neighbours(data):
    first, *others = page(data / "router-syslog", year=2017)
    assert not any("LOGOUT" in name for types in types_of(others) for name in types)
    assert [name.split("+")[-1] for name in first.chronicle.types] == ["Down", "Up"]
    assert first.chronicle.same in [("neighbor",), ("neighbour",)]


def test_the_sepsis_page_has_the_stay_and_the_return(data):
    found = types_of(page(data / "sepsis" / "SEPSIS.xes.gz"))[:10]
    assert {("Admission NC", "Release A"), ("Release A", "Return ER")} <= set(found)
