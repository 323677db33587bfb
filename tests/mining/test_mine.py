import json
from dataclasses import replace
from datetime import datetime
from fractions import Fraction
from pathlib import Path

import numpy as np
import polars as pl
import pytest

import chronoc
from benchmarks.planted import Planted, Setting, across_types, end_to_end, plant, recovered, simulate

NETWORK = Path(__file__).parents[2] / "examples" / "network.csv"
SMALL = Setting(sequences=150, chronicles=3, noise=40, types=20)
MESSY = replace(SMALL, uneven=10, storms=0.2, repeated_type=True, lost=0.03)


def planted_log(setting, seed=0):
    rng = np.random.default_rng(seed)
    truth = plant(rng, setting)
    return truth, simulate(rng, setting, truth)[0]


def log_of(*sequences):
    rows = [(n, int(word[1:]), word[0]) for n, words in enumerate(sequences) for word in words.split()]
    return pl.DataFrame(rows, schema=["sequence", "time", "event"], orient="row")


def with_noise(dates_by_type, seed=0):
    """One occurrence in each sequence, among noise of other types."""
    size = len(next(iter(dates_by_type.values())))
    noise, _ = simulate(np.random.default_rng(seed), replace(SMALL, sequences=size), [])
    own = [
        pl.DataFrame({"sequence": np.arange(size), "time": dates, "event": name.rstrip("'")})
        for name, dates in dates_by_type.items()
    ]
    return pl.concat([noise.cast({"event": pl.String}), *own])


def bound(chronicle, start, end):
    interval = chronicle.network.bound(chronicle.positions[start], chronicle.positions[end])
    return interval.min, interval.max


def best(log, **options):
    return next(iter(chronoc.mine(log, **options).spec.chronicles.values()))


@pytest.fixture(scope="module")
def network():
    return chronoc.read_log(NETWORK, sequence="router")


@pytest.mark.parametrize("setting", [SMALL, MESSY])
def test_planted_chronicles_come_back_and_nothing_else(setting):
    truth, log = planted_log(setting)
    spec = chronoc.mine(log).spec
    assert all(recovered(truth, spec))
    assert len(across_types(spec)) == len(truth)


def test_one_long_sequence_of_date_times():
    truth, log = planted_log(SMALL, seed=1)
    dated = end_to_end(log, SMALL).with_columns(time=datetime(2026, 1, 1) + pl.duration(minutes="time"))
    assert all(recovered(truth, chronoc.mine(dated).spec, scale=60))


def test_the_time_scale_changes_nothing():
    _, log = planted_log(SMALL, seed=2)
    slow, fine = (chronoc.mine(log.with_columns(pl.col("time") * scale + 7)).findings for scale in (1, 10**9))
    assert len(slow) >= SMALL.chronicles
    assert [(name, one.count) for name, one in slow.items()] == [
        (name, one.count) for name, one in fine.items()
    ]


def test_dates_with_every_digit_of_a_float():
    truth, log = planted_log(SMALL, seed=2)
    fractions = np.random.default_rng(0).random(len(log))
    spec = chronoc.mine(log.with_columns((pl.col("time") + fractions) / 12)).spec
    assert all(recovered(truth, spec, scale=1 / 12))


def test_full_support_holds_on_the_dates_that_the_search_rounds():
    dates = np.random.default_rng(0).random((5, 3)).cumsum(axis=1)
    log = pl.DataFrame({"sequence": np.repeat(range(5), 3), "time": dates.ravel(), "event": [*"ABC"] * 5})
    first, *_ = chronoc.mine(log, min_support=1).findings.values()
    assert (first.sequences, first.chronicle.types) == (5, ("A", "B", "C"))


def test_a_storm_is_chatter_and_no_chain_of_repeats():
    rng = np.random.default_rng(9)
    storms = rng.integers(9_000, size=(40, 1)) + rng.integers(500, size=(40, 120))
    own = pl.DataFrame({"sequence": np.repeat(range(40), 120), "time": storms.ravel(), "event": "S"})
    found = chronoc.mine(pl.concat([with_noise({"A": np.arange(40)}), own])).to_dict()
    assert (found["chronicles"], found["chatter"]) == ({}, ["S"])


@pytest.mark.parametrize("day", [None, 5_000, 1_430, 400])
def test_noise_gives_nothing_but_chatter(day):
    log, _ = simulate(np.random.default_rng(3), replace(MESSY, sequences=400, day=day), [])
    found = chronoc.mine(log).to_dict()
    assert not found["chronicles"]
    assert "0" in found["chatter"]


