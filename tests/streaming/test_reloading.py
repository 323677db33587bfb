"""Changing the spec of a running stream, and what an alert carries."""

import json
import os
import signal

import pytest

import chronoc
from tests.streaming.cases import REPLY, rows, spec_of, steps, told

ABSENT_BEFORE = {"events": {"b": "B"}, "absent": [{"type": "A", "from": "b - 10", "to": "b"}]}
NEEDS_EARLIER = {"events": {"a": "A", "b": "B"}, "constraints": ["a -> b in [1, 10]"], "trigger": "b"}


def with_more(spec, **chronicles):
    return spec | {"chronicles": spec["chronicles"] | chronicles}


@pytest.fixture(params=["reload", "restart", "reload and restart"])
def changed(request, tmp_path):
    """A function that pushes rows under one spec, and returns a watcher that goes on under another."""

    def change(before, pushed, after, **options):
        options["checkpoint"] = tmp_path / "state.json"
        watcher = chronoc.watch(before, **options)
        watcher.push(rows(pushed))
        if "reload" in request.param:
            watcher.reload(after)
        if "restart" in request.param:
            watcher.save()
            watcher = chronoc.watch(after, **options)
        return watcher

    return change


def test_an_unchanged_chronicle_keeps_its_partial_matches_and_a_new_one_starts_now(changed):
    watcher = changed(REPLY, "A0 B1 A2", with_more(REPLY, twin=REPLY["chronicles"]["c"]))
    records = watcher.push(rows("B3 A4 B5")).records
    assert [(r["chronicle"], r["events"]["a"]["time"]) for r in records] == [("c", 2), ("c", 4), ("twin", 4)]


def test_a_changed_chronicle_starts_from_now(changed):
    watcher = changed(REPLY, "A0 B1 A2", spec_of("a b", "a -> b in [1, 50]"))
    assert steps(watcher, "B3 A4 B40") == [[("match", 4, 40)], []]


def test_new_wording_keeps_the_partial_matches(changed):
    watcher = changed(REPLY, "A0", spec_of("a b", "a -> b in [1, 5]", description="An answer came."))
    assert [record["description"] for record in watcher.push(rows("B3")).records] == ["An answer came."]


@pytest.mark.parametrize(("chronicle", "kind"), [(ABSENT_BEFORE, "match"), (NEEDS_EARLIER, "violation")])
def test_a_new_chronicle_does_not_take_rows_that_it_missed_for_absent(changed, chronicle, kind):
    watcher = changed(REPLY, "X0 X5000/t A100 A5100/t", with_more(REPLY, new=chronicle))
    found = steps(watcher, "B108 B5108/t X109 X5109/t", "B120 X121 B5120/t X5121/t")
    assert found == [[], [(kind, 120), (kind, 5120)], []]


def test_a_pending_trigger_outlives_the_change(changed):
    rule = spec_of("a b", "a -> b in [1, 5]", trigger="a")
    watcher = changed(rule, "A0 A8", with_more(rule, new=ABSENT_BEFORE))
    assert steps(watcher, "X20") == [[("violation", 8)], []]


def test_a_new_chronicle_reads_the_attributes_that_it_needs(changed):
    keyed = spec_of("a b", "a -> b in [1, 5]", same=["user"])
    watcher = changed(REPLY, "X0", keyed)
    assert told(watcher.push([row | {"user": "ann"} for row in rows("A1 B2")])) == [("match", 1, 2)]


@pytest.mark.parametrize(
    "bad",
    [
        {"version": 1, "chronicles": {"c": {"evnts": {}}}},
        spec_of("a b", "a -> b"),
        spec_of("a b", "a -> b in [1s, 5s]"),
        REPLY | {"log": {"sequence": "other"}},
    ],
)
def test_a_spec_that_cannot_be_watched_leaves_the_old_one_running(bad):
    watcher = chronoc.watch(REPLY)
    watcher.push(rows("A0"))
    with pytest.raises(chronoc.ChronocError):
        watcher.reload(bad)
    assert steps(watcher, "B3") == [[("match", 0, 3)], []]


