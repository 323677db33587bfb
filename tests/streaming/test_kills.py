"""Real processes that are killed at random moments, and started again from their checkpoints."""

import subprocess
import sys
from pathlib import Path
from random import Random

from tests.streaming.cases import REPLY, records, saved, spec_of

ROOT = Path(__file__).parents[2]


def test_kills_lose_and_repeat_nothing_of_a_glob(cli, tmp_path):
    for number in range(3):
        lines = (f"{n},{'AB'[n % 2]},{n // 2 % 5}\n" for n in range(number, 3_000, 3))
        (tmp_path / f"events-{number}.csv").write_text("time,event,sequence\n" + "".join(lines))
    options = ["watch", saved(tmp_path / "spec.yaml", REPLY), tmp_path / "events-*.csv", "--no-follow"]
    driver = [sys.executable, "-m", "tests.streaming.killing", tmp_path, *options]
    kills = subprocess.run(driver, cwd=ROOT, stdout=subprocess.PIPE, check=True, timeout=300).stdout
    found = (tmp_path / "killed.jsonl").read_text()
    assert int(kills) > 0 and len(records(found)) == 1_500
    assert found == cli(*options).out


def test_twenty_kills_lose_and_repeat_nothing(cli, tmp_path):
    random, log = Random(1), tmp_path / "events.csv"
    lines = (
        f"{n - random.randint(0, 5)},{random.choice('AABBXY')},{random.randint(1, 3)}\n" for n in range(6_000)
    )
    log.write_text("time,event,sequence\n" + "".join(lines))
    spec = spec_of("a b", "a -> b in [1, 9]", absent=[{"type": "X", "from": "b", "to": "b + 4"}], cooldown=6)
    options = ["watch", saved(tmp_path / "spec.yaml", spec), log, "--no-follow", "--lateness", "3"]
    driver = [sys.executable, "-m", "tests.streaming.killing", tmp_path, *options]
    kills = subprocess.run(driver, cwd=ROOT, stdout=subprocess.PIPE, check=True, timeout=300).stdout
    steady = (tmp_path / "steady.jsonl").read_text()
    assert int(kills) == 20
    assert (tmp_path / "killed.jsonl").read_text() == steady
    assert sorted(steady.splitlines()) == sorted(cli(*options).out.splitlines())
    assert {record["kind"] for record in records(steady)} == {"match", "repeats", "late"}
