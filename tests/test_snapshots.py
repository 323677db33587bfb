"""The output of every command on the examples, held against `snapshots/`.

After a change that is meant to alter one, run these tests with `UPDATE_SNAPSHOTS=1`, and read the diff.
"""

import hashlib
import os
import random
import re
import shlex
import shutil
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
SNAPSHOTS = Path(__file__).with_name("snapshots")
MOST_LINES, MOST_COLUMNS = 60, 400

LOG = "examples/network.csv --sequence router"
BOTH = "specs/network.yaml examples/network.csv"
ONE = "examples/one_sequence.csv --window 5"
COMMANDS = {
    "inspect": [f"inspect {LOG}", f"inspect {LOG} -f json", f"inspect {LOG} -f csv"],
    "mine": [f"mine {LOG}", f"mine {LOG} -f yaml", f"mine {LOG} -f json", f"mine {LOG} -f csv"],
    "mine-options": [
        f"mine {LOG} --same interface --top 2",
        f"mine {LOG} --target ROUTE_WITHDRAWN",
        f"mine {LOG} --target ROUTE_WITHDRAWN -f json",
        f"mine {LOG} --extend draft.yaml",
        f"mine {LOG} --require QUEUE_FULL --exclude RETRANSMIT --window 1min",
        f"mine {LOG} --memory 200KB",
        "mine examples/three_sequences.csv --min-support 1",
    ],
    "mine-complete": [
        "mine examples/three_sequences.csv --complete --min-support 1 --max-size 3",
        "mine examples/three_sequences.csv --complete --min-support 1 --max-size 3 -f json",
    ],
    "mine-label": ["mine classes.csv --label label", "mine classes.csv --label label -f yaml"],
    "tighten": [
        f"tighten draft.yaml {LOG} --per down",
        f"tighten draft.yaml {LOG} --per down --quorum 0.9 -f json",
        f"tighten draft.yaml {LOG} -f csv",
        f"tighten draft.yaml {LOG} --memory 200KB -f yaml",
    ],
    "check": [
        "check specs/network.yaml",
        "check specs/network.yaml -f json",
        "check specs/faulty",
        "check specs/faulty -f json",
        "check specs/faulty -f github",
        "check specs/three_events.yaml -f csv",
    ],
    "recognize": [
        f"recognize {BOTH}",
        f"recognize {BOTH} -f json",
        f"recognize {BOTH} -f jsonl --select first --attribute interface",
        f"recognize {BOTH} -f csv --select all",
        f"recognize {BOTH} --count --per drop",
        f"recognize {BOTH} --sequences matching -f csv",
        f"recognize {BOTH} --memory 200KB -f json",
    ],
    "conform": [f"conform strict.yaml {LOG} --per drop --by interface{form}" for form in ("", " -f json")],
    "explain": [f"explain strict.yaml {LOG}{form}" for form in ("", " -f json", " -f csv")],
    "diagnose": [
        f"diagnose {BOTH}",
        f"diagnose {BOTH} -f json",
        f"diagnose {BOTH} --timeline --only r1",
        f"diagnose {BOTH} --timeline --memory 200KB -f csv",
    ],
    "watch": [f"watch {BOTH} --no-follow", f"watch draft.yaml {LOG} --no-follow --forecast -f table"],
    "episodes": [
        f"episodes {ONE} --kind partial --min-count 4",
        f"episodes {ONE} --min-count 4 -f json",
        f"episodes {ONE} --min-count 14 --maximal --tighten -f yaml",
        f"episodes {LOG} --window 30s --top 10 -f csv",
    ],
    "rules": [f"rules {ONE} --min-count 4 --min-confidence 0.4{form}" for form in ("", " -f json")],
    "common": [f"common examples/three_sequences.csv{form}" for form in ("", " -f json", " -f yaml")],
    "show": [
        f"show {BOTH} --chronicle congestion",
        f"show {BOTH} --chronicle data_loss -f json",
        f"show strict.yaml {LOG} --view miss --only r1",
        "show specs/network.yaml --view hierarchy -f mermaid",
        "show specs/faulty -f dot",
    ],
    "convert": ["convert specs/three_events.yaml --to crs --patterns-only"],
}

SPECS = {
    "draft.yaml": """chronicles:
  link_failure:
    events: {silence: KEEPALIVE_MISSED, down: LINK_DOWN}
    constraints: ["silence -> down in (0s, 15s]"]
""",
    "strict.yaml": """chronicles:
  quiet_failure:
    events: {silence: KEEPALIVE_MISSED, down: LINK_DOWN, drop: PKT_DROP}
    constraints: ["silence -> down in [8s, 8.3s]", "down -> drop in [1s, 3s]"]
    compare: [silence.interface == down.interface]
    absent: [{type: RETRANSMIT, after: drop, to: drop + 3s}]
""",
}


def simulated_classes():
    """Two classes of sequences that differ only in the delay from A to B."""
    rng, lines = random.Random(1), ["sequence,time,event,label"]
    for sequence in range(80):
        label, start = ("fast", "slow")[sequence % 2], rng.randrange(100)
        delay = rng.randint(2, 5) if label == "fast" else rng.randint(20, 30)
        rows = [(start, "A"), (start + delay, "B"), (rng.randrange(150), "C")]
        lines += [f"s{sequence},{date},{event},{label}" for date, event in rows]
    return "\n".join(lines) + "\n"


def shortened(text):
    """Long output as its beginning and a digest of the whole."""
    beginning = "".join(f"{line[:MOST_COLUMNS]}\n" for line in text.splitlines()[:MOST_LINES])
    digest = hashlib.sha256(text.encode()).hexdigest()[:16]
    return text if beginning == text else f"{beginning}[cut short; the whole has the digest {digest}]\n"


def recorded(name, text):
    snapshot = SNAPSHOTS / f"{name}.txt"
    if os.environ.get("UPDATE_SNAPSHOTS"):
        snapshot.write_text(text)
    return snapshot.read_text()


@pytest.mark.parametrize("name", COMMANDS)
def test_the_output_is_as_recorded(name, cli, tmp_path, monkeypatch):
    for folder in ("examples", "specs"):
        shutil.copytree(ROOT / folder, tmp_path / folder)
    for file, text in {**SPECS, "classes.csv": simulated_classes()}.items():
        (tmp_path / file).write_text(text)
    monkeypatch.chdir(tmp_path)
    transcript = ""
    for command in COMMANDS[name]:
        run = cli(*shlex.split(command))
        assert run.out and run.status == ("check specs/faulty" in command), f"{command}\n{run.err}"
        warnings = "".join(line for line in run.err.splitlines(True) if line.startswith("warning:"))
        transcript += f"$ chronoc {command}\n{warnings}{shortened(run.out)}\n"
    assert transcript == recorded(name, transcript)


def test_the_text_of_the_report_is_as_recorded(cli, tmp_path, monkeypatch):
    monkeypatch.chdir(ROOT)
    assert cli("report", *BOTH.split(), "--top", "1", "-o", tmp_path / "report.html").status == 0
    page = re.sub(r"(?s)<(svg|style|script)\b.*?</\1>", "", (tmp_path / "report.html").read_text())
    text = "".join(f"{' '.join(line.split())}\n" for line in re.sub("<[^>]*>", " ", page).splitlines())
    text = re.sub(r"\n+", "\n", text)
    assert "data_loss" in text and text == recorded("report", text)
