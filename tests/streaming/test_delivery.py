"""Delivery and metrics, against servers that these tests start on loopback."""

import json
import logging
import os
import re
import shutil
import signal
import socket
import subprocess
import sys
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from random import Random
from threading import Event, Thread

import pytest
import requests

import chronoc
from chronoc.streaming import alerts, delivery

DEPLOYMENT = Path(__file__).parents[2] / "docs/deploying.md"
SPEC = """chronicles:
  flap:
    events: {down: DOWN, up: UP}
    constraints: ["down -> up in [1, 5]"]
    severity: critical
    summary: "{sequence} flapped"
    labels: {team: backbone}
  answered: {trigger: ask, events: {ask: ASK, reply: REPLY}, constraints: ["ask -> reply in [1, 5]"]}
"""
ROWS = [
    (1, "DOWN", "r1"),
    (2, "UP", "r1"),
    (3, "ASK", "r1"),
    (4, "REPLY", "r1"),
    (10, "ASK", "r1"),
    (99, "X", "r1"),
]


@pytest.fixture(autouse=True)
def scratch(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    monkeypatch.setattr(delivery, "PAUSE_SECONDS", (0.01, 0.05))
    monkeypatch.setattr(alerts, "PATIENCE_SECONDS", 1.5)
    Path("spec.yaml").write_text(SPEC)


@pytest.fixture
def hook():
    """A webhook that keeps what it `accepted`, and answers with `status(record)`."""

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            record = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            if (status := server.status(record)) == 200:
                server.accepted.append(record)
            self.send_response(status)
            self.send_header("Content-Length", "0")
            self.end_headers()

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.accepted, server.status, server.handle_error = [], lambda _: 200, lambda *_: None
        server.url = f"http://user:SECRET@127.0.0.1:{server.server_port}/SECRET?token=SECRET"
        Thread(target=server.serve_forever, args=[0.02], daemon=True).start()
        yield server
        server.shutdown()


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


def eventually(condition):
    deadline = time.monotonic() + 90
    while not (found := condition()):
        assert time.monotonic() < deadline
        time.sleep(0.02)
    return found


def test_an_alert_is_a_violation_or_else_a_match_and_a_slow_receiver_holds_nothing_up(hook):
    answer = Event()
    hook.status = lambda _: 200 if answer.wait(60) else 500
    watcher = chronoc.watch("spec.yaml", webhook=hook.url)
    records = watcher.push(ROWS).records
    assert (len(records), hook.accepted) == (3, [])
    answer.set()
    eventually(lambda: len(hook.accepted) == 2)
    watcher.close()
    assert [(one["kind"], one["chronicle"]) for one in hook.accepted] == [
        ("match", "flap"),
        ("violation", "answered"),
    ]
    assert all(one in records for one in hook.accepted)


def test_undelivered_alerts_wait_in_the_checkpoint_and_no_secret_is_shown(hook, caplog, monkeypatch):
    caplog.set_level(logging.INFO)
    monkeypatch.setattr(alerts, "PATIENCE_SECONDS", 0.1)
    hook.status, port = lambda _: 503, free_port()
    with chronoc.watch("spec.yaml", webhook=hook.url, checkpoint="state", metrics=port) as watcher:
        watcher.push([*ROWS, (50, "X", "r1"), (None, "X", "r1")])
        eventually(lambda: "status 503" in caplog.text)
        metrics = requests.get(f"http://127.0.0.1:{port}/metrics", timeout=30).text
        watcher.save()
    figures = dict(line.split() for line in metrics.splitlines() if not line.startswith("#"))
    assert [figures[f"chronoc_rows_{name}_total"] for name in ("read", "late", "bad")] == [
        "7.0",
        "1.0",
        "1.0",
    ]
    assert figures['chronoc_alerts_total{chronicle="flap"}'] == "1.0"
    assert figures['chronoc_alerts_queued{receiver="webhook"}'] == "2.0"
    assert float(figures['chronoc_delivery_failures_total{receiver="webhook"}']) >= 1
    assert "SECRET" not in caplog.text + metrics + Path("state").read_text()
    hook.status = lambda _: 200
    with chronoc.watch("spec.yaml", webhook=hook.url, checkpoint="state"):
        eventually(lambda: {one["chronicle"] for one in hook.accepted} == {"flap", "answered"})


def test_an_alert_that_is_rejected_does_not_block_the_others(hook, monkeypatch):
    monkeypatch.setattr(alerts, "PATIENCE_SECONDS", 0)
    hook.status = lambda record: 400 if record["chronicle"] == "flap" else 200
    with chronoc.watch("spec.yaml", webhook=hook.url) as watcher:
        watcher.push(ROWS)
        assert eventually(lambda: hook.accepted)[0]["chronicle"] == "answered"


def test_a_full_queue_is_loud(hook, monkeypatch, caplog):
    monkeypatch.setattr(delivery, "MOST_QUEUED", 1)
    with chronoc.watch("spec.yaml", webhook=hook.url) as watcher:
        watcher.push(ROWS)
    assert "at its limit of 1 alerts, so the oldest are LOST (1 so far)" in caplog.text


@pytest.mark.parametrize(
    "option", ["--webhook=ftp://127.0.0.1/SECRET", "--alertmanager=SECRET", "--metrics=x"]
)
def test_a_wrong_address_is_refused(cli, option):
    run = cli("watch", "spec.yaml", option)
    assert (run.status, option.partition("=")[0] in run.err, "SECRET" in run.err) == (2, True, False)


def test_alertmanager_gets_the_alert_and_routes_it_as_the_manual_says(hook):
    if not (program := shutil.which("prometheus-alertmanager") or shutil.which("alertmanager")):
        pytest.skip("Prometheus Alertmanager is not installed")
    configuration = re.search(r"(?s)# file: alertmanager.yml\n(.*?)```", DEPLOYMENT.read_text())[1]
    pager = f"http://127.0.0.1:{hook.server_port}/"
    Path("am.yml").write_text(
        configuration.replace("https://pager.example.com/hook", pager).replace("30s", "0s")
    )
    address = f"127.0.0.1:{free_port()}"
    flags = ["--config.file=am.yml", "--storage.path=.", f"--web.listen-address={address}"]
    with subprocess.Popen(
        [program, *flags, "--cluster.listen-address="], stderr=subprocess.DEVNULL
    ) as server:
        try:
            with chronoc.watch("spec.yaml", alertmanager=f"http://{address}") as watcher:
                watcher.push(ROWS)
                [paged] = eventually(lambda: hook.accepted)[0]["alerts"]
                listed = requests.get(f"http://{address}/api/v2/alerts", timeout=30).json()
        finally:
            server.kill()
    assert {one["labels"]["alertname"] for one in listed} == {"flap", "answered"}
    assert paged["labels"].items() >= {"severity": "critical", "team": "backbone", "sequence": "r1"}.items()
    assert paged["annotations"]["summary"] == "r1 flapped"


def test_no_alert_is_lost_to_kills_reloads_rotations_or_failures(hook):
    random, failing = Random(1), Random(2)
    hook.status = lambda _: 500 if failing.random() < 0.1 else 200
    command = [
        sys.executable,
        "-m",
        "chronoc",
        "watch",
        "spec.yaml",
        "log.csv",
        "--checkpoint=state",
        "-o=out.jsonl",
    ]
    rows, header = [], "time,event,sequence\n"
    Path("log.csv").write_text(header)

    def start():
        return subprocess.Popen([*command, "--webhook", hook.url], stderr=subprocess.DEVNULL)

    def append():
        """Add rows, and return the date of the last flap among them."""
        types = [*random.choices(["DOWN", "UP", "ASK", "REPLY"], k=12), *"XXXXXX", "DOWN", "UP", *"XXXXXX"]
        new = [(date, name, "r1") for date, name in enumerate(types, len(rows))]
        rows.extend(new)
        with Path("log.csv").open("a") as log:
            log.writelines(f"{date},{name},{sequence}\n" for date, name, sequence in new)
        return new[-7][0]

    def catch_up():
        date = append()
        eventually(lambda: any(one["events"].get("up", {}).get("time") == date for one in hook.accepted))

    process = start()
    try:
        for turn, action in enumerate(["rotate", "kill", "reload", "rotate", "kill", "reload", "kill"]):
            catch_up()
            append()
            if action == "reload":
                Path("spec.yaml").write_text(f"{SPEC}  rare{turn}: {{events: {{a: NEVER}}}}\n")
                process.send_signal(signal.SIGHUP)
            elif action == "rotate":
                os.rename("log.csv", f"log.csv-2026010{turn + 1}")  # noqa: PTH104
                Path("log.csv").write_text(header)
            else:
                process.kill()
                process.wait()
                process = start()
        catch_up()
    finally:
        process.kill()
        process.wait()
    ids = {}
    for record in hook.accepted:
        first = next(iter(record["events"].values()))["time"]
        assert ids.setdefault((record["chronicle"], first), record["id"]) == record["id"]
    flaps = chronoc.recognize("spec.yaml", rows, chronicle="flap").to_frame()["down.time"]
    broken = chronoc.conform("spec.yaml", rows).to_frame().filter(outcome="violated")["time"]
    assert set(ids) == {*(("flap", date) for date in flaps), *(("answered", date) for date in broken)}
    assert len(set(ids.values())) == len(ids) > 30