def test_two_clocks_that_tick_alike_are_no_chronicle():
    beats = np.arange(0, 9_000, 300)
    clocks = [
        pl.DataFrame({"sequence": 0, "time": beats + at, "event": name})
        for name, at in (("X", 0), ("Y", 4_070))
    ]
    log = pl.concat([with_noise({"A": np.arange(50)}), *clocks], how="vertical_relaxed")
    assert not across_types(chronoc.mine(log).spec)


def test_an_event_that_waits_for_two_others_keeps_both_bounds():
    rng = np.random.default_rng(4)
    a = rng.integers(9_000, size=900)
    b, c = a + rng.integers(10, 51, 900), a + rng.integers(10, 51, 900)
    d = b + rng.integers(20, 61, 900)
    fits = np.flatnonzero((d - c >= 30) & (d - c <= 60))[:300]
    chronicle = best(with_noise({"A": a[fits], "B": b[fits], "C": c[fits], "D": d[fits]}))
    found = [bound(chronicle, *pair) for pair in ("AB", "AC", "BD", "CD")]
    assert np.abs(np.array(found) - [(10, 50), (10, 50), (20, 60), (30, 60)]).max() <= 2


def test_bounds_hold_on_a_fresh_log():
    truth = Planted((15, 16, 17, 18), ((0, 10, 60), (1, -20, 20), (1, 30, 90)), 0.5)
    [chronicle] = recovered([truth], chronoc.mine(simulate(np.random.default_rng(5), SMALL, [truth])[0]).spec)
    fresh, [hosts] = simulate(np.random.default_rng(6), Setting(noise=0), [truth])
    found = chronoc.recognize(chronicle, fresh, count=True).to_dict()["chronicles"][chronicle.name]
    assert found["sequences"] >= 0.95 * len(hosts)


def test_the_written_spec_checks_and_gives_the_same_counts(cli, tmp_path):
    spec = tmp_path / "mined.yaml"
    mined = json.loads(cli("mine", NETWORK, "--sequence", "router", "-o", spec, "--format", "json").out)
    assert cli("check", spec).status == 0
    seen = json.loads(cli("recognize", spec, NETWORK, "--count", "--format", "json").out)["chronicles"]
    firsts = {next(iter(one["events"])) for one in mined["chronicles"].values()}
    assert firsts == {"PKT_DROP", "TRAFFIC_HIGH", "KEEPALIVE_MISSED", "SIGNAL_WEAK"}
    for name, one in mined["chronicles"].items():
        assert (one["count"], one["sequences"]) == (seen[name]["count"], seen[name]["sequences"])
        assert one["expected"] < 1 < one["held_out"] < one["count"]


def test_the_order_of_rows_changes_nothing():
    _, log = planted_log(SMALL)
    in_order = chronoc.mine(log).to_dict()
    assert len(in_order["chronicles"]) >= SMALL.chronicles
    assert in_order == chronoc.mine(log.sample(fraction=1, shuffle=True, seed=1)).to_dict()


def test_same_pairs_rows_of_one_key():
    rng = np.random.default_rng(7)
    downs = np.repeat(rng.integers(10**6, size=60), 4) + rng.integers(20, size=240)
    peers = np.tile(np.arange(4), 60)
    ups = downs + rng.integers(100, 106, 240)
    log = pl.DataFrame({"time": [*downs, *ups], "event": ["DOWN"] * 240 + ["UP"] * 240, "peer": [*peers] * 2})
    chronicle = best(log, same="peer")
    assert (chronicle.same, bound(chronicle, "DOWN", "UP")) == (("peer",), (100, 105))


def test_a_target_comes_strictly_last():
    rng = np.random.default_rng(8)
    failure = rng.integers(9_000, size=200)
    sign = np.where(np.arange(200) < 150, failure - rng.integers(40, 51, 200), failure + 5_000)
    found = chronoc.mine(with_noise({"F": failure, "S": sign, "T": failure, "U": failure + 9}), target="F")
    [one] = found.to_dict()["chronicles"].values()
    assert list(one["events"].values()) == ["S", "F"]
    assert (one["precision"], one["recall"]) == (0.75, 0.75)
    assert 40 <= one["warning_time"] <= 50


def test_a_warning_time_is_exact_to_the_nanosecond():
    failure = np.random.default_rng(8).integers(9_000, size=60) * 10**9
    log = pl.DataFrame(
        {
            "sequence": [*range(60)] * 4,
            "time": [*failure, *(failure - 5_000_000_001), *(failure * 0 - 10**13), *(failure * 0 + 10**14)],
            "event": np.repeat(["F", "S", "first", "last"], 60),
        }
    ).cast({"time": pl.Datetime("ns")})
    found = chronoc.mine(log, target="F", window="1min")
    assert found.findings["s-f"].figures.warning_time == (Fraction(5_000_000_001, 10**9), True)
    assert found.to_frame()["warning_time"].to_physical().to_list() == [5_000_000_001]