@pytest.mark.skipif(os.name != "posix", reason="SIGHUP")
def test_sighup_reads_the_spec_again_and_reopens_the_output(cli, tmp_path, monkeypatch):
    spec, log, alerts = (tmp_path / name for name in ("spec.yaml", "log.csv", "alerts.jsonl"))
    spec.write_text(json.dumps(REPLY))
    log.write_text("time,event,user\n0,A,ann\n")

    def hang_up(text):
        spec.write_text(text)
        alerts.rename(alerts.with_suffix(".old"))
        signal.raise_signal(signal.SIGHUP)

    def append():
        assert alerts.exists()
        with log.open("a") as file:
            file.write("1,B,ann\n")

    new = with_more(REPLY, ann={"events": {"b": {"type": "B", "where": {"user": "ann"}}}})
    actions = [lambda: hang_up("chronicles: ["), lambda: hang_up(json.dumps(new)), append]
    actions.append(lambda: signal.raise_signal(signal.SIGTERM))
    # The feed sleeps whenever it has caught up with the log.
    monkeypatch.setattr("chronoc.streaming.sources.time.sleep", lambda _: actions.pop(0)())
    run = cli("watch", spec, log, "-o", alerts)
    assert run.status == 0 and "the old one goes on" in run.err and "1 chronicle unchanged, 1 new" in run.err
    assert [json.loads(line)["chronicle"] for line in alerts.read_text().splitlines()] == ["c", "ann"]


def ids(*batches, spec=REPLY, **options):
    watcher = chronoc.watch(spec, **options)
    results = [*(watcher.push(rows(batch)) for batch in batches), watcher.close()]
    return [record["id"] for result in results for record in result.records]


def test_an_id_depends_on_neither_row_numbers_nor_batches_nor_decimal_places():
    assert ids("A1 B3") == ids("X0.25/t A1", "B3") == ids("A1", "X2 B3.0")


def test_different_records_have_different_ids():
    found = ids("A1 A1 B3 B3 A1/t B3/t A1 A1 A10 B30", "A300", select="all", forecast=True)
    assert len(set(found)) == len(found) > 10
    found = ids("A1 A1", "X9", spec=spec_of("a b", "a -> b in [1, 5]", trigger="a"))
    assert len(set(found)) == 2


def test_records_show_the_chosen_attributes_and_kinds(changed):
    rule = spec_of("a b", "a -> b in [1, 5]", trigger="a")
    watcher = changed(rule, "X0", rule, attribute="user", kind="violation")
    [record] = watcher.push([row | {"user": "ann"} for row in rows("A1 B2 A3 X9 X0")]).records
    assert record["events"] == {"a": {"time": 3, "row": 3, "user": "ann"}}


def test_an_alert_carries_its_wording():
    wording = {"severity": "critical", "labels": {"team": "noc"}, "description": "No answer."}
    rule = spec_of("a b", "a -> b in [1, 5]", trigger="a", summary="{sequence} {a.user}{b.user}", **wording)
    [record] = chronoc.watch(rule).push([row | {"user": "ann"} for row in rows("A1 X9")]).records
    assert record.items() >= {"kind": "violation", "summary": "s ann", **wording}.items()


def test_a_throttle_and_an_except_outlive_the_change(changed):
    spec = {"version": 1, "chronicles": {"c": {"events": {"a": {"except": ["P"]}}, "throttle": 10}}}
    records = changed(spec, "Z0 Y1 P2", spec).push(rows("A9 P10 B11 Z12 Z21 P30")).records
    assert [(r["events"]["a"]["time"], r["events"]["a"]["type"]) for r in records] == [(11, "B"), (21, "Z")]


def test_a_type_that_does_not_come_is_pointed_out_once_while_the_stream_runs(caplog):
    watcher = chronoc.watch(REPLY)
    watcher.push([(0, "a")])
    assert 'so far has no event of type "A". Did you mean "a"?' in caplog.text and '"B"' not in caplog.text
    watcher.push([(date, "X") for date in range(1_000)])
    assert 'so far has no event of type "B"' in caplog.text
    watcher.close()
    assert caplog.text.count("no event of type") == 2


def test_rows_that_are_filtered_out_still_move_time():
    watcher = chronoc.watch(spec_of("a b", "a -> b in [1, 5]", trigger="a"), where={"user": "ann"})
    pushes = [
        [row | {"user": user} for row in rows(text)] for text, user in (("A0", "ann"), ("B2 A3 X9", "bob"))
    ]
    assert [told(watcher.push(batch)) for batch in pushes] == [[], [("violation", 0)]]
