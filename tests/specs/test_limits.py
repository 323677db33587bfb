"""Damaged specs raise nothing but ChronocError, and oversized ones are refused quickly."""

import random
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

import pytest

from chronoc import ChronocError, dump, load, loads

SAMPLES = {
    "s.yaml": Path(__file__).with_name("whole.yaml").read_bytes(),
    "s.crs": b"chronicle p[]()\n{\n event(A[], t1) // x\n event(B[], t2)\n t2-t1 in [5,30]\n t1 < t2\n}",
}
SCRAPS = [bytes([byte]) for byte in b"[]{}(),:-?*&!|>'\"#%@\t\n\r\0\xff.<="]
SCRAPS += b'&a |*a|<<: |---\n|!!set |!%ff |"\\ud800"|inf|1e99|1e-99|99999999999999999999| -> |/*'.split(b"|")


def damaged(sample, rng):
    content = bytearray(sample)
    for _ in range(rng.randint(1, 3)):
        at, elsewhere = rng.randrange(len(content)), rng.randrange(len(content))
        scrap = rng.choice([b"", rng.choice(SCRAPS), sample[elsewhere : elsewhere + rng.randint(1, 30)]])
        content[at : at + rng.choice([0, 1, 4, 12])] = scrap
    return bytes(content)


@pytest.mark.parametrize("name", SAMPLES)
def test_fuzz(tmp_path, name):
    rng, loaded = random.Random(1), []
    for _ in range(500):
        (tmp_path / name).write_bytes(damaged(SAMPLES[name], rng))
        with suppress(ChronocError):
            loaded.append(load(tmp_path / name))
    assert loaded
    assert all(loads(dump(spec)) == spec for spec in loaded)


CAPPED = """
import resource, sys
resource.setrlimit(resource.RLIMIT_AS, (2**29, 2**29))
resource.setrlimit(resource.RLIMIT_CPU, (10, 10))
from chronoc import LimitError, load
for path in sys.argv[1:]:
    try:
        load(path)
    except LimitError as error:
        print(error)
"""

OVERSIZED = {
    "large.yaml": "#" * (17 * 2**20),
    "deep.yaml": "[" * 10**6,
    "laughs.yaml": "a0: &a0 [x, x]\n"
    + "".join(f"a{n + 1}: &a{n + 1} [{f'*a{n}, ' * 9}]\n" for n in range(20)),
    "tall.yaml": "a0: &a0 [x]\n" + "".join(f"a{n + 1}: &a{n + 1} [*a{n}]\n" for n in range(5000)),
    "wordy.yaml": f"a: &a {'x' * 2**20}\nb: [{'*a, ' * 5000}]",
    "events.yaml": "chronicles: {p: {events: {" + "".join(f"e{n}: A, " for n in range(5000)) + "}}}",
    "phrase.yaml": "chronicles: {p: {events: {a: A}, constraints: a -> a" + " in " * 10**5 + "}}",
    "events.crs": "chronicle p { " + "event(A[], t) " * 5000 + "}",
}


@pytest.mark.skipif(sys.platform != "linux", reason="the caps are Linux's")
def test_limits_under_a_cap_on_memory_and_time(tmp_path):
    for name, text in OVERSIZED.items():
        (tmp_path / name).write_text(text)
    run = subprocess.run(
        [sys.executable, "-c", CAPPED, *OVERSIZED], cwd=tmp_path, capture_output=True, text=True
    )
    assert run.returncode == 0, run.stderr
    assert [name for name in OVERSIZED if name not in run.stdout] == []
    assert run.stdout.count("past the limit") == len(OVERSIZED)


def test_a_mapping_that_holds_itself():
    spec = {}
    spec["chronicles"] = spec
    with pytest.raises(ChronocError, match="nesting"):
        load(spec)