def test_warnings_are_joined_only_to_gain_precision():
    rng = np.random.default_rng(11)
    failure = rng.integers(9_000, size=200)
    second = np.where(np.arange(200) < 115, failure - rng.integers(10, 21, 200), failure + 5_000)
    dates = {"F": failure, "A": failure - 45, "B": second}

    def counts(dates):
        return {name: one.count for name, one in chronoc.mine(with_noise(dates), target="F").findings.items()}

    assert counts(dates) == {"a-f": 200, "b-f": 115}  # A is never wrong, so B cannot improve it
    assert counts(dates | {"A'": failure + 900}) == {"a-b-f": 115, "a-f": 200}


def test_a_default_window_that_a_link_fills_is_widened():
    truth = Planted((15, 16, 17), ((0, 90, 150), (1, 130, 190)), 0.6)
    log, _ = simulate(np.random.default_rng(12), Setting(sequences=300, span=1_000), [truth])
    assert all(recovered([truth], chronoc.mine(log).spec))


def test_a_warning_may_come_long_before_its_target():
    rng = np.random.default_rng(10)
    noise, _ = simulate(rng, Setting(sequences=1, noise=40_000, types=10, span=10**6), [])
    failures = np.arange(1, 31) * 33_000 - rng.integers(15_000, size=30)
    signs = failures - rng.integers(2_000, 3_000, 30)
    own = pl.DataFrame({"sequence": 0, "time": [*failures, *signs], "event": [98] * 30 + [99] * 30})
    [one] = chronoc.mine(pl.concat([noise, own], how="vertical_relaxed"), target=98).findings.values()
    assert (one.chronicle.types, one.count) == (("99", "98"), 30)


@pytest.mark.parametrize(
    ("failure", "errors"), [("comp1", "1"), ("comp2", "23"), ("comp3", "4"), ("comp4", "5")]
)
def test_known_precursors_come_first(data, failure, errors):
    files = sorted((data / "maintenance").glob("*.csv"))
    chronicle = best(files, event=["errorID", "failure"], target=failure)
    assert sorted(chronicle.types) == [failure, *(f"error{number}" for number in errors)]
    assert all(bound(chronicle, f"error{number}", failure) == (86_400, 86_400) for number in errors)


def test_options_narrow_the_search(network):
    def types(**options):
        return [
            set(chronicle.types) for chronicle in chronoc.mine(network, **options).spec.chronicles.values()
        ]

    [lost] = types(require=["LINK_DOWN", "ACK_TIMEOUT"])
    assert "KEEPALIVE_MISSED" in lost
    everything, without = (set().union(*found) for found in (types(), types(exclude="PKT_DROP")))
    assert {"PKT_DROP", "RETRANSMIT"} <= everything
    assert without == everything - {"PKT_DROP"}
    assert max(map(len, types(max_size=3))) == 3
    assert types(min_count=200) == types(top=1) == [{"PKT_DROP", "RETRANSMIT", "ACK_TIMEOUT"}]
    pairs = types(max_size=2, top=1000)
    assert len(pairs) == len(set(map(frozenset, pairs))) > 20


def test_a_window_limits_the_whole_chronicle(network):
    found = chronoc.mine(network, window="15s").spec.chronicles.values()
    assert max(len(chronicle.events) for chronicle in found) >= 4
    for chronicle in found:
        assert all(bound(chronicle, a, b)[1] <= 15 for a in chronicle.positions for b in chronicle.positions)


def test_extend_keeps_the_given_chronicle(network):
    events = {"drop": {"type": "PKT_DROP", "where": {"interface": {"not": "lte0"}}}, "again": "RETRANSMIT"}
    given = {"events": events, "same": ["interface"], "constraints": ["drop -> again in [0s, 10s]"]}
    spec = chronoc.load({"version": 1, "chronicles": {"loss": given}})
    found = list(chronoc.mine(network, extend=spec).spec.chronicles.values())
    assert {"ACK_TIMEOUT", "QUEUE_FULL", "LINK_DOWN", "HANDOVER_START"} <= {
        t for one in found for t in one.types
    }
    for one in found:
        assert set(spec.chronicles["loss"].events) < set(one.events)
        assert one.constraints[0] == spec.chronicles["loss"].constraints[0]
        assert one.same == ("interface",)


