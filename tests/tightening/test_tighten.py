import json
import signal
import threading

import numpy as np
import pytest

import chronoc
from benchmarks.tightening import chain, planted
from chronoc.solving import solver
from chronoc.solving.tightening import boxes, search


def log(*sequences):
    """`"A0 B5"` is an A at 0 and a B at 5."""
    return [
        {"sequence": f"s{number}", "event": row[0], "time": row[1:]}
        for number, rows in enumerate(sequences)
        for row in rows.split()
    ]


def tighten(spec, events, **options):
    return chronoc.tighten(spec, events, **options).to_dict()["chronicles"]["chain"]


def ends(found):
    return [(bound["min"], bound["max"]) for bound in found["bounds"]]


def test_it_chooses_its_occurrence():
    found = tighten(chain(2), log("A0 A100 B105", "A0 B5"))
    assert (ends(found), found["width"], found["optimal"], found["covered"]) == ([(5, 5)], 0, True, 2)


def test_one_odd_sequence_does_not_erase_the_result():
    found = tighten(chain(2), log(*["A0 B5"] * 99, "A0 B900"), quorum=0.99)
    assert (ends(found), found["covered"], found["left_out"]) == ([(5, 5)], 99, ["s99"])


def test_a_quorum_is_an_exact_share():
    assert tighten(chain(2), log(*(f"A0 B{n}" for n in range(1, 101))), quorum=0.07)["covered"] == 7


def test_a_learnt_chronicle_matches_its_own_input():
    events = log("A0.2 B0.9", "A0.2 B0.9")
    result = chronoc.tighten(chain(2), events)
    assert ends(result.to_dict()["chronicles"]["chain"]) == [(0.7, 0.7)]
    assert chronoc.recognize(chronoc.loads(chronoc.dump(result.spec)), events)["chain"].count == 2


def test_nanoseconds_keep_their_last_digit_over_a_year():
    start, year = 1_700_000_000 * 10**9, 365 * 86_400 * 10**9
    rows = [
        f"A{start} A{start + 10 + n} B{start + year + 3 * n} B{start + 2 * year + n * n}" for n in range(5)
    ]
    found = tighten(chain(2), log(*rows))
    assert (found["width"], found["optimal"]) == (8, True)


def test_a_bare_structure_gets_durations_from_date_times():
    events = log("A2024-01-01T00:00:00 B2024-01-01T00:02:00", "A2024-01-01T00:00:00 B2024-01-01T00:03:00")
    assert "a -> b in [2min, 3min]" in chronoc.dump(chronoc.tighten(chain(2), events).spec)


def test_durations_stay_durations_against_a_numeric_log():
    result = chronoc.tighten(chain(2, " in [0s, 1h]"), log("A0 B2", "A0 B3"), unit="min")
    assert "a -> b in [2min, 3min]" in chronoc.dump(result.spec)
    assert ends(result.to_dict()["chronicles"]["chain"]) == [(2, 3)]


def test_one_sequence_is_tightened_for_each_first_event():
    found = tighten(chain(2), log("A0 B5 A100 B107 A200 B260"), quorum=0.6)
    assert (ends(found), found["per"]) == ([(5, 7)], "a")
    assert found["left_out"] == [{"sequence": "s0", "time": 200, "row": 4}]


def test_it_points_to_per_when_most_matches_are_lost(caplog):
    found = tighten(chain(2, " in [1, 9]"), log(*["A0 B1 A20 B22 A40 B43"] * 2))
    assert (found["matches"], found["input_matches"]) == (2, 6)
    assert 'per="a"' in caplog.text


def test_a_chronicle_without_a_match_is_left_alone():
    found = tighten(chain(2, " in [1, 2]"), log("A0 B5", "A0"))
    assert (ends(found), found["width"], found["optimal"], found["covered"]) == ([(1, 2)], None, False, 0)


def test_a_burst_of_millions_of_occurrences():
    burst = " ".join(f"{kind}{7 * n + shift}" for shift, kind in enumerate("ABCD") for n in range(300))
    found = tighten(chain(4), log("A0 B10 C20 D30", "A0 B11 C21 D31", burst))
    assert (found["width"], found["optimal"], found["covered"]) == (17, True, 3)  # its gaps are 8, 15 and 8


def test_the_lagrangian_bound_agrees_with_the_solver_alone(monkeypatch):
    events = planted(150, size=3, decoys=1, gaps="normal", outliers=0.05)
    relaxed = tighten(chain(3), events, quorum=0.9)
    monkeypatch.setattr(search, "MIN_RELAXED_UNITS", 10**9)
    assert relaxed["optimal"]
    assert relaxed["width"] == tighten(chain(3), events, quorum=0.9)["lower_bound"]


