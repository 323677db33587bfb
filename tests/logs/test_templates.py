"""Free text: headers that are found, templates that are learnt, and saved ones in later logs and streams."""

import random

import polars as pl
import pytest

import chronoc
from chronoc import LogError, OptionError, SpecError, read_log
from chronoc.logs.batches import BatchReader
from chronoc.logs.templates import learning
from chronoc.logs.templates.matching import first_lines, fit
from tests.naive import templates as naive

TYPES = {"started": "Job <job> started by <user>", "done": "Job <job> done in <*>"}
PAIR = {"events": {"a": "started", "b": "done"}, "same": ["job"], "constraints": ["a -> b in [0s, 5s]"]}
SPEC = {"log": {"templates": {"column": "message", "types": TYPES}}, "chronicles": {"run": PAIR}}


def jobs(count=30, start="2024-03-01 10:{:02}:{:02},000 INFO [main] app.Jobs:"):
    users = ["ann", "bob", "cy", "dee", "eve", "fay"]
    return "".join(
        f"{start.format(n, n * 7 % 50)} Job {n} started by {users[n % 6]}\n"
        f"{start.format(n, n * 7 % 50 + 2)} Job {n} done in {n}.5 ms\n"
        for n in range(count)
    )


def learnt(messages):
    log = read_log([{"time": n, "text": text} for n, text in enumerate(messages)], templates="text")
    return log.options["templates"]["types"]


def test_fitting_agrees_with_regular_expressions():
    draw = random.Random(0)
    words = ["a", "b", "é", "ab", "a:", "c"]
    for _ in range(60):
        templates = [
            "".join(
                draw.choice(["", " "]) * (place > 0) + draw.choice([*words, f"<s{place}>x", "<*> b"])
                for place in range(draw.randint(1, 4))
            )
            for _ in range(6)
        ]
        texts = [" ".join(draw.choices([*words, "x", "éx"], k=draw.randint(0, 5))) for _ in range(60)]
        numbers, slots = fit(pl.Series(texts), templates)
        for row, text in enumerate(texts):
            cells = {name: column[row] for name, column in slots.items() if column[row]}
            assert (numbers[row], cells) == naive.fit(text, templates)


def test_every_message_with_a_word_fits_what_was_learnt_from_it():
    draw = random.Random(1)
    pieces = [
        "ab",
        "c",
        "12",
        "x=",
        "(",
        ")",
        " ",
        "  ",
        "\t",
        "/p/q",
        "<b>",
        "<*>",
        ", ",
        ":",
        "é",
        '"',
        "1.2.3.4",
    ]
    messages = ["got " + "".join(draw.choices(pieces, k=draw.randint(0, 7))) for _ in range(500)]
    assert fit(first_lines(pl.Series(messages)), list(learnt(messages).values())).templates.min() == 0


@pytest.mark.parametrize(
    ("start", "cells"),
    [
        ("2024-03-21 10:00:05,250 ERROR [pool 1] org.a.Db:", {"context": "pool 1", "component": "org.a.Db"}),
        ("2024-03-21 10:00:05.250 [main] ERROR org.a.Db -", {"level": "ERROR", "component": "org.a.Db"}),
        ("2024-03-21 10:00:05,250 - app - ERROR -", {"level": "ERROR", "component": "app"}),
        ("2024-03-21 10:00:05.250 ERROR app:", {"level": "ERROR", "component": "app"}),
        ("2024-03-21 10:00:05.250 ERROR web1 app:", {"host": "web1", "component": "app"}),
        ("2024-03-21 10:00:05.250 ERROR 7 --- [  main] o.a.Db   :", {"pid": "7", "context": "main"}),
        ("2024-03-21 10:00:05, Info        CBS   ", {"component": "CBS"}),
        ("ERROR 2024-03-21 10:00:05,250", {"level": "ERROR"}),
        ("2024/03/21 10:00:05 [error] 12#12:", {"level": "error", "pid": "12"}),
        ("[Thu Mar 21 10:00:05 2024] [error]", {"level": "error"}),
        ("[Thu Mar 21 10:00:05.250000 2024] [core:error] [pid 7]", {"level": "error"}),
        ("03-21 10:00:05.250  17  23 E Power:", {"level": "E", "component": "Power"}),
        ("E0321 10:00:05.250000 7 db.go:12]", {"level": "E", "component": "db.go"}),
        ("[03.21 10:00:05] app.exe -", {"component": "app.exe"}),
        ("20240321-10:0:5:25|Db|7|", {"component": "Db"}),
        ("7 node-1 unix down 1711015205 1", {"host": "node-1"}),
    ],
)
def test_a_header_is_found(saved, events, start, cells):
    path = saved(
        f"{start} Lost the connection 1\n{start} Lost the connection 2\n{start} Back again\n", "a.log"
    )
    log = read_log(path, year=2024)
    assert [kind for _, _, kind in events(log)] == ["lost_connection", "lost_connection", "back_again"]
    assert events(log)[0][1].startswith("2024-03-21T10:00:05")
    assert {name: log.attribute(name)[0] for name in cells} == cells
    assert log.attribute("message")[2] == "Back again"
    assert events(read_log(path, **log.options)) == events(log)