@pytest.mark.parametrize(
    ("sequences", "types"),
    [
        (["A0 B1 B2 C3 C4 B5 D6", "A0 C1 B2 C3 B4 B5 D7", "A1 B2 B3 C4 C6 D8"], "ABBCCD"),
        (["A0 A100 B105", "A0 B5"], "AB"),
        (["A0 X1 Y2 Z3 B9000", "A0 U1 V2 W3 B7000"], "AB"),
        (["A0 B5"] * 99 + ["A0 B60"], "AB"),
    ],
)
def test_full_support_answers_where_nothing_is_significant(sequences, types):
    first, *_ = chronoc.mine(log_of(*sequences), min_support=1).to_dict()["chronicles"].values()
    assert (first["sequences"], sorted(first["events"].values())) == (len(sequences), list(types))


@pytest.mark.parametrize("words", [[], ["A0"], ["A0 A0 B0"], ["A0", "B1"], ["A0 B5", "A0 B900"]])
@pytest.mark.parametrize("options", [{}, {"target": "B"}, {"target": "Z"}, {"require": "Z"}, {"window": 0.5}])
def test_tiny_logs_give_nothing(words, options):
    found = chronoc.mine(log_of(*words).cast({"time": int, "event": str}), **options)
    assert found.to_dict()["chronicles"] == {}
    assert found.to_frame().is_empty()


def test_the_table_shows_a_type_that_its_name_hides(cli, tmp_path):
    rows = [
        (device, device * 37 + delay, sign) for device in range(40) for delay, sign in ((0, "7+"), (9, "7-"))
    ]
    pl.DataFrame(rows, schema=["sequence", "time", "event"], orient="row").write_csv(tmp_path / "log.csv")
    words = cli("mine", tmp_path / "log.csv").out
    assert "7_plus = 7+" in words
    assert "7_minus = 7-" in words


def test_an_empty_result_says_what_to_try(cli, tmp_path):
    log_of("A0 B5", "A0 B900").write_csv(tmp_path / "log.csv")
    words = cli("mine", tmp_path / "log.csv", "--require", "A").out
    assert "Relax --require." in words
    assert "--min-support 1" in words


def test_results_beat_chance_twice_over_and_on_the_rows_held_out(data):
    found = (
        chronoc.mine(data / "telecom-alarms" / "wireless.csv", top=30).to_frame().filter(pl.col("score") > 0)
    )
    assert len(found) >= 10
    assert (found["count"] >= 2 * found["expected"]).all()
    assert found.filter(pl.col("held_out_expected") >= pl.max_horizontal("held_out", 3)).is_empty()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--min-support", "30"], "--min-count"),
        (["--top", "0"], "--top cannot be 0"),
        (["--max-size", "1"], "--max-size cannot be 1"),
        (["--window", "5"], "Write 5s"),
        (["--window", "-5s"], "above 0"),
        (["--same", "interfaces"], 'Did you mean "interface"'),
        (["--require", "LOGIN", "--exclude", "LOGIN"], "both required and excluded"),
    ],
)
def test_bad_options_name_the_remedy(cli, options, message):
    run = cli("mine", NETWORK, *options)
    assert run.status == 2
    assert message in run.err


def test_a_share_that_has_no_decimal_form_asks_for_no_more_than_it_says():
    log = log_of(*["A0 B5"] * 5, "A0")
    found = chronoc.mine(log, complete=True, interval="A -> B in [0, 9]", min_support=5 / 6)
    assert list(found.spec.chronicles) == ["a-b"]


@pytest.mark.parametrize("options", [{"top": 2.5}, {"max_size": "3"}, {"min_support": "most"}])
def test_a_limit_of_the_wrong_kind_is_refused(options):
    with pytest.raises(chronoc.OptionError, match="cannot be"):
        chronoc.mine(log_of("A0 B5", "A0 B5"), complete=True, **options)


def test_limits_far_past_the_log_are_as_good_as_none():
    _, log = planted_log(SMALL)
    span = log["time"].max() - log["time"].min()
    found = chronoc.mine(log, window=span).spec.chronicles
    assert found
    assert chronoc.mine(log, window=1e15, top=10**25).spec.chronicles == found


def test_bounds_stay_round_where_dates_are_a_few_nanoseconds_off():
    rng = np.random.default_rng(0)
    starts = rng.integers(10**5, size=60)
    seconds = {
        "A": starts,
        "B": starts + 600,
        "X": rng.integers(10**5, size=60),
        "Y": rng.integers(10**5, size=60),
    }
    log = pl.concat(
        pl.DataFrame({"sequence": range(60), "time": own * 10**9 + rng.integers(-2, 3, 60), "event": name})
        for name, own in seconds.items()
    ).cast({"time": pl.Datetime("ns")})
    best = next(iter(chronoc.mine(log).spec.chronicles.values()))
    assert [one.text(timed=True) for one in best.constraints] == ["A -> B in [9min 59.5s, 10min 500ms]"]