@pytest.mark.parametrize("end", ["time", "ctrl-c", "early ctrl-c"])
def test_a_search_cut_short_is_valid_and_says_so(monkeypatch, end):
    def interrupt(*_, **__):
        raise KeyboardInterrupt

    monkeypatch.setattr(search, "solve", interrupt)
    if end == "early ctrl-c":
        monkeypatch.setattr(boxes, "likely_centre", interrupt)
    events = planted(20, decoys=14)
    result = chronoc.tighten(chain(4), events, time_limit=1e-9 if end == "time" else None)
    found = result["chain"].to_dict()
    assert not found["optimal"]
    assert found["lower_bound"] < found["width"]
    assert chronoc.recognize(result.spec, events, select="first")["chain"].count == 20


def test_ctrl_c_stops_the_solver():
    model, random = solver.new_model(), np.random.default_rng(0)
    taken = [model.new_bool_var("") for _ in range(60)]
    for weights in random.integers(0, 100, (7, 60)).tolist():  # a market split, which takes hours
        model.add(sum(w * x for w, x in zip(weights, taken, strict=True)) == sum(weights) // 2)
    budget = solver.Budget(0, seconds=20)
    signal.signal(signal.SIGINT, signal.default_int_handler)  # a background job starts by ignoring it
    threading.Timer(0.2, signal.pthread_kill, [threading.get_ident(), signal.SIGINT]).start()
    with pytest.raises(KeyboardInterrupt):
        solver.solve(model, budget)
    assert budget.seconds > 0


def test_the_command_writes_a_spec_and_names_the_outliers(cli, tmp_path):
    spec, events, tight = tmp_path / "s.yaml", tmp_path / "log.csv", tmp_path / "tight.yaml"
    spec.write_text(json.dumps(chain(2)))
    events.write_text("sequence,time,event\nx,0,A\nx,5,B\ny,0,A\ny,6,B\nodd,0,A\nodd,90,B\n")
    run = cli("tighten", spec, events, "--quorum", "0.6", "-o", tight)
    assert (run.status, "width 1, proven least" in run.out, "leaves out odd" in run.out) == (0, True, True)
    assert "a -> b in [5, 6]" in tight.read_text()
    assert cli("tighten", spec, events, "-f", "csv").out.splitlines()[1] == "chain,a,b,5,90,3,true"
    for option, value in [("--quorum", "95"), ("--quorum", "most"), ("--per", "z"), ("--time-limit", "0")]:
        run = cli("tighten", spec, events, option, value)
        assert (run.status, value in run.err) == (2, True)


def test_a_quorum_that_greed_gets_wrong():
    """Dropping the lone 0 saves most at first, but the two at 100 save more together."""
    found = tighten(chain(2), log(*(f"A0 B{n + 1}" for n in (0, 30, 31, 45, 100, 100))), quorum=0.6)
    assert (ends(found), found["optimal"]) == ([(1, 46)], True)


def test_a_quorum_of_the_sepsis_log_is_proven(data):
    events = {"a": "ER Sepsis Triage", "b": "IV Antibiotics", "c": "CRP", "d": "Leucocytes"}
    spec = {"version": 1, "chronicles": {"chain": {"events": events, "constraints": ["a -> b in [0s, inf)"]}}}
    found = tighten(spec, next((data / "sepsis").glob("*.csv")), quorum=0.95)
    assert (found["units"], found["covered"], found["optimal"]) == (823, 782, True)


def test_first_bounds_are_good_where_no_unit_can_be_listed(monkeypatch):
    events = planted(300, decoys=10, gaps="normal", outliers=0.03)
    planted_width = tighten(chain(4), planted(300, decoys=0, gaps="normal", outliers=0.03), quorum=0.95)[
        "width"
    ]
    monkeypatch.setattr("chronoc.solving.tightening.occurrence_store.SAMPLE_ROWS", 8_000)
    monkeypatch.setattr(search._BoxSearch, "_unfinished", False)
    assert tighten(chain(4), events, quorum=0.95)["width"] < planted_width


def test_a_time_limit_may_be_a_duration():
    assert tighten(chain(2), log("A0 B3", "A0 B5"), time_limit="1min")["optimal"]
    with pytest.raises(chronoc.OptionError, match="time_limit= cannot be soon"):
        tighten(chain(2), log("A0 B3"), time_limit="soon")


def test_a_spec_without_chronicles():
    result = chronoc.tighten({"chronicles": {}}, log("A0"))
    assert (result.to_frame().height, "no chronicle" in repr(result)) == (0, True)