def test_an_access_log_keeps_its_status(saved):
    line = '192.0.2.1 - - [21/Mar/2024:10:00:05 +0000] "{} /a/{} HTTP/1.1" 404 12 "-" "curl/8"\n'
    log = read_log(saved(line.format("GET", 1) + line.format("GET", "b") + line.format("POST", 2), "a.log"))
    assert log.types.text().to_list() == ["get", "get", "post"] and log.attribute("status")[0] == "404"


@pytest.mark.parametrize("date", ["01/02/2024 10:00:00", "03-05 10:00:00.100", "240301 100000"])
def test_an_ambiguous_date_is_a_question(saved, date):
    with pytest.raises(LogError, match="cannot be told apart"):
        read_log(saved(f"{date} INFO app: it is up\n", "a.log"))


def test_packed_days_that_follow_one_another_settle_their_order(saved, events):
    log = read_log(saved("081109 203615 INFO a: up now\n081110 203615 INFO a: up now\n", "a.log"))
    assert events(log)[1][1] == "2008-11-10T20:36:15"


@pytest.mark.parametrize("text", ["2024-03-01 10:00:00,A\n", "when,what\n2024-03-01 10:00:00,it is up\n"])
def test_a_table_with_no_usual_header_is_not_free_text(saved, text):
    with pytest.raises(LogError, match="which column"):
        read_log(saved(text, "a.txt"))


def test_a_stack_trace_belongs_to_the_record_above(saved, caplog):
    trace = "java.io.IOException: at 10 tries\n" + "\tat a.B.c(B.java:1)\n" * 9
    text = jobs(2) + "2024-03-01 10:05:00,000 ERROR [main] app.Jobs: It broke\n" + trace + jobs(1)
    log = read_log(saved(text, "a.log"))
    assert len(log) == 7 and log.types.text()[4] == "it_broke"
    assert log.attribute("message")[4].splitlines()[1:] == [line.strip() for line in trace.splitlines()]
    reader, cut = BatchReader(log.options), text.index("B.java")
    parts = [reader.feed(text[:cut].encode()), reader.feed(text[cut:].encode())]
    assert pl.concat(part.attribute("message") for part in parts).equals(log.attribute("message"))
    assert "not match" not in caplog.text


def test_variables_become_named_slots_and_states_stay_apart():
    messages = [f"Order {n} paid by user {name} from 10.0.0.{n}" for n, name in enumerate(["ann", "bob"])]
    states = ["started", "stopped", "paused", "resumed", "failed", "deleted"]
    messages += [f"The machine vm-1a {state}" for state in states]
    messages += [f"Cache miss in {name} table" for name in ("red", "blue", "green", "grey", "pink")]
    types = learnt(messages)
    assert types.pop("order_paid_user") == "Order <order> paid by user <user> from <address>"
    assert types.pop("cache_miss") == "Cache miss in <*> table"
    assert types == {f"machine_{state}": f"The machine <vm> {state}" for state in states}


