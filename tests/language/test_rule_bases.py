from pathlib import Path

import chronoc

SPECS = Path(__file__).parents[2] / "specs"


def test_the_rules_for_logins_raise_one_alert_for_a_guessed_password():
    rows = [("REFUSED", second, user) for second, user in enumerate(["ana", "Ana", "ANA", "ana"])]
    rows += [("ACCEPTED", 20, "ana"), ("ACCEPTED", 40, "ana")]
    log = [
        {"time": f"2024-03-19T10:00:{second:02}", "event": kind, "user": user, "address": "198.51.100.7"}
        for kind, second, user in rows
    ]
    found = chronoc.recognize(SPECS / "logins.yaml", log, closed=True).to_frame()
    assert found["summary"].to_list() == ["ana logged in from 198.51.100.7 after three refusals"]


def test_the_rules_for_routers_give_the_same_alerts_in_a_file_and_in_a_stream(data):
    spec, log = SPECS / "routers.yaml", data / "router-syslog" / "leaf1.bgpclear.log"
    summaries = chronoc.recognize(spec, log).to_frame()["summary"].to_list()
    watcher = chronoc.watch(spec, lateness="1s")
    records = [*watcher.push(chronoc.read_log(log, pattern="cisco")).records, *watcher.close().records]
    assert sorted(record["summary"] for record in records) == sorted(summaries)
    assert any("flapped three times" in summary for summary in summaries)