def test_text_past_the_limit_is_unknown(monkeypatch, caplog):
    monkeypatch.setattr(learning, "MAX_TEMPLATES", 2)
    assert list(learnt(["alpha", "beta", "beta", "gamma", "gamma"])) == ["beta", "gamma"]
    assert "1 row fits no template" in caplog.text


def test_saved_templates_read_a_later_file_partitions_and_a_stream_alike(saved, caplog):
    path = saved(jobs() + "2024-03-01 11:00:00,000 WARN [main] app.Jobs: Disk full\n", "a.log")
    spec = {**SPEC, "chronicles": {"run": PAIR, "new": {"events": {"x": "unknown"}}}}
    found = chronoc.recognize(spec, path)
    assert [found[name].count for name in ("run", "new")] == [30, 1]
    assert "has the type unknown. The first is" in caplog.text and "Disk full" in caplog.text
    records = [record for part in chronoc.watch(spec).follow(path, follow=False) for record in part.records]
    assert sum(record["kind"] == "match" for record in records) == 31
    for number in range(8):
        saved(jobs(), f"many/{number}.log")
    whole, parts = (chronoc.recognize(SPEC, path.parent / "many", memory=size) for size in (None, "100kB"))
    assert parts.to_frame().equals(whole.to_frame()) and whole["run"].count == 240


def test_partitions_learn_what_memory_does(saved):
    sizes = None, "100kB"
    [folder] = {saved(jobs(), f"many/{number}.log").parent for number in range(8)}
    whole, parts = (chronoc.episodes(folder, window="3s", top=2, memory=size).spec.log for size in sizes)
    assert parts == whole and set(whole["templates"]["types"]) == {"job_started", "job_done"}


def test_syslog_gets_templates_only_from_mine_incidents_and_inspect_with_no_other_choice(saved):
    path = saved(jobs(start="Mar  1 10:{:02}:{:02} h1 cron[7]:"), "a.log")
    assert chronoc.inspect(path).to_frame()["template"][0] == "Job <job> done in <*>"
    found = chronoc.incidents(path)
    assert set(found.to_frame()["event"]) == set(found.spec.log["templates"]["types"])
    for log in (
        read_log(path),
        *(chronoc.inspect(path, **own).log for own in ({"pattern": "syslog"}, {"event": "program"})),
    ):
        assert log.types.names.to_list() == ["cron"]
    assert chronoc.recognize({"chronicles": {"c": {"events": {"a": "cron"}}}}, path)["c"].count == 60


def test_extend_adds_templates_and_renames_none(saved):
    path = saved(jobs() + "2024-03-01 11:00:00,000 WARN [main] app.Jobs: Started again\n", "a.log")
    spec = chronoc.loads(chronoc.dump(chronoc.mine(path, extend=SPEC).spec))
    assert spec.log["templates"]["types"] == TYPES | {"started_again": "Started again"}


def test_a_slot_takes_no_role_unasked():
    rows = [{"time": 1, "message": "on device d1"}]
    templates = {"types": {"on": "on device <device>"}}
    assert read_log(rows, templates=templates).sequences.text()[0] == "log"
    assert read_log(rows, templates=templates, sequence="device").sequences.text()[0] == "d1"


def test_mistakes_are_named(saved):
    with pytest.raises(LogError, match='Did you mean "message"'):
        read_log([{"time": 1, "message": "a"}], templates="mesage")
    with pytest.raises(SpecError, match="the name <a> is taken"):
        chronoc.load({**SPEC, "log": {"templates": {"types": {"t": "<a> and <a>"}}}})
    with pytest.raises(OptionError, match="a stream cannot learn templates"):
        BatchReader({"templates": "message"})


def test_pushed_rows_get_their_templates():
    watcher = chronoc.watch({**SPEC, "log": {**SPEC["log"], "unit": "s"}})
    texts = (f"Job {n} {text}" for n in range(4) for text in ("started by ann", "done in 1 ms"))
    results = [watcher.push([{"time": n, "message": text}]) for n, text in enumerate(texts)]
    assert sum(len(result.records) for result in [*results, watcher.close()]) == 4
